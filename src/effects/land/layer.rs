//! One entry of the land queue, rebased onto what lies beneath it.

use crate::commands::landings::{self, BounceReason};
use crate::effects::desk;
use crate::error::{Code, Result};
use crate::events::{Bounce, Entry, Part, Text};
use crate::platform::git::{Checkout, Oid, Rebased, RepoPath};
use crate::platform::together;
use crate::projections::Task;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

pub struct Layer {
    pub task: Task,
    pub part: Part,
    /// False where there is no policy to validate it by.
    pub is_validated: bool,
}

pub fn entry(ctx: &Context, task: &Task) -> Result<Entry> {
    ctx.state()
        .queues
        .entry(&task.id)
        .cloned()
        .ok_or_else(|| Code::Outdated.because("the entry has left the queue"))
}

pub fn objection(cause: Bounce, onto: &Oid, detail: &str) -> BounceReason {
    BounceReason { cause, onto: Some(onto.clone()), detail: Text::new(detail), evidence: None }
}

pub fn out_of_lane(onto: &Oid, why: &str) -> BounceReason {
    objection(Bounce::Lane, onto, why)
}

/// The commit that the entry would be on top of `onto`. It is `onto` itself if that has every change.
pub fn place(
    project: &ProjectRepo,
    task: &Task,
    entry: &Entry,
    onto: &Oid,
) -> Result<std::result::Result<Oid, BounceReason>> {
    let (repo, target) = (&project.repo, &task.target);
    let failed: Vec<String> =
        task.failed_criteria().map(|it| format!("{} ({})", it.id, it.criterion)).collect();
    if !failed.is_empty() {
        return Ok(Err(objection(
            Bounce::Acceptance,
            onto,
            &format!("acceptance has failed: {}", failed.join(", ")),
        )));
    }
    let (is_there, is_ahead) =
        together::both(|| is_still_there(project, entry), || repo.contains(&entry.commit, onto));
    if !is_there? {
        let detail =
            format!("the branch {} is gone; it was enqueued at {}", entry.branch, entry.commit);
        return Ok(Err(objection(Bounce::Missing, onto, &detail)));
    }
    let mut since = None;
    if task.recorded_base().is_some_and(|base| base != onto) {
        since = project.fork(task, &entry.commit, onto)?.filter(|base| base != onto);
    }
    if since.is_none() && is_ahead? {
        return Ok(Ok(entry.commit.clone()));
    }
    project.require_identity()?;
    Ok(match repo.rebase(&entry.commit, since.as_ref(), onto)? {
        Rebased::Onto(to) => Ok(to),
        Rebased::Conflict(paths) => {
            let evidence = Some(Text::new(
                &paths.iter().map(RepoPath::to_string).collect::<Vec<_>>().join(", "),
            ));
            Err(BounceReason {
                evidence,
                ..objection(
                    Bounce::Conflict,
                    onto,
                    &format!("it conflicts with {target} in {}", RepoPath::sample(&paths)),
                )
            })
        }
        Rebased::NotLinear => Err(objection(
            Bounce::Merges,
            onto,
            &format!("{target} has moved, and a branch that holds a merge is never rebased"),
        )),
    })
}

fn is_still_there(project: &ProjectRepo, entry: &Entry) -> Result<bool> {
    Ok(project.repo.tip(&entry.branch)?.is_some()
        && project.repo.unless_lost(Some(entry.commit.clone()))?.is_some())
}

/// Brings the entry's branch and worktree to the rebased commit, so that a worker sent to fix it
/// sees what failed. A worktree that is in use, or has edits, is left alone.
pub fn move_branch(
    ctx: &mut Context,
    project: &ProjectRepo,
    Layer { task, part, .. }: &Layer,
) -> Result<()> {
    let entry = entry(ctx, task)?;
    if entry.commit == part.to {
        return Ok(());
    }
    let is_idle =
        |it: &Checkout| it.exists() && !ctx.state().custody.writers.contains_key(&it.path);
    let Some(worktree) = task.checkout().filter(is_idle) else { return Ok(()) };
    if worktree.branch()?.as_ref() != Some(&entry.branch)
        || worktree.head()?.as_ref() != Some(&entry.commit)
        || !worktree.modified()?.is_empty()
        || !desk::move_to(project, task, &worktree, (&entry.commit, &part.to))?
    {
        return Ok(());
    }
    ctx.tell(Progress::Step {
        ok: true,
        what: format!("{} rebased onto {}", task.slug, part.from.short()),
    });
    ctx.record(|state, me| {
        landings::rebased(state, &task.id, part.from.clone(), part.to.clone(), me)
    })
}
