//! What a task or job changed.

use std::path::Path;

use super::desk;
use super::job::Request;
use crate::error::{Code, Error, Result};
use crate::events::{Access, Delivery};
use crate::platform::git::{Oid, Patch, Repo};
use crate::projections::{Job, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::runtime::resolve::TaskOrJob;

/// Returns the changes of a task or a job. `scratch` is a folder for temporary files.
pub fn patch(ctx: &Context, which: &TaskOrJob, scratch: &Path) -> Result<Patch> {
    match which {
        TaskOrJob::Job(id) => of_job(ctx, &ctx.job(id)?, scratch),
        TaskOrJob::Task(id) => of_task(ctx, &ctx.task(id)?, scratch),
    }
}

/// Returns what the task has landed, or else all that it would land, uncommitted edits included.
fn of_task(ctx: &Context, task: &Task, scratch: &Path) -> Result<Patch> {
    let Span { repo, base, tip, has_landed } = Span::of(ctx, task)?;
    match task.checkout().filter(|worktree| !has_landed && worktree.exists()) {
        Some(worktree) => Patch::to_files(&worktree, &base, scratch),
        None => Ok(Patch::between(&repo, &base, &tip)),
    }
}

/// The commits that a task has landed, or else those that it would land.
#[derive(Clone)]
pub struct Span {
    pub repo: Repo,
    pub base: Oid,
    pub tip: Oid,
    pub has_landed: bool,
}

impl Span {
    pub fn of(ctx: &Context, task: &Task) -> Result<Self> {
        let project = ProjectRepo::of_task(ctx, task)?;
        let repo = project.repo.clone();
        let is_open = ctx.state().board.tasks.contains_key(&task.id);
        let tip = match task.branch() {
            Some(branch) if is_open => repo.tip(branch)?,
            _ => None,
        };
        if let Some(landing) = &task.work().landing
            && task.driver.is_none()
            && tip.as_ref().is_none_or(|tip| *tip == landing.to)
        {
            let Delivery { from, to, .. } = landing.clone();
            return Ok(Self { repo, base: from, tip: to, has_landed: true });
        }
        let (Some(tip), Some(target)) = (tip, project.tip_of_target(&task.target)?) else {
            if task.work().turn.is_some() {
                return Err(desk::not_yet_made(task));
            }
            return Err(gone(task.slug.as_str()));
        };
        let base = project.fork(task, &tip, &target)?.unwrap_or(target);
        Ok(Self { repo, base, tip, has_landed: false })
    }
}

/// Returns the job's commit if it made one, and otherwise its worktree against where it started.
fn of_job(ctx: &Context, job: &Job, scratch: &Path) -> Result<Patch> {
    let repo = ProjectRepo::of_project(ctx, &job.queued.project)?.repo;
    let head = Request::of(ctx, job)?.head.ok_or_else(|| gone(job.id().as_str()))?;
    match job.ending.as_ref().map(|ending| &ending.facts) {
        Some(facts) if facts.commit.is_some() || facts.files_changed == 0 => {
            Ok(Patch::between(&repo, &head, facts.commit.as_ref().unwrap_or(&head)))
        }
        None if job.queued.access == Access::Read => Ok(Patch::between(&repo, &head, &head)),
        _ if job.queued.worktree.exists() => Patch::to_files(&job.queued.worktree, &head, scratch),
        _ => Err(gone(job.id().as_str())),
    }
}

fn gone(name: &str) -> Error {
    Code::WorktreeMissing
        .because(format!("{name} has no branch or worktree left to compare"))
        .hint(format!("lanelog status {name}"))
}
