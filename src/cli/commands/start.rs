//! The `start` command.

use super::divide::{DraftArgs, guide};
use super::intake::IntakeArgs;
use crate::cli::ui::input::{confirm, is_attended};
use crate::cli::ui::output::Output;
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
    if let Some(playbook) = intake
        .settings
        .playbook
        .as_ref()
        .filter(|_| is_attended && intake.verdict == Verdict::NoWork)
        && hand_off(&workspace, playbook)?
    {
        intake = args.intake.check(&workspace)?;
    }
    guide(&workspace, &intake, &args.draft, caller, out)
}

/// The command comes from the repository, so it runs only once the person has read it and agreed.
fn hand_off(workspace: &Workspace, (program, steps): &(String, Vec<String>)) -> Result<bool> {
    let first = &steps[..steps.len().min(1)];
    let line =
        [program].into_iter().chain(first).map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    if !confirm(&format!("No work is written down yet. Plan it now, with `{line}`? [y/N]"), false) {
        return Ok(false);
    }
    let ran = child::command_in(&workspace.checkout.path, program, first)
        .stdin(std::process::Stdio::inherit())
        .status();
    ran.map(|_| true).map_err(|why| {
        Code::NoProgram
            .because(format!("cannot run {line}: {why}"))
            .hint("install it, or set `intake.playbook.command`")
    })
}
