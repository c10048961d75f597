//! The `exec` command.

use crate::cli::open;
use crate::effects::desk;
use crate::error::{Code, Exit, Result};
use crate::platform::child;
use crate::runtime::{Caller, resolve};

/// Run a command at a desk, with the desk's ports and variables
///
/// The output and the exit code are the command's own.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog exec coupon -- npm test")]
pub struct Args {
    /// A task or desk
    name: String,
    /// The program and its arguments; no shell sees them
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn exec(args: &Args, caller: Caller) -> Result<Exit> {
    let ctx = open(caller)?;
    let task = resolve::own_open_task(&ctx, &args.name)?;
    let (program, rest) =
        args.command.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
    // On success this process becomes the command, so only a failure returns.
    let cause = child::hand_over(desk::enter(&ctx, &task, program, rest)?);
    Err(Code::NoProgram
        .because(format!("cannot run `{program}`"))
        .caused_by(cause)
        .hint("check its name; for a line of shell, use: sh -c '...'"))
}
