//! What a task's driver records on the way to delivery: reviews, conflicts and pull requests.

use super::{Decision, checks, comments, ensure, plans, task_free_for, task_held_by};
use crate::events::{Conflict, EndState, Event, JobId, NewComment, ReviewVerdict, TaskId, Text};
use crate::platform::git::{Oid, Remote};
use crate::platform::process::Process;
use crate::projections::{Job, State};

/// Records that this job is to review `commit`.
pub fn request(state: &State, id: &TaskId, job_id: JobId, commit: Oid, by: &Process) -> Decision {
    task_held_by(state, id, by)?;
    Ok(vec![Event::ReviewRequested { task: id.clone(), job_id, commit }])
}

/// What a reviewer has said.
pub struct Report {
    pub verdict: ReviewVerdict,
    pub detail: Option<Text>,
    pub findings: Vec<NewComment>,
}

/// Records a review's verdict and its findings, which count only if its job ran to its end. `job` may come from
/// history.
pub fn finish(state: &State, id: &TaskId, job: &Job, report: Report, by: &Process) -> Decision {
    let Report { verdict: said, detail, findings } = report;
    let task = task_held_by(state, id, by)?;
    let review = task.work().review.as_ref();
    ensure(
        review.is_some_and(|review| review.job == *job.id() && review.verdict.is_none()),
        "that review is not open",
    )?;
    let is_done = job.ending.as_ref().is_some_and(|ending| ending.facts.state == EndState::Done);
    let verdict = if is_done { said } else { ReviewVerdict::Missing };
    let mut events =
        vec![Event::ReviewFinished { task: id.clone(), job_id: job.id().clone(), verdict, detail }];
    if verdict != ReviewVerdict::Missing {
        events.extend(comments::adding(task, findings));
    }
    Ok(events)
}

/// Records the intent to move the branch to a commit that has conflict markers. The task cannot be
/// enqueued until the conflict is resolved.
pub fn open_conflict(state: &State, conflict: Conflict, by: &Process) -> Decision {
    let task = task_held_by(state, &conflict.task, by)?;
    checks::require_no_writer(state, &task.require_desk()?.worktree)?;
    ensure(state.queues.entry(&task.id).is_none(), "the task is in the land queue")?;
    Ok(vec![Event::ConflictOpened(conflict)])
}

/// Records that the branch, at `commit`, has no conflict markers left.
pub fn resolve_conflict(state: &State, id: &TaskId, commit: Oid, by: &Process) -> Decision {
    ensure(task_free_for(state, id, by)?.work().conflict.is_some(), "the task has no conflict")?;
    Ok(vec![Event::ConflictResolved { task: id.clone(), commit }])
}

/// Records the intent to push `commit` for a pull request.
pub fn request_pr(
    state: &State,
    id: &TaskId,
    remote: Remote,
    commit: Oid,
    by: &Process,
) -> Decision {
    task_held_by(state, id, by)?;
    Ok(vec![Event::PrRequested { task: id.clone(), remote, commit }])
}

/// Records that the pull request has been opened, or brought up to date.
pub fn opened_pr(state: &State, id: &TaskId, url: Text, commit: Oid, by: &Process) -> Decision {
    let task = task_held_by(state, id, by)?;
    // Anyone may merge a pull request, so the first one must wait for what the task is stacked on.
    if task.work().pr.is_none() {
        plans::require_stack_order(state, task, |_| false)?;
    }
    Ok(vec![Event::PrOpened { task: id.clone(), url, commit }])
}
