//! State, rebuilt from events: `(state, event) -> state`, with no clock, disk or config.
//!
//! A [`State`] has four parts, and each sees every event. The [`Board`] says what exists, the
//! [`Queues`] who is waiting, [`Custody`] who holds what, and [`Budgets`] what has been spent.
//!
//! The state holds only live work, so its cost does not grow with history. `snapshot` saves it to
//! shorten replay, and `history` indexes what has left it. Both are caches.

mod baton;
mod board;
mod budgets;
mod custody;
mod desk;
pub mod history;
mod job;
mod queues;
pub mod snapshot;
mod task;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use baton::{Baton, Held};
pub use board::{Board, Landed, Project};
pub use budgets::{Budgets, Spending, Tab};
pub use custody::{Claim, Custody, Database, Integrator, ShipReceipt};
pub use desk::{Desk, DeskStage};
pub use job::{Attempt, Ending, Job};
pub use queues::{Queues, Request, Waiting};
pub use task::{
    Comment, CommentState, Contest, Driver, Finish, GateKey, GateRun, Message, Milestone, PlanRun,
    Review, Task, TaskKind, Work, WorkersConversation,
};

use crate::events::{
    Access, BatonState, Budget, Event, ProjectId, Purpose, Record, Stored, TaskId, Usd,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::git::Oid;
use crate::platform::process::Process;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub board: Board,
    pub queues: Queues,
    pub custody: Custody,
    pub budgets: Budgets,
    /// The first event that this lanelog could not understand. Nothing may be decided after it.
    pub unknown: Option<UnknownEvent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnknownEvent {
    pub seq: u64,
    pub name: String,
}

/// Why a worktree takes a writer slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SlotHolder {
    /// A job that writes there has been admitted.
    Job,
    /// `go` drives the worktree's task. It keeps the slot from its first job until it is near its landing.
    Driver,
    /// `spawn` made the worktree, and its task has not landed.
    Desk,
    /// `baton new` named the worktree, and the baton is active or in review.
    Baton,
    /// A person's own session with an agent CLI has been active there lately.
    Session,
}

crate::events::display_as_stored!(SlotHolder);

impl State {
    pub fn apply_record(&mut self, record: &Record) {
        for stored in &record.events {
            match stored {
                Stored::Known(event) => self.apply(record.at, event),
                Stored::Unknown { .. } => {
                    self.unknown.get_or_insert_with(|| UnknownEvent {
                        seq: record.seq,
                        name: stored.type_name(),
                    });
                }
            }
        }
    }

    pub fn apply(&mut self, at: Timestamp, event: &Event) {
        self.queues.apply(at, event);
        self.custody.apply(at, event);
        self.budgets.apply(&self.board, event);
        self.board.apply(at, event);
    }

    /// Returns the task's own budget, and that of its plan or its contest.
    pub fn budgets_over(&self, task: &Task) -> Vec<Budget> {
        self.budgets.over_task(&self.board, task, None)
    }

    /// Returns the budgets that the job counts against, besides the day's.
    pub fn budgets_of(&self, job: &Job) -> Vec<Budget> {
        self.budgets.of_job(&self.board, job)
    }

    /// Returns the day's budget, if the config sets one.
    pub fn daily_budget(&self, daily_usd: Option<Usd>, now: Timestamp) -> Option<Budget> {
        daily_usd.map(|cap| self.budgets.of_day(&self.board, cap, now))
    }

    /// Returns the open task whose desk or land queue entry is that worktree.
    pub fn task_at(&self, worktree: &Path) -> Option<&Task> {
        // A task that has landed from a person's own worktree stays open only for its notes.
        let has_left = |task: &Task| {
            task.desk().is_none() && task.baton.is_kept && task.baton.state == BatonState::Landed
        };
        self.board.tasks.values().find(|task| task.worktree() == Some(worktree) && !has_left(task))
    }

    /// Returns the process that drives the task, lands it, or is making or removing its desk.
    pub fn process_holding<'a>(&'a self, task: &'a Task) -> Option<&'a Process> {
        self.holder_of(task).or_else(|| task.desk()?.stage.process())
    }

    /// Returns each worktree that takes a writer slot, with the reason. A worktree takes at most one.
    pub fn writer_slots(&self) -> BTreeMap<&Path, SlotHolder> {
        let mut slots = BTreeMap::new();
        for job in self.board.jobs.values() {
            if job.has_slots && job.queued.access == Access::Write {
                slots.insert(job.queued.worktree.path.as_path(), SlotHolder::Job);
            }
        }
        for task in self.board.tasks.values() {
            if task.has_writer_slot {
                let holder =
                    if task.desk().is_some() { SlotHolder::Desk } else { SlotHolder::Baton };
                slots.extend(task.writer_slot_path().map(|path| (path, holder)));
            } else if task.driver.as_ref().is_some_and(|driver| driver.has_slot) {
                slots.extend(task.worktree().map(|path| (path, SlotHolder::Driver)));
            }
        }
        // Work that is made faster than it lands would otherwise pile up, on an ever older base. The forge's
        // checks take long, and nothing of this machine, so entries that wait for those do not count.
        let local_entries = self.queues.entries.iter().filter(|entry| !entry.requires.ci);
        let landing = local_entries.filter_map(|entry| self.board.tasks.get(&entry.task));
        let driven = landing.filter(|task| task.awaits_landing() && !task.has_writer_slot);
        for task in driven.skip(limits::LANDING_WITHOUT_SLOT) {
            slots.extend(task.worktree().map(|path| (path, SlotHolder::Driver)));
        }
        slots
    }

    /// Returns the contestants of a contest that are still open.
    pub fn contestants<'a>(&'a self, contest: &TaskId) -> impl Iterator<Item = &'a Task> {
        self.board
            .tasks
            .values()
            .filter(move |task| task.id != *contest && task.claims_as() == contest)
    }

    /// Returns the open tasks of a plan, whichever of its runs started them.
    pub fn members<'a>(&'a self, plan: &'a Task) -> impl Iterator<Item = &'a Task> {
        let members = plan.plan().map(|run| &run.members);
        let is_member = move |task: &&Task| {
            members.and_then(|members| members.get(&task.slug)) == Some(&task.id)
        };
        self.board.tasks.values().filter(is_member)
    }

    /// Returns the open plan that has the task, whichever of its runs started it.
    pub fn plan_of(&self, task: &Task) -> Option<&Task> {
        let has_it = |run: &PlanRun| run.members.get(&task.slug) == Some(&task.id);
        self.board.tasks.values().find(|plan| plan.plan().is_some_and(has_it))
    }

    /// Returns the claims in a project, each with the task that holds it.
    pub fn claims_in<'a>(
        &'a self,
        project: &ProjectId,
    ) -> impl Iterator<Item = (&'a Task, &'a Claim)> {
        let claims = self
            .custody
            .claims
            .iter()
            .filter_map(|(id, claim)| Some((self.board.tasks.get(id)?, claim)));
        claims.filter(move |(task, _)| task.project == *project)
    }

    /// Returns the task's driver, or else the integrator whose batch the task is in.
    pub fn holder_of<'a>(&'a self, task: &'a Task) -> Option<&'a Process> {
        match &task.driver {
            Some(driver) => Some(&driver.process),
            None => Some(&self.custody.integrator_of(&task.id)?.process),
        }
    }

    /// Returns the process that may act on a task at this moment. The integrator comes first, since a
    /// driver waits while its entry is being landed.
    pub fn actor_for<'a>(&'a self, task: &'a Task) -> Option<&'a Process> {
        match self.custody.integrator_of(&task.id) {
            Some(integrator) => Some(&integrator.process),
            None => Some(&task.driver.as_ref()?.process),
        }
    }

    /// Returns the latest gate run in the project that passed on this tree, if one is still known.
    pub fn pass(&self, project: &ProjectId, tree: &Oid, key: GateKey) -> Option<&GateRun> {
        let tasks = self.board.tasks.values().filter(|task| task.project == *project);
        let recent = self.board.recent_passes(project);
        let runs = tasks.filter_map(|task| task.work().gate.as_ref()).chain(recent);
        runs.filter(|run| run.started.purpose != Purpose::Test && run.passed(tree, key))
            .max_by_key(|run| run.started_at)
    }
}
