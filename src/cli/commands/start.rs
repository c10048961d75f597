//! The `start` command.

use super::divide::{DraftArgs, guide};
use super::intake::IntakeArgs;
use crate::cli::ui::input::{confirm, is_attended};
use crate::cli::ui::output::Output;
use crate::cli::ui::words;
use crate::error::{Code, Exit, Result};
use crate::platform::child;
use crate::policy::argv::quote;
use crate::policy::backlog::coverage::Verdict;
use crate::runtime::Caller;
use crate::tools::divide::Workspace;

#[derive(clap::Args)]
#[command(about = "Check the tickets (`intake`), and then draft lanes from them (`divide`); run it again to carry on", long_about = None)]
#[command(after_help = "Example:\n  lanelog start")]
pub struct Args {
    #[command(flatten)]
    intake: IntakeArgs,
    #[command(flatten)]
    draft: DraftArgs,
    /// If there are no tickets, print how to write some, and do not offer to start an agent for
    /// that
    #[arg(long)]
    no_handoff: bool,
}

pub fn start(args: &Args, caller: &Caller, out: &mut Output) -> Result<Exit> {
    let workspace = Workspace::at(&caller.env, &caller.cwd)?;
    let mut intake = args.intake.check(&workspace)?;
    let is_attended = !args.no_handoff && is_attended(out);
    if is_attended
        && intake.verdict == Verdict::NoWork
        && let Some((program, steps)) = &intake.settings.playbook
        && offer_to_plan(&workspace, program, steps)?
    {
        intake = args.intake.check(&workspace)?;
    }
    guide(&workspace, &intake, &args.draft, caller, out)
}

/// Offers to run the first step of the project's playbook for writing tickets, and returns whether
/// it ran. The command comes from the repository, so a person must read it and agree first.
fn offer_to_plan(workspace: &Workspace, program: &String, steps: &[String]) -> Result<bool> {
    let first = &steps[..steps.len().min(1)];
    let line = words::join([program].into_iter().chain(first).map(|word| quote(word)), " ");
    if !confirm(&format!("No work is written down yet. Plan it now, with `{line}`? [y/N]"), false) {
        return Ok(false);
    }
    let mut command = child::command_in(&workspace.checkout.path, program, first);
    command.stdin(std::process::Stdio::inherit()).status().map_err(|cause| {
        Code::NoProgram
            .because(format!("cannot run {line}"))
            .caused_by(cause)
            .hint("install it, or set `intake.playbook.command`")
    })?;
    Ok(true)
}
