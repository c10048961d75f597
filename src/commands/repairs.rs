//! What recovery and clean-up record: jobs whose supervisor died or whose processes would not end,
//! a person's word that a process is dead, and the archiving of old jobs.

use super::jobs::unfinished;
use super::{Decision, ensure, open_task};
use crate::events::{Event, JobId, TaskId};
use crate::platform::process::Process;
use crate::projections::{Job, State};

/// Records that a job's engine has outlived its supervisor.
pub fn orphaned(state: &State, id: &JobId) -> Decision {
    match state.board.jobs.get(id) {
        Some(job) if !job.orphaned => Ok(vec![Event::JobOrphaned { job: id.clone() }]),
        _ => Ok(Vec::new()),
    }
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

/// Records that a kill could not be confirmed. After this, only [`confirm_dead`] lets the job end.
pub fn unresolved(state: &State, id: &JobId) -> Decision {
    if unfinished(state, id)?.unresolved {
        return Ok(Vec::new());
    }
    Ok(vec![Event::TreeUnresolved { job: id.clone() }])
}

/// Records that a person has confirmed that the job's processes are dead.
pub fn confirm_dead(state: &State, id: &JobId) -> Decision {
    if unfinished(state, id)?.confirmed_dead {
        return Ok(Vec::new());
    }
    Ok(vec![Event::TreeConfirmedDead { job: id.clone() }])
}

/// Records that a person has confirmed the death of the process that drives a task, lands it or
/// changes its desk.
pub fn confirm_holder_dead(state: &State, id: &TaskId, process: &Process) -> Decision {
    ensure(
        state.process_holding(open_task(state, id)?) == Some(process),
        "that process does not hold the task",
    )?;
    Ok(vec![Event::HolderConfirmedDead { task: id.clone(), process: process.clone() }])
}

/// Archives those of the jobs that are not archived yet. They may come from history, since an old job
/// has left the board.
pub fn archive(state: &State, jobs: &[Job]) -> Decision {
    let mut events = Vec::new();
    for job in jobs {
        if !state.board.job(job.id()).unwrap_or(job).archived {
            ensure(job.ending.is_some(), "the job has not ended")?;
            events.push(Event::JobArchived { job: job.id().clone() });
        }
    }
    Ok(events)
}
