//! The `result` command.

use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::ResultView;
use crate::error::{Exit, Result};
use crate::runtime::Caller;
use crate::workflows::jobs::run;

/// Show how a job ended, what it changed and its final message, and mark it as read
///
/// The exit code says how the job ended, and is 4 if it has not ended.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog result 7f3a")]
pub struct Args {
    /// A job, or a task for its latest job
    name: String,
    /// Print the whole final message, however long
    #[arg(long)]
    full: bool,
}

pub fn result(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let status = run::collect(&mut ctx, &args.name)?;
    let exit = status.state.exit();
    out.report(&ResultView::new(&ctx, status, args.full)?, exit)
}
