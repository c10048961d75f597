//! Which queued jobs can start. A job takes its task's lanes, a writer slot and an engine slot
//! together or not at all, and one that cannot start holds up no other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::events::{Access, EngineName, JobId, JobQueued, ProjectId, Scope, TaskId};
use crate::policy::capacity::Capacity;
use crate::policy::lanes::clash;
use crate::projections::{SlotHolder, State, Task, Waiting};

/// Each place counts from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Next,
    /// It has all that it needs, as has a job ahead of it, which starts first.
    Soon,
    /// Its place among the jobs that need only a slot of their engine.
    Slot(usize),
    /// The same, where it is the host's load that has taken the slot away.
    HostBusy(usize),
    /// Its place among the jobs that need a writer slot.
    Writers(usize),
    /// Its plan has this many tasks at work, which is the most.
    PlanFull(u32),
    /// `what` is a lane or a pattern. `task` holds it, or is about to.
    Behind {
        task: TaskId,
        what: String,
    },
}

/// The task whose lanes a job needs.
pub fn claimant<'a>(state: &'a State, job: &JobId) -> Option<&'a Task> {
    let queued = &state.board.jobs.get(job)?.queued;
    let task = state.board.tasks.get(queued.task.as_ref()?)?;
    state
        .board
        .tasks
        .get(task.claims_as())
        .filter(|task| queued.access == Access::Write && task.scope.claims_anything())
}

/// None if the job is not queued.
pub fn standing(state: &State, capacity: &Capacity, job: &JobId) -> Option<Standing> {
    standings(state, capacity).find(|(queued, _)| *queued == job).map(|(_, standing)| standing)
}

/// Goes down the queue as admission would.
pub fn standings<'a>(
    state: &'a State,
    capacity: &'a Capacity,
) -> impl Iterator<Item = (&'a JobId, Standing)> {
    let mut line = Line::new(state, capacity);
    state.queues.jobs.iter().map(move |waiting| (&waiting.job, line.place(waiting)))
}

/// Whether one is left once the jobs that can start have taken theirs, or `worktree` has one already.
pub fn has_writer_slot(state: &State, capacity: &Capacity, worktree: Option<&Path>) -> bool {
    let mut line = Line::new(state, capacity);
    state.queues.jobs.iter().for_each(|waiting| drop(line.place(waiting)));
    line.writers.len() < capacity.max_writers as usize
        || worktree.is_some_and(|it| line.writers.contains(it))
}

/// The ledger's holders, and the sessions that `capacity` knows of.
pub fn writer_slots<'a>(
    state: &'a State,
    capacity: &'a Capacity,
) -> BTreeMap<&'a Path, SlotHolder> {
    let sessions =
        capacity.visited.iter().map(|worktree| (worktree.as_path(), SlotHolder::Session));
    sessions.chain(state.writer_slots()).collect()
}

/// What is held, and what the jobs that have been placed so far will take.
struct Line<'a> {
    state: &'a State,
    capacity: &'a Capacity,
    writers: BTreeSet<&'a Path>,
    claimants: Vec<&'a Task>,
    for_engine: BTreeMap<&'a EngineName, usize>,
    for_writer_slot: usize,
}

impl<'a> Line<'a> {
    fn new(state: &'a State, capacity: &'a Capacity) -> Self {
        let writers = writer_slots(state, capacity).into_keys().collect();
        Self {
            state,
            capacity,
            writers,
            claimants: Vec::new(),
            for_engine: BTreeMap::new(),
            for_writer_slot: 0,
        }
    }

    /// The cap of the job's plan, if that many of its tasks have a writer slot.
    fn full_plan(&self, job: &JobQueued) -> Option<u32> {
        let tasks = &self.state.board.tasks;
        let plan = tasks.get(tasks.get(job.task.as_ref()?)?.work().member_of.as_ref()?)?;
        let most = plan.plan()?.frozen.max_parallel?.get();
        let has_slot = |task: &&Task| task.worktree().is_some_and(|it| self.writers.contains(it));
        (self.state.members(plan).filter(has_slot).count() >= most as usize).then_some(most)
    }

    fn place(&mut self, waiting: &'a Waiting) -> Standing {
        let (state, task) = (self.state, claimant(self.state, &waiting.job));
        let job = state.board.jobs.get(&waiting.job).map(|job| &job.queued);
        let worktree =
            job.filter(|job| job.access == Access::Write).map(|job| job.worktree.path.as_path());
        let is_full = self.writers.len() >= self.capacity.max_writers as usize;
        let needs_slot = worktree.is_some_and(|path| !self.writers.contains(path));
        if let Some(behind) = task.and_then(|task| obstacle(state, task, &self.claimants)) {
            return behind;
        } else if let Some(most) = job.filter(|_| needs_slot).and_then(|job| self.full_plan(job)) {
            return Standing::PlanFull(most);
        } else if is_full && needs_slot {
            self.for_writer_slot += 1;
            return Standing::Writers(self.for_writer_slot);
        }
        let place =
            *self.for_engine.entry(&waiting.engine).and_modify(|count| *count += 1).or_insert(1);
        let needed = state.custody.running_on(&waiting.engine).count() + place;
        if needed > waiting.slots as usize {
            return Standing::Slot(place);
        } else if waiting.engine != EngineName::spawn()
            && needed > self.capacity.usable(waiting.slots) as usize
        {
            return Standing::HostBusy(place);
        }
        self.claimants.extend(task);
        self.writers.extend(worktree);
        if place == 1 { Standing::Next } else { Standing::Soon }
    }
}

/// Each task that holds a lane or pattern that `scope` needs, and what that is.
pub fn holders_in_the_way<'a>(
    state: &'a State,
    project: &ProjectId,
    scope: &Scope,
) -> impl Iterator<Item = (&'a Task, String)> {
    state.claims_in(project).filter_map(|(holder, claim)| {
        Some((holder, clash(scope, &claim.lanes.iter().collect::<Vec<_>>(), &claim.patterns)?))
    })
}

fn obstacle(state: &State, task: &Task, granted: &[&Task]) -> Option<Standing> {
    let holders = state
        .claims_in(&task.project)
        .filter(|(other, _)| !yields(state, other, task))
        .map(|(other, claim)| (other, claim.lanes.iter().collect(), &claim.patterns));
    let next = granted.iter().filter(|other| other.project == task.project);
    let next = next.map(|other| {
        (*other, other.scope.lanes_to_claim().collect::<Vec<_>>(), &other.scope.allow)
    });
    holders.chain(next).filter(|(other, ..)| other.id != task.id).find_map(
        |(other, lanes, patterns)| {
            Some(Standing::Behind {
                task: other.id.clone(),
                what: clash(&task.scope, &lanes, patterns)?,
            })
        },
    )
}

/// A stack shares its claims: one that is not being written under passes to whichever task needs it.
pub fn yields(state: &State, holder: &Task, to: &Task) -> bool {
    state.board.share_a_stack(holder, to) && !state.board.jobs_of(holder).any(|job| job.has_slots)
}
