//! Works out how a job stands, from what the ledger says and from whether its processes are alive.

use std::fmt;

use serde::Serialize;

use super::verdict::JobVerdict;
use super::{Cause, Receipt, revive};
use crate::commands::admission::{self, Standing};
use crate::effects::load::host;
use crate::error::Exit;
use crate::events::{Budget, Deferral, EndState, Slug, TaskId};
use crate::platform::clock::Timestamp;
use crate::platform::lock;
use crate::platform::process::Liveness;
use crate::platform::tree::OrphanProcesses;
use crate::policy::capacity::Capacity;
use crate::projections::Job;
use crate::runtime::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    /// The supervisor has died. Either the engine runs on without it, or the job has not started and
    /// waits for a new supervisor.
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

/// What keeps a queued job or task from starting. Each place in line counts from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Waiting {
    Slot(usize),
    HostBusy {
        place: usize,
        why: String,
    },
    Writers {
        place: usize,
        cap: u32,
    },
    /// The job's plan already runs this many jobs, which is its `--max-parallel`.
    Plan(u32),
    /// The project has this many desks, and room for no more.
    Desks(usize),
    Lane {
        what: String,
        holder: Slug,
    },
    /// No engine has room, so the job waits for a reset, a login or a reading.
    Room(Deferral),
    LedgerLock,
    /// Running jobs have reserved all that is left of this budget.
    Budget(String),
}

impl Waiting {
    fn of(ctx: &Context, job: &Job) -> Option<Self> {
        if let Some(deferral) = &job.deferral {
            return Some(Self::Room(deferral.clone()));
        }
        let capacity = host::capacity(ctx);
        Self::at(ctx, job, admission::standing(ctx.state(), &capacity, job.id())?, &capacity)
    }

    /// Returns what a queued task waits for, or None if it is not queued or nothing holds it back.
    pub fn of_task(ctx: &Context, id: &TaskId) -> Option<Self> {
        let state = ctx.state();
        if let Some(deferral) = admission::deferral_of(state, state.queues.task(id)?) {
            return Some(Self::Room(deferral.clone()));
        }
        let capacity = host::capacity(ctx);
        Self::behind_others(ctx, admission::standing_of_task(state, &capacity, id)?, &capacity)
    }

    /// Explains a place in the queue. Returns None if nothing holds the job back.
    pub fn at(ctx: &Context, job: &Job, standing: Standing, capacity: &Capacity) -> Option<Self> {
        if standing != Standing::Next {
            return Self::behind_others(ctx, standing, capacity);
        }
        if ctx.home().job(job.id()).locked_out().exists() {
            return Some(Self::LedgerLock);
        }
        let mut budgets = ctx.state().budgets_of(job);
        budgets.extend(ctx.state().daily_budget(ctx.config.budget.daily_usd, Timestamp::now()));
        let is_taken = |budget: &&Budget| budget.has_room() && budget.free().is_zero();
        Some(Self::Budget(budgets.iter().find(is_taken)?.to_string()))
    }

    fn behind_others(ctx: &Context, standing: Standing, capacity: &Capacity) -> Option<Self> {
        Some(match standing {
            Standing::Slot(place) => Self::Slot(place),
            Standing::HostBusy(place) => {
                Self::HostBusy { place, why: capacity.pressure.clone()?.why }
            }
            Standing::Writers(place) => Self::Writers { place, cap: capacity.max_writers },
            Standing::PlanFull(most) => Self::Plan(most),
            Standing::DesksFull(most) => Self::Desks(most),
            Standing::Behind { task, what } => {
                Self::Lane { what, holder: ctx.state().board.tasks.get(&task)?.slug.clone() }
            }
            Standing::Next | Standing::Soon => return None,
        })
    }

    /// Returns a fixed phrase for the kind of wait, which stays the same while the measurements change.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Slot(_) => "slots full",
            Self::HostBusy { .. } => "host busy",
            Self::Writers { .. } => "writer capacity",
            Self::Plan(_) => "plan capacity",
            Self::Desks(_) => "desk capacity",
            Self::Lane { .. } => "lane held",
            Self::Room(_) => "engine stop",
            Self::LedgerLock => "ledger lock",
            Self::Budget(_) => "budget reserved",
        }
    }

    pub fn place(&self) -> Option<usize> {
        match self {
            Self::Slot(place) | Self::HostBusy { place, .. } | Self::Writers { place, .. } => {
                Some(*place)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason())?;
        if let Some(place) = self.place() {
            write!(f, " (#{place})")?;
        }
        f.write_str(": ")?;
        match self {
            Self::Slot(_) => {
                write!(f, "its engine is running all the jobs that its `max_parallel` allows")
            }
            Self::HostBusy { why, .. } => write!(f, "{why}"),
            Self::Writers { cap, .. } => write!(f, "all {cap} writer slots are taken"),
            Self::Room(Deferral { until: Some(at), reason }) => {
                write!(f, "waiting until {}: {reason}", at.readable())
            }
            Self::Room(Deferral { until: None, reason }) => write!(f, "{reason}"),
            Self::Lane { what, holder } => write!(f, "waiting for {what}, which {holder} holds"),
            Self::Plan(most) => write!(f, "its plan runs at most {most} at once"),
            Self::Desks(most) => {
                write!(f, "the project has all of the {most} desks that it has room for")
            }
            Self::Budget(budget) => write!(f, "running jobs have reserved the rest of {budget}"),
            Self::LedgerLock => write!(f, "another process holds it"),
        }
    }
}

impl Status {
    /// Looks at a job, and changes nothing. A death that it notices is recorded by the next command that writes.
    pub fn of(ctx: &Context, job: Job) -> Self {
        let state = match &job.ending {
            Some(ending) => JobState::Ended(ending.facts.state),
            None => state_by_processes(ctx, &job),
        };
        let waiting = if state == JobState::Queued { Waiting::of(ctx, &job) } else { None };
        Self { job, state, waiting }
    }

    /// Returns why a lost job was probably lost.
    pub fn likely_cause(&self, ctx: &Context) -> String {
        let detail = match &self.job.ending {
            Some(ending) => ending.facts.detail.as_ref().map(ToString::to_string),
            None => JobVerdict::by_cause(&Cause::of_loss(ctx, &self.job), &self.job.engine).detail,
        };
        detail.unwrap_or_default()
    }
}

/// Returns whether the job's supervisor is alive. Where its process cannot be seen, its lock tells.
pub fn supervisor_liveness(ctx: &Context, job: &Job) -> Liveness {
    match job.queued.supervisor.liveness() {
        Liveness::Unknown if lock::is_held(&ctx.home().job(job.id()).life()) => Liveness::Alive,
        seen => seen,
    }
}

/// Returns the state of a job whose ending is not in the ledger.
fn state_by_processes(ctx: &Context, job: &Job) -> JobState {
    let orphans = || OrphanProcesses(&job.queued.supervisor).liveness();
    match supervisor_liveness(ctx, job) {
        _ if job.unresolved && orphans() == Liveness::Alive => JobState::Orphaned,
        _ if job.unresolved => JobState::Unknown,
        Liveness::Alive if job.running().is_some() => JobState::Running,
        Liveness::Alive => JobState::Queued,
        Liveness::Unknown => JobState::Unknown,
        Liveness::Dead if ctx.config.wip.autopump && revive::is_stranded(ctx, job) => {
            JobState::Orphaned
        }
        Liveness::Dead => {
            match (Receipt::left_in(&ctx.home().job(job.id()), job.id()), orphans()) {
                (Some(receipt), _) => JobState::Ended(receipt.state),
                (None, Liveness::Dead) if job.stop_requested => JobState::Ended(EndState::Stopped),
                (None, Liveness::Dead) => JobState::Ended(EndState::Lost),
                (None, Liveness::Alive) => JobState::Orphaned,
                (None, Liveness::Unknown) => JobState::Unknown,
            }
        }
    }
}
