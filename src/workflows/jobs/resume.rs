//! Carries on with a job that has ended, in the engine's own conversation where that still exists.

use std::fs;

use super::run;
use crate::commands::jobs;
use crate::effects::job::{
    Batons, Request, Sequence, Status, Submission, conversation, handover, submit,
};
use crate::effects::usage::dispatch;
use crate::engines::{self, Conversation, ModelOptions};
use crate::error::{Code, IoContext, Result};
use crate::events::{
    Access, Amount, Budget, BudgetOwner, EndState, EngineName, Event, JobId, Kind, Text,
};
use crate::platform::clock::Timestamp;
use crate::platform::git::Located;
use crate::platform::lock::Lock;
use crate::policy::brief::Brief;
use crate::policy::usage::RouteRequest;
use crate::projections::Job;
use crate::projections::history::Filter;
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::driver;

/// What the user adds to a job that is continued.
#[derive(Default)]
pub struct Sequel {
    pub brief: Option<Brief>,
    pub engine: Option<EngineName>,
    /// Whether only a model has named that engine.
    pub any_account: bool,
    pub model_options: ModelOptions,
    /// Whether the new job is to write, even if the job before it only read.
    pub write: bool,
    pub urgent: bool,
    pub wait_for_reset: bool,
    /// The new job's own budget. Without one, it has what the earlier job left of its own.
    pub budget: Option<Amount>,
    /// A baton that is not given here is taken over from the job before.
    pub batons: Batons,
}

/// Returns the lost jobs that nothing has carried on, oldest first. Some may not be recorded as lost yet.
pub fn lost(ctx: &Context, since: Option<Timestamp>) -> Result<Vec<Status>> {
    let history = ctx.history()?;
    let mut ids = Vec::new();
    history.events(&Filter::of_types(&["job.ended"]), &mut |logged| {
        if let Some(Event::JobEnded(ended)) = logged.event.known()
            && ended.state == EndState::Lost
        {
            ids.push(ended.job.clone());
        }
        Ok(())
    })?;
    let mut found = Vec::new();
    for id in ids.iter().chain(ctx.state().board.jobs.keys()) {
        found.extend(history.job(id)?.map(|job| Status::of(ctx, job)));
    }
    found.retain(|Status { job, state, .. }| {
        let is_recent = since.is_none_or(|since| job.started_at.unwrap_or(job.queued_at) >= since);
        state.ended() == Some(EndState::Lost)
            && job.continued_by.is_none()
            && !job.archived
            && is_recent
    });
    Ok(found)
}

/// Returns why `resume` would skip a lost job, if it would.
pub fn why_not_resumable(ctx: &Context, job: &Job) -> Option<String> {
    if job.queued.is_user_command() {
        return Some("it is a desk's own command, which `lanelog restart` runs again".to_owned());
    }
    if !job.queued.worktree.path.is_dir() {
        return Some("its worktree is gone".to_owned());
    }
    let Some(task) = ctx.state().board.tasks.get(job.queued.task.as_ref()?) else {
        return Some("its task is closed".to_owned());
    };
    let (latest, _) = task.work().writer.as_ref()?;
    let is_superseded = latest != job.id() && job.queued.access == Access::Write;
    is_superseded.then(|| format!("job {latest} has carried on with its task"))
}

/// Continues a lost job, unless that has been done already. If `go` was driving the job's task, that
/// carries on too.
pub fn resume(ctx: &mut Context, id: &JobId) -> Result<JobId> {
    recovery::all(ctx)?;
    let _lock = Lock::acquire(&ctx.home().lock("resume")?, ctx.store.check_writable()?.1)?;
    ctx.store.refresh()?;
    let job = ended(ctx, id)?;
    let why = match (job.ending.as_ref().map(|ending| ending.facts.state), &job.continued_by) {
        (_, Some(sequel)) => Some(format!("job {sequel} has continued it already")),
        (Some(EndState::Lost), None) => why_not_resumable(ctx, &job),
        (state, None) => state.map(|state| format!("it ended as {state}, and not as lost")),
    };
    if let Some(why) = why {
        let error = Code::NotResumable.because(format!("job {id} is not resumed: {why}"));
        return Err(error.hint(format!("lanelog status {id}")));
    }
    if let Some(task) = &job.queued.task
        && job.queued.access == Access::Write
        && ctx.state().board.tasks.get(task).is_some_and(|task| task.options.is_some())
    {
        return driver::take_over_after(ctx, task, |ctx| carry_on(ctx, id, &Sequel::default()));
    }
    carry_on(ctx, id, &Sequel::default())
}

/// Returns the job, or fails if it has not ended.
fn ended(ctx: &Context, id: &JobId) -> Result<Job> {
    let job = ctx.job(id)?;
    if job.ending.is_none() {
        let error =
            Code::NotResumable.because(format!("job {id} has not ended, and may still be at work"));
        return Err(error.hint(format!("lanelog wait {id}, or lanelog stop {id}")));
    }
    Ok(job)
}

/// Queues a new job that carries on from one that has ended, in the same worktree and for the same task.
pub fn carry_on(ctx: &mut Context, id: &JobId, sequel: &Sequel) -> Result<JobId> {
    let job = ended(ctx, id)?;
    let request = Request::of(ctx, &job)?;
    let queued = &job.queued;
    let access = if sequel.write { Access::Write } else { queued.access };
    if !queued.worktree.exists() {
        let error = Code::WorktreeMissing.because(format!(
            "the worktree of job {id}, {}, is gone",
            queued.worktree.path.display()
        ));
        return Err(error.hint("if it was a desk, `lanelog restore` brings it back"));
    }
    if access == Access::Write {
        run::require_linked(&Located::from_dir(&queued.worktree.path)?)?;
        jobs::may_write(ctx.state(), &queued.worktree.path, &ctx.me)?;
    }
    let project = ProjectRepo::of_project(ctx, &queued.project)?;
    if request.commit.is_some() {
        project.require_identity()?;
        project.repo.require_signing()?;
    }
    let conversation = conversation_of(ctx, &job);
    if let Some(conversation) = &conversation {
        require_idle(ctx, conversation)?;
    }

    let forced = sequel
        .engine
        .clone()
        .or(request.ask.forced.clone())
        .filter(|name| name.as_str() != EngineName::AUTO);
    let task = queued.task.as_ref().and_then(|task| ctx.state().board.tasks.get(task)).cloned();
    let mut budgets = task.as_ref().map(|task| ctx.state().budgets_over(task)).unwrap_or_default();
    let own = if sequel.budget.is_some() { sequel.budget } else { budget_left(&job)? };
    budgets.extend(own.map(|cap| Budget::new(BudgetOwner::Job, cap)));
    let ask = RouteRequest {
        budgets,
        any_account: if sequel.engine.is_some() {
            sequel.any_account
        } else {
            request.ask.any_account
        },
        preferred: vec![job.engine.clone()],
        urgent: sequel.urgent || request.ask.urgent,
        wait_for_reset: sequel.wait_for_reset || request.ask.wait_for_reset,
        failover: request.ask.failover && forced.is_none(),
        ..RouteRequest::new(if access == queued.access { queued.kind } else { Kind::Code }, forced)
    };
    let dispatch = dispatch::dispatch(ctx, &project, ask)?;
    // The earlier job's model and limits carry over only on the same engine.
    let before = request.launch(&job.engine).ok().filter(|_| dispatch.engine == job.engine);
    let options = ModelOptions {
        model: sequel.model_options.model.clone().or_else(|| before?.model.clone()),
        effort: sequel.model_options.effort.clone().or_else(|| before?.effort.clone()),
        timeout_s: sequel.model_options.timeout_s.or_else(|| Some(before?.timeout_s)),
        session: conversation,
        ..sequel.model_options.clone()
    };
    let submission = Submission {
        other_work: &request.other_work,
        reviews: None,
        project: &queued.project,
        task: task.as_ref(),
        worktree: &queued.worktree,
        name: sequel
            .brief
            .as_ref()
            .map_or_else(|| queued.name.clone(), |brief| Text::headline(brief.as_str())),
        brief: &brief(ctx, &job, &request, sequel)?,
        dispatch: &dispatch,
        access,
        model_options: &options,
        commit: request.commit.clone().map(|commit| (commit.branch, commit.subject)),
        sequence: Sequence::After(id),
        batons: Batons {
            baton: sequel.batons.baton.clone().or(queued.baton.clone()),
            owner: sequel.batons.owner.clone().or(queued.owner.clone()),
        },
    };
    submit(ctx, &submission)
}

/// Returns what the job has left of its own budget. Fails if that is used up, or has gone to another job.
fn budget_left(job: &Job) -> Result<Option<Amount>> {
    let Some(cap) = job.queued.budget else { return Ok(None) };
    let left = cap.minus(job.spent(cap.unit));
    let needed = job.attempts.last().and_then(|last| last.ended.as_ref()?.needed);
    let why = match &job.continued_by {
        Some(sequel) => format!("job {sequel} has the rest of its {cap} budget"),
        None if left.is_zero() || needed > Some(left) => format!("it has reached its {cap} budget"),
        None => return Ok(Some(left)),
    };
    let hint = format!("to give it that much again, pass --budget {}", cap.as_argument());
    Err(Code::Budget.because(format!("job {} cannot go on: {why}", job.id())).hint(hint))
}

/// Returns the new job's brief. The brief stands by itself, since the job may go to an engine that
/// never saw the conversation.
fn brief(ctx: &Context, job: &Job, request: &Request, sequel: &Sequel) -> Result<String> {
    let path = ctx.home().job(job.id()).brief();
    let original = fs::read_to_string(&path).cannot("read", &path)?;
    let mut brief = match job.attempts.last() {
        Some(last) => handover::gather(ctx, job, request, last).tell(&original),
        None => original,
    };
    if let Some(more) = &sequel.brief {
        brief += &format!("\n## What to do now\n\n{}\n", more.as_str().trim_end());
    }
    Ok(brief)
}

/// Returns the conversation of the job's last attempt, if its engine still has that.
fn conversation_of(ctx: &Context, job: &Job) -> Option<Conversation> {
    let last = job.attempts.last()?.ended.as_ref()?;
    let conversation =
        Conversation { engine: last.engine.clone(), id: last.session.as_ref()?.to_string() };
    engines::has_conversation(&conversation, &ctx.config, &ctx.caller.env).then_some(conversation)
}

/// Finds the conversation with this id, on the engine that is `named` or else on any.
pub fn find_conversation(
    ctx: &Context,
    id: &str,
    named: Option<&EngineName>,
) -> Result<Conversation> {
    for (engine, _) in engines::logins(&ctx.config) {
        if named.is_some_and(|named| *named != engine) {
            continue;
        }
        let conversation = Conversation { engine, id: id.to_owned() };
        if engines::has_conversation(&conversation, &ctx.config, &ctx.caller.env) {
            require_idle(ctx, &conversation)?;
            return Ok(conversation);
        }
    }
    let owner = named.map_or("this login", EngineName::as_str);
    Err(Code::NotFound
        .because(format!("{owner} has no session {id}"))
        .hint("a job's `session_id` is in its receipt; `run --continue-job JOB` finds it for you"))
}

/// Fails if an unfinished job is in the conversation, since two workers in one would corrupt it.
fn require_idle(ctx: &Context, conversation: &Conversation) -> Result<()> {
    let mut unfinished = ctx.state().board.jobs.values();
    let Some(job) = unfinished.find(|job| conversation::is_in(ctx, job, conversation)) else {
        return Ok(());
    };
    let id = job.id();
    Err(Code::NotResumable
        .because(format!("job {id} is in that session, and may still be at work"))
        .hint(format!("lanelog wait {id}, or lanelog stop {id}")))
}
