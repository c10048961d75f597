//! What each contestant did, and how it fares under the project's test.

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
    /// Of its latest job.
    pub status: Status,
    pub task: Option<Task>,
    /// None for one that only read, or whose changes cannot be had.
    pub changes: Option<Vec<FileChange>>,
    /// The last run, if it was on the work as it is now.
    pub test: Option<GateRun>,
    /// Estimated points of each of its engine's windows.
    pub windows: BTreeMap<String, f64>,
}

/// By its own name, or by a contestant's or a job's.
pub fn find(ctx: &Context, name: &str) -> Result<Task> {
    let task = resolve::task(ctx, name)?;
    let task =
        task.work().contestant_of.as_ref().map_or(Ok(task.clone()), |contest| ctx.task(contest))?;
    if task.contest().is_none() {
        let error = Code::NotFound.because(format!("{} is no best-of run", task.slug));
        return Err(error.hint("start one: lanelog go \"...\" --best-of claude,codex"));
    }
    Ok(task)
}

pub fn compare(ctx: &Context, contest: &Task) -> Result<Vec<Contestant>> {
    let look = |Entrant { label, job, contestant }: &Entrant| {
        let task = contestant.as_ref().map(|task| ctx.task(task)).transpose()?;
        let latest = task
            .as_ref()
            .and_then(|task| task.work().writer.as_ref())
            .map_or(job, |(writer, _)| writer);
        let status = Status::of(ctx, ctx.job(latest)?);
        let changes = |thing| {
            diff::patch(ctx, &thing, &ctx.caller.env.temp_dir())
                .and_then(|patch| patch.files())
                .ok()
        };
        let changes = contestant.as_ref().and_then(|task| {
            changes(TaskOrJob::Task(task.clone()))
                .or_else(|| changes(TaskOrJob::Job(latest.clone())))
        });
        let test = task.as_ref().and_then(|task| {
            task.work()
                .gate
                .clone()
                .filter(|run| Some(&run.started.commit) == task.work().tip.as_ref())
        });
        Ok(Contestant {
            label: label.clone(),
            windows: BTreeMap::new(),
            status,
            task,
            changes,
            test,
        })
    };
    let mut contestants: Vec<Contestant> =
        contest.entrants().iter().map(look).collect::<Result<_>>()?;
    estimate_windows(&mut contestants);
    Ok(contestants)
}

fn estimate_windows(contestants: &mut [Contestant]) {
    let mut spans: Vec<(usize, Span)> = Vec::new();
    for (index, contestant) in contestants.iter().enumerate() {
        spans.extend(contestant.status.job.attempts.iter().filter_map(|attempt| {
            let (ended, engine) = (attempt.ended.as_ref()?, attempt.engine.clone());
            let (before, after) = (attempt.basis.reading.clone(), ended.reading.clone());
            Some((
                index,
                Span { engine, start: attempt.started_at, end: ended.ended_at, before, after },
            ))
        }));
    }
    spans.sort_by_key(|(_, span)| span.start);
    for ((index, _), share) in
        spans.iter().zip(share::shares(&spans.iter().map(|(_, span)| span).collect::<Vec<_>>()))
    {
        share.into_iter().flatten().for_each(|(window, points)| {
            *contestants[*index].windows.entry(window).or_default() += points
        });
    }
}

/// Runs the project's `test`, or else the gate, on each contestant that has finished with a change.
/// False if there is no such command.
pub fn test(ctx: &mut Context, contest: &Task) -> Result<bool> {
    let project = ProjectRepo::of_project(ctx, &contest.project)?;
    let has_command = project.settings.test.is_some()
        || project.settings.land.gate.is_some()
        || contest.own_gate.is_some();
    let is_idle = |task: &&Task| {
        ctx.state().board.jobs_of(task).next().is_none() && ctx.state().holder_of(task).is_none()
    };
    let idle: Vec<Task> = ctx.state().contestants(&contest.id).filter(is_idle).cloned().collect();
    let order = contest
        .contest()
        .map(|it| TaskOptions { land: false, pr: false, ..it.options.clone() })
        .filter(|_| has_command);
    for (task, order) in idle.iter().flat_map(|task| Some((task, order.clone()?))) {
        let (base, tip) = (
            &task.require_desk()?.base,
            task.branch().map_or(Ok(None), |branch| project.repo.tip(branch))?,
        );
        if let Some(commit) = tip.filter(|tip| tip != base) {
            test_one(ctx, &Subject { project: &project, task, commit: &commit, base }, order)?;
        }
    }
    Ok(has_command)
}

/// As its driver, so that a crash is settled like any other.
fn test_one(ctx: &mut Context, subject: &Subject, order: TaskOptions) -> Result<()> {
    let id = &subject.task.id;
    driver::take_up(ctx, id, order)?;
    let run = gate::test(ctx, subject);
    let (outcome, detail) = match &run {
        Ok(Some(run)) if run.is_red() => (Outcome::GateFailed, run.detail().cloned()),
        Ok(_) => (Outcome::Review, None),
        Err(_) => (Outcome::Error, None),
    };
    ctx.record(|state, me| tasks::finish_driving(state, id, me, outcome, detail))?;
    run.map(drop)
}
