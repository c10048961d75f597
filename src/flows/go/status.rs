//! How a task stands: what the ledger says, and whether its driver lives.

use crate::error::Exit;
use crate::events::{BatonState, Outcome, Text};
use crate::flows::Context;
use crate::flows::job::{Status, Waiting};
use crate::platform::process::Liveness;
use crate::projections::{DeskStage, Task};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Starting,
    Waiting(Waiting),
    Working,
    Gating,
    WaitingToLand,
    Landing,
    Clearing,
    /// Nothing is running for it.
    Over(Outcome, Option<Text>),
}

impl Stage {
    pub fn outcome(&self) -> Option<Outcome> {
        if let Self::Over(outcome, _) = self { Some(*outcome) } else { None }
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

fn stage(ctx: &Context, task: &Task) -> Stage {
    let state = ctx.state();
    let jobs: Vec<Status> =
        state.board.jobs_of(task).map(|job| Status::of(ctx, job.clone())).collect();
    if let Some(waiting) = jobs.iter().find_map(|job| job.waiting.clone()) {
        return Stage::Waiting(waiting);
    }
    let integrating = state
        .custody
        .integrators
        .get(&task.project)
        .is_some_and(|integrator| integrator.task == task.id);
    match state.holder_of(task).map(|holder| holder.liveness()) {
        _ if jobs.iter().any(|job| job.state.ended().is_none()) => Stage::Working,
        Some(Liveness::Dead) if task.baton == BatonState::Landed => {
            Stage::Over(Outcome::Landed, None)
        }
        Some(Liveness::Dead) => Stage::Over(Outcome::Lost, Some(Text::new("its driver died"))),
        Some(_) if task.running_gate().is_some() => Stage::Gating,
        Some(_) if integrating => Stage::Landing,
        Some(_) if state.queues.entry(&task.id).is_some() => Stage::WaitingToLand,
        Some(_) if task.baton == BatonState::Landed => Stage::Clearing,
        Some(_)
            if task.desk.as_ref().is_some_and(|desk| desk.stage == DeskStage::Open)
                && !task.jobs.is_empty() =>
        {
            Stage::Working
        }
        Some(_) => Stage::Starting,
        None if task.baton == BatonState::Landed => Stage::Over(Outcome::Landed, None),
        None => task.finish.clone().map_or(Stage::Over(Outcome::Review, None), |finish| {
            Stage::Over(finish.outcome, finish.detail)
        }),
    }
}
