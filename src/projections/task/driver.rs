//! The process that takes a task through its steps, and how it left the task.

use serde::{Deserialize, Serialize};

use super::Task;
use crate::events::{
    Access, CheckKind, EndReason, EndState, Event, JobEnded, JobId, Outcome, ReviewVerdict, Text,
};
use crate::platform::git::Oid;
use crate::platform::process::Process;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    pub process: Process,
    /// The latest writing job that this driver started.
    pub job: Option<JobId>,
    /// Whether the driver holds a writer slot, which it keeps from its first job until it enqueues the task,
    /// or waits for a lane.
    pub has_slot: bool,
    /// Whether the driver has enqueued the task, so that any integrator may land it.
    pub awaits_landing: bool,
    /// The latest commit that this driver has checked, and how far that commit has come.
    pub progress: Option<(Oid, Milestone)>,
    /// A result that the driver has yet to act on: a job or check that failed, or the land queue's answer.
    pub result: Option<Finish>,
    /// How many of this driver's jobs have ended at a usage limit.
    pub limits_hit: u32,
    /// Whether this driver has brought in what others have pushed to the task's pull request.
    pub has_caught_up: bool,
}

/// The points that a commit passes on its way, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Milestone {
    Validated,
    Gated,
    InPullRequest,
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
    pub fn because(outcome: Outcome, detail: &str) -> Self {
        Self { outcome, detail: Some(Text::new(detail)) }
    }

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
    /// Whether the task has a driver that waits for the land queue's answer.
    pub fn awaits_landing(&self) -> bool {
        self.driver.as_ref().is_some_and(|driver| driver.awaits_landing)
    }

    pub(super) fn apply_to_driver(&mut self, event: &Event) {
        match event {
            Event::DriverStarted { process, order, .. } => {
                self.driver = Some(Driver {
                    process: process.clone(),
                    job: None,
                    has_slot: false,
                    awaits_landing: false,
                    progress: None,
                    result: None,
                    limits_hit: 0,
                    has_caught_up: false,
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
            // What was asked for work that has landed must not pass to the task's later work.
            Event::TaskLanded(_) | Event::LandingSkipped { .. } => {
                if let Some(options) = &mut self.options {
                    options.message = None;
                    options.no_verify = false;
                }
            }
            Event::PrUnfollowed { .. } => {
                if let Some(options) = &mut self.options {
                    options.follow = false;
                    options.merge = false;
                }
            }
            Event::PrClosed { .. } => {
                self.finish =
                    Some(Finish::because(Outcome::Stopped, "its pull request was closed"));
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
            driver.apply_to_progress(event, writer.as_ref());
        }
    }
}

impl Driver {
    /// Whether `commit` has reached this milestone under this driver.
    pub fn has_reached(&self, commit: &Oid, milestone: Milestone) -> bool {
        self.progress
            .as_ref()
            .is_some_and(|(checked, reached)| checked == commit && *reached >= milestone)
    }

    fn apply_to_progress(&mut self, event: &Event, writer: Option<&JobId>) {
        match event {
            Event::JobQueued(queued) if queued.access == Access::Write => self.start_over(),
            Event::FixStarted { .. } | Event::ConflictResolved { .. } | Event::MessageSent(_) => {
                self.start_over()
            }
            Event::JobEnded(ended) if writer == Some(&ended.job) => {
                self.limits_hit += u32::from(ended.state == EndState::LimitHit);
                let detail = ended.detail.clone();
                self.result = outcome_of(ended).map(|outcome| Finish { outcome, detail });
            }
            Event::HooksFinished(finished) => {
                let detail = finished.detail.clone();
                self.result = finished.verdict.failure().map(|outcome| Finish { outcome, detail });
            }
            Event::CheckFinished(finished) => {
                let detail = finished.detail.clone();
                self.result = finished.failure.map(|outcome| Finish { outcome, detail });
                let milestone = match (finished.failure, finished.check) {
                    (None, CheckKind::Validation) => Some(Milestone::Validated),
                    (None, CheckKind::Gate) => Some(Milestone::Gated),
                    (None, CheckKind::Conflict) | (Some(_), _) => None,
                };
                self.progress = milestone.map(|milestone| (finished.commit.clone(), milestone));
            }
            Event::ReviewFinished { verdict: ReviewVerdict::Missing, detail, .. } => {
                self.result =
                    Some(Finish { outcome: Outcome::ReviewMissing, detail: detail.clone() });
            }
            Event::PrOpened { commit, .. } => {
                self.progress = Some((commit.clone(), Milestone::InPullRequest));
            }
            Event::Enqueued(_) => self.result = None,
            _ => {
                if let Some(answer) = Finish::of_queue_event(event) {
                    self.result = Some(answer);
                }
            }
        }
    }

    fn start_over(&mut self) {
        self.progress = None;
        self.result = None;
    }

    /// `writer` is the task's latest writing job.
    fn apply(&mut self, event: &Event, writer: Option<&JobId>) {
        match event {
            Event::DriverHandedOver { process, .. } => self.process = process.clone(),
            Event::JobQueued(queued) if queued.access == Access::Write => {
                self.job = Some(queued.job.clone());
            }
            Event::JobAdmitted { job, .. } if writer == Some(job) => self.has_slot = true,
            Event::JobDeferred { job, .. } if writer == Some(job) => self.has_slot = false,
            Event::SlotReleased { .. } => self.has_slot = false,
            Event::PrCaughtUp(_) | Event::PrOpened { .. } => self.has_caught_up = true,
            Event::Enqueued(_) => {
                self.awaits_landing = true;
                // The next task may start while this one lands, since a batch shares one gate run.
                self.has_slot = false;
            }
            Event::Dequeued { .. }
            | Event::LandingPostponed(_)
            | Event::LandingBounced { .. }
            | Event::TaskLanded(_)
            | Event::LandingSkipped { .. } => self.awaits_landing = false,
            _ => {}
        }
    }
}

/// Returns where a job that ended this way leaves its task. A job that is done lets the task go on.
fn outcome_of(ended: &JobEnded) -> Option<Outcome> {
    match ended.state {
        _ if ended.reason == Some(EndReason::Unanswered) => Some(Outcome::Asked),
        _ if ended.reason == Some(EndReason::Budget) => Some(Outcome::Budget),
        EndState::Done => None,
        EndState::LimitHit => Some(Outcome::LimitHit),
        EndState::Stopped => Some(Outcome::Stopped),
        EndState::Refused => Some(Outcome::Refused),
        EndState::Failed | EndState::Timeout | EndState::Lost => Some(Outcome::EngineFailed),
    }
}
