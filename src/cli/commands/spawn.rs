//! The `spawn` command.

use std::ffi::OsString;

use super::open::run_editor;
use super::show;
use crate::cli::open_for_work;
use crate::cli::ui::input::{self, ScopeArgs};
use crate::cli::ui::output::{self, Output};
use crate::error::{Exit, Result};
use crate::events::{Slug, TaskId};
use crate::policy::brief::Brief;
use crate::runtime::{Caller, Context};
use crate::workflows::spawn::{self, Spawn};

/// Make a desk for you, or for an agent that you start yourself
///
/// It gets a worktree, a branch, a lane, a seat, ports, an environment and its dependencies, or
/// else nothing at all.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog spawn --name coupon --lane checkout --task \"Fix the expired-coupon price\" --open
  lanelog spawn --name preview --lane search --command \"npm run dev\"")]
pub struct Args {
    /// The desk's name [default: from the task]
    #[arg(long, value_name = "SLUG")]
    name: Option<Slug>,
    /// What is to be done there
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: Option<OsString>,
    /// Take the task, lane and seat from this ticket
    #[arg(long, value_name = "N")]
    ticket: Option<u64>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Start the desk here [default: the target branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Run this through `sh -c` there, in the background
    #[arg(long, value_parser = shell_line)]
    command: Option<String>,
    /// Open the desk in the editor
    #[arg(long)]
    open: bool,
    /// Go past `defaults.max_agents`, a retired lane, or a seat of another role
    #[arg(long)]
    force: bool,
}

pub(super) fn shell_line(text: &str) -> std::result::Result<String, &'static str> {
    if text.trim().is_empty() { Err("expected a command") } else { Ok(text.to_owned()) }
}

pub fn spawn(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let opens_editor = args.open;
    let (ctx, id) = make_desk(args, caller)?;
    let exit = show(&ctx, &id, out)?;
    if opens_editor {
        // The desk is made, whatever becomes of the editor.
        if let Err(error) = ctx.task(&id).and_then(|task| run_editor(&ctx, &task, out)) {
            output::warn(&format!("{error}\n{}", error.hint.clone().unwrap_or_default()));
        }
    }
    Ok(exit)
}

/// Does the work of `spawn`, and prints no result. Returns the new task.
pub(super) fn make_desk(args: Args, caller: Caller) -> Result<(Context, TaskId)> {
    let task = args.task.map(|text| Brief::parse(text.into_encoded_bytes())).transpose();
    let task = task.map_err(|error| error.hint("give --task a sentence, or leave it out"))?;
    let (name, task, scope) =
        input::with_ticket(&caller, args.ticket, (args.name, task, args.scope.into()))?;
    let request =
        Spawn { name, task, scope, base: args.base, command: args.command, force: args.force };
    let (mut ctx, _spinner) = open_for_work(caller)?;
    let id = spawn::spawn(&mut ctx, &request)?;
    Ok((ctx, id))
}
