//! `lanelog undo` lands a revert of a task, and reopens the task with its work.
//!
//! The `revert` is a task like any other, so it is validated, gated and queued, and a worker can mend it.
//! Each step is found again from the ledger and from git, so running the command again carries on.

mod new_task;
mod reopen;
mod revert;

use crate::effects::forge;
use crate::effects::land::branch;
use crate::error::{Code, Result};
use crate::events::{BatonState, Delivery, TaskId, Text};
use crate::platform::git::Oid;
use crate::projections::Task;
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress, resolve};

/// How far an undo has come.
pub struct Undone {
    /// There is none if a person had taken the work off the target already.
    pub revert: Option<TaskId>,
    /// There is none until the revert has landed.
    pub reopened: Option<TaskId>,
}

pub fn undo(ctx: &mut Context, name: &str, reason: Option<&Text>) -> Result<Undone> {
    recovery::all(ctx)?;
    let task = resolve::own_task(ctx, name)?;
    let Some(landing) = task.work().landing.clone() else {
        return Err(Code::NothingToLand
            .because(format!("{} has no landing to undo", task.slug))
            .hint("`lanelog land log` lists what has landed"));
    };
    let mut project = ProjectRepo::of_project(ctx, &task.project)?;
    // Such work is taken off as it came, by a pull request to the forge's target.
    if task.work().following.is_merged {
        project = project.for_task(&task);
        forge::check_ready(ctx, &project, &landing.target, true)?;
    }
    if !project.repo.has(&landing.to)? {
        return Err(Code::NotFound
            .because(format!(
                "git no longer has {}, which {} landed as",
                landing.to.short(),
                task.slug
            ))
            .hint("revert whichever commit has taken its place, with `git revert`"));
    }
    project.require_identity()?;
    project.repo.require_signing()?;

    let earlier = revert::find(ctx, &task, &landing)?;
    let is_reverted = earlier.as_ref().is_some_and(has_landed);
    let is_off = is_reverted
        || project.repo.lacks_change(&tip_of(&project, &landing)?, &landing.from, &landing.to)?;
    if is_off && task.baton.state != BatonState::Landed && task.desk().is_some() {
        return Err(Code::NothingToLand
            .because(format!("{} is off {} already, and open", task.slug, landing.target))
            .hint(format!("lanelog status {}", task.slug)));
    }
    let mut undone = Undone { revert: None, reopened: None };
    if is_off {
        let what =
            format!("{} is off {} already, so nothing is reverted", task.slug, landing.target);
        ctx.tell(Progress::Step { ok: true, what });
    } else {
        let revert = revert::land(ctx, &project, &task, earlier, reason)?;
        undone.revert = Some(revert.id.clone());
        if !has_landed(&revert) {
            return Ok(undone);
        }
    }
    let base = tip_of(&project, &landing)?;
    let task = ctx.task(&task.id)?;
    undone.reopened = Some(reopen::reopen(ctx, &project, &task, &landing, &base)?);
    Ok(undone)
}

fn has_landed(task: &Task) -> bool {
    task.baton.state == BatonState::Landed
}

fn tip_of(project: &ProjectRepo, landing: &Delivery) -> Result<Oid> {
    let target = &landing.target;
    project.tip_of_target(target)?.ok_or_else(|| branch::missing(target))
}
