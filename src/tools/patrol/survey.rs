//! Gathers the findings. It starts no process, and measures nothing itself.

use std::time::Duration;

use super::{Finding, Kind};
use crate::effects::job::{JobState, Request, Status, revive};
use crate::effects::load::host;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::error::{Error, Result};
use crate::events::{EngineName, Outcome, Wait};
use crate::platform::clock::Timestamp;
use crate::platform::process::Liveness;
use crate::policy::usage::{RouteRequest, Status as Usage};
use crate::projections;
use crate::projections::Job;
use crate::recovery;
use crate::runtime::Context;
use crate::workflows::jobs::resume;
use crate::workflows::wip;

const HOST_SAMPLE: Duration = Duration::from_secs(300);
const OVERLOADED_PASSES: u32 = 3;
const CLAIM: Duration = Duration::from_secs(600);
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

fn minutes(since: Timestamp) -> u64 {
    Timestamp::now().since(since).as_secs() / 60
}

/// Of the unfinished jobs and the open tasks.
pub fn custody(ctx: &Context) -> Vec<Finding> {
    let board = &ctx.state().board;
    board
        .jobs
        .values()
        .filter_map(|it| job(ctx, it))
        .chain(board.tasks.values().filter_map(|it| task(ctx, it)))
        .collect()
}

pub fn survey(opened: Result<Context>, overloaded_passes: &mut u32) -> Survey {
    let ctx = &match opened {
        Ok(ctx) => ctx,
        Err(error) => return Survey { findings: vec![failure("home", &error)], unseen: None },
    };
    let (mut findings, mut unseen) = (custody(ctx), Vec::new());
    findings.extend(ctx.state().queues.requests.iter().map(|it| request(ctx, it)));
    for (kind, found) in
        [(Kind::JobLost, lost(ctx)), (Kind::EngineBlocked, engines(ctx, &mut unseen))]
    {
        findings.extend(found.unwrap_or_else(|error| {
            unseen.push(kind);
            vec![failure(&kind.to_string(), &error)]
        }));
    }
    match host::last(ctx, HOST_SAMPLE)
        .filter(|load| load.cpu_pct.is_some() || load.free_mb.is_some())
    {
        Some(load) => {
            let pressure = load.pressure(&ctx.config.hostload);
            *overloaded_passes =
                pressure.as_ref().map_or(0, |_| overloaded_passes.saturating_add(1));
            let lasting = pressure.filter(|_| *overloaded_passes >= OVERLOADED_PASSES);
            findings.extend(
                lasting.map(|it| finding(Kind::HostOverload, "host", it.why, "lanelog wip")),
            );
        }
        None => unseen.push(Kind::HostOverload),
    }
    Survey { findings, unseen: Some(unseen) }
}

fn job(ctx: &Context, job: &Job) -> Option<Finding> {
    let (id, status) = (job.id(), Status::of(ctx, job.clone()));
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

fn overdue(ctx: &Context, job: &Job) -> Option<String> {
    let attempt = job.running().filter(|attempt| attempt.engine != EngineName::spawn())?;
    let (request, now) = (Request::of(ctx, job).ok()?, Timestamp::now());
    let (limit, ran) =
        (request.launch(&attempt.engine).ok()?.timeout_s, now.since(attempt.started_at).as_secs());
    let spoke = ctx
        .home()
        .job(job.id())
        .attempt(attempt.number)
        .output()
        .last_written()
        .unwrap_or(attempt.started_at);
    let is_silent = now.since(spoke.max(attempt.started_at)).as_secs()
        >= request.watchdog.stall_s.get().div_ceil(2);
    let late = (ran as f64 >= 0.8 * limit as f64)
        .then(|| format!("it has used {}% of its time", 100 * ran / limit));
    late.or(is_silent.then(|| format!("it has been silent for {} minutes", minutes(spoke))))
}

fn task(ctx: &Context, task: &projections::Task) -> Option<Finding> {
    let name = format!("{}/{}", ctx.project(&task.project).ok()?.name(), task.slug);
    if recovery::abandoned_task(ctx.state(), &task.id).is_some() {
        return Some(finding(
            Kind::CustodyStale,
            &name,
            "the process that held it died",
            "lanelog patrol --fix",
        ));
    }
    let quoted = crate::policy::argv::quote(&name);
    let keeper = ctx.state().keeper_of(task);
    if keeper.is_some_and(|it| it.liveness() == Liveness::Unknown) {
        let detail = "the process that holds it cannot be seen from here";
        return Some(finding(
            Kind::CustodyUnresolved,
            &name,
            detail,
            format!("lanelog stop {quoted} --tree-gone"),
        ));
    } else if keeper.is_none() && task.desk().is_some_and(|desk| !desk.worktree.is_dir()) {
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
            format!("it has waited on {whom} for {} minutes", minutes(*since)),
            command,
        ));
    } else if !task.baton.state.is_in_hand() {
        return None;
    }
    let is_long = task.awaits_driver()
        || Timestamp::now().since(task.changed_at).as_secs() >= ctx.config.patrol.person_wait_s;
    match TaskStatus::of(ctx, task.clone()).stage {
        Stage::Over(outcome, _)
            if outcome != Outcome::Landed && is_long && *task.claims_as() == task.id =>
        {
            let detail =
                format!("it has stood at {outcome} for {} minutes", minutes(task.changed_at));
            Some(finding(Kind::WaitingOnPerson, &name, detail, format!("lanelog status {quoted}")))
        }
        _ => None,
    }
}

fn request(ctx: &Context, request: &projections::Request) -> Finding {
    let (subject, shown) =
        (format!("request-{:.8}", request.requested.request.to_string()), &request.requested.shown);
    let found =
        |kind, why: &str, command| finding(kind, &subject, format!("`{shown}`: {why}"), command);
    match (wip::objection(request), &request.claimed) {
        (Some(why), Some((at, _))) if Timestamp::now().since(*at) < CLAIM => {
            found(Kind::QueueClaimed, &why, "lanelog wip")
        }
        (Some(why), Some(_)) => {
            found(Kind::QueueClaimed, &format!("{why} for over ten minutes"), "lanelog wip next")
        }
        (Some(why), None) => found(Kind::QueueStalled, &why, "lanelog wip next"),
        (None, _) if wip::has_room(ctx) => {
            found(Kind::QueueReady, "a writer slot is free", "lanelog wip pump")
        }
        (None, _) => found(Kind::QueueWaiting, "writer capacity", "lanelog wip"),
    }
}

/// Until someone resumes it, or reads its result.
fn lost(ctx: &Context) -> Result<Vec<Finding>> {
    let lost = resume::lost(ctx, Timestamp::now().minus(LOST_LATELY))?;
    let open =
        lost.iter().filter(|it| !it.job.collected && resume::objection(ctx, &it.job).is_none());
    Ok(open
        .map(|it| {
            finding(
                Kind::JobLost,
                it.job.id(),
                it.likely_cause(ctx),
                format!("lanelog resume {} --yes", it.job.id()),
            )
        })
        .collect())
}

fn engines(ctx: &Context, unseen: &mut Vec<Kind>) -> Result<Vec<Finding>> {
    let ask = RouteRequest::new(crate::events::Kind::Code, None);
    let blockers = dispatch::route(ctx, &ask, &ctx.config.engine_names(), Look::Cached)
        .map(|(route, _)| route.blockers);
    let (unknown, blocked): (Vec<_>, Vec<_>) = blockers?
        .into_iter()
        .filter(|it| it.status != Usage::Absent)
        .partition(|it| it.is_unknown());
    unseen.extend((!unknown.is_empty()).then_some(Kind::EngineBlocked));
    Ok(blocked
        .into_iter()
        .map(|it| finding(Kind::EngineBlocked, &it.engine, it.why, "lanelog meter"))
        .collect())
}
