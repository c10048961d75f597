//! State, rebuilt from events. `(state, event) -> state`, with no clock, disk or config.
//!
//! [`State`] holds only live work, so its cost does not grow with history. `snapshot` saves it to
//! shorten replay, and `history` indexes what has left it. Both are caches.

mod board;
mod custody;
pub mod history;
mod job;
mod queues;
pub mod snapshot;
mod task;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use board::{Board, Landed, Project};
pub use custody::{Custody, Integrator};
pub use job::{Ending, Job};
pub use queues::{Queues, Waiting};
pub use task::{Desk, DeskStage, Driver, Finish, GateRun, Task};

use crate::events::{Event, JobId, Record, Stored};
use crate::platform::clock::Timestamp;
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
        self.queues.apply(event);
        self.custody.apply(event);
        self.board.apply(at, event);
    }

    /// The open task whose desk or land queue entry is that worktree.
    pub fn task_at(&self, worktree: &Path) -> Option<&Task> {
        self.board.tasks.values().find(|task| task.worktree() == Some(worktree))
    }

    /// The process that may act on a task just now: its driver, or the integrator landing it.
    pub fn holder_of<'a>(&'a self, task: &'a Task) -> Option<&'a Process> {
        let integrator = self
            .custody
            .integrators
            .get(&task.project)
            .filter(|integrator| integrator.task == task.id);
        task.driver
            .as_ref()
            .map(|driver| &driver.process)
            .or(integrator.map(|integrator| &integrator.process))
    }

    /// Whether a queued job is next in line, and its engine has a slot free.
    pub fn may_start(&self, job: &JobId) -> bool {
        self.queues.place_of(job).is_some_and(|(_, ahead)| ahead == 0)
            && self.place_in_line(job).is_none()
    }

    /// A queued job's place, from 1, if there are too few free slots for it and those ahead.
    pub fn place_in_line(&self, job: &JobId) -> Option<usize> {
        let (waiting, ahead) = self.queues.place_of(job)?;
        let wanted = self.custody.running_on(&waiting.engine).count() + ahead + 1;
        (wanted > waiting.slots as usize).then_some(ahead + 1)
    }
}
