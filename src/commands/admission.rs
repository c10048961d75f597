//! Decides who may start now, among all who wait for a slot.
//!
//! There is one line: review jobs, then other jobs, then requests, each oldest first. [`standings`]
//! goes down that line and hands out what is free. A job takes its task's lanes, a writer slot and an
//! engine slot together or not at all, and a waiter that cannot start holds up no other. Requests
//! come last because no process waits with them, so a slot kept for one might never be taken.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::events::{Access, EngineName, JobId, JobQueued, ProjectId, Scope, TaskId};
use crate::policy::capacity::Capacity;
use crate::policy::lanes::clash;
use crate::projections::{Request, SlotHolder, State, Task, Waiting};

/// Someone in the line.
#[derive(Clone, Copy, Debug)]
pub enum Waiter<'a> {
    Job(&'a Waiting),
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
    /// The job needs the lane or pattern `what`, which `task` holds or is about to take.
    Behind {
        task: TaskId,
        what: String,
    },
}

/// Returns everyone who waits, in order.
pub fn line(state: &State) -> impl Iterator<Item = Waiter<'_>> {
    let jobs = state.queues.jobs.iter().map(Waiter::Job);
    jobs.chain(state.queues.requests.iter().map(Waiter::Request))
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

/// Returns whether a command that is run now gets a writer slot. It stands behind every job, and
/// ahead of the requests, since this is also how a request is run.
pub fn has_writer_slot(state: &State, capacity: &Capacity, worktree: Option<&Path>) -> bool {
    let jobs = line(state).take_while(|waiter| matches!(waiter, Waiter::Job(_)));
    let last = standings(state, capacity, jobs.chain([Waiter::Command(worktree)])).last();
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

/// What is held, together with what the waiters that have been placed so far will take.
struct Allocation<'a> {
    state: &'a State,
    capacity: &'a Capacity,
    /// The worktrees that have a writer slot.
    writers: BTreeSet<&'a Path>,
    /// How many writer slots go to requests, whose worktrees are not known yet.
    granted_requests: usize,
    /// The tasks that are about to take their lanes.
    claimants: Vec<&'a Task>,
    waiting_for_engine: BTreeMap<&'a EngineName, usize>,
    waiting_for_writer_slot: usize,
    requests_waiting_for_host: usize,
}

impl<'a> Allocation<'a> {
    fn new(state: &'a State, capacity: &'a Capacity) -> Self {
        Self {
            state,
            capacity,
            writers: writer_slots(state, capacity).into_keys().collect(),
            granted_requests: 0,
            claimants: Vec::new(),
            waiting_for_engine: BTreeMap::new(),
            waiting_for_writer_slot: 0,
            requests_waiting_for_host: 0,
        }
    }

    fn place(&mut self, waiter: Waiter<'a>) -> Standing {
        match waiter {
            Waiter::Job(waiting) => self.place_job(waiting),
            Waiter::Request(_) => self.place_request(),
            Waiter::Command(Some(worktree)) if self.writers.contains(worktree) => Standing::Next,
            Waiter::Command(_) => self.wait_for_writer_slot().unwrap_or(Standing::Next),
        }
    }

    fn place_job(&mut self, waiting: &'a Waiting) -> Standing {
        let task = claimant(self.state, &waiting.job);
        if let Some(behind) = task.and_then(|task| lane_obstacle(self.state, task, &self.claimants))
        {
            return behind;
        }

        let job = self.state.board.jobs.get(&waiting.job).map(|job| &job.queued);
        let worktree =
            job.filter(|job| job.access == Access::Write).map(|job| job.worktree.path.as_path());
        if worktree.is_some_and(|path| !self.writers.contains(path)) {
            if let Some(most) = job.and_then(|job| self.full_plan(job)) {
                return Standing::PlanFull(most);
            }
            if let Some(standing) = self.wait_for_writer_slot() {
                return standing;
            }
        }

        let ahead = self.waiting_for_engine.entry(&waiting.engine).or_default();
        *ahead += 1;
        let place = *ahead;
        let needed = self.state.custody.running_on(&waiting.engine).count() + place;
        if needed > waiting.slots as usize {
            return Standing::Slot(place);
        }
        let is_throttled = !job.is_some_and(JobQueued::is_user_command);
        if is_throttled && needed > self.capacity.usable(waiting.slots) as usize {
            return Standing::HostBusy(place);
        }

        self.claimants.extend(task);
        self.writers.extend(worktree);
        if place == 1 { Standing::Next } else { Standing::Soon }
    }

    fn place_request(&mut self) -> Standing {
        if let Some(standing) = self.wait_for_writer_slot() {
            return standing;
        }
        let is_overloaded = self.capacity.pressure.as_ref().is_some_and(|it| it.share >= 1.0);
        if is_overloaded && self.writer_slots_taken() >= self.capacity.min_parallel as usize {
            self.requests_waiting_for_host += 1;
            return Standing::HostBusy(self.requests_waiting_for_host);
        }
        self.granted_requests += 1;
        Standing::Next
    }

    fn writer_slots_taken(&self) -> usize {
        self.writers.len() + self.granted_requests
    }

    /// Returns the next place among those who wait for a writer slot, or None if one is free.
    fn wait_for_writer_slot(&mut self) -> Option<Standing> {
        if self.writer_slots_taken() < self.capacity.max_writers as usize {
            return None;
        }
        self.waiting_for_writer_slot += 1;
        Some(Standing::Writers(self.waiting_for_writer_slot))
    }

    /// Returns the cap of the job's plan, if that many of the plan's tasks have a writer slot.
    fn full_plan(&self, job: &JobQueued) -> Option<u32> {
        let tasks = &self.state.board.tasks;
        let task = tasks.get(job.task.as_ref()?)?;
        let plan = tasks.get(task.work().member_of.as_ref()?)?;
        let most = plan.plan()?.frozen.max_parallel?.get();
        let has_slot = |task: &&Task| task.worktree().is_some_and(|it| self.writers.contains(it));
        (self.state.members(plan).filter(has_slot).count() >= most as usize).then_some(most)
    }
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

/// Finds another task that holds lanes which `task` needs, or that has been `granted` them.
fn lane_obstacle(state: &State, task: &Task, granted: &[&Task]) -> Option<Standing> {
    let holding = state
        .claims_in(&task.project)
        .filter(|(other, _)| !claim_passes_to(state, other, task))
        .map(|(other, claim)| (other, claim.lanes.iter().collect(), &claim.patterns));
    let about_to_hold = granted.iter().filter(|other| other.project == task.project).map(|other| {
        (*other, other.scope.lanes_to_claim().collect::<Vec<_>>(), &other.scope.allow)
    });
    for (other, lanes, patterns) in holding.chain(about_to_hold) {
        if other.id != task.id
            && let Some(what) = clash(&task.scope, &lanes, patterns)
        {
            return Some(Standing::Behind { task: other.id.clone(), what });
        }
    }
    None
}

/// Returns whether `holder`'s claim passes to the task `to`. Tasks in one stack share their claims,
/// so a claim passes on whenever no job is running under it.
pub fn claim_passes_to(state: &State, holder: &Task, to: &Task) -> bool {
    state.board.share_a_stack(holder, to) && !state.board.jobs_of(holder).any(|job| job.has_slots)
}
