//! State, rebuilt from events. `(state, event) -> state`, with no clock, disk or config.
//!
//! [`State`] holds only live work, so its cost does not grow with history. `snapshot` saves it to
//! shorten replay, and `history` indexes what has left it. Both are caches.

mod baton;
mod board;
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
pub use custody::{Claim, Custody, Database, Integrator, ShipReceipt};
pub use desk::{Desk, DeskStage};
pub use job::{Attempt, Ending, Job};
pub use queues::{Queues, Request, Waiting};
pub use task::{
    Contest, Driver, Finish, GateKey, GateRun, Milestone, PlanRun, Review, Task, TaskKind, Work,
};

use crate::events::{Access, BatonState, Event, ProjectId, Purpose, Record, Stored, TaskId};
use crate::platform::clock::Timestamp;
use crate::platform::git::Oid;
use crate::platform::process::Process;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub board: Board,
    pub queues: Queues,
    pub custody: Custody,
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
    Job,
    /// `go` drives its task, from its first job on.
    Driver,
    /// `spawn` made it, and it has not landed.
    Desk,
    /// `baton new` named it, and the baton is active or in review.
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
        self.board.apply(at, event);
    }

    /// The open task whose desk or land queue entry is that worktree.
    pub fn task_at(&self, worktree: &Path) -> Option<&Task> {
        let has_left = |task: &Task| {
            task.desk().is_none() && task.baton.is_kept && task.baton.state == BatonState::Landed
        };
        self.board.tasks.values().find(|task| task.worktree() == Some(worktree) && !has_left(task))
    }

    /// Its holder, or else the process that is making or removing its desk.
    pub fn keeper_of<'a>(
        &'a self,
        task: &'a Task,
    ) -> Option<&'a crate::platform::process::Process> {
        self.holder_of(task).or_else(|| task.desk()?.stage.process())
    }

    /// Each worktree counts once.
    pub fn writer_slots(&self) -> BTreeMap<&Path, SlotHolder> {
        let jobs = self
            .board
            .jobs
            .values()
            .filter(|job| job.has_slots && job.queued.access == Access::Write);
        let holder = |task: &Task| match task.has_writer_slot {
            true if task.desk().is_some() => Some(SlotHolder::Desk),
            true => Some(SlotHolder::Baton),
            false => {
                task.driver.as_ref().filter(|driver| driver.has_slot).map(|_| SlotHolder::Driver)
            }
        };
        let tasks = self.board.tasks.values().filter_map(|task| {
            (if task.has_writer_slot { task.writer_slot_path() } else { task.worktree() })
                .zip(holder(task))
        });
        jobs.map(|job| (job.queued.worktree.path.as_path(), SlotHolder::Job)).chain(tasks).collect()
    }

    /// Those that are still open.
    pub fn contestants<'a>(&'a self, contest: &TaskId) -> impl Iterator<Item = &'a Task> {
        self.board
            .tasks
            .values()
            .filter(move |task| task.id != *contest && task.claims_as() == contest)
    }

    /// The open tasks of a plan, whichever of its runs started them.
    pub fn members<'a>(&'a self, plan: &'a Task) -> impl Iterator<Item = &'a Task> {
        let members = plan.plan().map(|run| &run.members);
        let is_member =
            move |task: &&Task| members.and_then(|it| it.get(&task.slug)) == Some(&task.id);
        self.board.tasks.values().filter(is_member)
    }

    /// The claims in a project, each with the task that holds it.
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

    /// Its driver, or else the integrator whose batch it is in.
    pub fn holder_of<'a>(&'a self, task: &'a Task) -> Option<&'a Process> {
        let integrator = self.custody.integrator_of(&task.id).map(|it| &it.process);
        task.driver.as_ref().map(|driver| &driver.process).or(integrator)
    }

    /// The process that may act on a task just now. A driver waits while another lands its entry.
    pub fn actor_for<'a>(&'a self, task: &'a Task) -> Option<&'a Process> {
        self.custody.integrator_of(&task.id).map(|it| &it.process).or(self.holder_of(task))
    }

    /// A run in the project that passed on this tree, if one is still known.
    pub fn pass(&self, project: &ProjectId, tree: &Oid, key: GateKey) -> Option<&GateRun> {
        let tasks = self.board.tasks.values().filter(|task| task.project == *project);
        let recent = self.board.passes.iter().filter(|(of, _)| of == project).map(|(_, run)| run);
        let runs = tasks.filter_map(|task| task.work().gate.as_ref()).chain(recent);
        runs.filter(|run| run.started.purpose != Purpose::Test && run.passed(tree, key))
            .max_by_key(|run| run.started_at)
    }
}
