//! The part of a task's fold that is about its checks and its landing.

use super::{Finish, GateRun, Review, Task};
use crate::events::*;
use crate::platform::clock::Timestamp;

impl Task {
    pub(super) fn apply_checks(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::ScopeSet { scope, .. } => (self.scope, self.validation) = (scope.clone(), None),
            Event::Validated(validation) => self.validation = Some(validation.clone()),
            Event::PermitGranted { paths, .. } => self.permits.extend(paths.clone()),
            Event::JobEnded(JobEnded { commit: Some(_), .. }) => self.permits.clear(),
            Event::WorkHeld(held) => self.held = Some(held.clone()),
            Event::GateSet { command, .. } => self.own_gate = Some(*command),
            Event::GateStarted(started) => {
                let slot = if matches!(started.purpose, Purpose::Target | Purpose::Recipe) {
                    &mut self.target_gate
                } else {
                    &mut self.gate
                };
                *slot = Some(GateRun { started: started.clone(), started_at: at, finished: None });
            }
            Event::GateFinished(finished) => {
                let runs = self.gate.iter_mut().chain(&mut self.target_gate);
                runs.filter(|run| run.started.gate == finished.gate && run.finished.is_none())
                    .for_each(|run| run.finished = Some((at, finished.clone())));
            }
            Event::ReviewRequested { job_id, commit, .. } => {
                self.review = Some(Review {
                    job: job_id.clone(),
                    commit: commit.clone(),
                    verdict: None,
                    detail: None,
                });
            }
            Event::ReviewFinished { verdict, detail, .. } => {
                self.review
                    .iter_mut()
                    .for_each(|it| (it.verdict, it.detail) = (Some(*verdict), detail.clone()));
            }
            Event::ConflictOpened(conflict) => {
                self.work_due |= !conflict.paths.is_empty();
                (self.conflict, self.tip) = (Some(conflict.clone()), Some(conflict.merge.clone()));
            }
            Event::ConflictResolved { commit, .. } => {
                (self.conflict, self.tip, self.work_due) = (None, Some(commit.clone()), false);
            }
            Event::PrOpened { url, commit, .. } => self.pr = Some((url.clone(), commit.clone())),
            _ => {}
        }
    }

    pub(super) fn apply_landing(&mut self, event: &Event) {
        let (outcome, detail) = match event {
            Event::Enqueued(entry) => {
                self.entry = Some(entry.clone());
                (Outcome::Queued, None)
            }
            Event::Dequeued { .. } => (Outcome::Review, None),
            Event::LandingPostponed(setback) => (Outcome::Queued, Some(setback.detail.clone())),
            Event::TaskLanded(delivery) => {
                self.landing = Some(delivery.clone());
                (Outcome::Landed, None)
            }
            Event::LandingSkipped { .. } => {
                self.landing = None;
                (Outcome::Landed, None)
            }
            Event::LandingBounced { cause, setback } => {
                (cause.outcome(), Some(setback.detail.clone()))
            }
            _ => return,
        };
        self.finish = Some(Finish { outcome, detail });
        if let Some(driver) = &mut self.driver {
            driver.awaits_landing = matches!(event, Event::Enqueued(_));
            // Clearing a desk takes no writer slot.
            driver.has_slot &= outcome != Outcome::Landed;
        }
    }
}
