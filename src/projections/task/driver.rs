//! The process that takes a task through its steps, and how it left the task.

use serde::{Deserialize, Serialize};

use super::Task;
use crate::events::{Access, Event, JobId, Outcome, Text};
use crate::platform::process::Process;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    pub process: Process,
    /// The latest writing job that this driver started.
    pub job: Option<JobId>,
    /// Whether the driver holds a writer slot, which it keeps between its jobs.
    pub has_slot: bool,
    /// Whether the driver has enqueued the task, so that any integrator may land it.
    pub awaits_landing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finish {
    pub outcome: Outcome,
    pub detail: Option<Text>,
}

impl From<Outcome> for Finish {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, detail: None }
    }
}

impl Finish {
    /// Returns where an event of the land queue leaves its task. Other events give `None`.
    fn of_queue_event(event: &Event) -> Option<Self> {
        let (outcome, detail) = match event {
            Event::Enqueued(_) => (Outcome::Queued, None),
            Event::Dequeued { .. } => (Outcome::Review, None),
            Event::LandingPostponed(setback) => (Outcome::Queued, Some(&setback.detail)),
            Event::TaskLanded(_) | Event::LandingSkipped { .. } => (Outcome::Landed, None),
            Event::LandingBounced { cause, setback } => (cause.outcome(), Some(&setback.detail)),
            _ => return None,
        };
        Some(Self { outcome, detail: detail.cloned() })
    }
}

impl Task {
    pub(super) fn apply_to_driver(&mut self, event: &Event) {
        match event {
            Event::DriverStarted { process, order, .. } => {
                self.driver = Some(Driver {
                    process: process.clone(),
                    job: None,
                    has_slot: false,
                    awaits_landing: false,
                });
                self.options = Some(order.clone());
                self.driver_lost = false;
                self.finish = None;
            }
            Event::DriverFinished { outcome, detail, .. } => {
                self.driver = None;
                self.driver_lost = *outcome == Outcome::Lost;
                self.finish = Some(Finish { outcome: *outcome, detail: detail.clone() });
            }
            Event::HolderConfirmedDead { process, .. } => {
                self.confirmed_dead = Some(process.clone())
            }
            Event::JobQueued(queued)
                if queued.access == Access::Write && queued.is_user_command() =>
            {
                self.finish = None;
            }
            _ => {}
        }
        if let Some(finish) = Finish::of_queue_event(event) {
            self.finish = Some(finish);
        }
        let writer = self.work().writer.as_ref().map(|(job, _)| job.clone());
        if let Some(driver) = &mut self.driver {
            driver.apply(event, writer.as_ref());
        }
    }
}

impl Driver {
    /// `writer` is the task's latest writing job.
    fn apply(&mut self, event: &Event, writer: Option<&JobId>) {
        match event {
            Event::DriverHandedOver { process, .. } => self.process = process.clone(),
            Event::JobQueued(queued) if queued.access == Access::Write => {
                self.job = Some(queued.job.clone());
            }
            Event::JobAdmitted { job, .. } if writer == Some(job) => self.has_slot = true,
            Event::JobDeferred { job, .. } if writer == Some(job) => self.has_slot = false,
            Event::Enqueued(_) => self.awaits_landing = true,
            Event::Dequeued { .. } | Event::LandingPostponed(_) | Event::LandingBounced { .. } => {
                self.awaits_landing = false;
            }
            Event::TaskLanded(_) | Event::LandingSkipped { .. } => {
                self.awaits_landing = false;
                // Clearing a desk takes no writer slot.
                self.has_slot = false;
            }
            _ => {}
        }
    }
}
