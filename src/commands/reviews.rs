//! What a task's driver records on the way to delivery: reviews, conflicts and pull requests.

use super::{Decision, checks, ensure, free_task, held_task};
use crate::events::{Conflict, EndState, Event, JobId, Opinion, TaskId, Text};
use crate::platform::git::{Oid, Remote};
use crate::platform::process::Process;
use crate::projections::{Job, State};

pub fn request(state: &State, id: &TaskId, job_id: JobId, commit: Oid, by: &Process) -> Decision {
    held_task(state, id, by)
        .map(|_| vec![Event::ReviewRequested { task: id.clone(), job_id, commit }])
}

/// `job` may come from history. Only one that ran to its end has a verdict.
pub fn finish(
    state: &State,
    id: &TaskId,
    job: &Job,
    (said, detail): (Opinion, Option<Text>),
    by: &Process,
) -> Decision {
    let review = held_task(state, id, by)?.work().review.as_ref();
    ensure(
        review.is_some_and(|it| it.job == *job.id() && it.verdict.is_none()),
        "that review is not open",
    )?;
    let is_done = job.ending.as_ref().is_some_and(|it| it.facts.state == EndState::Done);
    let verdict = if is_done { said } else { Opinion::Missing };
    Ok(vec![Event::ReviewFinished { task: id.clone(), job_id: job.id().clone(), verdict, detail }])
}

/// The intent to move the branch to a commit that has conflict markers. From now on it cannot be enqueued.
pub fn open_conflict(state: &State, conflict: Conflict, by: &Process) -> Decision {
    let task = held_task(state, &conflict.task, by)?;
    checks::no_writer(state, &task.require_desk()?.worktree)?;
    ensure(state.queues.entry(&task.id).is_none(), "the task is in the land queue")?;
    Ok(vec![Event::ConflictOpened(conflict)])
}

pub fn resolve_conflict(state: &State, id: &TaskId, commit: Oid, by: &Process) -> Decision {
    ensure(free_task(state, id, by)?.work().conflict.is_some(), "the task has no conflict")?;
    Ok(vec![Event::ConflictResolved { task: id.clone(), commit }])
}

pub fn request_pr(
    state: &State,
    id: &TaskId,
    remote: Remote,
    commit: Oid,
    by: &Process,
) -> Decision {
    held_task(state, id, by).map(|_| vec![Event::PrRequested { task: id.clone(), remote, commit }])
}

pub fn opened_pr(state: &State, id: &TaskId, url: Text, commit: Oid, by: &Process) -> Decision {
    held_task(state, id, by).map(|_| vec![Event::PrOpened { task: id.clone(), url, commit }])
}
