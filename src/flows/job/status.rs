//! A job's state as seen from outside: what the ledger says, and whether its processes live.

use std::fmt;

use serde::Serialize;

use super::Receipt;
use crate::commands::admission::{self, Standing};
use crate::error::Exit;
use crate::events::{Deferral, EndState, Slug};
use crate::flows::Context;
use crate::platform::process::Liveness;
use crate::platform::tree::Remains;
use crate::projections::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    /// The supervisor has died, and the engine has not.
    Orphaned,
    Unknown,
    #[serde(untagged)]
    Ended(EndState),
}

impl JobState {
    pub fn ended(self) -> Option<EndState> {
        if let Self::Ended(state) = self { Some(state) } else { None }
    }

    pub fn exit(self) -> Exit {
        self.ended().map_or(Exit::Pending, EndState::exit)
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub job: Job,
    pub state: JobState,
    pub waiting: Option<Waiting>,
}

/// What keeps a queued job from starting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// Its place in line, from 1.
    Slot(usize),
    Lane {
        what: String,
        holder: Slug,
    },
    /// For a reset, a login or a reading.
    Room(Deferral),
}

impl Waiting {
    fn from(ctx: &Context, standing: Standing) -> Option<Self> {
        match standing {
            Standing::Slot(place) => Some(Self::Slot(place)),
            Standing::Behind { task, what } => {
                Some(Self::Lane { what, holder: ctx.state().board.tasks.get(&task)?.slug.clone() })
            }
            Standing::Next | Standing::Soon => None,
        }
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slot(place) => write!(f, "waiting for a slot, number {place} in line"),
            Self::Room(Deferral { until: Some(at), reason }) => {
                write!(f, "waiting until {}: {reason}", at.readable())
            }
            Self::Room(Deferral { until: None, reason }) => {
                write!(f, "waiting for an engine: {reason}")
            }
            Self::Lane { what, holder } => write!(f, "waiting for {what}, which {holder} holds"),
        }
    }
}

impl Status {
    /// Changes nothing: a death that it notices is recorded by the next command that writes.
    pub fn of(ctx: &Context, job: Job) -> Self {
        let supervisor = &job.queued.supervisor;
        let state = match (&job.ending, job.ending.is_none().then(|| supervisor.liveness())) {
            (Some(ending), _) => JobState::Ended(ending.facts.state),
            (None, Some(Liveness::Alive)) if job.running().is_some() => JobState::Running,
            (None, Some(Liveness::Alive)) => JobState::Queued,
            (None, Some(Liveness::Dead)) => {
                match Receipt::left_in(&ctx.home().job(job.id()), job.id()) {
                    Some(receipt) => JobState::Ended(receipt.state),
                    None => match Remains(supervisor).liveness() {
                        Liveness::Dead if job.stop_requested => JobState::Ended(EndState::Stopped),
                        Liveness::Dead => JobState::Ended(EndState::Lost),
                        Liveness::Alive => JobState::Orphaned,
                        Liveness::Unknown => JobState::Unknown,
                    },
                }
            }
            (None, _) => JobState::Unknown,
        };
        let standing = (state == JobState::Queued)
            .then(|| admission::standing(ctx.state(), job.id()))
            .flatten();
        let deferred =
            job.deferral.clone().filter(|_| state == JobState::Queued).map(Waiting::Room);
        Self {
            job,
            state,
            waiting: deferred.or(standing.and_then(|standing| Waiting::from(ctx, standing))),
        }
    }
}
