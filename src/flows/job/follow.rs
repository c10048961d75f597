//! Staying with a job: until it ends, or through its log.

use std::time::Duration;

use super::Status;
use crate::engines::{Activity, Dialect, Stream};
use crate::error::Result;
use crate::events::{EndState, JobId};
use crate::flows::go::TaskStatus;
use crate::flows::resolve::Thing;
use crate::flows::{Context, Progress, settle, stop};
use crate::platform::bell::Bell;
use crate::platform::signals;
use crate::projections::{Ending, Job};

/// How soon a supervisor's death is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(1);
/// How often the progress line is brought up to date.
const GLANCE: Duration = Duration::from_millis(150);

/// Waits for a job that this process answers for. Ctrl-C stops the job.
pub fn to_its_end(ctx: &mut Context, id: &JobId) -> Result<Ending> {
    let mut bell = ctx.bell();
    let mut stream = stream_of(ctx, &ctx.job(id)?);
    loop {
        ctx.store.refresh()?;
        settle::job(ctx, id, settle::Orphans::End)?;
        let job = ctx.job(id)?;
        if let Some(ending) = job.ending {
            let (state, files) = (ending.facts.state, ending.facts.files_changed);
            let files = format!("{files} file{} changed", if files == 1 { "" } else { "s" });
            ctx.tell(Progress::Step {
                ok: state == EndState::Done,
                what: format!("{}: {state}, {files}", job.queued.engine),
            });
            return Ok(ending);
        }
        if signals::interrupted() && !job.stop_requested {
            stop::ask_job(ctx, id)?;
        }
        if ctx.watcher.is_some() {
            show(ctx, &job, &mut stream)?;
        }
        bell.sleep(if ctx.watcher.is_some() { GLANCE } else { RECHECK });
    }
}

fn show(ctx: &Context, job: &Job, stream: &mut Stream) -> Result<()> {
    let engine = &job.queued.engine;
    ctx.tell(Progress::Stage(match Status::of(ctx, job.clone()).waiting {
        _ if signals::interrupted() => format!("stopping {engine}"),
        Some(waiting) => waiting.to_string(),
        None => format!("{engine} is working"),
    }));
    let mut latest = None;
    stream.catch_up(&mut |activity| {
        latest = Some(activity);
        Ok(())
    })?;
    latest
        .into_iter()
        .for_each(|activity| ctx.tell(Progress::Doing(activity.within(&job.queued.worktree.path))));
    Ok(())
}

pub enum Shown<'a> {
    Began(&'a Job),
    Did(&'a Job, Activity),
    Stands(&'a Status),
}

pub type Show<'a> = &'a mut dyn FnMut(Shown) -> Result<()>;

/// Shows a job, or each of a task's jobs. With `follow` it goes on until nothing more can come.
pub fn logs(ctx: &mut Context, thing: &Thing, follow: bool, show: Show) -> Result<()> {
    let id = match thing {
        Thing::Job(job) => return log(ctx, &ctx.job(job)?, follow, show),
        Thing::Task(id) => id,
    };
    let (mut bell, mut shown) = (follow.then(|| ctx.bell()), 0);
    loop {
        ctx.store.refresh()?;
        let status = TaskStatus::of(ctx, ctx.task(id)?);
        match (status.task.jobs.get(shown), &mut bell) {
            (Some(job), _) => shown += log(ctx, &ctx.job(job)?, follow, show).map(|()| 1)?,
            (None, Some(bell)) if status.stage.outcome().is_none() => bell.sleep(RECHECK),
            (None, _) => return Ok(()),
        }
    }
}

fn log(ctx: &mut Context, job: &Job, follow: bool, show: Show) -> Result<()> {
    let (mut bell, mut stream) = (Bell::for_signals(), stream_of(ctx, job));
    show(Shown::Began(job))?;
    loop {
        let status = Status::of(ctx, ctx.job(job.id())?);
        let mut did =
            |activity: Activity| show(Shown::Did(job, activity.within(&job.queued.worktree.path)));
        if status.state.ended().is_some() {
            stream.finish(&mut did)?;
            return show(Shown::Stands(&status));
        }
        stream.catch_up(&mut did)?;
        if !follow {
            return show(Shown::Stands(&status));
        }
        bell.sleep(GLANCE);
        ctx.store.refresh()?;
    }
}

fn stream_of(ctx: &Context, job: &Job) -> Stream {
    Stream::new(Dialect::of(&job.queued.engine), &ctx.home().job(job.id()).output().events)
}
