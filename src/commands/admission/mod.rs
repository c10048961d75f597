//! Decides who may start now, among all who wait for a slot.
//!
//! There is one line: review jobs, other jobs, tasks that have no desk or job yet, and then requests,
//! each oldest first. [`standings`] goes down that line and hands out what is free. A job takes its
//! task's lanes, a writer slot and an engine slot together or not at all, and a waiter that cannot
//! start holds up no other. Requests come last because no process waits with them, so a slot kept
//! for one might never be taken.

mod allocation;

use std::collections::BTreeMap;
use std::path::Path;

use allocation::Allocation;

use crate::events::{
    Access, Deferral, EngineName, JobId, ProjectId, Scope, TaskId, TaskOptions, TaskQueued,
};
use crate::platform::clock::Timestamp;
use crate::policy::capacity::Capacity;
use crate::policy::lanes::clash;
use crate::projections::{Request, SlotHolder, State, Task, Waiting};

/// Someone in the line.
#[derive(Clone, Copy, Debug)]
pub enum Waiter<'a> {
    Job(&'a Waiting),
    Task(&'a TaskQueued),
    /// A `spawn` or `baton new` that was refused a writer slot, and is to be run again.
    Request(&'a Request),
    /// A command that asks for a writer slot at this moment, for a worktree or for a new desk.
    Command(Option<&'a Path>),
}

/// Whether a waiter can start, and what it waits for if not. Each place counts from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Next,
    /// The job has all that it needs, but so has a job ahead of it, which starts first.
    Soon,
    /// The job's place among those that need only a slot of their engine.
    Slot(usize),
    /// The waiter's place among those that only the host's load holds back.
    HostBusy(usize),
    /// The waiter's place among those that need a writer slot.
    Writers(usize),
    /// The job's plan has this many tasks at work, which is the most that it allows.
    PlanFull(u32),
    /// The task's project has this many desks, which is all that it has room for.
    DesksFull(usize),
    /// The job needs the lane or pattern `what`, which `task` holds or is about to take.
    Behind {
        task: TaskId,
        what: String,
    },
}

/// Returns everyone who waits, in order.
pub fn line(state: &State) -> impl Iterator<Item = Waiter<'_>> {
    let jobs = state.queues.jobs.iter().map(Waiter::Job);
    let deferred = deferred_tasks(state);
    let tasks = state.queues.tasks.iter();
    let tasks = tasks.filter(move |queued| deferral_among(state, &deferred, queued).is_none());
    jobs.chain(tasks.map(Waiter::Task)).chain(state.queues.requests.iter().map(Waiter::Request))
}

/// Returns what a queued task waits for, if a job that asked the same of routing has found no engine with room.
/// Like that job, the task is then out of the line, and holds up nobody.
pub fn deferral_of<'a>(state: &'a State, queued: &TaskQueued) -> Option<&'a Deferral> {
    deferral_among(state, &deferred_tasks(state), queued)
}

/// A task whose job waits for an engine to have room.
struct DeferredTask<'a> {
    task: &'a Task,
    engine: &'a EngineName,
    deferral: &'a Deferral,
}

fn deferred_tasks(state: &State) -> Vec<DeferredTask<'_>> {
    let jobs = state.board.jobs.values().filter(|job| job.queued.access == Access::Write);
    let deferred = jobs.filter_map(|job| {
        let deferral = job.deferral.as_ref()?;
        let task = state.board.tasks.get(job.queued.task.as_ref()?)?;
        Some(DeferredTask { task, engine: &job.engine, deferral })
    });
    deferred.collect()
}

fn deferral_among<'a>(
    state: &State,
    deferred: &[DeferredTask<'a>],
    queued: &TaskQueued,
) -> Option<&'a Deferral> {
    let is_alike = |other: &&DeferredTask| {
        let Some(task) = state.board.tasks.get(&queued.task) else { return false };
        let options = task.options.as_ref().zip(other.task.options.as_ref());
        *other.engine == queued.engine
            && other.task.project == task.project
            && options.is_some_and(|(one, other)| is_routed_alike(one, other))
    };
    deferred.iter().find(is_alike).map(|other| other.deferral)
}

fn is_routed_alike(one: &TaskOptions, other: &TaskOptions) -> bool {
    one.engine == other.engine
        && one.any_account == other.any_account
        && one.urgent == other.urgent
        && one.failover == other.failover
        && one.wait_for_reset == other.wait_for_reset
        && one.budget == other.budget
}

/// Returns the queued tasks that are so near their turn that they may make their desks. Those that are `absent`
/// are passed over.
///
/// Here a task stands ahead of the jobs of younger tasks. Otherwise a plan, which always has jobs waiting, would
/// keep it from ever getting a job of its own.
pub fn due_tasks<'a>(
    state: &'a State,
    capacity: &'a Capacity,
    absent: &[&TaskId],
) -> Vec<&'a Task> {
    let is_present = |waiter: &Waiter| match waiter {
        Waiter::Task(queued) => !absent.contains(&&queued.task),
        Waiter::Job(_) => true,
        Waiter::Request(_) | Waiter::Command(_) => false,
    };
    let mut waiters: Vec<Waiter> = line(state).filter(is_present).collect();
    waiters.sort_by_cached_key(|waiter| asked_at(state, waiter));
    let mut allocation = Allocation::new(state, capacity);
    for waiter in waiters {
        allocation.place(waiter);
    }
    allocation.due
}

/// Returns when the user asked for the waiter's work.
fn asked_at(state: &State, waiter: &Waiter) -> Option<Timestamp> {
    let opened_at = |task: &TaskId| Some(state.board.tasks.get(task)?.opened_at);
    match waiter {
        Waiter::Task(queued) => opened_at(&queued.task),
        Waiter::Job(waiting) => {
            let job = state.board.jobs.get(&waiting.job)?;
            job.queued.task.as_ref().and_then(opened_at).or(Some(job.queued_at))
        }
        Waiter::Request(request) => Some(request.at),
        Waiter::Command(_) => None,
    }
}

/// Returns the task's standing, or None if the task is not in the line.
pub fn standing_of_task(state: &State, capacity: &Capacity, task: &TaskId) -> Option<Standing> {
    standings(state, capacity, line(state))
        .find(|(waiter, _)| matches!(waiter, Waiter::Task(queued) if queued.task == *task))
        .map(|(_, standing)| standing)
}

/// Returns each waiter's standing, given that those ahead of it take what they can.
pub fn standings<'a>(
    state: &'a State,
    capacity: &'a Capacity,
    line: impl Iterator<Item = Waiter<'a>>,
) -> impl Iterator<Item = (Waiter<'a>, Standing)> {
    let mut allocation = Allocation::new(state, capacity);
    line.map(move |waiter| (waiter, allocation.place(waiter)))
}

/// Returns the job's standing, or None if the job is not queued.
pub fn standing(state: &State, capacity: &Capacity, job: &JobId) -> Option<Standing> {
    standings(state, capacity, line(state))
        .find(|(waiter, _)| matches!(waiter, Waiter::Job(waiting) if waiting.job == *job))
        .map(|(_, standing)| standing)
}

/// Returns whether a command that is run now gets a writer slot. It stands behind every job and task, and
/// ahead of the requests, since this is also how a request is run.
pub fn has_writer_slot(state: &State, capacity: &Capacity, worktree: Option<&Path>) -> bool {
    let ahead = line(state).take_while(|waiter| !matches!(waiter, Waiter::Request(_)));
    let last = standings(state, capacity, ahead.chain([Waiter::Command(worktree)])).last();
    matches!(last, Some((_, Standing::Next)))
}

/// Returns the task whose lanes a job needs.
pub fn claimant<'a>(state: &'a State, job: &JobId) -> Option<&'a Task> {
    let queued = &state.board.jobs.get(job)?.queued;
    let task = state.board.tasks.get(queued.task.as_ref()?)?;
    let claimant = state.board.tasks.get(task.claims_as())?;
    (queued.access == Access::Write && claimant.scope.claims_anything()).then_some(claimant)
}

/// Returns who holds each writer slot: the ledger's holders, and the sessions that `capacity` lists.
pub fn writer_slots<'a>(
    state: &'a State,
    capacity: &'a Capacity,
) -> BTreeMap<&'a Path, SlotHolder> {
    let sessions =
        capacity.visited.iter().map(|worktree| (worktree.as_path(), SlotHolder::Session));
    sessions.chain(state.writer_slots()).collect()
}

/// Returns each task that holds a lane or pattern that `scope` needs, with that lane or pattern.
pub fn holders_in_the_way<'a>(
    state: &'a State,
    project: &ProjectId,
    scope: &Scope,
) -> impl Iterator<Item = (&'a Task, String)> {
    state.claims_in(project).filter_map(|(holder, claim)| {
        let lanes: Vec<_> = claim.lanes.iter().collect();
        Some((holder, clash(scope, &lanes, &claim.patterns)?))
    })
}

/// Returns whether `holder`'s claim passes to the task `to`. Tasks in one stack share their claims,
/// so a claim passes on whenever no job is running under it.
pub fn claim_passes_to(state: &State, holder: &Task, to: &Task) -> bool {
    state.board.share_a_stack(holder, to) && !state.board.jobs_of(holder).any(|job| job.has_slots)
}
