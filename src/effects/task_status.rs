//! How a task stands: what the ledger says, and whether its driver lives.

use super::job::{JobState, Status, Waiting};
use crate::commands::tasks::next::{Awaited, Facts, Step, next};
use crate::error::Exit;
use crate::events::{BatonState, EndState, Entrant, Outcome, Text};
use crate::platform::process::Liveness;
use crate::projections::{DeskStage, Finish, Job, State, Task};
use crate::runtime::Context;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Starting,
    Waiting(Waiting),
    Working,
    /// Its job has lost its supervisor.
    Orphaned,
    /// What runs for it cannot be seen from here.
    Unknown,
    Gating,
    WaitingToLand,
    Landing,
    Clearing,
    /// Nobody has driven it, or not since its command ran. Holds how its last job ended.
    Idle(Option<EndState>),
    /// Nothing is running for it.
    Over(Outcome, Option<Text>),
}

impl Stage {
    pub fn outcome(&self) -> Option<Outcome> {
        match self {
            Self::Over(outcome, _) => Some(*outcome),
            Self::Idle(None | Some(EndState::Done)) => Some(Outcome::Review),
            Self::Idle(Some(EndState::Stopped)) => Some(Outcome::Stopped),
            Self::Idle(Some(_)) => Some(Outcome::EngineFailed),
            _ => None,
        }
    }

    pub fn exit(&self) -> Exit {
        self.outcome().map_or(Exit::Pending, Outcome::exit)
    }
}

#[derive(Clone, Debug)]
pub struct TaskStatus {
    pub task: Task,
    pub stage: Stage,
    pub is_open: bool,
}

impl TaskStatus {
    pub fn of(ctx: &Context, task: Task) -> Self {
        Self {
            stage: stage(ctx, &task),
            is_open: ctx.state().board.tasks.contains_key(&task.id),
            task,
        }
    }
}

/// It is ready to be compared if any contestant has finished its work.
fn contest(ctx: &Context, task: &Task) -> Stage {
    let is_done = |job: Job| job.ending.is_some_and(|it| it.facts.state == EndState::Done);
    let latest = |it: &Entrant| {
        let writer =
            it.contestant.as_ref().and_then(|task| ctx.task(task).ok()?.work().writer.clone());
        ctx.job(writer.as_ref().map_or(&it.job, |(job, _)| job)).ok()
    };
    let done = task.entrants().iter().filter_map(latest).map(is_done).filter(|done| *done).count();
    let detail = Text::new(&format!("{done} of {} contestants finished", task.entrants().len()));
    Stage::Over(if done > 0 { Outcome::Review } else { Outcome::EngineFailed }, Some(detail))
}

fn stage(ctx: &Context, task: &Task) -> Stage {
    let state = ctx.state();
    let jobs: Vec<Status> =
        state.board.jobs_of(task).map(|job| Status::of(ctx, job.clone())).collect();
    let is_at_work =
        task.contest().is_some() && jobs.iter().any(|job| job.state == JobState::Running);
    if let Some(waiting) = jobs.iter().find_map(|job| job.waiting.clone()).filter(|_| !is_at_work) {
        return Stage::Waiting(waiting);
    }
    let integrating = state.custody.integrator_of(&task.id).is_some();
    match state.keeper_of(task).map(|holder| holder.liveness()) {
        None | Some(Liveness::Dead) if jobs.iter().any(|job| job.state == JobState::Orphaned) => {
            Stage::Orphaned
        }
        _ if jobs.iter().any(|job| job.state == JobState::Unknown) => Stage::Unknown,
        _ if jobs.iter().any(|job| job.state.ended().is_none()) => Stage::Working,
        Some(Liveness::Dead) if task.baton.state == BatonState::Landed => {
            Stage::Over(Outcome::Landed, None)
        }
        Some(Liveness::Dead) => Stage::Over(
            Outcome::Lost,
            Some(Text::new(if task.driver.is_some() {
                "its driver died"
            } else {
                "the process that held it died"
            })),
        ),
        Some(Liveness::Unknown) => Stage::Unknown,
        Some(_) if task.running_gate().is_some() => Stage::Gating,
        Some(_) if integrating => Stage::Landing,
        Some(_) if task.desk().is_some_and(|desk| matches!(desk.stage, DeskStage::Removing(_))) => {
            Stage::Clearing
        }
        Some(_) => between_jobs(state, task),
        None if task.contest().is_some() => contest(ctx, task),
        None if task.baton.state == BatonState::Landed => Stage::Over(Outcome::Landed, None),
        None => match task.finish.clone() {
            Some(finish) => Stage::Over(finish.outcome, finish.detail),
            // A death that is not on record yet counts too.
            None => Stage::Idle(
                jobs.iter().rev().find_map(|job| job.state.ended()).or(task
                    .work()
                    .writer_ending
                    .as_ref()
                    .map(|it| it.0)),
            ),
        },
    }
}

/// Returns the stage of a task that a live process holds, while no job or gate runs for it.
fn between_jobs(state: &State, task: &Task) -> Stage {
    let is_desk_open = task.desk().is_some_and(|desk| desk.stage == DeskStage::Open);
    match next(state, task, &Facts::recorded(task)) {
        Step::Wait(Awaited::Landing) | Step::Enqueue(_) => Stage::WaitingToLand,
        Step::ClearDesk | Step::Finish(Finish { outcome: Outcome::Landed, .. }) => Stage::Clearing,
        _ if state.queues.entry(&task.id).is_some() => Stage::WaitingToLand,
        _ if is_desk_open && !task.jobs.is_empty() => Stage::Working,
        _ => Stage::Starting,
    }
}
