//! A best-of run: a task that holds the name and the lanes while its contestants compete.

use serde::{Deserialize, Serialize};

use crate::events::{Entrant, Event, TaskOptions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contest {
    /// What is to be done with the contestant that is picked.
    pub options: TaskOptions,
    pub entrants: Vec<Entrant>,
}

impl Contest {
    pub(super) fn new(options: &TaskOptions) -> Self {
        Self { options: options.clone(), entrants: Vec::new() }
    }

    pub(super) fn apply(&mut self, event: &Event) {
        if let Event::ContestEntered { entrant, .. } = event {
            self.entrants.push(entrant.clone());
        }
    }
}
