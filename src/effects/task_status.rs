//! Works out what a task is doing, from the ledger and from whether its processes are alive.

use super::forge::poller;
use super::job::{JobState, Status, Waiting};
use crate::commands::tasks::next::{Awaited, Facts, Step, next};
use crate::error::Exit;
use crate::events::{BatonState, EndReason, EndState, Entrant, Outcome, PrStanding, Text};
use crate::platform::process::Liveness;
use crate::projections::{DeskStage, Finish, Job, State, Task};
use crate::runtime::Context;

/// What the user is told of a task whose outcome is `Lost`.
pub const PROCESS_DIED: &str = "the lanelog process that was running it died";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Starting,
    Waiting(Waiting),
    Working,
    /// The worker is running, and waits for the answer to its question.
    Asking,
    /// A person is in the worker's conversation.
    Attached,
    /// The task's job has lost its supervisor.
    Orphaned,
    /// The task's processes cannot be seen from here.
    Unknown,
    Gating,
    WaitingToLand,
    Landing,
    Clearing,
    /// The work is in its pull request, which is followed. The value is what the forge last showed.
    Following(Option<PrStanding>),
    /// No driver has run since the task's last job, or ever. The value is how that job ended.
    Idle(Option<EndState>),
    /// Nothing runs for the task, and this is how its last driver finished.
    Over(Outcome, Option<Text>),
}

impl Stage {
    /// Returns how the task has ended, or `None` while it is still going.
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

/// Returns the stage of a contest that has stopped running. It is ready for review if any contestant finished.
fn contest(ctx: &Context, task: &Task) -> Stage {
    let latest_job = |entrant: &Entrant| {
        let contestant = entrant.contestant.as_ref().and_then(|id| ctx.task(id).ok());
        let writer = contestant.as_ref().and_then(|task| task.work().writer.as_ref());
        ctx.job(writer.map_or(&entrant.job, |(job, _)| job)).ok()
    };
    let is_done =
        |job: &Job| job.ending.as_ref().is_some_and(|end| end.facts.state == EndState::Done);
    let is_at_budget = |job: &Job| {
        job.ending.as_ref().is_some_and(|end| end.facts.reason == Some(EndReason::Budget))
    };
    let jobs: Vec<Job> = task.entrants().iter().filter_map(latest_job).collect();
    let done = jobs.iter().filter(|job| is_done(job)).count();
    let mut detail = format!("{done} of {} contestants finished", task.entrants().len());
    let outcome = if done > 0 {
        Outcome::Review
    } else if jobs.iter().any(is_at_budget) {
        detail += "; pick one, and give it feedback with a larger --budget";
        Outcome::Budget
    } else {
        Outcome::EngineFailed
    };
    Stage::Over(outcome, Some(Text::new(&detail)))
}

/// Goes by the task's jobs if any is unfinished, and otherwise by the process that holds the task.
fn stage(ctx: &Context, task: &Task) -> Stage {
    let state = ctx.state();
    let jobs: Vec<Status> =
        state.board.jobs_of(task).map(|job| Status::of(ctx, job.clone())).collect();
    let has_job = |state: JobState| jobs.iter().any(|job| job.state == state);
    // A contest is at work while any contestant is, even if others are queued.
    let is_running_contest = task.contest().is_some() && has_job(JobState::Running);
    if !is_running_contest && let Some(waiting) = jobs.iter().find_map(|job| job.waiting.clone()) {
        return Stage::Waiting(waiting);
    }
    let holder = state.process_holding(task).map(|holder| holder.liveness());
    if matches!(holder, None | Some(Liveness::Dead)) && has_job(JobState::Orphaned) {
        return Stage::Orphaned;
    }
    if has_job(JobState::Unknown) {
        return Stage::Unknown;
    }
    if let Some(Status { job, .. }) = jobs.iter().find(|job| job.state.ended().is_none()) {
        return if task.is_attached_by(&job.queued) {
            Stage::Attached
        } else if task.open_questions().next().is_some() {
            Stage::Asking
        } else {
            Stage::Working
        };
    }
    let has_landed = task.baton.state == BatonState::Landed;
    match holder {
        Some(Liveness::Alive) => match Waiting::of_task(ctx, &task.id) {
            Some(waiting) => Stage::Waiting(waiting),
            None => while_held(state, task),
        },
        Some(Liveness::Unknown) => Stage::Unknown,
        None if task.contest().is_some() => contest(ctx, task),
        _ if has_landed => Stage::Over(Outcome::Landed, None),
        Some(Liveness::Dead) => Stage::Over(Outcome::Lost, Some(Text::new(PROCESS_DIED))),
        None if task.awaits_forge() && poller::is_missing(ctx, &task.project) => {
            let detail = Text::new("no process is following it: lanelog repair");
            Stage::Following(Some(PrStanding { detail, needs_person: true, is_behind: false }))
        }
        None => at_rest(task, &jobs),
    }
}

/// Returns the stage of a task that no process holds.
fn at_rest(task: &Task, jobs: &[Status]) -> Stage {
    if task.awaits_forge() {
        return Stage::Following(task.work().following.standing.clone());
    }
    if let Some(Finish { outcome, detail }) = task.finish.clone() {
        // The following has been stopped, or the comments have been dealt with.
        let is_unblocked = task.work().comments.blocking().next().is_none();
        return match outcome {
            Outcome::Following => Stage::Over(Outcome::Review, None),
            Outcome::Commented if is_unblocked => Stage::Over(Outcome::Review, None),
            _ => Stage::Over(outcome, detail),
        };
    }
    // A job that has died counts too, although its ending is not recorded yet.
    let unrecorded = jobs.iter().rev().find_map(|job| job.state.ended());
    let recorded = task.work().writer_ending.as_ref().map(|(state, _)| *state);
    Stage::Idle(unrecorded.or(recorded))
}

/// Returns the stage of a task that a live process holds, while no job runs for it.
fn while_held(state: &State, task: &Task) -> Stage {
    if task.running_gate().is_some() {
        return Stage::Gating;
    }
    if state.custody.integrator_of(&task.id).is_some() {
        return Stage::Landing;
    }
    if task.desk().is_some_and(|desk| matches!(desk.stage, DeskStage::Removing(_))) {
        return Stage::Clearing;
    }
    let is_desk_open = task.desk().is_some_and(|desk| desk.stage == DeskStage::Open);
    match next(state, task, &Facts::recorded(task)) {
        Step::Wait(Awaited::Landing) | Step::Enqueue(_) => Stage::WaitingToLand,
        Step::ClearDesk | Step::Finish(Finish { outcome: Outcome::Landed, .. }) => Stage::Clearing,
        _ if state.queues.entry(&task.id).is_some() => Stage::WaitingToLand,
        _ if is_desk_open && !task.jobs.is_empty() => Stage::Working,
        _ => Stage::Starting,
    }
}
