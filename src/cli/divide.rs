//! `init`, `intake`, `divide`, `start` and `board github`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::output::{self, Output};
use super::page::{BUSY, Page, plain};
use super::views::{Cards, DivisionView, Guided, IntakeView, MirrorView, PlanView, StartedView};
use super::{open, open_for_work};
use crate::error::{Code, Error, Exit, Result};
use crate::events::EngineName;
use crate::flows::desk::supplies;
use crate::flows::divide::init::Init;
use crate::flows::divide::intake::{self, Answers, Intake};
use crate::flows::divide::{Ground, draft, github, tickets};
use crate::flows::gate::trial;
use crate::flows::project::Site;
use crate::flows::{Caller, plan, settings};
use crate::platform::env::Env;
use crate::platform::{child, signals};
use crate::policy::argv::quote;
use crate::policy::backlog::coverage::Verdict;
use crate::policy::desk::tools;

/// Propose lanes from what changes together in git history, write a starter policy, and try a gate
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog init --dry-run\n  lanelog init")]
pub struct InitArgs {
    /// Write four fixed lanes, by layer, and learn nothing
    #[arg(long)]
    generic: bool,
    /// Go by folders, names and manifests alone, as in a shallow clone
    #[arg(long, conflicts_with = "generic")]
    from_layout: bool,
    /// Replace the files that are there; a copy of each is kept, and so are its comments
    #[arg(long)]
    force: bool,
    /// Print the lane file, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Propose a gate, but do not install the project or run it
    #[arg(long)]
    no_trial: bool,
}

pub fn init(
    &InitArgs { generic, from_layout, force, dry_run, no_trial }: &InitArgs,
    caller: Caller,
    out: &mut Output,
) -> Result<Exit> {
    let started = crate::flows::divide::init::init(
        &Ground::at(&caller.env, &caller.cwd)?,
        &Init { generic, from_layout, force, dry_run },
    )?;
    let (ctx, spinner) = open_for_work(caller)?;
    let site = Site::of_folder(&ctx, &ctx.located()?)?;
    if let Some(notice) = supplies::env_file_notice(&site)? {
        ctx.warn(notice);
    }
    let trial = if dry_run || no_trial { None } else { trial::run(&ctx, &site)? };
    drop(spinner);
    let mut gate = match &trial {
        Some(trial) => Some(trial.gate.clone()),
        None => trial::proposals(&ctx, &site)?.into_iter().next(),
    };
    gate.take_if(|_| site.settings.land.gate.is_some());
    let passed = gate.clone().filter(|_| trial.as_ref().is_some_and(|it| it.failure.is_none()));
    let offer = passed.filter(|_| is_attended(out));
    // A gate that is about to be offered is not suggested as well.
    gate.take_if(|_| offer.is_some());
    let setup = tools::other_install_lines(|name| site.root.join(name).is_file());
    let setup = Some(setup.join(" && "))
        .filter(|it| !it.is_empty() && site.settings.wt.setup_command.is_none());
    let keys = [("land.gate", gate), ("wt.setup_command", setup)];
    let suggestions = keys.iter().filter_map(|(key, value)| Some(set_line(key, value.as_ref()?)));
    let exit =
        out.report(&StartedView::new(started, dry_run, trial, suggestions.collect()), Exit::Ok)?;
    if let Some(gate) = offer {
        let page = if confirm(&format!("Save `{gate}` as this project's gate? [Y/n]"), true) {
            settings::set(&ctx.caller, Some(&site.root), "land.gate", &gate)?;
            plain("Saved as `land.gate`.")
        } else {
            plain(format!("To save it later: {}", set_line("land.gate", &gate)))
        };
        out.page(&page.into())?;
    }
    Ok(exit)
}

fn set_line(key: &str, command: &str) -> String {
    format!("lanelog config set {key} {}", quote(command))
}

fn is_attended(out: &Output) -> bool {
    !out.json && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks a question at the terminal. `usual` is the answer that an empty line gives.
fn confirm(question: &str, usual: bool) -> bool {
    let mut page = Page::default();
    page.labelled(BUSY, "ask", question);
    output::to_stderr(&page);
    let mut answer = String::new();
    let has_answered = std::io::stdin().read_line(&mut answer).is_ok_and(|bytes| bytes > 0);
    let answer = answer.trim().to_lowercase();
    has_answered
        && !signals::interrupted()
        && (answer.starts_with('y') || (usual && answer.is_empty()))
}

/// Check that the work is written down as tickets, and covers what the product is meant to do
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog intake --take-as-is")]
pub struct IntakeArgs {
    /// The tickets are the whole job, as they are
    #[arg(long)]
    take_as_is: bool,
    /// Forget an earlier --take-as-is
    #[arg(long)]
    fresh: bool,
}

impl IntakeArgs {
    fn check(&self, ground: &Ground) -> Result<Intake> {
        intake::intake(ground, Answers { take_as_is: self.take_as_is, fresh: self.fresh })
    }
}

fn exit(intake: &Intake) -> Exit {
    if intake.may_go_on() { Exit::Ok } else { Exit::Refused }
}

pub fn intake(args: &IntakeArgs, (env, cwd): (&Env, &Path), out: &mut Output) -> Result<Exit> {
    let intake = args.check(&Ground::at(env, cwd)?)?;
    out.report(&IntakeView::new(&intake, Some("lanelog divide")), exit(&intake))
}

#[derive(clap::Args)]
struct DraftArgs {
    /// Make the draft anew; a copy of the old one is kept
    #[arg(long)]
    redraft: bool,
    /// Leave history out, as in a shallow clone
    #[arg(long)]
    from_layout: bool,
}

#[derive(clap::Args)]
#[command(about = "Draft lanes from the tickets and history, and show what collides", long_about = None)]
#[command(
    after_help = "Examples:\n  lanelog divide\n  lanelog divide --confirm\n  lanelog divide --plan plan.yaml"
)]
pub struct DivideArgs {
    #[command(flatten)]
    intake: IntakeArgs,
    #[command(flatten)]
    draft: DraftArgs,
    /// Check the draft as you have edited it, and make it lanes.yaml
    #[arg(long, conflicts_with_all = ["redraft", "from_layout"], group = "writes")]
    confirm: bool,
    /// Write a plan of the tickets instead, in the lanes that the project has
    #[arg(long, value_name = "FILE", conflicts_with_all = ["redraft", "from_layout"], group = "writes")]
    plan: Option<PathBuf>,
    /// Replace a lanes.yaml or plan that is there; a copy is kept
    #[arg(long, requires = "writes")]
    force: bool,
}

pub fn divide(args: &DivideArgs, caller: &Caller, out: &mut Output) -> Result<Exit> {
    let ground = Ground::at(&caller.env, &caller.cwd)?;
    let intake = args.intake.check(&ground);
    if let Some(file) = &args.plan {
        tickets::write_plan(&ground, &intake?, &caller.cwd.join(file), args.force)?;
        let ctx = open(caller.clone())?;
        let edit = |error: Error| {
            error.hint(format!("{} is written: mend it there, or add the lanes", file.display()))
        };
        return out.report(
            &PlanView::of_file(&ctx, file, plan::read(&ctx, file, None).map_err(edit)?)?,
            Exit::Ok,
        );
    } else if !args.confirm {
        return guide(&ground, &intake?, &args.draft, caller, out);
    }
    let division = draft::confirm(&ground, intake.as_ref().ok(), args.force)?;
    intake.err().iter().for_each(|error| {
        output::warn(&format!("the tickets were not checked against it: {error}"))
    });
    out.report(&DivisionView::new(division, true), Exit::Ok)
}

#[derive(clap::Args)]
#[command(about = "The guided way in: `intake`, and then `divide`; run it again to carry on", long_about = None)]
#[command(after_help = "Example:\n  lanelog start")]
pub struct StartArgs {
    #[command(flatten)]
    intake: IntakeArgs,
    #[command(flatten)]
    draft: DraftArgs,
    /// With no tickets, only print the steps for writing some
    #[arg(long)]
    no_handoff: bool,
}

pub fn start(args: &StartArgs, caller: &Caller, out: &mut Output) -> Result<Exit> {
    let ground = Ground::at(&caller.env, &caller.cwd)?;
    let mut intake = args.intake.check(&ground)?;
    let is_attended = !args.no_handoff && is_attended(out);
    if let Some(playbook) = intake
        .settings
        .playbook
        .as_ref()
        .filter(|_| is_attended && intake.verdict == Verdict::NoWork)
        && hand_off(&ground, playbook)?
    {
        intake = args.intake.check(&ground)?;
    }
    guide(&ground, &intake, &args.draft, caller, out)
}

/// The command comes from the repository, so it runs only once the person has read it and agreed.
fn hand_off(ground: &Ground, (program, steps): &(String, Vec<String>)) -> Result<bool> {
    let first = &steps[..steps.len().min(1)];
    let line =
        [program].into_iter().chain(first).map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    if !confirm(&format!("No work is written down yet. Plan it now, with `{line}`? [y/N]"), false) {
        return Ok(false);
    }
    let ran = child::command_in(&ground.checkout.path, program, first)
        .stdin(std::process::Stdio::inherit())
        .status();
    ran.map(|_| true).map_err(|why| {
        Code::NoProgram
            .because(format!("cannot run {line}: {why}"))
            .hint("install it, or set `intake.playbook.command`")
    })
}

fn guide(
    ground: &Ground,
    intake: &Intake,
    args: &DraftArgs,
    caller: &Caller,
    out: &mut Output,
) -> Result<Exit> {
    // A draft is of use without advice.
    let mut advisor = |engine: &EngineName, brief| {
        let asked = open_for_work(caller.clone())
            .and_then(|(mut ctx, _spinner)| draft::ask_advisor(&mut ctx, engine, brief));
        asked
            .inspect_err(|error| output::warn(&format!("the advisor gave no answer: {error}")))
            .ok()
    };
    let division = intake
        .may_go_on()
        .then(|| draft::draft(ground, intake, (args.redraft, args.from_layout), &mut advisor))
        .transpose()?;
    out.report(
        &Guided {
            intake: IntakeView::new(intake, None),
            division: division.map(|it| DivisionView::new(it, false)),
        },
        exit(intake),
    )
}

#[derive(clap::Subcommand)]
pub enum BoardCommand {
    /// Make GitHub's project board, labels and milestones from the policy; it is safe to run again
    #[command(
        after_help = "Examples:\n  lanelog board github --dry-run\n  lanelog board github --show"
    )]
    Github {
        /// List the cards, with their lane, owner and seat
        #[arg(long, conflicts_with = "dry_run")]
        show: bool,
        /// Only say what would be made
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn board(
    &BoardCommand::Github { show, dry_run }: &BoardCommand,
    caller: &Caller,
    out: &mut Output,
) -> Result<Exit> {
    let ground = Ground::at(&caller.env, &caller.cwd)?;
    if show {
        return out.report(
            &Cards::from(github::cards(&ground, &ground.sources.load()?.backlog)?),
            Exit::Ok,
        );
    }
    out.report(&MirrorView { dry_run, mirrored: github::mirror(&ground, dry_run)? }, Exit::Ok)
}
