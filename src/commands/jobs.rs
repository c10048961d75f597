//! Jobs: queued, admitted, and ended exactly once.

use std::path::Path;

use super::admission::{self, Standing};
use super::{Decision, ensure, free_task, lanes, open_task, outdated};
use crate::error::{Code, Error, Result};
use crate::events::{Access, Event, JobEnded, JobId, JobQueued};
use crate::limits;
use crate::platform::process::{Liveness, Process};
use crate::projections::{Job, State};

/// `by` is the process that asks for the job.
pub fn queue(state: &State, queued: JobQueued, by: &Process) -> Decision {
    ensure(state.board.projects.contains_key(&queued.project), "the project is not registered")?;
    ensure(state.board.job(&queued.job).is_none(), "there is a job with that id already")?;
    queued.task.as_ref().map(|task| open_task(state, task)).transpose()?;
    if state.board.jobs.len() >= limits::UNFINISHED_JOBS {
        return Err(Code::TooMany
            .because(format!("{} jobs are unfinished, which is the limit", limits::UNFINISHED_JOBS))
            .hint("wait for some, or stop some: lanelog jobs"));
    }
    if queued.access == Access::Write {
        may_write(state, &queued.worktree.path, by)?;
    }
    Ok(vec![Event::JobQueued(queued)])
}

/// A worktree has one writer, and none while it is gated, landed, made or removed.
pub fn may_write(state: &State, worktree: &Path, by: &Process) -> Result<()> {
    no_writer(state, worktree)?;
    if let Some(task) = state.task_at(worktree) {
        free_task(state, &task.id, by)
            .map_err(|error| Error { code: Code::WorktreeBusy, ..error })?;
        ensure(
            task.desk.as_ref().is_none_or(|desk| desk.stage.process().is_none()),
            "the desk is not open",
        )?;
    }
    let mut gates = state.board.tasks.values().filter_map(|task| task.running_gate());
    ensure(
        !gates.any(|gate| gate.started.worktree == worktree),
        "a gate is running in that worktree",
    )
}

pub(super) fn no_writer(state: &State, worktree: &Path) -> Result<()> {
    state.custody.writers.get(worktree).map_or(Ok(()), |job| Err(busy_with(worktree, job)))
}

pub(super) fn busy_with(worktree: &Path, job: &JobId) -> Error {
    Code::WorktreeBusy
        .because(format!("job {job} is working in {}", worktree.display()))
        .hint(format!("lanelog wait {job}, or lanelog stop {job}"))
}

/// Starts the job's attempt if its turn has come. Otherwise it goes on waiting.
pub fn admit(state: &State, id: &JobId) -> Decision {
    let job = unfinished(state, id)?;
    if job.stop_requested || admission::standing(state, id) != Some(Standing::Next) {
        return Ok(Vec::new());
    }
    let attempt =
        Event::AttemptStarted { job: id.clone(), attempt: 1, engine: job.queued.engine.clone() };
    let claims = admission::claimant(state, id)
        .map(|task| lanes::claim(state, &task.id, task.scope.lanes_to_claim(), &task.scope.allow));
    Ok([claims.unwrap_or_default(), vec![Event::JobAdmitted { job: id.clone() }, attempt]].concat())
}

pub fn request_stop(state: &State, id: &JobId) -> Decision {
    let running_on = state.board.jobs.get(id).is_some_and(|job| !job.stop_requested);
    Ok(running_on.then(|| Event::StopRequested { job: id.clone() }).into_iter().collect())
}

/// Ending a job frees its worktree and its slot, so every process of its `tree` must be gone.
pub fn end(state: &State, ended: JobEnded, tree: Liveness) -> Decision {
    unfinished(state, &ended.job)?;
    if tree != Liveness::Dead {
        return Err(Code::StillRunning
            .because(format!(
                "a process of job {} may still be running, so the job keeps its worktree",
                ended.job
            ))
            .hint(format!("end that process, then run `lanelog stop {}`", ended.job)));
    }
    Ok(vec![Event::JobEnded(ended)])
}

/// `job` may come from history, since an old job has left the board.
pub fn collect(state: &State, job: &Job) -> Decision {
    let job = state.board.job(job.id()).unwrap_or(job);
    ensure(job.ending.is_some(), "the job has not ended")?;
    Ok((!job.collected)
        .then(|| Event::JobCollected { job: job.id().clone() })
        .into_iter()
        .collect())
}

fn unfinished<'a>(state: &'a State, id: &JobId) -> Result<&'a Job> {
    state.board.jobs.get(id).ok_or_else(|| outdated(format!("job {id} has ended already")))
}
