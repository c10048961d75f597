//! One job, folded from its events.

use serde::{Deserialize, Serialize};

use crate::events::{Event, JobEnded, JobId, JobQueued, Slug};
use crate::platform::clock::Timestamp;
use crate::platform::git::Oid;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub queued: JobQueued,
    /// Its task's name.
    pub slug: Option<Slug>,
    pub queued_at: Timestamp,
    pub started_at: Option<Timestamp>,
    /// Where its desk was advanced to after the job was queued.
    pub advanced_to: Option<Oid>,
    pub stop_requested: bool,
    pub ending: Option<Ending>,
    /// Whether `result` has shown it to someone.
    pub collected: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub at: Timestamp,
    pub facts: JobEnded,
}

impl Job {
    pub(super) fn new(at: Timestamp, queued: &JobQueued, slug: Option<Slug>) -> Self {
        let queued = queued.clone();
        Self {
            queued,
            slug,
            queued_at: at,
            started_at: None,
            advanced_to: None,
            stop_requested: false,
            ending: None,
            collected: false,
        }
    }

    pub fn id(&self) -> &JobId {
        &self.queued.job
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::JobAdmitted { .. } => self.started_at = Some(at),
            Event::DeskAdvanced { base, .. } => self.advanced_to = Some(base.clone()),
            Event::StopRequested { .. } => self.stop_requested = true,
            Event::JobEnded(facts) => self.ending = Some(Ending { at, facts: facts.clone() }),
            Event::JobCollected { .. } => self.collected = true,
            _ => {}
        }
    }
}
