//! The names of a task's stages. They appear in JSON as `state` and `stage`, so they never change.

use serde::Serialize;

use crate::effects::desk::Lifecycle;
use crate::effects::job::Waiting;
use crate::effects::task_status::Stage;
use crate::events::{EndState, Outcome};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Queued,
    Running,
    Review,
    Landed,
    Failed,
    /// The view of a desk has the desk's lifecycle as its state.
    #[serde(untagged)]
    Desk(Lifecycle),
}

pub fn in_words(stage: &Stage) -> &'static str {
    describe(stage).1
}

/// Returns the coarse state and the name of a stage.
pub(super) fn describe(stage: &Stage) -> (State, &'static str) {
    match stage {
        Stage::Starting => (State::Running, "starting"),
        Stage::Waiting(
            Waiting::Slot(_) | Waiting::HostBusy { .. } | Waiting::Plan(_) | Waiting::LedgerLock,
        ) => (State::Queued, "waiting for a slot"),
        Stage::Waiting(Waiting::Writers { .. }) => (State::Queued, "waiting for a writer slot"),
        Stage::Waiting(Waiting::Desks(_)) => (State::Queued, "waiting for a desk"),
        Stage::Waiting(Waiting::Budget(_)) => (State::Queued, "waiting for its budget"),
        Stage::Waiting(Waiting::Lane { .. }) => (State::Queued, "waiting for its lane"),
        Stage::Waiting(Waiting::Room(_)) => (State::Queued, "waiting for an engine"),
        Stage::Working => (State::Running, "working"),
        Stage::Asking => (State::Running, "has a question"),
        Stage::Attached => (State::Running, "attached"),
        Stage::Orphaned => (State::Running, "orphaned"),
        Stage::Unknown => (State::Running, "out of sight"),
        Stage::Gating => (State::Running, "at the gate"),
        Stage::WaitingToLand => (State::Queued, "waiting to land"),
        Stage::Landing => (State::Running, "landing"),
        Stage::Clearing => (State::Running, "clearing its desk"),
        Stage::Following(_) => (State::Review, "in its pull request"),
        Stage::Idle(None | Some(EndState::Done)) => (State::Review, "idle"),
        Stage::Idle(Some(EndState::Stopped)) => (State::Failed, "stopped"),
        Stage::Idle(Some(_)) => (State::Failed, "job failed"),
        Stage::Over(outcome, _) => match outcome {
            Outcome::Review => (State::Review, "ready for review"),
            Outcome::Landed => (State::Landed, "landed"),
            Outcome::Queued => (State::Queued, "in the land queue"),
            Outcome::Asked => (State::Review, "has a question"),
            Outcome::Following => (State::Review, "in its pull request"),
            Outcome::Commented => (State::Review, "has open comments"),
            Outcome::EngineFailed => (State::Failed, "job failed"),
            Outcome::LimitHit => (State::Failed, "limit hit"),
            Outcome::Budget => (State::Failed, "at its budget"),
            Outcome::NoChange => (State::Failed, "no change made"),
            Outcome::HookRefused => (State::Failed, "refused by a hook"),
            Outcome::MessageRefused => (State::Failed, "message refused"),
            Outcome::HookCouldNotRun => (State::Failed, "hook could not run"),
            Outcome::OutOfLane => (State::Failed, "out of lane"),
            Outcome::QualityFailed => (State::Failed, "quality failed"),
            Outcome::GateFailed => (State::Failed, "gate failed"),
            Outcome::GateCouldNotRun => (State::Failed, "gate could not run"),
            Outcome::Held => (State::Review, "held for you"),
            Outcome::ReviewBlocked => (State::Failed, "blocked by its review"),
            Outcome::ReviewMissing => (State::Failed, "not reviewed"),
            Outcome::Conflict => (State::Failed, "in conflict"),
            Outcome::NotLanded => (State::Failed, "not landed"),
            Outcome::Stopped => (State::Failed, "stopped"),
            Outcome::Refused => (State::Failed, "refused"),
            Outcome::Error => (State::Failed, "failed"),
            Outcome::Lost => (State::Failed, "lost"),
        },
    }
}

/// Explains the stages in which one of lanelog's own processes has died or cannot be seen.
pub fn remark(stage: &Stage) -> Option<&'static str> {
    match stage {
        Stage::Over(Outcome::Lost, _) => {
            Some("the lanelog process that ran it died; any work is kept")
        }
        Stage::Orphaned => {
            Some("its worker still runs, but the lanelog process that watched it died")
        }
        Stage::Unknown => {
            Some("its processes cannot be seen from here, so they may or may not be running")
        }
        _ => None,
    }
}
