//! The commands that a person runs at a desk with `exec`.

use std::process::Command;

use super::{deps, variables, worktree_of};
use crate::effects::toolchain;
use crate::error::Result;
use crate::platform::{child, occupants};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// The variable that marks a process which `exec` started. Its value is the task's id.
pub const GUEST: &str = "LANELOG_DESK";

/// Returns a command that runs at the task's desk, with the desk's variables.
pub fn enter(ctx: &Context, task: &Task, program: &str, args: &[String]) -> Result<Command> {
    let worktree = worktree_of(task)?;
    deps::update_or_warn(ctx, task);
    let project = ProjectRepo::of_project(ctx, &task.project)?;
    let mut env = toolchain::environment(ctx, &project, &worktree, &ctx.caller.env, "")?;
    env.extend(variables(ctx, task)?);
    env.set(GUEST, task.id.as_str());
    let mut command = child::command_in(&worktree.path, program, args);
    child::place(&mut command, &worktree.path, &env);
    Ok(command)
}

/// Ends what `exec` started and is still at the desk. Returns whether there was anything to end.
pub fn end_guests(task: &Task) -> bool {
    task.worktree()
        .is_some_and(|folder| occupants::end_marked(folder, &format!("{GUEST}={}", task.id)))
}
