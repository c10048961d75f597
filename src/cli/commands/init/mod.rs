//! The `init` command.

mod view;

use view::InitView;

use crate::cli::open_for_work;
use crate::cli::ui::input::{confirm, is_attended};
use crate::cli::ui::output::Output;
use crate::cli::ui::page::plain;

use crate::effects::desk::supplies;
use crate::effects::gate::trial;
use crate::error::{Code, Exit, Result, Tolerate};
use crate::policy::argv::quote;
use crate::policy::desk::tools;
use crate::runtime::Caller;
use crate::runtime::project::ProjectRepo;
use crate::tools::divide::Workspace;
use crate::tools::divide::init::{self, Init};
use crate::tools::set_key;

/// Propose lanes from git history and the names of features, write a starter policy, and try a gate
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog init --dry-run\n  lanelog init")]
pub struct Args {
    /// Write four standard lanes, one for each layer of a typical project, without reading history
    #[arg(long)]
    generic: bool,
    /// Go by folders, names and manifests alone, as in a shallow clone
    #[arg(long, conflicts_with = "generic")]
    from_layout: bool,
    /// Also write four seat cards, and the capability gates that they are rated for
    #[arg(long)]
    seats: bool,
    /// Replace the files that are there; a copy of each is kept, and so are its comments
    #[arg(long)]
    force: bool,
    /// Print the lanes.yaml that would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Propose a gate, but do not install the project or run it
    #[arg(long)]
    no_trial: bool,
}

pub fn init(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let Args { generic, from_layout, seats, force, dry_run, no_trial } = *args;
    let workspace = Workspace::at(&caller.env, &caller.cwd)?;
    let started = init::init(&workspace, &Init { generic, from_layout, seats, force, dry_run })?;
    let (ctx, spinner) = open_for_work(caller)?;
    let project = ProjectRepo::of_folder(&ctx, &ctx.located()?)?;
    if let Some(notice) = supplies::env_file_notice(&project)? {
        ctx.warn(notice);
    }
    let mut trial = None;
    if !dry_run && !no_trial {
        // The files are written already, so Ctrl-C ends only the trial, and the user still learns of them.
        trial = trial::run(&ctx, &project).tolerate(Code::Interrupted)?.flatten();
    }
    drop(spinner);

    let proposed_gate = match &trial {
        Some(trial) => Some(trial.gate.clone()),
        None => trial::proposals(&ctx, &project)?.into_iter().next(),
    };
    let has_passed = trial.as_ref().is_some_and(|trial| trial.failure.is_none());
    let mut gate_to_offer = None;
    let mut suggestions = Vec::new();
    if let Some(gate) = proposed_gate
        && project.settings.land.gate.is_none()
    {
        if has_passed && is_attended(out) {
            gate_to_offer = Some(gate);
        } else {
            suggestions.push(set_line("land.gate", &gate));
        }
    }
    let setup = tools::other_install_lines(|name| project.root.join(name).is_file());
    if !setup.is_empty() && project.settings.wt.setup_command.is_none() {
        suggestions.push(set_line("wt.setup_command", &setup.join(" && ")));
    }

    let exit = out.report(&InitView::new(started, dry_run, trial, suggestions), Exit::Ok)?;
    if let Some(gate) = gate_to_offer {
        let line = if confirm(&format!("Save `{gate}` as this project's gate? [Y/n]"), true) {
            set_key::set(&ctx.caller, Some(&project.root), "land.gate", &gate)?;
            plain("Saved as `land.gate`.")
        } else {
            plain(format!("To save it later: {}", set_line("land.gate", &gate)))
        };
        out.page(&line.into())?;
    }
    Ok(exit)
}

/// Returns the command line that saves `command` as the value of a config key.
fn set_line(key: &str, command: &str) -> String {
    format!("lanelog config set {key} {}", quote(command))
}
