//! The `stop` command.

use crate::cli::open_despite_config;
use crate::cli::ui::output::{self, Output};
use crate::cli::ui::views::TaskOrJobView;
use crate::error::{Exit, Result};
use crate::events::Role;
use crate::runtime::{Caller, resolve};
use crate::workflows::stop;
use crate::workflows::wait::Waited;

/// Stop a task or a job, and keep its work so far
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog stop coupon")]
pub struct Args {
    /// A task, desk or job
    name: String,
    /// Confirm that its processes have ended, when lanelog cannot check that itself (if they ran
    /// in another container, say)
    #[arg(long)]
    tree_gone: bool,
}

pub fn stop(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open_despite_config(caller, Role::Lead)?;
    let thing = resolve::task_or_job(&ctx, &args.name)?;
    let confirmed_dead = args.tree_gone && stop::confirm_dead(&mut ctx, &thing)?;
    let was_running = stop::stop(&mut ctx, &thing)?;
    if !was_running && !confirmed_dead {
        output::warn(&format!("{} was not running", args.name));
    }
    out.report(&TaskOrJobView::named(&ctx, &args.name, Waited::look_at(&ctx, &thing)?), Exit::Ok)
}
