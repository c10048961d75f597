//! Puts a person in their worker's conversation, in the engine's own interface.
//!
//! The session is a job like any other, so it has the same slot, sandbox, guard and receipt. Only this process has
//! the terminal, so it is the job's supervisor. It is also the task's driver, which keeps any other worker out.

use std::time::Duration;

use super::control::{give_up, take_up};
use crate::commands::{messages, tasks};
use crate::effects::desk;
use crate::effects::job::{self, Sequence, Submission, conversation};
use crate::effects::usage::dispatch;
use crate::engines::{self, Conversation, ModelOptions, Transcript};
use crate::error::{Code, Error, Result};
use crate::events::{Access, EngineName, JobId, Kind, Outcome, TaskId, TaskOptions, Text};
use crate::policy::usage::RouteRequest;
use crate::projections::{Job, Task};
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};
use crate::workflows::{stop, supervisor};

/// Pauses the task's worker and opens its conversation. Returns once the person has left, with this process as the driver.
/// `hand_over` is called just before the engine gets the terminal.
pub fn attach(ctx: &mut Context, id: &TaskId, hand_over: impl FnOnce()) -> Result<()> {
    recovery::all(ctx)?;
    let task = ctx.task(id)?;
    messages::require_worker(ctx.state(), &task)?;
    desk::worktree_of(&task)?;
    let writer = task.worktree().and_then(|path| ctx.state().custody.writers.get(path));
    let working = writer.map(|job| ctx.job(job)).transpose()?;
    let engine = check_conversation(ctx, &task, working.as_ref())?;
    // The worker is not paused for a session that could not start.
    dispatch::dispatch(
        ctx,
        &ProjectRepo::of_task(ctx, &task)?,
        route_request(ctx, &task, &engine),
    )?;

    let had_question = task.open_questions().next().is_some();
    if task.driver.is_some() {
        ctx.record(|state, me| tasks::take_from_driver(state, id, me))?;
    } else {
        take_up(ctx, id, messages::options_to_go_on(&task))?;
    }
    let session = pause(ctx, id).and_then(|()| run_session(ctx, id, had_question, hand_over));
    session.map_err(|error| give_up(ctx, id, error))
}

/// Returns the engine of the conversation, or refuses a task that has none for a person to enter.
fn check_conversation(ctx: &Context, task: &Task, working: Option<&Job>) -> Result<EngineName> {
    let slug = &task.slug;
    if let Some(job) = working.filter(|job| task.is_attached_by(&job.queued)) {
        return Err(Code::WorktreeBusy
            .because(format!("process {} is attached to {slug} already", job.queued.supervisor.pid))
            .hint(format!("leave that session first, or end it: lanelog stop {slug}")));
    }
    if let Some((_, engine)) = &task.work().writer
        && !engines::named(engine, &ctx.config).capabilities().is_interactive
    {
        return Err(Code::NotResumable
            .because(format!("{slug} runs on {engine}, which has no interface to attach to"))
            .hint(format!(
                "lanelog say {slug} \"...\"; or work at its desk: lanelog open {slug}"
            )));
    }
    if let Some(job) = working
        && let Some(attempt) = job.running()
    {
        if !job::Request::of(ctx, job)?.takes_messages(&attempt.engine) {
            return Err(no_conversation(task));
        }
        let is_named = job::stream(ctx, job.id(), attempt).conversation_id().is_some();
        return if is_named { Ok(attempt.engine.clone()) } else { Err(no_conversation(task)) };
    }
    let (own, _) = conversation::of_task(ctx, task).ok_or_else(|| no_conversation(task))?;
    let is_other_in_it = |job: &&Job| {
        working.is_none_or(|own| own.id() != job.id()) && conversation::is_in(ctx, job, &own)
    };
    if let Some(other) = ctx.state().board.jobs.values().find(is_other_in_it) {
        let id = other.id();
        let error = Code::NotResumable.because(format!("job {id} is in that conversation"));
        return Err(error.hint(format!("lanelog wait {id}, or lanelog stop {id}")));
    }
    Ok(own.engine)
}

fn no_conversation(task: &Task) -> Error {
    Code::NotResumable
        .because(format!(
            "{} has no conversation to attach to: it has yet to begin, or is gone",
            task.slug
        ))
        .hint(format!("lanelog say {} \"...\"   # reaches its worker either way", task.slug))
}

fn route_request(ctx: &Context, task: &Task, engine: &EngineName) -> RouteRequest {
    let budgets = ctx.state().budgets_over(task);
    RouteRequest { failover: false, budgets, ..RouteRequest::new(Kind::Code, Some(engine.clone())) }
}

/// Stops the job that is at work, whose files are then committed as usual.
fn pause(ctx: &mut Context, id: &TaskId) -> Result<()> {
    const RECHECK: Duration = Duration::from_millis(200);
    let task = ctx.task(id)?;
    let writer = task.worktree().and_then(|path| ctx.state().custody.writers.get(path));
    let Some(job) = writer.cloned() else { return Ok(()) };
    ctx.tell(Progress::Stage("pausing the worker".to_owned()));
    let mut wakeup = ctx.wakeup();
    stop::ask_job(ctx, &job)?;
    while let Some(unfinished) = ctx.state().board.jobs.get(&job) {
        if unfinished.unresolved {
            return Err(stop::unresolved(&job));
        }
        wakeup.sleep(RECHECK);
        ctx.store.refresh()?;
        recovery::job(ctx, &job, recovery::Orphans::End)?;
    }
    Ok(())
}

fn run_session(
    ctx: &mut Context,
    id: &TaskId,
    had_question: bool,
    hand_over: impl FnOnce(),
) -> Result<()> {
    let task = ctx.task(id)?;
    let (own, transcript) =
        conversation::of_task(ctx, &task).ok_or_else(|| no_conversation(&task))?;
    let before = last_reply(&transcript);
    let job = submit(ctx, &task, own)?;
    hand_over();
    supervisor::supervise(ctx, &job)?;

    // Work that was cut off half way or had a question, and was only looked at, is checked and then left for review.
    let options = messages::options_to_go_on(&task);
    let is_half_done = (task.work().job_due || had_question) && last_reply(&transcript) == before;
    if is_half_done && (options.land || options.pr) && !ctx.task(id)?.work().job_due {
        ctx.warn("the worker had not finished, so its work is left for your review".to_owned());
        ctx.record(|state, me| tasks::finish_driving(state, id, me, Outcome::Review, None))?;
        take_up(ctx, id, TaskOptions { land: false, pr: false, ..options })?;
    }
    Ok(())
}

/// Returns a value that changes whenever the model replies.
fn last_reply(transcript: &Transcript) -> Option<(Option<u64>, Option<String>)> {
    transcript.gist().ok().map(|gist| (gist.tokens, gist.last_said))
}

fn submit(ctx: &mut Context, task: &Task, own: Conversation) -> Result<JobId> {
    let options = task.options.clone().unwrap_or_default();
    let dispatch = dispatch::dispatch(
        ctx,
        &ProjectRepo::of_task(ctx, task)?,
        route_request(ctx, task, &own.engine),
    )?;
    let name = format!("You attached to {}", task.slug);
    let submission = Submission {
        other_work: &[],
        project: &task.project,
        task: Some(task),
        worktree: &desk::worktree_of(task)?,
        name: Text::headline(&name),
        brief: &name,
        dispatch: &dispatch,
        access: Access::Write,
        model_options: &ModelOptions {
            model: options.model.as_ref().map(Text::to_string),
            effort: options.effort.as_ref().map(Text::to_string),
            session: Some(own),
            ..ModelOptions::default()
        },
        commit: task.branch().map(|branch| (branch.clone(), task.goal.clone())),
        sequence: Sequence::Attached,
        batons: Default::default(),
        reviews: None,
    };
    job::submit(ctx, &submission)
}
