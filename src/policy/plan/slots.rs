//! Decides how many of a plan's tasks to start. Admission has the last word on which of them run.
//!
//! Jobs are admitted in the order that they were queued. So a task is queued only when it would start at
//! once, or when nothing more urgent can turn up while it waits. In the second case, its desk is made while
//! others work.

use std::collections::BTreeMap;

use crate::events::EngineName;

/// How much room there is for one more task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    None,
    /// The task may have its desk made, and wait in the queue.
    InLine,
    /// The task would start at once.
    Free,
}

pub struct Slots {
    /// At most this many tasks work at once. It is the number of writer slots, or the plan's own cap.
    most: usize,
    engines: BTreeMap<EngineName, EngineLoad>,
}

struct EngineLoad {
    started: usize,
    slots: usize,
}

impl Slots {
    pub fn new(most: usize) -> Self {
        Self { most, engines: BTreeMap::new() }
    }

    /// Counts one more task as started, on an engine that runs `slots` jobs at once.
    pub fn take(&mut self, engine: &EngineName, slots: usize) {
        self.engines.entry(engine.clone()).or_insert(EngineLoad { started: 0, slots }).started += 1;
    }

    /// Returns the room for a task, whatever its engine.
    pub fn room(&self) -> Room {
        // A task that waits for its engine holds up no task of another engine.
        let working = self.engines.values().map(|load| load.started.min(load.slots)).sum();
        if room(working, self.most) == Room::Free {
            return Room::Free;
        }
        room(self.engines.values().map(|load| load.started).sum(), self.most)
    }

    pub fn room_on(&self, engine: &EngineName) -> Room {
        let own =
            self.engines.get(engine).map_or(Room::Free, |load| room(load.started, load.slots));
        own.min(self.room())
    }
}

fn room(tasks: usize, slots: usize) -> Room {
    match tasks / slots.max(1) {
        0 => Room::Free,
        1 => Room::InLine,
        _ => Room::None,
    }
}
