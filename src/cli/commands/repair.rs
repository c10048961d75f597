//! The `repair` command.

use crate::cli::open_for_work;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::Repairs;
use crate::error::{Exit, Result};
use crate::runtime::{Caller, resolve};
use crate::tools::doctor;

/// Mend what `doctor` finds, and name what only you can decide
///
/// It finishes or undoes what a dead process left, takes over from a dead `go`, joins moved desks
/// up again, and frees what deleted ones held. It exits 5 if a problem is left.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog repair\n  lanelog repair coupon")]
pub struct Args {
    /// Only this task or desk
    name: Option<String>,
}

pub fn repair(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let only = args.name.as_ref().map(|name| resolve::task(&ctx, name)).transpose()?;
    let (attempts, left) = doctor::repair(&mut ctx, only.as_ref().map(|task| &task.id))?;
    drop(spinner);
    let repairs = Repairs::new(attempts, left);
    out.report(&repairs, if repairs.ok { Exit::Ok } else { Exit::Failed })
}
