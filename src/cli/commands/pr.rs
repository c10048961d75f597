//! The `pr` command.

use crate::cli::open_for_work;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::TaskView;
use crate::effects::task_status::TaskStatus;
use crate::error::{Exit, Result};
use crate::recovery;
use crate::runtime::{Caller, resolve};
use crate::workflows::driver;

/// Check and test a task, push its branch, and open a pull request through `gh`
///
/// Run it again after more work: it pushes the new commits, and comments with the checks that they
/// passed. It never force-pushes.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog pr coupon")]
pub struct Args {
    /// A task or desk
    name: String,
}

pub fn pr(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    recovery::all(&mut ctx)?;
    let task = resolve::open_task(&ctx, &args.name)?;
    driver::offer(&mut ctx, &task)?;
    drop(spinner);
    let status = TaskStatus::of(&ctx, ctx.task(&task.id)?);
    let exit = status.stage.exit();
    out.report(&TaskView::in_full(&ctx, status), exit)
}
