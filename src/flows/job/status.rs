//! A job's state as seen from outside: what the ledger says, and whether its processes live.

use std::fmt;

use serde::Serialize;

use super::Receipt;
use crate::error::Exit;
use crate::events::EndState;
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
    /// Its place in its engine's queue, from 1.
    pub position: Option<usize>,
}

impl Status {
    /// Changes nothing: a death that it notices is recorded by the next command that writes.
    pub fn of(ctx: &Context, job: Job) -> Self {
        let supervisor = &job.queued.supervisor;
        let state = match (&job.ending, job.ending.is_none().then(|| supervisor.liveness())) {
            (Some(ending), _) => JobState::Ended(ending.facts.state),
            (None, Some(Liveness::Alive)) if job.started_at.is_some() => JobState::Running,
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
        let position = ctx.state().place_in_line(job.id()).filter(|_| state == JobState::Queued);
        Self { job, state, position }
    }
}
