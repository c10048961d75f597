//! Follows a job: waits for it to end, or shows what its worker does.

use std::collections::VecDeque;
use std::time::Duration;

use super::questions::Questions;
use crate::effects::job::{self, Status, Waiting};
use crate::effects::task_status::TaskStatus;
use crate::engines::{Activity, Stream};
use crate::error::Result;
use crate::events::{EndReason, EndState, JobId, Money, Text};
use crate::platform::signals;
use crate::platform::wakeup::Wakeup;
use crate::projections::{Attempt, Ending, Job};
use crate::recovery;
use crate::runtime::resolve::TaskOrJob;
use crate::runtime::{Context, Progress};
use crate::workflows::stop;

/// How soon a supervisor's death is noticed. Every other change causes a wakeup.
const RECHECK: Duration = Duration::from_secs(1);
/// How often the progress line is brought up to date.
const REDRAW: Duration = Duration::from_millis(150);

/// Waits for a job that this process answers for. Ctrl-C stops the job.
pub fn to_its_end(ctx: &mut Context, id: &JobId) -> Result<Ending> {
    let mut wakeup = ctx.wakeup();
    let mut streams = Streams::default();
    let mut questions = Questions::default();
    let mut last_seen = ctx.job(id)?;
    loop {
        ctx.store.refresh()?;
        recovery::job(ctx, id, recovery::Orphans::End)?;
        let job = ctx.job(id)?;
        announce_changes(ctx, &last_seen, &job);
        if let Some(ending) = &job.ending {
            announce_ending(ctx, &job, ending);
            return Ok(ending.clone());
        }
        if job.unresolved {
            return Err(stop::unresolved(id));
        }
        if signals::interrupted() && !job.stop_requested {
            stop::ask_job(ctx, id)?;
        }
        let is_asking = questions.attend(ctx, &job);
        if ctx.watcher.is_some() && !is_asking {
            show_progress(ctx, &job, &mut streams)?;
        }
        last_seen = job;
        wakeup.sleep(if ctx.watcher.is_some() { REDRAW } else { RECHECK });
    }
}

/// Warns of a second attempt or a wait, which whoever started the job would not expect.
fn announce_changes(ctx: &Context, before: &Job, now: &Job) {
    if let [.., first, second] = now.attempts.as_slice()
        && before.attempts.len() < 2
    {
        let why = first.ended.as_ref().and_then(|ended| ended.detail.as_ref()).map(Text::to_string);
        let paid =
            if second.basis.money == Money::MaySpend { ", and charges may apply" } else { "" };
        ctx.warn(format!("{}; {} carries on{paid}", why.unwrap_or_default(), second.engine));
    }
    if let Some(deferral) = &now.deferral
        && now.deferral != before.deferral
    {
        ctx.warn(Waiting::Room(deferral.clone()).to_string());
    }
}

fn announce_ending(ctx: &Context, job: &Job, ending: &Ending) {
    let state = ending.facts.state;
    let is_done = state == EndState::Done;
    if is_done && let Some(detail) = &ending.facts.detail {
        ctx.warn(detail.to_string());
    }
    let count = ending.facts.files_changed;
    let files = if count == 1 { "file" } else { "files" };
    let is_waiting = ending.facts.reason == Some(EndReason::Unanswered);
    let how = if is_waiting { "waits for your answer".to_owned() } else { state.to_string() };
    let what = format!("{}: {how}, {count} {files} changed", job.engine);
    ctx.tell(Progress::Step { ok: is_done || is_waiting, what });
}

fn show_progress(ctx: &Context, job: &Job, streams: &mut Streams) -> Result<()> {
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
    if let Some(activity) = latest {
        ctx.tell(Progress::Doing(activity.within(&job.queued.worktree.path)));
    }
    Ok(())
}

/// One part of a log: a job's heading, something that its worker did, or how the job stands at the end.
pub enum Shown<'a> {
    Began(&'a Job),
    Did(&'a Job, Activity),
    Stands(&'a Status),
}

pub type Show<'a> = &'a mut dyn FnMut(Shown) -> Result<()>;

/// Shows a job, or each of a task's jobs. With `follow` it goes on until nothing more can come.
pub fn logs(ctx: &mut Context, subject: &TaskOrJob, follow: bool, show: Show) -> Result<()> {
    let id = match subject {
        TaskOrJob::Job(job) => return log(ctx, &ctx.job(job)?, follow, show),
        TaskOrJob::Task(id) => id,
    };
    let mut wakeup = follow.then(|| ctx.wakeup());
    let mut shown = 0;
    loop {
        ctx.store.refresh()?;
        let status = TaskStatus::of(ctx, ctx.task(id)?);
        match (status.task.jobs.get(shown), &mut wakeup) {
            (Some(job), _) => {
                log(ctx, &ctx.job(job)?, follow, show)?;
                shown += 1;
            }
            (None, Some(wakeup)) if status.stage.outcome().is_none() => wakeup.sleep(RECHECK),
            (None, _) => return Ok(()),
        }
    }
}

/// Returns the last `count` entries of a job's log, or of those of a task's jobs together.
pub fn last_entries(
    ctx: &Context,
    subject: &TaskOrJob,
    count: usize,
) -> Result<VecDeque<(JobId, Activity)>> {
    let jobs = match subject {
        TaskOrJob::Job(job) => vec![job.clone()],
        TaskOrJob::Task(id) => ctx.task(id)?.jobs,
    };
    let mut entries = VecDeque::new();
    for id in jobs.iter().rev() {
        let job = ctx.job(id)?;
        for attempt in job.attempts.iter().rev() {
            let mut activities = job::stream(ctx, id, attempt).last(count - entries.len())?;
            if attempt.number > 1 {
                activities.insert(0, carries_on(attempt));
            }
            for activity in activities.into_iter().rev().take(count - entries.len()) {
                entries.push_front((id.clone(), activity.within(&job.queued.worktree.path)));
            }
            if entries.len() == count {
                return Ok(entries);
            }
        }
    }
    Ok(entries)
}

fn carries_on(attempt: &Attempt) -> Activity {
    Activity::Trouble(format!("that attempt was cut off; {} carries on", attempt.engine))
}

fn log(ctx: &mut Context, job: &Job, follow: bool, show: Show) -> Result<()> {
    let mut wakeup = Wakeup::for_signals();
    let mut streams = Streams::default();
    show(Shown::Began(job))?;
    loop {
        let status = Status::of(ctx, ctx.job(job.id())?);
        let mut visit =
            |activity: Activity| show(Shown::Did(job, activity.within(&job.queued.worktree.path)));
        let is_over = status.state.ended().is_some();
        streams.catch_up(ctx, &status.job, is_over, &mut visit)?;
        if is_over || !follow {
            return show(Shown::Stands(&status));
        }
        wakeup.sleep(REDRAW);
        ctx.store.refresh()?;
    }
}

/// The last things that a job's worker did.
#[derive(Default)]
pub struct Tail {
    streams: Streams,
    pub recent: VecDeque<Activity>,
}

impl Tail {
    const KEPT: usize = 300;

    /// Reads what has been written since the last call, and returns whether there was anything.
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
    /// How many attempts have been read to their end.
    finished: usize,
    current: Option<Stream>,
}

impl Streams {
    fn catch_up(
        &mut self,
        ctx: &Context,
        job: &Job,
        is_over: bool,
        visit: &mut dyn FnMut(Activity) -> Result<()>,
    ) -> Result<()> {
        for attempt in job.attempts.iter().skip(self.finished) {
            if self.current.is_none() && self.finished > 0 {
                visit(carries_on(attempt))?;
            }
            let mut stream =
                self.current.take().unwrap_or_else(|| job::stream(ctx, job.id(), attempt));
            if attempt.ended.is_none() && !is_over {
                stream.catch_up(visit)?;
                self.current = Some(stream);
                return Ok(());
            }
            stream.finish(visit)?;
            self.finished += 1;
        }
        Ok(())
    }
}
