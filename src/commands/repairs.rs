//! Jobs whose supervisor died or whose processes would not end, and jobs that are long over.

use super::jobs::unfinished;
use super::{Decision, ensure, open_task};
use crate::events::{Event, JobId, TaskId};
use crate::platform::process::Process;
use crate::projections::{Job, State};

/// Its engine has outlived its supervisor.
pub fn orphaned(state: &State, id: &JobId) -> Decision {
    let is_news = state.board.jobs.get(id).is_some_and(|job| !job.orphaned);
    Ok(Vec::from_iter(is_news.then(|| Event::JobOrphaned { job: id.clone() })))
}

/// Gives a job that has never started a new supervisor, in the place of one that is `dead`.
pub fn revive(state: &State, id: &JobId, dead: &Process, supervisor: Process) -> Decision {
    let job = unfinished(state, id)?;
    ensure(
        job.queued.supervisor == *dead && job.can_be_revived(),
        "the job cannot have another supervisor",
    )?;
    Ok(vec![Event::JobRevived { job: id.clone(), supervisor }])
}

/// A kill could not be confirmed. From now on only a person's word ends the job.
pub fn unresolved(state: &State, id: &JobId) -> Decision {
    let is_news = !unfinished(state, id)?.unresolved;
    Ok(Vec::from_iter(is_news.then(|| Event::TreeUnresolved { job: id.clone() })))
}

/// That word.
pub fn confirm_dead(state: &State, id: &JobId) -> Decision {
    let is_news = !unfinished(state, id)?.confirmed_dead;
    Ok(Vec::from_iter(is_news.then(|| Event::TreeConfirmedDead { job: id.clone() })))
}

/// The same word, for the process that drives a task, lands it or changes its desk.
pub fn confirm_holder_dead(state: &State, id: &TaskId, process: &Process) -> Decision {
    ensure(
        state.keeper_of(open_task(state, id)?) == Some(process),
        "that process does not hold the task",
    )?;
    Ok(vec![Event::HolderConfirmedDead { task: id.clone(), process: process.clone() }])
}

/// `jobs` come from history.
pub fn archive(state: &State, jobs: &[Job]) -> Decision {
    let archived = |job: &Job| {
        ensure(job.ending.is_some(), "the job has not ended")
            .map(|()| Event::JobArchived { job: job.id().clone() })
    };
    jobs.iter()
        .filter(|job| !state.board.job(job.id()).unwrap_or(job).archived)
        .map(archived)
        .collect()
}
