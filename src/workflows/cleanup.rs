//! `cleanup`: takes a task off the board.

use super::stop;
use crate::commands::{desks, tasks};
use crate::effects::desk::remove::clear;
use crate::effects::desk::{Removed, Unsaved};
use crate::error::{Code, Result};
use crate::events::TaskId;
use crate::projections::Task;
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::runtime::resolve::TaskOrJob;

/// Takes a task off the board, and clears its desk if it has one.
pub fn clean_up(ctx: &mut Context, id: &TaskId, unsaved: Unsaved) -> Result<Removed> {
    recovery::all(ctx)?;
    if unsaved == Unsaved::Save {
        stop::stop(ctx, &TaskOrJob::Task(id.clone()))?;
    }
    for contestant in ctx.state().contestants(id).map(|task| task.id.clone()).collect::<Vec<_>>() {
        clean_up(ctx, &contestant, unsaved)?;
    }
    let Some(task) = ctx.state().board.tasks.get(id).cloned() else {
        return Ok(Removed::default());
    };
    if task.desk().is_none() {
        ctx.record(|state, me| tasks::close(state, id, me))?;
        let remark = task.open_follow_ups().next().map(|_| {
            format!(
                "its unanswered follow-ups are dropped; `lanelog why {}` still shows them",
                task.slug
            )
        });
        return Ok(Removed { remark, ..Removed::default() });
    }
    match ProjectRepo::of_project(ctx, &task.project) {
        Ok(project) => clear(ctx, &project, id, unsaved),
        Err(error) if error.code == Code::NoRepository && unsaved == Unsaved::Save => {
            forget(ctx, &task)
        }
        Err(error) => Err(error),
    }
}

/// Closes a task whose repository is gone. Nothing can be saved then, so the folder stays as it is.
fn forget(ctx: &mut Context, task: &Task) -> Result<Removed> {
    ctx.record(|state, me| desks::start_removal(state, &task.id, None, me))?;
    ctx.record(|state, me| desks::finish_removal(state, &task.id, me, None))?;
    let desk = task.require_desk()?;
    let remark = format!(
        "its repository was not found, so {} and its branch are left as they are",
        desk.worktree.display()
    );
    Ok(Removed { remark: Some(remark), ..Removed::default() })
}
