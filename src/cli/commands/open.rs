//! The `open` command.

use super::show;
use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::error::{Code, Exit, Result};
use crate::projections::Task;
use crate::runtime::{Caller, Context, resolve};
use crate::workflows::spawn;

/// Open a desk in your editor
///
/// The editor is `editor.command` in the project's config.yaml, and `code` by default.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog open coupon")]
pub struct Args {
    /// A task or desk
    name: String,
}

pub fn open_editor(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let task = resolve::open_task(&ctx, &args.name)?;
    run_editor(&ctx, &task, out)?;
    if out.json { show(&ctx, &task.id, out) } else { Ok(Exit::Ok) }
}

/// Runs the editor on this terminal and waits for it, since it may be one like vim.
pub fn run_editor(ctx: &Context, task: &Task, out: &Output) -> Result<()> {
    let mut editor = spawn::editor(ctx, task)?;
    if out.json {
        editor.stdout(std::io::stderr());
    }
    let hint = "check `editor` in the project's config.yaml";
    match editor.stdin(std::process::Stdio::inherit()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => {
            Err(Code::SetupFailed.because(format!("the editor failed ({status})")).hint(hint))
        }
        Err(cause) => {
            Err(Code::SetupFailed.because("the editor failed to start").caused_by(cause).hint(hint))
        }
    }
}
