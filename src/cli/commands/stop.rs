//! The `stop` command.

use crate::cli::open_despite_config;
use crate::cli::ui::output::{self, Output};
use crate::cli::ui::views::TaskOrJobView;
use crate::error::{Exit, Result};
use crate::events::Role;
use crate::runtime::{Caller, resolve};
use crate::workflows::stop;
use crate::workflows::wait::Waited;

/// Stop a job, or all that runs at a desk; the work so far is kept
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog stop coupon")]
pub struct Args {
    /// A task, desk or job
    name: String,
    /// Your word that its processes are gone, where lanelog cannot prove that
    #[arg(long)]
    tree_gone: bool,
}

pub fn stop(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open_despite_config(caller, Role::Lead)?;
    let thing = resolve::thing(&ctx, &args.name)?;
    let confirmed_dead = args.tree_gone && stop::confirm_dead(&mut ctx, &thing)?;
    if !stop::stop(&mut ctx, &thing)? && !confirmed_dead {
        output::warn(&format!("{} was not running", args.name));
    }
    out.report(&TaskOrJobView::named(&ctx, &args.name, Waited::look_at(&ctx, &thing)?), Exit::Ok)
}
