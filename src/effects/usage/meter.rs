//! The meters' cache, which all processes share, and asking the CLIs to bring it up to date.
//!
//! An engine is asked under a lock, by whoever gets there first. The others read that answer.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::commands::usage;
use crate::engines;
use crate::engines::{Engine, Probe};
use crate::error::{Code, Result};
use crate::events::{EngineName, Reading, Source};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::lock::Lock;
use crate::policy::config::Config;
use crate::policy::usage as rules;
use crate::policy::usage::{Failure, Fault, Meter, Polled, Presence};
use crate::runtime::home::to_json;
use crate::runtime::{Caller, Context};

const LOGIN_LIFE: Duration = Duration::from_secs(3);

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// At the cache alone. No process is started.
    Cached,
    /// Ask where the cache is too old, unless that has just failed.
    IfDue,
    /// The same, and check the login, as before every attempt.
    BeforeAttempt,
    /// The same, for someone who may just have signed in.
    Dispatch,
    Fresh,
}

/// All at once.
pub fn read(ctx: &Context, engines: &[EngineName], look: Look) -> Result<Vec<Meter>> {
    let (caller, config, look) =
        (&ctx.caller, &ctx.config, if ctx.caller.inside_job() { Look::Cached } else { look });
    let cached = |name| Cache::of(caller, name).load(config);
    let mut meters: Vec<(Meter, Option<Engine>)> =
        engines.iter().map(cached).collect::<Result<_>>()?;
    let since = Timestamp::now();
    std::thread::scope(|scope| {
        let due = meters
            .iter_mut()
            .filter(|(meter, _)| needs(meter, config, look, since) != (false, false));
        let update = |(meter, engine): &mut (Meter, Option<Engine>)| {
            Cache::of(caller, &meter.engine).update(meter, engine.as_ref(), config, (look, since))
        };
        let threads: Vec<_> = due.map(|one| scope.spawn(move || update(one))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or(Ok(())))
    })?;
    let with_mark = |(meter, _): (Meter, _)| {
        let spent = ctx.state().board.spent.iter().find(|it| {
            it.engine == meter.engine && it.account == engines::account(&meter.engine, &caller.env)
        });
        Meter { spent: spent.cloned(), ..meter }
    };
    Ok(meters.into_iter().map(with_mark).collect())
}

/// Whether to check the login, and whether to take a reading. What was asked `since` is new enough.
fn needs(meter: &Meter, config: &Config, look: Look, since: Timestamp) -> (bool, bool) {
    let (now, polled) = (Timestamp::now(), &meter.polled);
    let was_just_asked = polled.asked_at.is_some_and(|at| (since..=now).contains(&at));
    let is_barred = polled.failure.as_ref().is_some_and(|failure| failure.fault.bars_engine());
    let is_metered = meter.presence == Presence::Metered;
    if look == Look::Cached
        || was_just_asked
        || !(is_metered || meter.presence == Presence::Declared)
    {
        return (false, false);
    }
    let ask = look == Look::Fresh
        || (look == Look::Dispatch
            && polled.failure.as_ref().is_some_and(|it| it.fault.is_users()))
        || ((is_metered || is_barred) && meter.is_due(config, now));
    let login_is_due = match look {
        Look::Dispatch => meter.login_is_due(since, now),
        // Most attempts follow their dispatch at once.
        Look::BeforeAttempt => meter.login_is_due(since.minus(LOGIN_LIFE).unwrap_or(since), now),
        _ => false,
    };
    (ask || (login_is_due && !is_barred), ask && is_metered)
}

struct Cache<'a> {
    caller: &'a Caller,
    engine: EngineName,
    /// Names the engine and its login.
    key: String,
}

impl<'a> Cache<'a> {
    fn of(caller: &'a Caller, engine: &EngineName) -> Self {
        Self {
            caller,
            engine: engine.clone(),
            key: format!("{engine}-{}", engines::account(engine, &caller.env)),
        }
    }

    fn path(&self, part: &str) -> PathBuf {
        self.caller.home.meters().join(format!("{}.{part}.json", self.key))
    }

    fn get<T: DeserializeOwned>(&self, part: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(part)).ok()?).ok()
    }

    fn put(&self, part: &str, value: &impl Serialize) -> Result<()> {
        files::make_private_dir(&self.caller.home.meters())?;
        files::replace(&self.path(part), to_json(value).as_bytes())
    }

    fn lock(&self) -> Result<Lock> {
        Lock::acquire(
            &self.caller.home.lock(&format!("meter-{}", self.key))?,
            Duration::from_secs(600),
        )
    }

    fn load(&self, config: &Config) -> Result<(Meter, Option<Engine>)> {
        let found = engines::find(&self.engine, config, &self.caller.env, &self.caller.cwd);
        let presence = match &found {
            Err(error) if error.code == Code::NoEngine => Presence::Absent(error.clone()),
            Err(error) => return Err(error.clone()),
            Ok(Engine::Command(..) | Engine::Shell(_)) => Presence::Command,
            Ok(_) if config.is_declared_unmetered(&self.engine) => Presence::Declared,
            Ok(_) => Presence::Metered,
        };
        let mut polled: Polled = self.get("polled").unwrap_or_default();
        let probe =
            found.as_ref().ok().and_then(|engine| Probe::new(engine, config, &self.caller.env));
        if polled.login_terms != probe.map(|probe| probe.terms()) {
            polled.login_checked_at = None;
        }
        let is_wanted =
            |seen: &Reading| seen.source != Source::Rollout || config.meter.codex_rollout_fallback;
        let seen = self.get("seen").filter(is_wanted);
        Ok((Meter { engine: self.engine.clone(), presence, polled, seen, spent: None }, found.ok()))
    }

    fn update(
        &self,
        meter: &mut Meter,
        engine: Option<&Engine>,
        config: &Config,
        (look, since): (Look, Timestamp),
    ) -> Result<()> {
        let Some(probe) = engine.and_then(|engine| Probe::new(engine, config, &self.caller.env))
        else {
            return Ok(());
        };
        let _lock = self.lock()?;
        *meter = self.load(config)?.0;
        let (login, reading) = needs(meter, config, look, since);
        if login {
            ask(&probe, &mut meter.polled, reading, meter_life(config));
            self.put("polled", &meter.polled)?;
        }
        let is_unanswered =
            meter.polled.failure.as_ref().is_some_and(|failure| !failure.fault.bars_engine());
        if reading
            && is_unanswered
            && self.engine == EngineName::codex()
            && config.meter.codex_rollout_fallback
            && let Some(found) = engines::from_rollouts(&self.caller.env)
        {
            self.see(&found)?;
            meter.seen = self.get("seen");
        }
        Ok(())
    }

    /// Keeps it, unless a newer one is there.
    fn see(&self, reading: &Reading) -> Result<()> {
        let is_newer = |kept: &Reading| kept.at > reading.at && kept.at <= Timestamp::now();
        let (kept, mut reading) = (self.get::<Reading>("seen"), reading.clone());
        if kept.as_ref().is_some_and(is_newer) {
            return Ok(());
        }
        let polled_at = self.get("polled").and_then(|polled: Polled| Some(polled.reading?.at));
        kept.iter()
            .filter(|kept| Some(kept.at) > polled_at)
            .for_each(|kept| rules::never_lower(&mut reading, kept));
        self.put("seen", &reading)
    }
}

fn meter_life(config: &Config) -> Duration {
    Duration::from_secs(config.meter.cache_ttl_s).max(Duration::from_secs(15))
}

fn ask(probe: &Probe, polled: &mut Polled, for_reading: bool, life: Duration) {
    let login = probe.check_login();
    (polled.login_checked_at, polled.login_terms) =
        (login.is_ok().then(Timestamp::now), Some(probe.terms()));
    let earlier = polled.failure.take();
    let outcome = login.and_then(|()| for_reading.then(|| probe.poll()).transpose());
    let now = Timestamp::now();
    polled.asked_at = if for_reading || outcome.is_err() { Some(now) } else { polled.asked_at };
    let failure = match outcome {
        // A good login says nothing about why the last reading failed.
        Ok(None) => return polled.failure = earlier.filter(|earlier| !earlier.fault.bars_engine()),
        // An answer from the CLI's own cache says nothing about a login that was refused since.
        Ok(Some(reading))
            if earlier
                .as_ref()
                .is_some_and(|it| it.fault == Fault::SignedOut && reading.at < it.at) =>
        {
            earlier.clone()
        }
        Ok(Some(reading)) => {
            let is_old = (now.since(reading.at) >= life)
                .then(|| (Fault::Withheld, "it answered from an old cache of its own".to_owned()));
            let flaw = rules::flaw(&reading, now).map(|why| (Fault::Unreadable, why)).or(is_old);
            polled.reading = Some(reading);
            let fix =
                "check this machine's clock, and try again in a minute: lanelog meter --fresh"
                    .to_owned();
            flaw.map(|(fault, why)| Failure { fault, why, fix, at: now, count: 1 })
        }
        // The CLI calls a login that the vendor refuses a good one, so only a reading clears it.
        Err(failure)
            if !failure.fault.bars_engine()
                && earlier.as_ref().is_some_and(|it| it.fault == Fault::SignedOut) =>
        {
            earlier.clone().map(|earlier| Failure {
                at: now,
                fix: format!("{}\n{}", earlier.fix.lines().next().unwrap_or_default(), failure.fix),
                ..earlier
            })
        }
        Err(failure) => Some(failure),
    };
    let count = earlier.map_or(1, |earlier| earlier.count.saturating_add(1));
    polled.failure = failure.map(|failure| Failure { count, ..failure });
}

/// Takes a reading that came unasked.
pub fn record(caller: &Caller, engine: &EngineName, reading: &Reading) -> Result<()> {
    if caller.inside_job() {
        return Err(Code::InsideJob
            .because("a job may not set a meter")
            .hint("finish your own work"));
    }
    Cache::of(caller, engine).see(reading)
}

/// Makes the engine's queue wait for a new login, so that its jobs do not each try the old one.
pub fn note_refused_login(caller: &Caller, engine: &EngineName) -> Result<()> {
    let cache = Cache::of(caller, engine);
    let _lock = cache.lock()?;
    let failure = Some(Probe::signed_out(engine, "had its login refused"));
    cache.put(
        "polled",
        &Polled { failure, login_checked_at: None, ..cache.get("polled").unwrap_or_default() },
    )
}

/// A person's word that an engine which hit its limit has room again.
pub fn clear(ctx: &mut Context, engine: &EngineName) -> Result<()> {
    engines::find(engine, &ctx.config, &ctx.caller.env, &ctx.caller.cwd)?;
    ctx.record(|state, _| usage::clear(state, engine))
}
