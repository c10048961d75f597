//! The `restart` command.

use super::show;
use super::spawn::shell_line;
use crate::cli::open_for_work;
use crate::cli::ui::output::Output;
use crate::error::{Exit, Result};
use crate::runtime::{Caller, resolve};
use crate::workflows::spawn;

/// Stop a desk's command, and run it again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog restart preview")]
pub struct Args {
    /// A task or desk
    name: String,
    /// Replace the desk's command with this one
    #[arg(long, value_parser = shell_line)]
    command: Option<String>,
}

pub fn restart(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let id = resolve::own_open_task(&ctx, &args.name)?.id;
    spawn::restart(&mut ctx, &id, args.command.as_deref())?;
    drop(spinner);
    show(&ctx, &id, out)
}
