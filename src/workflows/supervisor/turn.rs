//! Waits until a job may start its next attempt: first for an engine that has room, and then for a slot.

use std::fs;
use std::time::Duration;

use crate::commands::admission::{self, Standing};
use crate::commands::jobs::{self, Clearance};
use crate::effects::job::status::Waiting;
use crate::effects::job::{Cause, Request};
use crate::effects::load::host;
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::error::{Code, Result};
use crate::events::{Basis, Deferral, EngineName, JobId, Text};
use crate::platform::clock::{Deadline, Timestamp};
use crate::platform::files::{self, Stamp};
use crate::platform::signals;
use crate::policy::capacity::Capacity;
use crate::policy::usage::{Meter, Route, RouteRequest};
use crate::projections::Job;
use crate::recovery;
use crate::runtime::{Context, settings};

/// How often a waiting job looks at the things that cause no wakeup: the clock, the config, the caches,
/// and whether the jobs ahead of it are alive.
const RECHECK: Duration = Duration::from_secs(2);
/// A job from this place in line on looks less often, and leaves that to the jobs in front.
const FAR_BACK: usize = 4;
const RECHECK_FAR_BACK: Duration = Duration::from_secs(20);
/// After this long at the ledger's lock, the job says that it is waiting for that.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// How a wait ended.
pub(super) enum Turn {
    /// The attempt is on record.
    Started,
    Stopped,
    /// No engine may take the job, for this reason.
    Refused(Cause),
}

pub(super) fn wait_for(ctx: &mut Context, id: &JobId, request: &Request) -> Result<Turn> {
    let mut wakeup = None;
    let mut recheck = Deadline::after(Duration::ZERO);
    let mut waiter = Waiter {
        request,
        ask: request.ask.clone(),
        has_read_config: false,
        config_stamp: None,
        locked_out: None,
        reasons: Vec::new(),
    };
    loop {
        let job = ctx.job(id)?;
        if job.running().is_some() {
            return Ok(Turn::Started);
        }
        if job.stop_requested || signals::interrupted() {
            return Ok(Turn::Stopped);
        }
        waiter.follow_config(ctx, &job)?;
        // A job has no standing while it is in no engine's queue, as when it is deferred.
        let (standing, capacity) = standing(ctx, &job);
        if let Some(standing) = standing.clone()
            && let Some(reason) = Waiting::at(ctx, &job, standing, &capacity)
        {
            waiter.note(reason);
        }

        let is_next = standing == Some(Standing::Next);
        let needs_engine = standing.is_none() && (job.deferral.is_none() || recheck.passed());
        if is_next || needs_engine {
            let position = ctx.store.position().cloned();
            if let Some(cause) = waiter.advance(ctx, &job, is_next.then_some(capacity))? {
                return Ok(Turn::Refused(cause));
            }
            let ledger_has_moved = ctx.store.position() != position.as_ref();
            if ledger_has_moved || waiter.locked_out.is_some() {
                continue;
            }
        }

        let pause =
            match standing {
                Some(
                    Standing::Slot(place) | Standing::HostBusy(place) | Standing::Writers(place),
                ) if place >= FAR_BACK => RECHECK_FAR_BACK,
                _ => RECHECK,
            };
        if recheck.passed() {
            recovery::free_dead_holders(ctx);
        }
        if recheck.passed() || recheck.left() > pause {
            recheck = Deadline::after(pause);
        }
        // Most jobs start at once and need no wakeup, so the first pass only sets one up.
        match &mut wakeup {
            None => wakeup = Some(ctx.wakeup()),
            Some(wakeup) => wakeup.sleep(recheck.left()),
        }
        ctx.store.refresh()?;
    }
}

/// Returns the job's place in its queue, and the capacity by which that was judged. The machine's load
/// is measured only by a job that nothing else holds back.
fn standing(ctx: &Context, job: &Job) -> (Option<Standing>, Capacity) {
    let mut capacity = host::capacity(ctx);
    let mut standing = admission::standing(ctx.state(), &capacity, job.id());
    if matches!(standing, Some(Standing::Next | Standing::HostBusy(1))) {
        capacity = host::measured_capacity(ctx, &job.engine);
        standing = admission::standing(ctx.state(), &capacity, job.id());
    }
    (standing, capacity)
}

/// What a job remembers while it waits.
struct Waiter<'a> {
    request: &'a Request,
    /// What the job asks of routing, with the engines that may see all that it reads, and its budgets.
    ask: RouteRequest,
    has_read_config: bool,
    /// The stamp of the config file when it was last read, or None if there was no such file.
    config_stamp: Option<Stamp>,
    /// When the job gives up on the ledger's lock, if it has found that held.
    locked_out: Option<Deadline>,
    /// The first reason of each kind for which the job has waited. These are recorded when it starts.
    reasons: Vec<Waiting>,
}

impl Waiter<'_> {
    fn note(&mut self, reason: Waiting) {
        if self.reasons.iter().all(|earlier| earlier.reason() != reason.reason()) {
            self.reasons.push(reason);
        }
    }

    /// Takes the limits from the config if that has changed. While a job waits, a cap may be raised or
    /// a permission to spend, or to see the project, withdrawn.
    fn follow_config(&mut self, ctx: &mut Context, job: &Job) -> Result<()> {
        let stamp = Stamp::of_target(ctx.caller.config_file.path()).ok();
        if self.has_read_config && stamp == self.config_stamp {
            return Ok(());
        }
        self.has_read_config = true;
        self.config_stamp = stamp;
        if let Ok((_, current)) = ctx.caller.config_file.load() {
            ctx.config.take_limits(current);
        }
        self.ask.pinned = None;
        let others = self.request.other_work.iter().map(|work| &work.project);
        for project in [&job.queued.project].into_iter().chain(others) {
            let entry =
                settings::entry_for(&ctx.config, &ctx.project(project)?.root, &ctx.caller.env)?;
            if let Some(allowed) = entry.and_then(|(_, project)| project.engines.as_ref()) {
                let pinned = self.ask.pinned.get_or_insert_with(|| allowed.clone());
                pinned.retain(|engine| allowed.contains(engine));
            }
        }
        Ok(())
    }

    /// Starts the job, moves it to another engine's queue, or defers it. If none of those is possible,
    /// returns why. `if_next` is the capacity under which the job is next in line, if it is.
    fn advance(
        &mut self,
        ctx: &mut Context,
        job: &Job,
        if_next: Option<Capacity>,
    ) -> Result<Option<Cause>> {
        let request = self.request;
        self.ask.budgets = ctx.state().budgets_of(job);
        if let Some(capacity) = &if_next
            && self.admit_on_own_engine(ctx, job, capacity)?
        {
            return Ok(None);
        }
        let (route, meters) =
            dispatch::route(ctx, &self.ask, &candidates(job, request), look(job))?;
        match (&route.chosen, if_next) {
            (Some(chosen), Some(capacity)) if chosen.engine == job.engine => {
                let meter = meters.iter().find(|meter| meter.engine == job.engine);
                self.admit(ctx, job, chosen.basis.clone(), meter, &capacity)?;
            }
            (Some(chosen), _) => {
                let engine = chosen.engine.clone();
                let slots = request.launch(&engine)?.slots;
                let reason = Text::new(&route.reason);
                ctx.record(|state, _| jobs::route(state, job.id(), engine, slots, reason))?;
            }
            (None, _) => {
                let Some(deferral) = deferral(job, &request.ask, &route) else {
                    let cause =
                        if route.is_over_budget() { Cause::NoBudgetLeft } else { Cause::Refused };
                    return Ok(Some(cause(route.reason)));
                };
                if job.deferral.as_ref().is_none_or(|earlier| earlier.until != deferral.until) {
                    ctx.record(|state, _| jobs::defer(state, job.id(), deferral))?;
                }
            }
        }
        Ok(None)
    }

    /// Tries to start the job on the engine that it is queued for. Returns false if that has no room.
    fn admit_on_own_engine(
        &mut self,
        ctx: &mut Context,
        job: &Job,
        capacity: &Capacity,
    ) -> Result<bool> {
        if job.queued.is_user_command() {
            self.admit(ctx, job, Basis::UNMETERED, None, capacity)?;
            return Ok(true);
        }
        let own = std::slice::from_ref(&job.engine);
        let (route, meters) = dispatch::route(ctx, &self.ask, own, Look::BeforeAttempt)?;
        let Some(chosen) = route.chosen.filter(|chosen| !chosen.is_last_resort()) else {
            return Ok(false);
        };
        self.admit(ctx, job, chosen.basis, meters.first(), capacity)?;
        Ok(true)
    }

    /// Asks the ledger to start the attempt. The job waits only briefly for the lock, since its reading
    /// would go stale there, and it would not hear a request to stop.
    fn admit(
        &mut self,
        ctx: &mut Context,
        job: &Job,
        basis: Basis,
        meter: Option<&Meter>,
        capacity: &Capacity,
    ) -> Result<()> {
        let spent = ctx.state().board.spent.iter().filter(|spent| spent.engine == job.engine);
        let clearance = Clearance {
            engine: job.engine.clone(),
            longest_age: meter
                .map_or(Duration::ZERO, |meter| meter.longest_age(&ctx.config, basis.stale_ok)),
            basis,
            now: Timestamp::now(),
            spent: spent.cloned().collect(),
            capacity: capacity.clone(),
            daily_usd: ctx.config.budget.daily_usd,
            waited_for: self.reasons.iter().map(|reason| Text::new(&reason.to_string())).collect(),
        };
        let marker = ctx.home().job(job.id()).locked_out();
        let admit = |state: &_| jobs::admit(state, job.id(), clearance);
        match ctx.store.transact_within(LOCK_PATIENCE, admit) {
            Ok(()) => {
                ctx.wake_due_tasks();
                if self.locked_out.take().is_some() {
                    let _ = fs::remove_file(&marker);
                }
                Ok(())
            }
            Err(error) if error.code == Code::LockHeld => {
                let limit = Duration::from_secs(ctx.config.jobs.lock_wait_s);
                if self.locked_out.get_or_insert(Deadline::after(limit)).passed() {
                    return Err(Code::LockHeld
                        .because("the ledger's lock was held for longer than `jobs.lock_wait_s`"));
                }
                self.note(Waiting::LedgerLock);
                files::replace(&marker, b"")
            }
            Err(error) => Err(error),
        }
    }
}

/// Returns the engines that may take the job's next attempt. A job moves to another engine only if it
/// may fail over. It stays on the same one only if it may wait for a reset, or if it only stalled there.
fn candidates(job: &Job, request: &Request) -> Vec<EngineName> {
    let is_candidate = |name: &&EngineName| match job.attempts.last() {
        Some(last) if last.engine == **name => request.ask.wait_for_reset || last.has_stalled(),
        Some(_) => request.ask.failover,
        None => true,
    };
    request.order.iter().filter(is_candidate).cloned().collect()
}

/// Returns how hard to look at the meters. A job that waits for a reset asks no engine before then,
/// though it sees a reading that another process takes.
fn look(job: &Job) -> Look {
    match &job.deferral {
        Some(Deferral { until: Some(until), .. }) if Timestamp::now() < *until => Look::Cached,
        Some(_) => Look::IfDue,
        None => Look::BeforeAttempt,
    }
}

/// Returns what the job can wait for, now that no engine has room, or None if waiting would not help.
fn deferral(job: &Job, request: &RouteRequest, route: &Route) -> Option<Deferral> {
    if look(job) == Look::Cached {
        return job.deferral.clone();
    }
    let reason = Text::new(&route.reason);
    if request.wait_for_reset
        && let Some((_, until)) = route.next_reset()
    {
        return Some(Deferral { until: Some(until), reason });
    }
    // Just after a reset a reading often cannot be had, so it is asked for again, with pauses.
    let awaits_reading = request.wait_for_reset
        && job.deferral.is_some()
        && route.blockers.iter().any(|blocker| blocker.is_unknown());
    let awaits_login = job.attempts.is_empty()
        && route
            .blockers
            .iter()
            .any(|blocker| blocker.engine == job.engine && blocker.is_signed_out());
    (awaits_reading || awaits_login).then_some(Deferral { until: None, reason })
}
