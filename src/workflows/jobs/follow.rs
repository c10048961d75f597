//! Staying with a job: until it ends, or through its log.

use std::collections::VecDeque;
use std::time::Duration;

use crate::effects::job::{Status, Waiting};
use crate::effects::task_status::TaskStatus;
use crate::engines::{Activity, Dialect, Stream};
use crate::error::Result;
use crate::events::{EndState, JobId, Money, Text};
use crate::platform::signals;
use crate::platform::wakeup::Wakeup;
use crate::projections::{Ending, Job};
use crate::recovery;
use crate::runtime::resolve::TaskOrJob;
use crate::runtime::{Context, Progress};
use crate::workflows::stop;

/// How soon a supervisor's death is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(1);
/// How often the progress line is brought up to date.
const GLANCE: Duration = Duration::from_millis(150);

/// Waits for a job that this process answers for. Ctrl-C stops the job.
pub fn to_its_end(ctx: &mut Context, id: &JobId) -> Result<Ending> {
    let mut wakeup = ctx.wakeup();
    let (mut streams, mut seen) = (Streams::default(), ctx.job(id)?);
    loop {
        ctx.store.refresh()?;
        recovery::job(ctx, id, recovery::Orphans::End)?;
        let job = ctx.job(id)?;
        announce(ctx, &seen, &job);
        seen = job.clone();
        if let Some(ending) = job.ending {
            let (state, files) = (ending.facts.state, ending.facts.files_changed);
            ending
                .facts
                .detail
                .iter()
                .filter(|_| state == EndState::Done)
                .for_each(|it| ctx.warn(it.to_string()));
            let files = format!("{files} file{} changed", if files == 1 { "" } else { "s" });
            ctx.tell(Progress::Step {
                ok: state == EndState::Done,
                what: format!("{}: {state}, {files}", job.engine),
            });
            return Ok(ending);
        }
        if job.unresolved {
            return Err(stop::unresolved(id));
        } else if signals::interrupted() && !job.stop_requested {
            stop::ask_job(ctx, id)?;
        }
        if ctx.watcher.is_some() {
            show(ctx, &job, &mut streams)?;
        }
        wakeup.sleep(if ctx.watcher.is_some() { GLANCE } else { RECHECK });
    }
}

/// Tells of a failover or a wait, which whoever started the job would not expect.
fn announce(ctx: &Context, before: &Job, now: &Job) {
    if let ([.., first, second], true) = (now.attempts.as_slice(), before.attempts.len() < 2) {
        let why = first.ended.as_ref().and_then(|ended| ended.detail.as_ref()).map(Text::to_string);
        let paid =
            if second.basis.money == Money::MaySpend { ", and charges may apply" } else { "" };
        ctx.warn(format!("{}; {} carries on{paid}", why.unwrap_or_default(), second.engine));
    }
    if let Some(deferral) = now.deferral.clone().filter(|_| now.deferral != before.deferral) {
        ctx.warn(Waiting::Room(deferral).to_string());
    }
}

fn show(ctx: &Context, job: &Job, streams: &mut Streams) -> Result<()> {
    let engine = &job.engine;
    ctx.tell(Progress::Stage(match Status::of(ctx, job.clone()).waiting {
        _ if signals::interrupted() => format!("stopping {engine}"),
        Some(waiting) => waiting.to_string(),
        None => format!("{engine} is working"),
    }));
    let mut latest = None;
    streams.catch_up(ctx, job, false, &mut |activity| {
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
pub fn logs(ctx: &mut Context, thing: &TaskOrJob, follow: bool, show: Show) -> Result<()> {
    let id = match thing {
        TaskOrJob::Job(job) => return log(ctx, &ctx.job(job)?, follow, show),
        TaskOrJob::Task(id) => id,
    };
    let (mut wakeup, mut shown) = (follow.then(|| ctx.wakeup()), 0);
    loop {
        ctx.store.refresh()?;
        let status = TaskStatus::of(ctx, ctx.task(id)?);
        match (status.task.jobs.get(shown), &mut wakeup) {
            (Some(job), _) => shown += log(ctx, &ctx.job(job)?, follow, show).map(|()| 1)?,
            (None, Some(wakeup)) if status.stage.outcome().is_none() => wakeup.sleep(RECHECK),
            (None, _) => return Ok(()),
        }
    }
}

fn log(ctx: &mut Context, job: &Job, follow: bool, show: Show) -> Result<()> {
    let (mut wakeup, mut streams) = (Wakeup::for_signals(), Streams::default());
    show(Shown::Began(job))?;
    loop {
        let status = Status::of(ctx, ctx.job(job.id())?);
        let mut did =
            |activity: Activity| show(Shown::Did(job, activity.within(&job.queued.worktree.path)));
        let is_over = status.state.ended().is_some();
        streams.catch_up(ctx, &status.job, is_over, &mut did)?;
        if is_over || !follow {
            return show(Shown::Stands(&status));
        }
        wakeup.sleep(GLANCE);
        ctx.store.refresh()?;
    }
}

/// The last things that a job did. Each look reads only what is new.
#[derive(Default)]
pub struct Tail {
    streams: Streams,
    pub recent: VecDeque<Activity>,
}

impl Tail {
    const KEPT: usize = 300;

    /// Whether there was anything new.
    pub fn catch_up(&mut self, ctx: &Context, job: &Job) -> Result<bool> {
        let mut has_grown = false;
        self.streams.catch_up(ctx, job, job.ending.is_some(), &mut |activity| {
            self.recent.push_back(activity.within(&job.queued.worktree.path));
            self.recent.drain(..self.recent.len().saturating_sub(Self::KEPT));
            has_grown = true;
            Ok(())
        })?;
        Ok(has_grown)
    }
}

/// The output of a job's attempts, one after another.
#[derive(Default)]
struct Streams {
    /// How many have been read to their end.
    finished: usize,
    current: Option<Stream>,
}

impl Streams {
    fn catch_up(
        &mut self,
        ctx: &Context,
        job: &Job,
        is_over: bool,
        did: &mut dyn FnMut(Activity) -> Result<()>,
    ) -> Result<()> {
        for attempt in job.attempts.iter().skip(self.finished) {
            if self.current.is_none() && self.finished > 0 {
                did(Activity::Trouble(format!(
                    "that attempt was cut off; {} carries on",
                    attempt.engine
                )))?;
            }
            let events = ctx.home().job(job.id()).attempt(attempt.number).output().events;
            let mut stream = self
                .current
                .take()
                .unwrap_or_else(|| Stream::new(Dialect::of(&attempt.engine), &events));
            if attempt.ended.is_none() && !is_over {
                return stream.catch_up(did).map(|()| self.current = Some(stream));
            }
            stream.finish(did)?;
            self.finished += 1;
        }
        Ok(())
    }
}
