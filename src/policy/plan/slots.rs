//! How many of a plan's tasks to have started. Admission has the last word on which of them work.
//!
//! Jobs are admitted in the order that they were queued. So a task is queued only when it would start at
//! once, or when nothing more urgent can turn up while it waits. The second keeps its desk off the critical path.

use std::collections::BTreeMap;

use crate::events::EngineName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    None,
    /// It may have its desk made, and wait in the queue.
    InLine,
    Free,
}

pub struct Slots {
    /// The writer slots, or the plan's own cap.
    most: usize,
    /// For each engine, its tasks and its slots.
    started: BTreeMap<EngineName, (usize, usize)>,
}

impl Slots {
    pub fn new(most: usize) -> Self {
        Self { most, started: BTreeMap::new() }
    }

    pub fn take(&mut self, engine: &EngineName, its_slots: usize) {
        self.started.entry(engine.clone()).or_insert((0, its_slots)).0 += 1;
    }

    /// For a task of any engine.
    pub fn room(&self) -> Room {
        // Those that wait for their engine hold up no task of another.
        let working = self.started.values().map(|(tasks, slots)| tasks.min(slots)).sum();
        let all = self.started.values().map(|(tasks, _)| tasks).sum();
        match room(working, self.most) {
            Room::Free => Room::Free,
            _ => room(all, self.most),
        }
    }

    pub fn room_on(&self, engine: &EngineName) -> Room {
        let own =
            self.started.get(engine).map_or(Room::Free, |(tasks, slots)| room(*tasks, *slots));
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
