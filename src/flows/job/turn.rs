//! A job's wait for its next attempt: for an engine that has room, and then for a slot on it.

use std::time::Duration;

use super::Request;
use crate::commands::admission::{self, Standing};
use crate::commands::jobs::{self, Clearance};
use crate::error::Result;
use crate::events::{Basis, Deferral, EngineName, JobId, Money, Text};
use crate::flows::usage::dispatch;
use crate::flows::usage::meter::Look;
use crate::flows::{Context, settle};
use crate::platform::clock::{Deadline, Timestamp};
use crate::platform::signals;
use crate::policy::usage::{Ask, Meter, Route};
use crate::projections::Job;

/// How often a waiting job looks at what rings no bell: the clock, the meters' cache, and whether
/// those ahead of it are alive.
const RECHECK: Duration = Duration::from_secs(2);

pub(super) enum Turn {
    /// The attempt is on record.
    Started,
    Stopped,
    /// No engine may take it. Holds the reason.
    Refused(String),
}

pub(super) fn take(ctx: &mut Context, id: &JobId, request: &Request) -> Result<Turn> {
    let (mut bell, mut recheck) = (None, Deadline::after(Duration::ZERO));
    loop {
        let job = ctx.job(id)?;
        let standing = admission::standing(ctx.state(), id);
        if job.running().is_some() {
            return Ok(Turn::Started);
        } else if job.stop_requested || signals::interrupted() {
            return Ok(Turn::Stopped);
        } else if standing == Some(Standing::Next)
            || (standing.is_none() && (job.deferral.is_none() || recheck.passed()))
        {
            let before = ctx.store.position().cloned();
            if let Some(why) = decide(ctx, &job, request, standing.is_some())? {
                return Ok(Turn::Refused(why));
            } else if ctx.store.position() != before.as_ref() {
                continue;
            }
        }
        if recheck.passed() {
            settle_those_ahead(ctx, &job.engine);
            recheck = Deadline::after(RECHECK);
        }
        // Most jobs start at once, and need no watch. The first pass only sets one up.
        match &mut bell {
            None => bell = Some(ctx.bell()),
            Some(bell) => bell.sleep(recheck.left()),
        }
        ctx.store.refresh()?;
    }
}

fn settle_those_ahead(ctx: &mut Context, engine: &EngineName) {
    let next = admission::standings(ctx.state())
        .filter(|(_, standing)| *standing == Standing::Next)
        .map(|(job, _)| job);
    let ahead: Vec<JobId> = ctx.state().custody.running_on(engine).chain(next).cloned().collect();
    // Another job's trouble is no reason to fail this one.
    ahead.iter().for_each(|ahead| drop(settle::job(ctx, ahead, settle::Orphans::Leave)));
}

/// Starts the job, moves it to another engine's queue, or defers it. Returns why it can do none.
fn decide(
    ctx: &mut Context,
    job: &Job,
    request: &Request,
    is_next: bool,
) -> Result<Option<String>> {
    let id = job.id();
    if job.engine == EngineName::spawn() {
        let basis = Basis { money: Money::Unmetered, reading: None, stale_ok: false };
        return admit(ctx, job, basis, None).map(|()| None);
    }
    // A permission to spend may have been withdrawn while it waited.
    if let Ok((_, current)) = ctx.caller.config_file.load() {
        ctx.config.take_money_settings(current);
    }
    // Its turn has come, so it stays with its engine for as long as that has room.
    if is_next {
        let own = std::slice::from_ref(&job.engine);
        let (route, meters) = dispatch::route(ctx, &request.ask, own, Look::BeforeAttempt)?;
        if let Some(chosen) = route.chosen.filter(|chosen| !chosen.is_last_resort()) {
            return admit(ctx, job, chosen.basis, meters.first()).map(|()| None);
        }
    }
    let (route, meters) = dispatch::route(ctx, &request.ask, &options(job, request), look(job))?;
    match (&route.chosen, deferral(job, &request.ask, &route)) {
        (Some(chosen), _) if is_next && chosen.engine == job.engine => {
            admit(
                ctx,
                job,
                chosen.basis.clone(),
                meters.iter().find(|it| it.engine == job.engine),
            )?;
        }
        (Some(chosen), _) => {
            let (slots, reason) = (request.launch(&chosen.engine)?.slots, Text::new(&route.reason));
            ctx.record(|state, _| jobs::route(state, id, chosen.engine.clone(), slots, reason))?;
        }
        (None, Some(deferral))
            if job.deferral.as_ref().is_some_and(|it| it.until == deferral.until) => {}
        (None, Some(deferral)) => ctx.record(|state, _| jobs::defer(state, id, deferral))?,
        (None, None) => return Ok(Some(route.reason)),
    }
    Ok(None)
}

fn admit(ctx: &mut Context, job: &Job, basis: Basis, meter: Option<&Meter>) -> Result<()> {
    let longest_age =
        meter.map_or(Duration::ZERO, |meter| meter.longest_age(&ctx.config, basis.stale_ok));
    let spent =
        ctx.state().board.spent.iter().filter(|it| it.engine == job.engine).cloned().collect();
    let clearance =
        Clearance { engine: job.engine.clone(), basis, now: Timestamp::now(), longest_age, spent };
    ctx.record(|state, _| jobs::admit(state, job.id(), clearance))
}

/// After a limit it moves on only if it may fail over, and stays only if it may wait.
fn options(job: &Job, request: &Request) -> Vec<EngineName> {
    let is_option = |name: &&EngineName| match job.attempts.last() {
        Some(last) if last.engine == **name => request.ask.wait_for_reset,
        Some(_) => request.ask.failover,
        None => true,
    };
    request.order.iter().filter(is_option).cloned().collect()
}

/// Before a reset nobody is asked, though a reading that someone else takes is seen.
fn look(job: &Job) -> Look {
    match job.deferral.as_ref().map(|deferral| deferral.until) {
        Some(Some(until)) if Timestamp::now() < until => Look::Cached,
        Some(_) => Look::IfDue,
        None => Look::BeforeAttempt,
    }
}

/// What it can wait for: a reset if that was asked for, or a new login if it has yet to start.
fn deferral(job: &Job, ask: &Ask, route: &Route) -> Option<Deferral> {
    let (reason, earlier) = (Text::new(&route.reason), job.deferral.clone());
    if look(job) == Look::Cached {
        return earlier;
    }
    match route.next_reset().filter(|_| ask.wait_for_reset) {
        Some((_, until)) => Some(Deferral { until: Some(until), reason }),
        // Just after a reset a reading often cannot be had. It is asked for again, with pauses.
        None if ask.wait_for_reset
            && earlier.is_some()
            && route.blockers.iter().any(|it| it.is_unknown()) =>
        {
            Some(Deferral { until: None, reason })
        }
        None => (job.attempts.is_empty()
            && route.blockers.iter().any(|it| it.engine == job.engine && it.is_signed_out()))
        .then_some(Deferral { until: None, reason }),
    }
}
