//! The `conflicts` command.

use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::Conflicts;
use crate::effects::conflicts;
use crate::error::{Exit, Result};
use crate::runtime::{Caller, project};

/// Show which desks would conflict with each other or with the target, uncommitted edits included
///
/// It touches no worktree or index, and exits 0 whatever it finds.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog conflicts")]
pub struct Args {}

pub fn conflicts(caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let project = project::current(&ctx)?.filter(|it| ctx.project(it).is_ok());
    let survey = project.map(|project| conflicts::survey(&ctx, &project)).transpose()?;
    out.report(&Conflicts::new(&ctx, survey), Exit::Ok)
}
