//! Jobs: queued, admitted, and ended exactly once.

use std::path::Path;
use std::time::Duration;

use super::admission::{self, Standing};
use super::checks::no_writer;
use super::{Decision, batons, ensure, free_task, lanes, open_task, outdated, waits};
use crate::error::{Code, Result};
use crate::events::{
    Access, AttemptEnded, Basis, Deferral, Denied, EndReason, EngineName, Event, JobEnded, JobId,
    JobQueued, Money, Spent, Text,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::process::{Liveness, Process};
use crate::policy::capacity::Capacity;
use crate::projections::{Job, State, Task};

/// `by` is the process that asks for the job.
pub fn queue(
    state: &State,
    queued: JobQueued,
    deferral: Option<Deferral>,
    continues: Option<&JobId>,
    by: &Process,
) -> Decision {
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
    let deferred =
        deferral.map(|deferral| Event::JobDeferred { job: queued.job.clone(), deferral });
    ensure(
        continues.is_none_or(|old| !state.board.jobs.contains_key(old)),
        "the job to continue has not ended",
    )?;
    let continued =
        continues.map(|old| Event::JobContinued { job: old.clone(), sequel: queued.job.clone() });
    let attach = |task: &Task| {
        batons::kept(task)
            .into_iter()
            .chain([Event::JobAttached { task: task.id.clone(), job_id: queued.job.clone() }])
    };
    let attached: Vec<Event> = waits::listing(state, &queued).flat_map(attach).collect();
    Ok([Event::JobQueued(queued)]
        .into_iter()
        .chain(deferred)
        .chain(continued)
        .chain(attached)
        .collect())
}

/// A worktree has one writer, and none while it is gated, landed, made or removed.
pub fn may_write(state: &State, worktree: &Path, by: &Process) -> Result<()> {
    no_writer(state, worktree)?;
    if let Some(task) = state.task_at(worktree) {
        free_task(state, &task.id, by).map_err(|error| error.with_code(Code::WorktreeBusy))?;
        ensure(
            task.desk().is_none_or(|desk| desk.stage.process().is_none()),
            "the desk is not open",
        )?;
    }
    let mut gates = state.board.tasks.values().filter_map(|task| task.running_gate());
    ensure(
        !gates.any(|gate| gate.started.worktree == worktree),
        "a gate is running in that worktree",
    )
}

/// What routing decided on.
#[derive(Clone, Debug)]
pub struct Clearance {
    pub engine: EngineName,
    pub basis: Basis,
    pub now: Timestamp,
    /// How old the reading may be.
    pub longest_age: Duration,
    /// The engine's limits that it knew of.
    pub spent: Vec<Spent>,
    pub capacity: Capacity,
    pub waited_for: Vec<Text>,
}

/// Starts an attempt if the job's turn has come, and the clearance still holds. Otherwise the job
/// goes on waiting.
pub fn admit(state: &State, id: &JobId, clearance: Clearance) -> Decision {
    let (job, Clearance { engine, basis, now, longest_age, spent, capacity, waited_for }) =
        (unfinished(state, id)?, clearance);
    let is_current = job.engine == engine
        && state.board.spent.iter().filter(|it| it.engine == engine).eq(&spent);
    let is_fresh =
        basis.reading.as_ref().is_some_and(|reading| now.since(reading.at) <= longest_age);
    let is_next =
        !job.stop_requested && admission::standing(state, &capacity, id) == Some(Standing::Next);
    if !(is_next && is_current && (is_fresh || basis.money == Money::Unmetered)) {
        return Ok(Vec::new());
    }
    let number = job.attempts.last().map_or(1, |last| last.number + 1);
    let attempt = Event::AttemptStarted { job: id.clone(), attempt: number, engine, basis };
    let claims = admission::claimant(state, id).map(|task| {
        let own = lanes::claim(state, &task.id, task.scope.lanes_to_claim(), &task.scope.allow);
        [lanes::inherit(state, task), own].concat()
    });
    let slots = state
        .queues
        .jobs
        .iter()
        .find(|waiting| waiting.job == *id)
        .map_or(0, |waiting| waiting.slots);
    let admitted = Event::JobAdmitted {
        job: id.clone(),
        usable_slots: capacity.usable(slots),
        max_writers: Some(capacity.max_writers)
            .filter(|_| !capacity.visited.contains(&job.queued.worktree.path)),
        decided_at: now,
        max_age_s: longest_age.as_secs(),
        waited_for,
    };
    Ok([claims.unwrap_or_default(), vec![admitted, attempt]].concat())
}

/// Puts a job that is between attempts in an engine's queue.
pub fn route(state: &State, id: &JobId, engine: EngineName, slots: u32, route: Text) -> Decision {
    let kind = idle(state, id)?.queued.kind;
    Ok(vec![Event::JobRouted { job: id.clone(), engine, slots, kind, route }])
}

/// Takes it out of the queue, so that it holds up no other. It keeps its worktree.
pub fn defer(state: &State, id: &JobId, deferral: Deferral) -> Decision {
    idle(state, id).map(|_| vec![Event::JobDeferred { job: id.clone(), deferral }])
}

/// The job, if it has no attempt running and may have another.
fn idle<'a>(state: &'a State, id: &JobId) -> Result<&'a Job> {
    let job = unfinished(state, id)?;
    ensure(job.running().is_none(), "the job is running")?;
    ensure(job.attempts.len() < limits::ATTEMPTS.into(), "the job has had all its attempts")
        .map(|()| job)
}

/// Frees the attempt's slot. `spent` is set if it hit a limit.
pub fn end_attempt(
    state: &State,
    ended: AttemptEnded,
    spent: Option<Spent>,
    tree: Liveness,
) -> Decision {
    let running = unfinished(state, &ended.job)?.running();
    ensure(running.is_some_and(|it| it.number == ended.attempt), "that attempt is not running")?;
    require_gone(state, &ended.job, tree)?;
    // A guess must not cut short a reset that another job was told.
    let is_known = |new: &Spent| {
        let is_better = |old: &Spent| {
            (&old.engine, &old.account) == (&new.engine, &new.account)
                && old.until > new.until
                && (new.by_guard || !old.by_guard)
        };
        state.board.spent.iter().any(is_better)
    };
    let stalled = (ended.reason == Some(EndReason::Stalled))
        .then(|| Event::JobStalled { job: ended.job.clone(), attempt: ended.attempt });
    Ok(stalled
        .into_iter()
        .chain([Event::AttemptEnded(ended)])
        .chain(spent.filter(|it| !is_known(it)).map(Event::EngineSpent))
        .collect())
}

pub fn deny(state: &State, denials: &[Denied]) -> Decision {
    let denied = |it: &Denied| {
        ensure(unfinished(state, &it.job)?.running().is_some(), "the job is not running")
            .map(|()| Event::GuardDenied(it.clone()))
    };
    denials.iter().map(denied).collect()
}

pub fn request_stop(state: &State, id: &JobId) -> Decision {
    let running_on = state.board.jobs.get(id).is_some_and(|job| !job.stop_requested);
    Ok(running_on.then(|| Event::StopRequested { job: id.clone() }).into_iter().collect())
}

/// Ending a job frees its worktree and its slot, so every process of its `tree` must be gone.
/// `last` is how its last attempt ended, if it had one.
pub fn end(
    state: &State,
    ended: JobEnded,
    last: Option<(AttemptEnded, Option<Spent>)>,
    tree: Liveness,
) -> Decision {
    require_gone(state, &ended.job, tree)?;
    let closing = match (unfinished(state, &ended.job)?.running(), last) {
        (None, _) => Vec::new(),
        (Some(_), Some((attempt, spent))) => end_attempt(state, attempt, spent, tree)?,
        (Some(_), None) => return Err(outdated("the job's attempt has not ended")),
    };
    let woken = waits::job_ended(state, &unfinished(state, &ended.job)?.queued, &ended);
    Ok([closing, vec![Event::JobEnded(ended)], woken].concat())
}

fn require_gone(state: &State, job: &JobId, tree: Liveness) -> Result<()> {
    let known = unfinished(state, job)?;
    if !known.confirmed_dead && (known.unresolved || tree != Liveness::Dead) {
        return Err(Code::StillRunning
            .because(format!(
                "a process of job {job} may still be running, so the job keeps its worktree"
            ))
            .hint(format!("end that process, then run `lanelog stop {job} --tree-gone`")));
    }
    Ok(())
}

/// `job` may come from history, since an old job has left the board.
pub fn collect(state: &State, job: &Job) -> Decision {
    let job = state.board.job(job.id()).unwrap_or(job);
    ensure(job.ending.is_some(), "the job has not ended")?;
    let items =
        waits::listing(state, &job.queued).flat_map(|task| waits::collected(task, Some(job.id())));
    let collected = (!job.collected).then(|| Event::JobCollected { job: job.id().clone() });
    Ok(collected.into_iter().chain(items).collect())
}

pub(super) fn unfinished<'a>(state: &'a State, id: &JobId) -> Result<&'a Job> {
    state.board.jobs.get(id).ok_or_else(|| outdated(format!("job {id} has ended already")))
}
