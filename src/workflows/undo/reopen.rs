//! Reopens a task whose landing is off the target, with its commits made again on top of the target.

use super::new_task::{self, Named};
use super::revert;
use crate::commands::tasks;
use crate::effects::land::branch;
use crate::error::{Code, Result};
use crate::events::{Delivery, TaskId};
use crate::platform::git::{Oid, Rebased, Replay};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::restore::{self, Start};

/// Returns the open task. That is a new one, unless the task still has its desk.
pub(super) fn reopen(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    landing: &Delivery,
    base: &Oid,
) -> Result<TaskId> {
    let start = work_again(ctx, project, task, landing, base)?;
    let id = if task.desk().is_some() {
        reopen_at_its_desk(ctx, project, task, landing, start)?;
        task.id.clone()
    } else {
        let slug = new_task::free_name(ctx, project, task, &task.slug)?;
        if task.work().former_desk.is_some() {
            restore::reopen(ctx, task, slug, Some(start))?
        } else {
            // The work landed from a person's own worktree, whose branch is not ours to move.
            new_task::create(ctx, project, task, Named { slug, goal: task.goal.clone() }, &start)?
        }
    };
    Ok(id)
}

/// Makes the landed commits again on `base`.
fn work_again(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    landing: &Delivery,
    base: &Oid,
) -> Result<Start> {
    let Delivery { from, to, .. } = landing;
    let repo = &project.repo;
    if let Rebased::Onto(tip) =
        repo.pick(Replay { tip: to, since: Some(from), onto: base, target: base })?
    {
        return Ok(Start { tip, base: base.clone() });
    }
    // Later work conflicts with the commits. What the revert took out is the work as it now fits.
    let reverted = revert::find(ctx, task, landing)?.and_then(|it| it.work().landing.clone());
    let Some(reverted) = reverted else { return Ok(Start { tip: to.clone(), base: from.clone() }) };
    let tip = repo.commit_files_of(&reverted.from, &reverted.to, &repo.message(to)?)?;
    Ok(Start { tip, base: reverted.to })
}

/// Moves the desk to the work, and keeps on top whatever has been committed there since the landing.
fn reopen_at_its_desk(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    landing: &Delivery,
    start: Start,
) -> Result<()> {
    tasks::check_free(ctx.state(), &task.id, &ctx.me)?;
    let repo = &project.repo;
    let now = branch::tip_of(project, task)?;
    let fork = project.fork(task, &now, &start.base)?;
    // A desk that was in use at the landing was left as it was, so its own commits hold all the work.
    let has_followed = repo.contains(&now, &landing.to)?;
    let onto = if has_followed { &start.tip } else { &start.base };
    let since = match fork {
        Some(fork) if !has_followed || repo.contains(&fork, &landing.to)? => fork,
        _ => landing.to.clone(),
    };
    let replay = Replay { tip: &now, since: Some(&since), onto, target: &start.base };
    let Rebased::Onto(tip) = repo.pick(replay)? else {
        return Err(Code::Conflicted
            .because(format!("the later commits of {} conflict with {}", task.slug, task.target))
            .hint(format!(
                "lanelog cleanup {0} --force && lanelog undo {0}   # saves them first",
                task.slug
            )));
    };
    new_task::move_desk(project, task, &now, &tip)?;
    ctx.record(|state, me| tasks::reopen(state, &task.id, me))
}
