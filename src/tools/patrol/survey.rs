//! Gathers patrol's findings, without starting a process or measuring the host.

use std::time::Duration;

use super::{Finding, Kind};
use crate::effects::job::{JobState, Request, Status, revive};
use crate::effects::load::host;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::error::{Error, Result};
use crate::events::{self, Outcome, Wait};
use crate::platform::clock::Timestamp;
use crate::platform::process::Liveness;
use crate::policy::argv::quote;
use crate::policy::usage::{RouteRequest, Status as Usage};
use crate::projections::{Job, Task};
use crate::recovery;
use crate::runtime::Context;
use crate::workflows::jobs::resume;
use crate::workflows::wip;

/// An older sample of the host's load counts as none.
const HOST_SAMPLE: Duration = Duration::from_secs(300);
const OVERLOADED_PASSES: u32 = 3;
const LOST_LATELY: Duration = Duration::from_secs(7 * 86_400);

#[derive(Default)]
pub struct Survey {
    pub findings: Vec<Finding>,
    /// The kinds for which the evidence is incomplete. None means all.
    pub unseen: Option<Vec<Kind>>,
}

fn finding(
    kind: Kind,
    subject: impl ToString,
    detail: impl Into<String>,
    command: impl Into<String>,
) -> Finding {
    Finding { kind, subject: subject.to_string(), detail: detail.into(), command: command.into() }
}

pub fn failure(what: &str, error: &Error) -> Finding {
    finding(Kind::PatrolError, what, error.to_string(), "lanelog doctor")
}

fn minutes_since(since: Timestamp) -> u64 {
    Timestamp::now().since(since).as_secs() / 60
}

/// Returns the findings about unfinished jobs and open tasks.
pub fn custody(ctx: &Context) -> Vec<Finding> {
    let board = &ctx.state().board;
    let jobs = board.jobs.values().filter_map(|job| check_job(ctx, job));
    jobs.chain(board.tasks.values().filter_map(|task| check_task(ctx, task))).collect()
}

/// Returns all findings. `overloaded_passes` counts the passes in a row that found the host busy.
pub fn survey(opened: Result<Context>, overloaded_passes: &mut u32) -> Survey {
    let ctx = &match opened {
        Ok(ctx) => ctx,
        Err(error) => return Survey { findings: vec![failure("home", &error)], unseen: None },
    };
    let mut findings = custody(ctx);
    findings.extend(requests(ctx));

    let mut unseen = Vec::new();
    let checks =
        [(Kind::JobLost, lost_jobs(ctx)), (Kind::EngineBlocked, blocked_engines(ctx, &mut unseen))];
    for (kind, checked) in checks {
        match checked {
            Ok(found) => findings.extend(found),
            Err(error) => {
                unseen.push(kind);
                findings.push(failure(&kind.to_string(), &error));
            }
        }
    }

    let load = host::last(ctx, HOST_SAMPLE)
        .filter(|load| load.cpu_pct.is_some() || load.free_mb.is_some());
    match load.map(|load| load.pressure(&ctx.config.hostload)) {
        None => unseen.push(Kind::HostOverload),
        Some(None) => *overloaded_passes = 0,
        Some(Some(pressure)) => {
            *overloaded_passes = overloaded_passes.saturating_add(1);
            if *overloaded_passes >= OVERLOADED_PASSES {
                findings.push(finding(Kind::HostOverload, "host", pressure.why, "lanelog wip"));
            }
        }
    }
    Survey { findings, unseen: Some(unseen) }
}

fn check_job(ctx: &Context, job: &Job) -> Option<Finding> {
    let id = job.id();
    let status = Status::of(ctx, job.clone());
    let found = |kind, detail: &str, command: &str| {
        Some(finding(kind, id, detail, command.replace("JOB", id.as_str())))
    };
    let waited = Timestamp::now().since(job.queued_at).as_secs();
    match (status.state, &status.waiting) {
        _ if revive::is_stranded(ctx, job) => {
            found(Kind::QueueReady, "its supervisor died while it was queued", "lanelog wip pump")
        }
        _ if job.unresolved => found(
            Kind::CustodyUnresolved,
            "a process of it would not end",
            "lanelog stop JOB --tree-gone",
        ),
        (JobState::Orphaned, _) => found(
            Kind::JobOrphaned,
            "its engine, or something that it started, has outlived its supervisor",
            "lanelog stop JOB",
        ),
        (JobState::Unknown, _) => {
            found(Kind::JobUnknown, "its processes cannot be seen from here", "lanelog status JOB")
        }
        (JobState::Ended(_), _) => found(
            Kind::CustodyStale,
            "its processes are gone, and it still holds its place",
            "lanelog patrol --fix",
        ),
        (JobState::Queued, Some(waiting)) => {
            found(Kind::QueueWaiting, &waiting.to_string(), "lanelog wip")
        }
        (JobState::Queued, None)
            if job.attempts.is_empty() && waited >= ctx.config.patrol.queue_stall_s =>
        {
            found(
                Kind::QueueStalled,
                "nothing holds it back, and it has not started",
                "lanelog stop JOB",
            )
        }
        (JobState::Queued, None) => None,
        (JobState::Running, _) => {
            found(Kind::JobLong, &overdue(ctx, job)?, "lanelog logs --tail 20 JOB")
        }
    }
}

/// Returns why a running job is worth a look: it is near its time limit, or has long been silent.
fn overdue(ctx: &Context, job: &Job) -> Option<String> {
    if job.queued.is_user_command() {
        return None;
    }
    let attempt = job.running()?;
    let request = Request::of(ctx, job).ok()?;
    let now = Timestamp::now();
    let limit = request.launch(&attempt.engine).ok()?.timeout_s;
    let ran = now.since(attempt.started_at).as_secs();
    if ran as f64 >= 0.8 * limit as f64 {
        return Some(format!("it has used {}% of its time", 100 * ran / limit));
    }
    let output = ctx.home().job(job.id()).attempt(attempt.number).output();
    let last_written = output.last_written().unwrap_or(attempt.started_at);
    let silence = now.since(last_written.max(attempt.started_at)).as_secs();
    let is_silent = silence >= request.watchdog.stall_s.get().div_ceil(2);
    is_silent.then(|| format!("it has been silent for {} minutes", minutes_since(last_written)))
}

fn check_task(ctx: &Context, task: &Task) -> Option<Finding> {
    let name = format!("{}/{}", ctx.project(&task.project).ok()?.name(), task.slug);
    if recovery::abandoned_task(ctx.state(), &task.id).is_some() {
        return Some(finding(
            Kind::CustodyStale,
            &name,
            "the process that held it died",
            "lanelog patrol --fix",
        ));
    }
    let quoted = quote(&name);
    let keeper = ctx.state().process_holding(task);
    if keeper.is_some_and(|it| it.liveness() == Liveness::Unknown) {
        let detail = "the process that holds it cannot be seen from here";
        return Some(finding(
            Kind::CustodyUnresolved,
            &name,
            detail,
            format!("lanelog stop {quoted} --tree-gone"),
        ));
    }
    if keeper.is_none() && task.desk().is_some_and(|desk| !desk.worktree.is_dir()) {
        return Some(finding(
            Kind::CustodyUnresolved,
            &name,
            "its desk's folder is gone",
            format!("lanelog repair {quoted}"),
        ));
    }
    if let Some((on @ (Wait::Lead | Wait::User), since)) = &task.baton.wait
        && Timestamp::now().since(*since).as_secs() >= ctx.config.patrol.person_wait_s
    {
        let (whom, command) = if *on == Wait::User {
            ("the user", "lanelog inbox".to_owned())
        } else {
            ("the lead", format!("lanelog baton show {quoted}"))
        };
        return Some(finding(
            Kind::WaitingOnPerson,
            &name,
            format!("it has waited on {whom} for {} minutes", minutes_since(*since)),
            command,
        ));
    }
    if !task.baton.state.takes_writer_slot() {
        return None;
    }
    let is_long = task.awaits_driver()
        || Timestamp::now().since(task.changed_at).as_secs() >= ctx.config.patrol.person_wait_s;
    match TaskStatus::of(ctx, task.clone()).stage {
        Stage::Over(outcome, _)
            if outcome != Outcome::Landed && is_long && *task.claims_as() == task.id =>
        {
            let detail =
                format!("it has stood at {outcome} for {} minutes", minutes_since(task.changed_at));
            Some(finding(Kind::WaitingOnPerson, &name, detail, format!("lanelog status {quoted}")))
        }
        _ => None,
    }
}

fn requests(ctx: &Context) -> Vec<Finding> {
    let startable = wip::startable(ctx);
    let mut findings = Vec::new();
    for request in &ctx.state().queues.requests {
        let (kind, why, command) = if let Some(runner) = wip::runner(request) {
            (Kind::QueueClaimed, format!("process {} has claimed it", runner.pid), "lanelog wip")
        } else if let Some(why) = wip::left_for_a_person(request) {
            (Kind::QueueStalled, why, "lanelog wip next")
        } else if startable.contains(request) {
            (Kind::QueueReady, "a writer slot is free".to_owned(), "lanelog wip pump")
        } else {
            (Kind::QueueWaiting, "writer capacity".to_owned(), "lanelog wip")
        };
        let subject = format!("request-{:.8}", request.id().to_string());
        let detail = format!("`{}`: {why}", request.requested.shown);
        findings.push(finding(kind, subject, detail, command));
    }
    findings
}

/// Finds the jobs that were lost lately, and that nobody has resumed or read the result of.
fn lost_jobs(ctx: &Context) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for status in resume::lost(ctx, Timestamp::now().minus(LOST_LATELY))? {
        if !status.job.collected && resume::why_not_resumable(ctx, &status.job).is_none() {
            let id = status.job.id();
            let command = format!("lanelog resume {id} --yes");
            findings.push(finding(Kind::JobLost, id, status.likely_cause(ctx), command));
        }
    }
    Ok(findings)
}

/// Finds the engines that can take no job, and adds to `unseen` if an engine's usage is unknown.
fn blocked_engines(ctx: &Context, unseen: &mut Vec<Kind>) -> Result<Vec<Finding>> {
    let request = RouteRequest::new(events::Kind::Code, None);
    let (route, _) = dispatch::route(ctx, &request, &ctx.config.engine_names(), Look::Cached)?;
    let mut findings = Vec::new();
    for blocker in route.blockers.into_iter().filter(|blocker| blocker.status != Usage::Absent) {
        if blocker.is_unknown() {
            unseen.push(Kind::EngineBlocked);
        } else {
            findings.push(finding(
                Kind::EngineBlocked,
                blocker.engine,
                blocker.why,
                "lanelog meter",
            ));
        }
    }
    Ok(findings)
}
