//! Sends a message or an answer to a task's worker, and sees to it that a worker will get it.
//!
//! A running job's supervisor passes the text on. A task that has stopped gets a new driver in the same record,
//! so a crash leaves a task to carry on with, and never a message that nothing would deliver.

use serde::Serialize;

use super::driver;
use super::plan::PlanMembers;
use crate::effects::diff::Span;
use crate::effects::job::Request;
use crate::effects::{comments, messages};
use crate::error::{Code, Result, Tolerate};
use crate::events::{HoldId, MessageId, Outcome, TaskId};
use crate::policy::dialogue::Said;
use crate::policy::plan::Planned;
use crate::projections::Task;
use crate::recovery::{self, Orphans};
use crate::runtime::{Context, resolve};

/// How a message reaches the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// The running worker gets it before its next model request.
    Steered,
    /// The running worker gets it as the result of its `ask`.
    Answered,
    /// The worker is waiting for an answer, and gets the message after that.
    AfterAnswer,
    /// The job has not started, and the message joins its brief.
    InBrief,
    /// The running job cannot take it, and the next one starts with it.
    AfterTurn,
    /// No job was running, so the work continues with a new one.
    Continued,
}

pub struct Posted {
    pub task: Task,
    pub message: MessageId,
    pub route: Route,
}

/// Finds the open task that a message is for. A plan's task that has not begun is refused with the reason.
pub fn addressee(ctx: &Context, name: &str) -> Result<Task> {
    let has_it = |plan: &&Task| {
        let is_it = |planned: &Planned| planned.key.as_str() == name;
        PlanMembers::load(ctx, plan).is_ok_and(|members| members.plan.tasks.iter().any(is_it))
    };
    resolve::own_open_task(ctx, name).map_err(|error| {
        match ctx.state().board.tasks.values().find(has_it) {
            Some(plan) if resolve::task(ctx, name).is_err() => Code::NotFound
                .because(format!("{name} is a task of the plan {} that has not begun", plan.slug))
                .hint("add your words to its brief in the plan's file, and run the plan again"),
            _ => error,
        }
    })
}

pub fn say(ctx: &mut Context, id: &TaskId, text: &Said) -> Result<Posted> {
    recover(ctx, id)?;
    let task = ctx.task(id)?;
    let budgets = ctx.state().budgets_over(&task);
    let was_stopped = task.finish.is_some_and(|finish| finish.outcome == Outcome::Budget);
    if let Some(full) = budgets.iter().find(|budget| was_stopped && !budget.has_room()) {
        let error =
            Code::Budget.because(format!("no worker would hear it, since {full} is reached"));
        return Err(error.hint(format!("to raise it: {}", full.how_to_raise())));
    }
    messages::send(ctx, id, text)?;
    follow_up(ctx, id, false)
}

/// Answers the worker's question `hold`. `yes` is set if the answer was given as a yes or a no.
pub fn answer(
    ctx: &mut Context,
    id: &TaskId,
    hold: HoldId,
    yes: Option<bool>,
    words: &Said,
) -> Result<Posted> {
    recover(ctx, id)?;
    messages::answer(ctx, id, hold, yes, words)?;
    follow_up(ctx, id, true)
}

/// Sends the task's open comments to its worker. Returns whether this process is now the task's driver.
pub fn send_comments(ctx: &mut Context, id: &TaskId) -> Result<bool> {
    recover(ctx, id)?;
    let task = ctx.task(id)?;
    let open: Vec<_> = task.work().comments.open().collect();
    if open.is_empty() {
        return Err(Code::NothingToLand
            .because(format!("{} has no open comment to send", task.slug))
            .hint(format!("lanelog comment {} PATH:LINE \"...\"", task.slug)));
    }
    let span = Span::of(ctx, &task)?;
    comments::send(ctx, &task, &span, &open, None)?;
    resume_plan_of(ctx, &task)?;
    Ok(ctx.task(id)?.driver.is_some_and(|driver| driver.process == ctx.me))
}

/// Ends what is left of the task's dead processes, so that nothing is sent to a worker that nobody watches.
fn recover(ctx: &mut Context, id: &TaskId) -> Result<()> {
    ctx.store.check_writable()?;
    let task = ctx.task(id)?;
    let jobs: Vec<_> = ctx.state().board.jobs_of(&task).map(|job| job.id().clone()).collect();
    for job in &jobs {
        recovery::job(ctx, job, Orphans::End)?;
    }
    recovery::task(ctx, id)
}

/// Hands the task to a driver of its own if the message has left it with this process, and says how that will arrive.
fn follow_up(ctx: &mut Context, id: &TaskId, is_answer: bool) -> Result<Posted> {
    let task = ctx.task(id)?;
    let route = route(ctx, &task, is_answer);
    if task.driver.as_ref().is_some_and(|driver| driver.process == ctx.me) {
        driver::detach(ctx, id)?;
        resume_plan_of(ctx, &task)?;
    }
    let message = MessageId(task.work().dialogue.messages.len() as u32);
    Ok(Posted { task, message, route })
}

fn route(ctx: &Context, task: &Task, is_answer: bool) -> Route {
    if task.is_draft() {
        return Route::Answered;
    }
    let has_question = task.open_questions().next().is_some();
    let writer = task.worktree().and_then(|path| ctx.state().custody.writers.get(path));
    let Some(job) = writer.and_then(|job| ctx.state().board.jobs.get(job)) else {
        let is_restarted = task.driver.as_ref().is_some_and(|driver| driver.process == ctx.me);
        return match task.work().writer {
            _ if has_question => Route::AfterAnswer,
            None if task.work().job_due && !is_restarted => Route::InBrief,
            _ => Route::Continued,
        };
    };
    let takes_messages = |engine| Request::of(ctx, job).is_ok_and(|it| it.takes_messages(engine));
    match job.running() {
        None => Route::InBrief,
        Some(_) if is_answer => Route::Answered,
        Some(_) if has_question => Route::AfterAnswer,
        Some(attempt) if !takes_messages(&attempt.engine) => Route::AfterTurn,
        Some(_) => Route::Steered,
    }
}

/// Gives the task's plan a new runner, unless it has one, has finished, or was stopped by a person.
pub fn resume_plan_of(ctx: &mut Context, task: &Task) -> Result<()> {
    let Some(plan) = ctx.state().plan_of(task) else { return Ok(()) };
    let outcome = plan.finish.as_ref().map(|finish| finish.outcome);
    if matches!(outcome, Some(Outcome::Queued | Outcome::Error)) {
        let id = plan.id.clone();
        driver::take_over(ctx, &id).tolerate(Code::TaskBusy)?;
    }
    Ok(())
}
