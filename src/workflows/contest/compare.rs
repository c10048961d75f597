//! Gathers what each contestant did, and runs the project's test on its work.

use std::collections::BTreeMap;

use crate::commands::tasks;
use crate::effects::diff;
use crate::effects::gate::{self, Subject};
use crate::effects::job::Status;
use crate::error::{Code, Result};
use crate::events::{Entrant, Outcome, Slug, TaskOptions};
use crate::platform::git::FileChange;
use crate::policy::usage::share::{self, Span};
use crate::projections::{GateRun, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::runtime::resolve::{self, TaskOrJob};
use crate::workflows::driver;

pub struct Contestant {
    pub label: Slug,
    /// The status of the contestant's latest job.
    pub status: Status,
    pub task: Option<Task>,
    /// This is None if the contestant only read, or if its changes cannot be had.
    pub changes: Option<Vec<FileChange>>,
    /// The last run of the test, if that was on the contestant's current commit.
    pub test: Option<GateRun>,
    /// The estimated percentage points that the contestant took of each of its engine's windows.
    pub windows: BTreeMap<String, f64>,
}

/// Finds a contest by its own name, or by that of one of its contestants or jobs.
pub fn find(ctx: &Context, name: &str) -> Result<Task> {
    let mut task = resolve::task(ctx, name)?;
    if let Some(contest) = &task.work().contestant_of {
        task = ctx.task(contest)?;
    }
    if task.contest().is_none() {
        let error = Code::NotFound.because(format!("{} is no best-of run", task.slug));
        return Err(error.hint("start one: lanelog go \"...\" --best-of claude,codex"));
    }
    Ok(task)
}

pub fn compare(ctx: &Context, contest: &Task) -> Result<Vec<Contestant>> {
    let mut contestants = Vec::new();
    for entrant in contest.entrants() {
        contestants.push(examine(ctx, entrant)?);
    }
    estimate_windows(&mut contestants);
    Ok(contestants)
}

fn examine(ctx: &Context, entrant: &Entrant) -> Result<Contestant> {
    let mut contestant = Contestant {
        label: entrant.label.clone(),
        status: Status::of(ctx, ctx.job(&entrant.job)?),
        task: None,
        changes: None,
        test: None,
        windows: BTreeMap::new(),
    };
    // A contestant that only reads has no task of its own.
    let Some(id) = &entrant.contestant else { return Ok(contestant) };
    let task = ctx.task(id)?;
    let work = task.work();
    if let Some((latest, _)) = &work.writer
        && *latest != entrant.job
    {
        contestant.status = Status::of(ctx, ctx.job(latest)?);
    }
    let latest = contestant.status.job.id().clone();
    contestant.changes = changes(ctx, TaskOrJob::Task(id.clone()))
        .or_else(|_| changes(ctx, TaskOrJob::Job(latest)))
        .ok();
    contestant.test =
        work.gate.clone().filter(|run| Some(&run.started.commit) == work.tip.as_ref());
    contestant.task = Some(task);
    Ok(contestant)
}

pub(super) fn changes(ctx: &Context, of: TaskOrJob) -> Result<Vec<FileChange>> {
    diff::patch(ctx, &of, &ctx.caller.env.temp_dir())?.files()
}

fn estimate_windows(contestants: &mut [Contestant]) {
    // Each span is kept with the index of its contestant.
    let mut spans = Vec::new();
    for (index, contestant) in contestants.iter().enumerate() {
        for attempt in &contestant.status.job.attempts {
            let Some(ended) = &attempt.ended else { continue };
            let span = Span {
                engine: attempt.engine.clone(),
                start: attempt.started_at,
                end: ended.ended_at,
                before: attempt.basis.reading.clone(),
                after: ended.reading.clone(),
            };
            spans.push((index, span));
        }
    }
    spans.sort_by_key(|(_, span)| span.start);
    let shares = share::shares(&spans.iter().map(|(_, span)| span).collect::<Vec<_>>());
    for ((index, _), share) in spans.iter().zip(shares) {
        for (window, points) in share.into_iter().flatten() {
            *contestants[*index].windows.entry(window).or_default() += points;
        }
    }
}

/// Runs the project's `test`, or else the gate, on each contestant that has finished with a change.
/// Returns false if there is no such command.
pub fn test(ctx: &mut Context, contest: &Task) -> Result<bool> {
    let project = ProjectRepo::of_project(ctx, &contest.project)?;
    let has_command = project.settings.test.is_some()
        || project.settings.land.gate.is_some()
        || contest.own_gate.is_some();
    if !has_command {
        return Ok(false);
    }
    let Some(details) = contest.contest() else { return Ok(true) };
    let options = TaskOptions { land: false, pr: false, ..details.options.clone() };
    let is_idle = |task: &&Task| {
        ctx.state().board.jobs_of(task).next().is_none() && ctx.state().holder_of(task).is_none()
    };
    let idle: Vec<Task> = ctx.state().contestants(&contest.id).filter(is_idle).cloned().collect();
    for task in &idle {
        let base = &task.require_desk()?.base;
        if let Some(branch) = task.branch()
            && let Some(commit) = project.repo.tip(branch)?
            && commit != *base
        {
            let subject = Subject { project: &project, task, commit: &commit, base };
            test_one(ctx, &subject, options.clone())?;
        }
    }
    Ok(true)
}

/// Tests one contestant. This process becomes the task's driver meanwhile, so that a crash is
/// recovered from in the usual way.
fn test_one(ctx: &mut Context, subject: &Subject, options: TaskOptions) -> Result<()> {
    let id = &subject.task.id;
    driver::take_up(ctx, id, options)?;
    let run = gate::test(ctx, subject);
    let (outcome, detail) = match &run {
        Ok(Some(run)) if run.is_red() => (Outcome::GateFailed, run.detail().cloned()),
        Ok(_) => (Outcome::Review, None),
        Err(_) => (Outcome::Error, None),
    };
    ctx.record(|state, me| tasks::finish_driving(state, id, me, outcome, detail))?;
    run?;
    Ok(())
}
