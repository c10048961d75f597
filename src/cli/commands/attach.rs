//! The `attach` command.

use std::io::IsTerminal;

use crate::cli::open_for_work;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::TaskView;
use crate::effects::task_status::TaskStatus;
use crate::error::{Code, Exit, Result};
use crate::platform::terminal;
use crate::runtime::{Caller, resolve};
use crate::workflows::{driver, talk};

/// Pause a task's worker, and go on with its conversation yourself, in the engine's own interface
///
/// The session runs at the desk, in the job's sandbox and behind its guard. When you leave it, the
/// work is committed, checked and gated as usual.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog attach coupon")]
pub struct Args {
    /// The task
    #[arg(value_name = "TASK")]
    name: String,
    /// Once you leave, check the work in the background
    #[arg(long)]
    bg: bool,
}

pub fn attach(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let task = resolve::own_open_task(&ctx, &args.name)?;
    if !terminal::is_in_foreground() || !std::io::stdout().is_terminal() {
        return Err(Code::Usage
            .because("`attach` needs a terminal to hand to the engine, on Linux or macOS")
            .hint(format!("lanelog say {} \"...\"", task.slug)));
    }
    driver::attach(&mut ctx, &task.id, || spinner.rest())?;
    talk::resume_plan_of(&mut ctx, &task)?;
    if args.bg {
        driver::detach(&mut ctx, &task.id)?;
    } else {
        driver::drive(&mut ctx, &task.id)?;
    }
    drop(spinner);
    let status = TaskStatus::of(&ctx, ctx.task(&task.id)?);
    let exit = if args.bg { Exit::Ok } else { status.stage.exit() };
    out.report(&TaskView::in_full(&ctx, status), exit)
}
