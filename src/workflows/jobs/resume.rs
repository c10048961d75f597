//! Carries on with a job that has ended, in the engine's own conversation where that still exists.

use std::fs;

use super::run;
use crate::commands::jobs;
use crate::effects::job::{Batons, Request, Status, Submission, handover, submit};
use crate::effects::usage::dispatch;
use crate::engines;
use crate::engines::{Dialect, ModelOptions, Session, Stream};
use crate::error::{Code, IoContext, Result};
use crate::events::{Access, EndState, EngineName, Event, JobId, Kind, Text};
use crate::platform::clock::Timestamp;
use crate::platform::git::Located;
use crate::platform::lock::Lock;
use crate::policy::brief::Brief;
use crate::policy::usage::RouteRequest;
use crate::projections::Job;
use crate::projections::history::Filter;
use crate::recovery;
use crate::runtime::Context;
use crate::workflows::driver;

/// What the user adds to a job that is continued.
#[derive(Default)]
pub struct Sequel {
    pub brief: Option<Brief>,
    pub engine: Option<EngineName>,
    pub tuning: ModelOptions,
    /// Whether it is to write, even if the job before it only read.
    pub write: bool,
    pub urgent: bool,
    pub wait_for_reset: bool,
    /// What is left empty stays as it was.
    pub batons: Batons,
}

/// The lost jobs that nothing has carried on, oldest first. Some may not be on record as lost yet.
pub fn lost(ctx: &Context, since: Option<Timestamp>) -> Result<Vec<Status>> {
    let (history, mut ids) = (ctx.history()?, Vec::new());
    history.events(
        &Filter { types: vec!["job.ended".to_owned()], ..Filter::default() },
        &mut |logged| {
            if let Some(Event::JobEnded(ended)) = logged.event.known() {
                ids.extend((ended.state == EndState::Lost).then(|| ended.job.clone()));
            }
            Ok(())
        },
    )?;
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

/// Why `resume` would pass over a lost job.
pub fn objection(ctx: &Context, job: &Job) -> Option<String> {
    let task = job.queued.task.as_ref().map(|task| ctx.state().board.tasks.get(task));
    let later =
        task.flatten().and_then(|task| task.work().writer.as_ref()).map(|(writer, _)| writer);
    match later.filter(|later| *later != job.id() && job.queued.access == Access::Write) {
        _ if job.engine == EngineName::spawn() => {
            Some("it is a desk's own command, which `lanelog restart` runs again".to_owned())
        }
        _ if !job.queued.worktree.path.is_dir() => Some("its worktree is gone".to_owned()),
        _ if matches!(task, Some(None)) => Some("its task is closed".to_owned()),
        later => later.map(|later| format!("job {later} has carried on with its task")),
    }
}

/// A lost job, once. If `go` was driving its task, that carries on too.
pub fn resume(ctx: &mut Context, id: &JobId) -> Result<JobId> {
    recovery::all(ctx)?;
    let _turn = Lock::acquire(&ctx.home().lock("resume")?, ctx.store.check_writable()?.1)?;
    ctx.store.refresh()?;
    let job = ended(ctx, id)?;
    let why = match (job.ending.as_ref().map(|it| it.facts.state), &job.continued_by) {
        (_, Some(by)) => Some(format!("job {by} has continued it already")),
        (Some(EndState::Lost), None) => objection(ctx, &job),
        (state, None) => state.map(|state| format!("it ended as {state}, and not as lost")),
    };
    if let Some(why) = why {
        let error = Code::NotResumable.because(format!("job {id} is not resumed: {why}"));
        return Err(error.hint(format!("lanelog status {id}")));
    }
    let task = job.queued.task.as_ref().and_then(|task| ctx.state().board.tasks.get(task));
    let is_driven = |task: &&crate::projections::Task| {
        task.options.is_some() && job.queued.access == Access::Write
    };
    match task.filter(is_driven).map(|task| task.id.clone()) {
        Some(task) => {
            driver::take_over_after(ctx, &task, |ctx| carry_on(ctx, id, &Sequel::default()))
        }
        None => carry_on(ctx, id, &Sequel::default()),
    }
}

fn ended(ctx: &Context, id: &JobId) -> Result<Job> {
    let job = ctx.job(id)?;
    if job.ending.is_none() {
        let error =
            Code::NotResumable.because(format!("job {id} has not ended, and may still be at work"));
        return Err(error.hint(format!("lanelog wait {id}, or lanelog stop {id}")));
    }
    Ok(job)
}

/// A new job in the same worktree, for the same task.
pub fn carry_on(ctx: &mut Context, id: &JobId, sequel: &Sequel) -> Result<JobId> {
    let job = ended(ctx, id)?;
    let (request, queued) = (Request::of(ctx, &job)?, &job.queued);
    let access = if sequel.write { Access::Write } else { queued.access };
    if !queued.worktree.exists() {
        let error = Code::WorktreeMissing.because(format!(
            "the worktree of job {id}, {}, is gone",
            queued.worktree.path.display()
        ));
        return Err(error.hint("if it was a desk, `lanelog restore` brings it back"));
    } else if access == Access::Write {
        run::require_linked(&Located::from_dir(&queued.worktree.path)?)?;
        jobs::may_write(ctx.state(), &queued.worktree.path, &ctx.me)?;
    }
    let session = session_of(ctx, &job);
    session.iter().try_for_each(|session| require_idle(ctx, session))?;
    let forced = sequel
        .engine
        .clone()
        .or(request.ask.forced.clone())
        .filter(|name| name.as_str() != EngineName::AUTO);
    let ask = RouteRequest {
        preferred: vec![job.engine.clone()],
        urgent: sequel.urgent || request.ask.urgent,
        wait_for_reset: sequel.wait_for_reset || request.ask.wait_for_reset,
        failover: request.ask.failover && forced.is_none(),
        ..RouteRequest::new(if access == queued.access { queued.kind } else { Kind::Code }, forced)
    };
    let dispatch = dispatch::dispatch(ctx, ask)?;
    let before = request.launch(&job.engine).ok().filter(|_| dispatch.engine == job.engine);
    let tuning = ModelOptions {
        model: sequel.tuning.model.clone().or_else(|| before?.model.clone()),
        effort: sequel.tuning.effort.clone().or_else(|| before?.effort.clone()),
        timeout_s: sequel.tuning.timeout_s.or_else(|| Some(before?.timeout_s)),
        session,
        ..sequel.tuning.clone()
    };
    let task = queued.task.as_ref().and_then(|task| ctx.state().board.tasks.get(task)).cloned();
    let submission = Submission {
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
        tuning: &tuning,
        commit: request.commit.clone().map(|commit| (commit.branch, commit.subject)),
        continues: Some(id),
        batons: Batons {
            baton: sequel.batons.baton.clone().or(queued.baton.clone()),
            owner: sequel.batons.owner.clone().or(queued.owner.clone()),
        },
    };
    submit(ctx, &submission)
}

/// It stands by itself, since the job may go to an engine that never saw the conversation.
fn brief(ctx: &Context, job: &Job, request: &Request, sequel: &Sequel) -> Result<String> {
    let path = ctx.home().job(job.id()).brief();
    let original = fs::read_to_string(&path).cannot("read", &path)?;
    let told =
        job.attempts.last().map(|last| handover::gather(ctx, job, request, last).tell(&original));
    let more = sequel
        .brief
        .as_ref()
        .map(|brief| format!("\n## What to do now\n\n{}\n", brief.as_str().trim_end()));
    Ok(told.unwrap_or(original) + &more.unwrap_or_default())
}

fn session_of(ctx: &Context, job: &Job) -> Option<Session> {
    let last = job.attempts.last()?.ended.as_ref()?;
    let session = Session { engine: last.engine.clone(), id: last.session.as_ref()?.to_string() };
    Some(session).filter(|session| engines::has_session(session, &ctx.caller.env))
}

/// The engine whose conversation that is.
pub fn find_session(ctx: &Context, id: &str, named: Option<&EngineName>) -> Result<Session> {
    let engines = [EngineName::claude(), EngineName::codex()]
        .into_iter()
        .filter(|it| named.is_none_or(|named| named == it));
    let mut sessions = engines.map(|engine| Session { engine, id: id.to_owned() });
    let session = sessions
        .find(|session| engines::has_session(session, &ctx.caller.env))
        .ok_or_else(|| {
            let error = Code::NotFound.because(format!(
                "{} has no session {id}",
                named.map_or("this login", EngineName::as_str)
            ));
            error.hint(
                "a job's `session_id` is in its receipt; `run --continue-job JOB` finds it for you",
            )
        })?;
    require_idle(ctx, &session).map(|()| session)
}

/// Two workers in one conversation would corrupt it.
fn require_idle(ctx: &Context, session: &Session) -> Result<()> {
    let owns = |job: &&Job| {
        let is_in = |attempt: &crate::projections::Attempt| {
            let events = ctx.home().job(job.id()).attempt(attempt.number).output().events;
            Stream::new(Dialect::of(&attempt.engine), &events).session().as_ref()
                == Some(&session.id)
        };
        let resumes = |request: Request| {
            request.launch(&session.engine).is_ok_and(|it| it.resumes.as_ref() == Some(&session.id))
        };
        job.attempts.iter().any(is_in) || Request::of(ctx, job).is_ok_and(resumes)
    };
    match ctx.state().board.jobs.values().find(owns).map(Job::id) {
        Some(owner) => Err(Code::NotResumable
            .because(format!("job {owner} is in that session, and may still be at work"))
            .hint(format!("lanelog wait {owner}, or lanelog stop {owner}"))),
        None => Ok(()),
    }
}
