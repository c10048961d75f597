//! Decides on a job's life: it is queued, admitted for each attempt, and ended exactly once.

use std::path::Path;
use std::time::Duration;

use super::admission::{self, Standing};
use super::checks::require_no_writer;
use super::{
    Decision, batons, budgets, ensure, lanes, open_task, outdated, questions, task_free_for, tasks,
    waits,
};
use crate::error::{Code, Result};
use crate::events::{
    Access, AttemptEnded, Basis, Deferral, Denied, EndReason, EndState, EngineName, Event,
    JobEnded, JobId, JobQueued, Spent, TaskOpened, Text, Usd,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::process::{Liveness, Process};
use crate::policy::capacity::Capacity;
use crate::projections::{Job, State, Task};

/// Queues a job. `by` is the process that asks for it, and `continues` is the job that it carries on from.
pub fn queue(
    state: &State,
    queued: JobQueued,
    deferral: Option<Deferral>,
    continues: Option<&JobId>,
    by: &Process,
) -> Decision {
    ensure(state.board.projects.contains_key(&queued.project), "the project is not registered")?;
    ensure(state.board.job(&queued.job).is_none(), "there is a job with that id already")?;
    if let Some(task) = &queued.task {
        open_task(state, task)?;
    }
    if state.board.jobs.len() >= limits::UNFINISHED_JOBS {
        return Err(Code::TooMany
            .because(format!("{} jobs are unfinished, which is the limit", limits::UNFINISHED_JOBS))
            .hint("wait for some, or stop some: lanelog jobs"));
    }
    if queued.access == Access::Write {
        may_write(state, &queued.worktree.path, by)?;
    }
    let id = &queued.job;
    let mut events = vec![Event::JobQueued(queued.clone())];
    if let Some(deferral) = deferral {
        events.push(Event::JobDeferred { job: id.clone(), deferral });
    }
    if let Some(earlier) = continues {
        ensure(!state.board.jobs.contains_key(earlier), "the job to continue has not ended")?;
        events.push(Event::JobContinued { job: earlier.clone(), sequel: id.clone() });
    }
    for task in waits::listing(state, &queued) {
        events.extend(batons::kept(task));
        events.push(Event::JobAttached { task: task.id.clone(), job_id: id.clone() });
    }
    Ok(events)
}

/// Opens the task that a drafting job belongs to, and queues the job. The task closes when the job ends.
pub fn queue_draft(
    state: &State,
    opened: TaskOpened,
    queued: JobQueued,
    deferral: Option<Deferral>,
    by: &Process,
) -> Decision {
    ensure(queued.access == Access::Read, "a job that drafts a plan only reads")?;
    let task = opened.task.clone();
    let mut events = vec![tasks::open(state, opened)?, Event::PlanDrafting { task: task.clone() }];
    for mut event in queue(state, JobQueued { task: None, ..queued }, deferral, None, by)? {
        if let Event::JobQueued(queued) = &mut event {
            queued.task = Some(task.clone());
        }
        events.push(event);
    }
    Ok(events)
}

/// Refuses a writer for a worktree that has one already, or that is being gated, landed, made or removed.
pub fn may_write(state: &State, worktree: &Path, by: &Process) -> Result<()> {
    require_no_writer(state, worktree)?;
    if let Some(task) = state.task_at(worktree) {
        task_free_for(state, &task.id, by).map_err(|error| error.with_code(Code::WorktreeBusy))?;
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

/// What the supervisor knew when it decided that an attempt may start.
#[derive(Clone, Debug)]
pub struct Clearance {
    pub engine: EngineName,
    pub basis: Basis,
    pub now: Timestamp,
    /// How old the reading may be.
    pub longest_age: Duration,
    /// The limits of the engine that the supervisor knew about. A newer one voids the clearance.
    pub spent: Vec<Spent>,
    pub capacity: Capacity,
    pub daily_usd: Option<Usd>,
    pub waited_for: Vec<Text>,
}

/// Starts an attempt if the job's turn has come, the clearance still holds, and its budgets have room.
/// Otherwise the job goes on waiting.
pub fn admit(state: &State, id: &JobId, clearance: Clearance) -> Decision {
    let job = unfinished(state, id)?;
    let Clearance { engine, basis, now, longest_age, spent, capacity, daily_usd, waited_for } =
        clearance;
    let is_current = job.engine == engine
        && state.board.spent.iter().filter(|spent| spent.engine == engine).eq(&spent);
    let is_fresh =
        basis.reading.as_ref().is_some_and(|reading| now.since(reading.at) <= longest_age);
    let is_next =
        !job.stop_requested && admission::standing(state, &capacity, id) == Some(Standing::Next);
    let binding = basis.unit().map(|unit| budgets::binding(state, job, unit, daily_usd, now));
    let binding = binding.unwrap_or_default();
    let has_budget = binding.iter().all(|budget| budget.has_room() && !budget.free().is_zero());
    if !(is_next && is_current && has_budget && (is_fresh || !basis.needs_reading())) {
        return Ok(Vec::new());
    }

    let mut events = Vec::new();
    if let Some(task) = admission::claimant(state, id) {
        events.extend(lanes::inherit(state, task));
        events.extend(lanes::claim(
            state,
            &task.id,
            task.scope.lanes_to_claim(),
            &task.scope.allow,
        ));
    }
    let waiting = state.queues.jobs.iter().find(|waiting| waiting.job == *id);
    // A worktree in which a person is at work counts as a writer already, so the cap does not apply.
    let is_visited = capacity.visited.contains(&job.queued.worktree.path);
    events.push(Event::JobAdmitted {
        job: id.clone(),
        usable_slots: capacity.usable(waiting.map_or(0, |waiting| waiting.slots)),
        max_writers: (!is_visited).then_some(capacity.max_writers),
        decided_at: now,
        max_age_s: longest_age.as_secs(),
        waited_for,
    });
    let attempt = job.attempts.last().map_or(1, |last| last.number + 1);
    let reserved = budgets::first_reservation(&binding, daily_usd, now);
    events.push(Event::AttemptStarted { job: id.clone(), attempt, engine, basis, reserved });
    Ok(events)
}

/// Puts a job that is between attempts in an engine's queue.
pub fn route(state: &State, id: &JobId, engine: EngineName, slots: u32, route: Text) -> Decision {
    let kind = idle(state, id)?.queued.kind;
    Ok(vec![Event::JobRouted { job: id.clone(), engine, slots, kind, route }])
}

/// Takes a job out of the queue, so that it holds up no other. The job keeps its worktree.
pub fn defer(state: &State, id: &JobId, deferral: Deferral) -> Decision {
    idle(state, id)?;
    Ok(vec![Event::JobDeferred { job: id.clone(), deferral }])
}

/// Returns the job, if it has no attempt running and may have another.
fn idle<'a>(state: &'a State, id: &JobId) -> Result<&'a Job> {
    let job = unfinished(state, id)?;
    ensure(job.running().is_none(), "the job is running")?;
    ensure(job.attempts.len() < limits::ATTEMPTS.into(), "the job has had all its attempts")?;
    Ok(job)
}

/// Ends an attempt, which frees its slot. `spent` is set if the attempt hit a limit.
pub fn end_attempt(
    state: &State,
    ended: AttemptEnded,
    spent: Option<Spent>,
    tree: Liveness,
) -> Decision {
    let running = unfinished(state, &ended.job)?.running();
    ensure(
        running.is_some_and(|running| running.number == ended.attempt),
        "that attempt is not running",
    )?;
    require_gone(state, &ended.job, tree)?;
    let mut events = Vec::new();
    if ended.reason == Some(EndReason::Stalled) {
        events.push(Event::JobStalled { job: ended.job.clone(), attempt: ended.attempt });
    }
    events.push(Event::AttemptEnded(ended));
    if let Some(spent) = spent
        && !state.board.spent.iter().any(|known| outlasts(known, &spent))
    {
        events.push(Event::EngineSpent(spent));
    }
    Ok(events)
}

/// Returns whether a known limit makes a new one needless. A guessed reset must not cut short one that
/// another job was told, but the vendor's word replaces that of the money guard.
fn outlasts(known: &Spent, new: &Spent) -> bool {
    known.engine == new.engine
        && known.account == new.account
        && known.until > new.until
        && (new.by_guard || !known.by_guard)
}

/// Records the tool calls that the guard refused.
pub fn deny(state: &State, denials: &[Denied]) -> Decision {
    for denial in denials {
        ensure(unfinished(state, &denial.job)?.running().is_some(), "the job is not running")?;
    }
    Ok(denials.iter().cloned().map(Event::GuardDenied).collect())
}

pub fn request_stop(state: &State, id: &JobId) -> Decision {
    match state.board.jobs.get(id) {
        Some(job) if !job.stop_requested => Ok(vec![Event::StopRequested { job: id.clone() }]),
        _ => Ok(Vec::new()),
    }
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
    let queued = &unfinished(state, &ended.job)?.queued;
    // A question outlives a job that died or gave up waiting, but not one that a person has stopped.
    let was_stopped = ended.state == EndState::Stopped && ended.reason.is_none();
    let task = queued.task.as_ref().and_then(|task| state.board.tasks.get(task));
    let has_asked = |task: &&Task| task.open_questions().any(|held| held.is_asked_by(&ended.job));
    let asker = task.filter(has_asked).filter(|_| was_stopped);
    let withdrawn = asker.map(questions::withdraw).unwrap_or_default();
    let woken = waits::job_ended(state, queued, &ended);
    let draft = task.filter(|task| task.is_draft());
    let closed = draft.map(|draft| tasks::closing(state, draft)).unwrap_or_default();
    Ok([closing, withdrawn, vec![Event::JobEnded(ended)], woken, closed].concat())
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

/// Notes that someone has seen a job's result. `job` may come from history, since an old job has left
/// the board.
pub fn collect(state: &State, job: &Job) -> Decision {
    let job = state.board.job(job.id()).unwrap_or(job);
    ensure(job.ending.is_some(), "the job has not ended")?;
    let mut events = Vec::new();
    if !job.collected {
        events.push(Event::JobCollected { job: job.id().clone() });
    }
    for task in waits::listing(state, &job.queued) {
        events.extend(waits::collected(task, Some(job.id())));
    }
    Ok(events)
}

pub(super) fn unfinished<'a>(state: &'a State, id: &JobId) -> Result<&'a Job> {
    state.board.jobs.get(id).ok_or_else(|| outdated(format!("job {id} has ended already")))
}
