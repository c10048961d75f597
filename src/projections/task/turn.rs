//! What a queued task remembers until it has its desk, whatever becomes of its driver.

use serde::{Deserialize, Serialize};

use super::Task;
use crate::events::{Event, Outcome};
use crate::platform::git::Oid;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AwaitedTurn {
    /// The task's `--base`.
    pub base: Option<Oid>,
    /// Whether the command that queued the task has gone without seeing its turn come.
    has_outlived_command: bool,
}

impl AwaitedTurn {
    pub(super) fn apply(turn: &mut Option<Self>, event: &Event) {
        match event {
            Event::TaskQueued(queued) => turn.get_or_insert_default().base.clone_from(&queued.base),
            Event::DriverHandedOver { .. }
            | Event::DriverFinished { outcome: Outcome::Lost | Outcome::Stopped, .. } => {
                if let Some(turn) = turn {
                    turn.has_outlived_command = true;
                }
            }
            Event::DeskOpened { .. } => *turn = None,
            _ => {}
        }
    }
}

impl Task {
    /// Whether the task was left to wait for its turn, and has had no desk yet. It stays open however its driver
    /// ends, since nobody else would know of its brief or its failure.
    pub fn was_left_waiting(&self) -> bool {
        self.work().turn.as_ref().is_some_and(|turn| turn.has_outlived_command)
    }
}
