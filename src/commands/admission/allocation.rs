//! Hands out lanes and slots to one waiter after another, as if each took what it can.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Standing, Waiter, claim_passes_to, claimant, holders_in_the_way, writer_slots};
use crate::events::{Access, EngineName, JobQueued, ProjectId, TaskId, TaskQueued};
use crate::limits;
use crate::policy::capacity::Capacity;
use crate::policy::lanes::clash;
use crate::projections::{State, Task, Waiting};

/// What is held, together with what the waiters that have been placed so far will take.
pub(super) struct Allocation<'a> {
    state: &'a State,
    capacity: &'a Capacity,
    /// The worktrees that have a writer slot.
    writers: BTreeSet<&'a Path>,
    /// How many writer slots go to tasks and requests, whose worktrees are not known yet.
    granted_without_worktree: usize,
    /// The tasks that are about to take their lanes.
    claimants: Vec<&'a Task>,
    waiting_for_engine: BTreeMap<&'a EngineName, usize>,
    waiting_for_writer_slot: usize,
    requests_waiting_for_host: usize,
    /// How many wait for the lanes of each task.
    waiting_behind: BTreeMap<TaskId, usize>,
    /// How many desks each project has, with those that its due tasks are about to make.
    desks: BTreeMap<&'a ProjectId, usize>,
    /// The queued tasks that may make their desks.
    pub due: Vec<&'a Task>,
}

impl<'a> Allocation<'a> {
    pub fn new(state: &'a State, capacity: &'a Capacity) -> Self {
        Self {
            state,
            capacity,
            writers: writer_slots(state, capacity).into_keys().collect(),
            granted_without_worktree: 0,
            claimants: Vec::new(),
            waiting_for_engine: BTreeMap::new(),
            waiting_for_writer_slot: 0,
            requests_waiting_for_host: 0,
            waiting_behind: BTreeMap::new(),
            desks: BTreeMap::new(),
            due: Vec::new(),
        }
    }

    pub fn place(&mut self, waiter: Waiter<'a>) -> Standing {
        match waiter {
            Waiter::Job(waiting) => self.place_job(waiting),
            Waiter::Task(queued) => self.place_task(queued),
            Waiter::Request(_) => self.place_request(),
            Waiter::Command(Some(worktree)) if self.writers.contains(worktree) => Standing::Next,
            Waiter::Command(_) => self.wait_for_writer_slot().unwrap_or(Standing::Next),
        }
    }

    fn place_job(&mut self, waiting: &'a Waiting) -> Standing {
        let task = claimant(self.state, &waiting.job);
        if let Some(behind) = task.and_then(|task| self.wait_for_lanes(task)) {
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

        let is_throttled = !job.is_some_and(JobQueued::is_user_command);
        let standing = self.place_at_engine(&waiting.engine, waiting.slots, is_throttled);
        if matches!(standing, Standing::Next | Standing::Soon) {
            self.claimants.extend(task);
            self.writers.extend(worktree);
        }
        standing
    }

    /// Places a task as its first job would be placed, and notes whether it is due.
    fn place_task(&mut self, queued: &'a TaskQueued) -> Standing {
        let Some(task) = self.state.board.tasks.get(&queued.task) else { return Standing::Soon };
        if let Some(most) = queued.max_desks
            && task.desk().is_none()
            && *self.desks_in(&task.project) >= most
        {
            return Standing::DesksFull(most);
        }
        let claimant = Some(task).filter(|task| task.scope.claims_anything());
        let standing = claimant
            .and_then(|task| self.wait_for_lanes(task))
            .or_else(|| self.wait_for_writer_slot())
            .unwrap_or_else(|| self.place_at_engine(&queued.engine, queued.slots, true));
        let place = match &standing {
            Standing::Next | Standing::Soon => {
                self.claimants.extend(claimant);
                self.granted_without_worktree += 1;
                0
            }
            Standing::Slot(place) | Standing::HostBusy(place) | Standing::Writers(place) => *place,
            Standing::Behind { task, .. } => self.waiting_behind.get(task).copied().unwrap_or(0),
            Standing::PlanFull(_) | Standing::DesksFull(_) => usize::MAX,
        };
        // Tasks in one lane make their desks in turn, so that a quick install does not overtake a slow one.
        let follows_due_task = || self.due.iter().any(|due| needs_same_paths(task, due).is_some());
        if place <= limits::READY_WAITERS && !follows_due_task() {
            self.due.push(task);
            *self.desks_in(&task.project) += usize::from(task.desk().is_none());
        }
        standing
    }

    fn desks_in(&mut self, project: &'a ProjectId) -> &mut usize {
        let desks = self.state.board.desks();
        let count = || desks.filter(|(task, _)| task.project == *project).count();
        self.desks.entry(project).or_insert_with(count)
    }

    /// Returns whom the task stands behind, or None if its lanes are free.
    fn wait_for_lanes(&mut self, task: &Task) -> Option<Standing> {
        let (holder, what) = lane_obstacle(self.state, task, &self.claimants)?;
        *self.waiting_behind.entry(holder.clone()).or_default() += 1;
        Some(Standing::Behind { task: holder, what })
    }

    fn place_at_engine(
        &mut self,
        engine: &'a EngineName,
        slots: u32,
        is_throttled: bool,
    ) -> Standing {
        let ahead = self.waiting_for_engine.entry(engine).or_default();
        *ahead += 1;
        let place = *ahead;
        let needed = self.state.custody.running_on(engine).count() + place;
        if needed > slots as usize {
            Standing::Slot(place)
        } else if is_throttled && needed > self.capacity.usable(slots) as usize {
            Standing::HostBusy(place)
        } else if place == 1 {
            Standing::Next
        } else {
            Standing::Soon
        }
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
        self.granted_without_worktree += 1;
        Standing::Next
    }

    fn writer_slots_taken(&self) -> usize {
        self.writers.len() + self.granted_without_worktree
    }

    /// Returns the next place among those who wait for a writer slot, or None if one is free.
    fn wait_for_writer_slot(&mut self) -> Option<Standing> {
        if self.writer_slots_taken() < self.capacity.max_writers as usize {
            return None;
        }
        self.waiting_for_writer_slot += 1;
        Some(Standing::Writers(self.waiting_for_writer_slot))
    }

    /// Returns the cap of the job's plan, if that many of the plan's tasks have a writer slot, or are about to land.
    fn full_plan(&self, job: &JobQueued) -> Option<u32> {
        let tasks = &self.state.board.tasks;
        let task = tasks.get(job.task.as_ref()?)?;
        let plan = tasks.get(task.work().member_of.as_ref()?)?;
        let most = plan.plan()?.frozen.max_parallel?.get();
        let is_at_work = |task: &&Task| {
            let is_landing = task.awaits_landing()
                && self.state.queues.entry(&task.id).is_some_and(|entry| !entry.requires.ci);
            is_landing || task.worktree().is_some_and(|it| self.writers.contains(it))
        };
        (self.state.members(plan).filter(is_at_work).count() >= most as usize).then_some(most)
    }
}

/// Finds another task that holds lanes which `task` needs, or that has been `granted` them. Returns it with
/// the lane or pattern.
fn lane_obstacle(state: &State, task: &Task, granted: &[&Task]) -> Option<(TaskId, String)> {
    let holding = holders_in_the_way(state, &task.project, &task.scope)
        .filter(|(other, _)| !claim_passes_to(state, other, task));
    let about_to_hold =
        granted.iter().filter_map(|other| Some((*other, needs_same_paths(task, other)?)));
    let (other, what) = holding.chain(about_to_hold).find(|(other, _)| other.id != task.id)?;
    Some((other.id.clone(), what))
}

/// Names a lane or pattern that both tasks need.
fn needs_same_paths(task: &Task, other: &Task) -> Option<String> {
    if other.project != task.project {
        return None;
    }
    let lanes: Vec<_> = other.scope.lanes_to_claim().collect();
    clash(&task.scope, &lanes, &other.scope.allow)
}
