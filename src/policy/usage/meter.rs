//! One engine's meter: the readings and failures on hand, and what they come to just now.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::events::{Digest, EngineName, Hold, Overage, Percent, Reading, Source, Spent};
use crate::platform::clock::Timestamp;
use crate::policy::config::{Config, Thresholds};

/// However short the cache's life is set, a reading is good for the decision that it was taken for.
const JUST_NOW: Duration = Duration::from_secs(15);
/// How far a reading may be dated ahead before the clock is taken to have jumped.
const SKEW: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Meter {
    pub engine: EngineName,
    pub presence: Presence,
    pub polled: Polled,
    /// The latest reading that came unasked: from a job, the status line, a rollout or the user.
    pub seen: Option<Reading>,
    pub spent: Option<Spent>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    Metered,
    /// An agent CLI that the config declares unmetered.
    Declared,
    /// A command engine.
    Command,
    Absent(Error),
}

/// What came of asking the engine's CLI.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Polled {
    pub reading: Option<Reading>,
    pub asked_at: Option<Timestamp>,
    pub failure: Option<Failure>,
    pub login_checked_at: Option<Timestamp>,
    /// What that check rested on.
    pub login_terms: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub fault: Fault,
    pub why: String,
    pub fix: String,
    pub at: Timestamp,
    /// How many there have been in a row.
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    NoAnswer,
    /// It answered that it has no new reading.
    Withheld,
    /// What it gave makes no sense, so nor may an older reading be trusted.
    Unreadable,
    /// It would not say what its login is.
    Hung,
    SignedOut,
    /// The login is not the subscription, or the CLI is too old.
    Unfit,
}

impl Fault {
    /// Whether no reading, however good, would make the engine usable.
    pub fn bars_engine(self) -> bool {
        matches!(self, Self::Hung | Self::SignedOut | Self::Unfit)
    }

    /// Whether a person may have mended it a moment ago, so that asking again is worth it.
    pub fn is_users(self) -> bool {
        matches!(self, Self::SignedOut | Self::Unfit)
    }
}

impl Failure {
    /// Vendors answer eager polling with lasting refusals, so each failure doubles the pause.
    pub fn retry_at(&self) -> Timestamp {
        let doublings = if self.fault.is_users() { 1 } else { self.count.clamp(1, 6) - 1 };
        self.at.plus(Duration::from_secs(30 << doublings))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Caution,
    Handoff,
    Stop,
    Out,
    Unknown,
    Unmetered,
    Absent,
}

crate::events::display_as_stored!(Status);

impl Thresholds {
    pub fn status_of(&self, reading: &Reading) -> Status {
        match reading
            .binding()
            .filter(|_| reading.hold.is_none() && reading.spill != Overage::Happening)
        {
            Some(window) => self.status(window.pct),
            None => Status::Out,
        }
    }

    pub fn status(&self, pct: Percent) -> Status {
        let steps = [
            (self.hard_pct, Status::Out),
            (self.stop_pct, Status::Stop),
            (self.handoff_pct, Status::Handoff),
            (self.caution_pct, Status::Caution),
        ];
        steps.into_iter().find(|(from, _)| pct >= *from).map_or(Status::Ok, |(_, status)| status)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Gauge {
    Read {
        reading: Reading,
        stale_ok: bool,
    },
    Unmetered,
    /// It authorises nothing.
    Unknown {
        why: String,
        fix: String,
        fault: Option<Fault>,
    },
    Absent(Error),
}

/// False too if it is dated in the future.
fn is_within(then: Timestamp, now: Timestamp, span: Duration) -> bool {
    then.since(now) <= SKEW && now.since(then) < span
}

impl Meter {
    /// The newest reading, with what only the one before it knows.
    pub fn latest(&self, now: Timestamp) -> Option<Reading> {
        let mut both: Vec<&Reading> = self.polled.reading.iter().chain(&self.seen).collect();
        both.sort_by_key(|reading| (reading.at.since(now) <= SKEW, reading.at));
        let mut latest = both.pop()?.clone();
        if let Some(older) =
            both.pop().filter(|_| ![Source::GetUsage, Source::AppServer].contains(&latest.source))
        {
            let carried = older.windows.iter().filter(|it| {
                latest.window(&it.name).is_none() && it.resets_at.is_some_and(|at| at > now)
            });
            latest.windows.extend(carried.cloned().collect::<Vec<_>>());
            never_lower(&mut latest, older);
            if is_within(older.at, now, Duration::from_secs(1800)) {
                latest.spill =
                    if latest.spill == Overage::Unknown { older.spill } else { latest.spill };
                latest.hold = latest.hold.or(older.hold.filter(|hold| *hold == Hold::SpendCapped));
            }
        }
        Some(latest)
    }

    fn life(&self, config: &Config) -> Duration {
        let preflight = if self.engine == EngineName::codex() {
            config.codex.preflight_max_age_s
        } else {
            u64::MAX
        };
        Duration::from_secs(config.meter.cache_ttl_s.min(preflight))
    }

    /// How old a reading may be, and still start an attempt.
    pub fn longest_age(&self, config: &Config, stale_ok: bool) -> Duration {
        let own = if self.engine == EngineName::codex() {
            config.codex.stale_reading_max_age_s
        } else {
            config.claude.stale_reading_max_age_s
        };
        let stale = Duration::from_secs(if stale_ok {
            own.min(config.meter.stale_ok_max_age_s)
        } else {
            0
        });
        self.life(config).max(JUST_NOW).max(stale)
    }

    /// Whether the CLI should be asked for a reading.
    pub fn is_due(&self, config: &Config, now: Timestamp) -> bool {
        let is_young = |at| is_within(at, now, self.life(config));
        if let Some(failure) =
            self.polled.failure.as_ref().filter(|failure| failure.at.since(now) <= SKEW)
        {
            return now >= failure.retry_at()
                && (failure.fault.bars_engine() || !self.seen_is_enough(config, now));
        }
        let has_reset = self
            .latest(now)
            .is_some_and(|it| it.windows.iter().filter_map(|it| it.resets_at).any(|at| at <= now));
        has_reset
            || !(self.polled.asked_at.is_some_and(is_young) && self.polled.failure.is_none()
                || self.seen_is_enough(config, now))
    }

    /// A running job or a status line saves a call, unless it leaves something out.
    fn seen_is_enough(&self, config: &Config, now: Timestamp) -> bool {
        self.seen.as_ref().is_some_and(|seen| {
            let mut known = self.polled.reading.iter().flat_map(|polled| &polled.windows);
            is_within(seen.at, now, self.life(config))
                && seen.spill != Overage::Unknown
                && flaw(seen, now).is_none()
                && known.all(|window| seen.window(&window.name).is_some())
        })
    }

    pub fn login_is_due(&self, since: Timestamp, now: Timestamp) -> bool {
        !self.polled.login_checked_at.is_some_and(|at| (since..=now).contains(&at))
    }

    pub fn is_spent(&self, now: Timestamp) -> Option<&Spent> {
        self.spent.as_ref().filter(|spent| spent.until > now)
    }

    /// Only `for_dispatch` may an old reading stand in, and only for one that could not be had.
    pub fn gauge(&self, config: &Config, now: Timestamp, for_dispatch: bool) -> Gauge {
        let failure = self.polled.failure.as_ref();
        let failed = |it: &Failure| Gauge::Unknown {
            why: it.why.clone(),
            fix: it.fix.clone(),
            fault: Some(it.fault),
        };
        let unknown = |why: String| Gauge::Unknown {
            why,
            fix: "lanelog meter --fresh".to_owned(),
            fault: None,
        };
        match (&self.presence, failure) {
            (Presence::Absent(error), _) => return Gauge::Absent(error.clone()),
            (Presence::Command, _) => return Gauge::Unmetered,
            (_, Some(failure)) if failure.fault.bars_engine() => return failed(failure),
            (Presence::Declared, _) => return Gauge::Unmetered,
            (Presence::Metered, _) => {}
        }
        let Some(reading) = self.latest(now) else {
            return failure.map_or_else(|| unknown("no reading has been taken".to_owned()), failed);
        };
        let is_good_for = |stale_ok| is_within(reading.at, now, self.longest_age(config, stale_ok));
        let is_overtaken =
            failure.is_some() && self.seen.as_ref().is_none_or(|seen| seen.at != reading.at);
        match (flaw(&reading, now), failure) {
            (None, _) if is_good_for(false) && !is_overtaken => {
                Gauge::Read { reading, stale_ok: false }
            }
            (None, Some(failure))
                if for_dispatch && is_good_for(true) && failure.fault != Fault::Unreadable =>
            {
                Gauge::Read { reading, stale_ok: true }
            }
            (_, Some(failure)) => failed(failure),
            (Some(flaw), None) => unknown(flaw),
            (None, None) => unknown("its last reading is stale".to_owned()),
        }
    }
}

/// A window only fills until its reset, so a lower figure that came unasked is an idle session's.
pub fn never_lower(unasked: &mut Reading, earlier: &Reading) {
    let is_near = |(one, other): (Timestamp, Timestamp)| {
        one.since(other).max(other.since(one)) < Duration::from_secs(60)
    };
    for window in &mut unasked.windows {
        let same = earlier
            .window(&window.name)
            .filter(|it| it.resets_at.zip(window.resets_at).is_some_and(is_near));
        window.pct = same.map_or(window.pct, |it| it.pct.max(window.pct));
    }
}

/// What makes a reading say nothing about the present, however young it is.
pub fn flaw(reading: &Reading, now: Timestamp) -> Option<String> {
    if reading.at.since(now) > SKEW {
        return Some("its reading is dated in the future, so the clock has jumped".to_owned());
    }
    let past =
        reading.windows.iter().find(|window| window.resets_at.is_some_and(|at| at <= now))?;
    Some(format!("the reset time of its {} window is in the past", past.name))
}
