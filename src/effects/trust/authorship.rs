//! Tells whether a task has code that a worker wrote. Such code is confined, and may be held for a person.
//!
//! Code moves between tasks by `restore`, `undo`, `--base`, a merge or a cherry-pick, and a person may reword or
//! squash it on the way. So the ledger, the worktree and the commits are all asked, and what they show is recorded.

use std::collections::BTreeSet;

use crate::commands::tasks;
use crate::error::Result;
use crate::events::TaskId;
use crate::platform::git::{Checkout, Oid, Repo};
use crate::policy::message;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

pub fn has_workers_code(ctx: &Context, task: &Task) -> Result<bool> {
    let is_marked = || task.checkout().is_some_and(|worktree| worktree.has_had_worker());
    Ok(task.has_recorded_worker() || is_marked() || is_in_commits(ctx, task)?)
}

/// Whether one of the task's unlanded commits is a worker's, or has a file just as a worker has it in an open task.
pub fn is_in_commits(ctx: &Context, task: &Task) -> Result<bool> {
    let Some(branch) = task.branch() else { return Ok(false) };
    let project = ProjectRepo::of_task(ctx, task)?;
    let repo = &project.repo;
    let target = Vec::from_iter(project.tip_of_target(&task.target)?);

    let mut tips = Vec::from_iter(repo.tip(branch)?);
    tips.extend(ctx.state().queues.entry(&task.id).map(|entry| entry.commit.clone()));
    if let Some(worktree) = task.checkout().filter(Checkout::exists) {
        tips.extend(worktree.commits_in_files()?);
    }
    tips.retain(|tip| !target.contains(tip));
    tips.dedup();
    if tips.is_empty() {
        return Ok(false);
    }
    if repo.any_message_has(message::JOB, &tips, &target)? {
        return Ok(true);
    }
    let workers_files = files_of_other_workers(ctx, repo, task, &target)?;
    Ok(!workers_files.is_empty() && !workers_files.is_disjoint(&repo.new_files(&tips, &target)?))
}

/// Records that the task has a worker's code, if it has. That then holds whatever becomes of its commits or
/// its worktree.
pub fn record(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let task = ctx.task(id)?;
    if !task.has_recorded_worker() && has_workers_code(ctx, &task)? {
        ctx.record(|state, _| tasks::note_worker_code(state, id))?;
    }
    Ok(())
}

/// Records that a new task has a worker's code, if the task whose work it takes over had any.
pub fn inherit(ctx: &mut Context, id: &TaskId, from: &Task) -> Result<()> {
    if from.has_recorded_worker() {
        ctx.record(|state, _| tasks::note_worker_code(state, id))?;
    }
    Ok(())
}

/// Lists the versions of files that workers have committed in the project's other open tasks.
fn files_of_other_workers(
    ctx: &Context,
    repo: &Repo,
    task: &Task,
    target: &[Oid],
) -> Result<BTreeSet<String>> {
    let mut files = BTreeSet::new();
    for other in ctx.state().board.tasks.values() {
        if other.project == task.project
            && other.id != task.id
            && other.has_recorded_worker()
            && let Some(branch) = other.branch()
            && let Some(tip) = repo.existing_tip(branch)?
        {
            // What lies beneath its desk may be a person's work, which the worker only builds on.
            let mut bases = target.to_vec();
            bases.extend(repo.unless_lost(other.desk().map(|desk| desk.base.clone()))?);
            if !bases.contains(&tip) {
                files.extend(repo.new_files(&[tip], &bases)?);
            }
        }
    }
    Ok(files)
}
