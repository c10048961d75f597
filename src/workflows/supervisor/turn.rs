//! A job's wait for its next attempt: for an engine that has room, and then for its slots.

use std::fs;
use std::time::Duration;

use crate::commands::admission::{self, Standing};
use crate::commands::jobs::{self, Clearance};
use crate::effects::job::Request;
use crate::effects::job::status::Waiting;
use crate::effects::load::host;
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::error::{Code, Result};
use crate::events::{Basis, Deferral, EngineName, JobId, Money, Text};
use crate::platform::clock::{Deadline, Timestamp};
use crate::platform::files::{self, Stamp};
use crate::platform::{paths, signals};
use crate::policy::capacity::Capacity;
use crate::policy::usage::{Meter, Route, RouteRequest};
use crate::projections::Job;
use crate::recovery;
use crate::runtime::Context;

/// How often a waiting job looks at what rings no bell: the clock, the config, the caches, and
/// whether those ahead of it are alive. One that is far back leaves that to those in front.
const RECHECK: Duration = Duration::from_secs(2);
const RECHECK_FAR_BACK: Duration = Duration::from_secs(20);
/// After this long at the ledger's lock, the job says that it waits for that.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

pub(super) enum Turn {
    /// The attempt is on record.
    Started,
    Stopped,
    /// No engine may take it. Holds the reason.
    Refused(String),
}

pub(super) fn take(ctx: &mut Context, id: &JobId, request: &Request) -> Result<Turn> {
    let (mut wakeup, mut recheck) = (None, Deadline::after(Duration::ZERO));
    let mut wait = Wait { request, config: None, locked_out: None, reasons: Vec::new() };
    loop {
        let job = ctx.job(id)?;
        if job.running().is_some() {
            return Ok(Turn::Started);
        } else if job.stop_requested || signals::interrupted() {
            return Ok(Turn::Stopped);
        }
        wait.follow_config(ctx);
        let (standing, capacity) = standing(ctx, &job);
        wait.note(standing.clone().and_then(|it| Waiting::at(ctx, &job, it, &capacity)));
        let is_next = standing == Some(Standing::Next);
        if is_next || (standing.is_none() && (job.deferral.is_none() || recheck.passed())) {
            let before = ctx.store.position().cloned();
            if let Some(why) = wait.decide(ctx, &job, is_next.then_some(capacity))? {
                return Ok(Turn::Refused(why));
            } else if ctx.store.position() != before.as_ref() || wait.locked_out.is_some() {
                continue;
            }
        }
        let is_far_back = matches!(
            standing,
            Some(Standing::Slot(4..) | Standing::HostBusy(4..) | Standing::Writers(4..))
        );
        let pause = if is_far_back { RECHECK_FAR_BACK } else { RECHECK };
        if recheck.passed() {
            recovery::the_dead(ctx);
        }
        if recheck.passed() || recheck.left() > pause {
            recheck = Deadline::after(pause);
        }
        // Most jobs start at once, and need no watch. The first pass only sets one up.
        match &mut wakeup {
            None => wakeup = Some(ctx.wakeup()),
            Some(wakeup) => wakeup.sleep(recheck.left()),
        }
        ctx.store.refresh()?;
    }
}

/// The host is measured only by a job that nothing else holds back.
fn standing(ctx: &Context, job: &Job) -> (Option<Standing>, Capacity) {
    let under =
        |capacity: Capacity| (admission::standing(ctx.state(), &capacity, job.id()), capacity);
    match under(host::capacity(ctx)) {
        (Some(Standing::Next | Standing::HostBusy(1)), _) => {
            under(host::measured_capacity(ctx, &job.engine))
        }
        settled => settled,
    }
}

struct Wait<'a> {
    request: &'a Request,
    /// Of the config, when it was last read.
    config: Option<Option<Stamp>>,
    /// When it gives up on the ledger's lock, if it has found that held.
    locked_out: Option<Deadline>,
    /// The first of each kind, for the record.
    reasons: Vec<Waiting>,
}

impl Wait<'_> {
    fn note(&mut self, now: Option<Waiting>) {
        let new = now.filter(|now| self.reasons.iter().all(|it| it.reason() != now.reason()));
        self.reasons.extend(new);
    }

    /// A cap may be raised while it waits, or a permission to spend withdrawn.
    fn follow_config(&mut self, ctx: &mut Context) {
        let stamp =
            paths::real(ctx.caller.config_file.path()).and_then(|path| Stamp::of(&path)).ok();
        if self.config.replace(stamp) != Some(stamp)
            && let Ok((_, current)) = ctx.caller.config_file.load()
        {
            ctx.config.take_limits(current);
        }
    }

    /// Starts the job, moves it to another engine's queue, or defers it. Returns why it can do none.
    /// `turn` is the capacity under which it is next, if it is.
    fn decide(
        &mut self,
        ctx: &mut Context,
        job: &Job,
        turn: Option<Capacity>,
    ) -> Result<Option<String>> {
        let (id, request) = (job.id(), self.request);
        if let Some(capacity) = turn.clone() {
            if job.engine == EngineName::spawn() {
                let basis = Basis { money: Money::Unmetered, reading: None, stale_ok: false };
                return self.admit(ctx, job, (basis, None), capacity).map(|()| None);
            }
            // It stays with its engine for as long as that has room.
            let own = std::slice::from_ref(&job.engine);
            let (route, meters) = dispatch::route(ctx, &request.ask, own, Look::BeforeAttempt)?;
            if let Some(chosen) = route.chosen.filter(|chosen| !chosen.is_last_resort()) {
                return self
                    .admit(ctx, job, (chosen.basis, meters.first()), capacity)
                    .map(|()| None);
            }
        }
        let (route, meters) =
            dispatch::route(ctx, &request.ask, &options(job, request), look(job))?;
        match (&route.chosen, turn, deferral(job, &request.ask, &route)) {
            (Some(chosen), Some(capacity), _) if chosen.engine == job.engine => {
                let meter = meters.iter().find(|it| it.engine == job.engine);
                self.admit(ctx, job, (chosen.basis.clone(), meter), capacity)?;
            }
            (Some(chosen), ..) => {
                let (slots, reason) =
                    (request.launch(&chosen.engine)?.slots, Text::new(&route.reason));
                ctx.record(|state, _| {
                    jobs::route(state, id, chosen.engine.clone(), slots, reason)
                })?;
            }
            (None, _, Some(deferral))
                if job.deferral.as_ref().is_some_and(|it| it.until == deferral.until) => {}
            (None, _, Some(deferral)) => ctx.record(|state, _| jobs::defer(state, id, deferral))?,
            (None, _, None) => return Ok(Some(route.reason)),
        }
        Ok(None)
    }

    /// It does not sit at the lock, where its reading would go stale and a stop go unheard.
    fn admit(
        &mut self,
        ctx: &mut Context,
        job: &Job,
        (basis, meter): (Basis, Option<&Meter>),
        capacity: Capacity,
    ) -> Result<()> {
        let longest_age =
            meter.map_or(Duration::ZERO, |meter| meter.longest_age(&ctx.config, basis.stale_ok));
        let spent =
            ctx.state().board.spent.iter().filter(|it| it.engine == job.engine).cloned().collect();
        let clearance = Clearance {
            engine: job.engine.clone(),
            basis,
            now: Timestamp::now(),
            longest_age,
            spent,
            capacity,
            waited_for: self.reasons.iter().map(|it| Text::new(&it.to_string())).collect(),
        };
        let (note, limit) = (
            ctx.home().job(job.id()).locked_out(),
            Duration::from_secs(ctx.config.jobs.lock_wait_s),
        );
        match ctx
            .store
            .transact_within(LOCK_PATIENCE, |state| jobs::admit(state, job.id(), clearance))
        {
            Err(error) if error.code == Code::LockHeld => {
                match self.locked_out.get_or_insert(Deadline::after(limit)).passed() {
                    true => Err(Code::LockHeld
                        .because("the ledger's lock was held for longer than `jobs.lock_wait_s`")),
                    false => {
                        self.note(Some(Waiting::LedgerLock));
                        files::replace(&note, b"")
                    }
                }
            }
            admitted => admitted.map(|()| {
                self.locked_out.take().into_iter().for_each(|_| drop(fs::remove_file(&note)))
            }),
        }
    }
}

/// After a limit it moves on only if it may fail over, and stays only if it may wait. After a stall it may stay.
fn options(job: &Job, request: &Request) -> Vec<EngineName> {
    let is_option = |name: &&EngineName| match job.attempts.last() {
        Some(last) if last.engine == **name => request.ask.wait_for_reset || last.has_stalled(),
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
fn deferral(job: &Job, ask: &RouteRequest, route: &Route) -> Option<Deferral> {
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
