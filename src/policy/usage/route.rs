//! Which engine takes a piece of work. A pure function of the request, the meters and the time.

#![allow(clippy::result_large_err, reason = "a blocker is no rarer than a clearance")]

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Fault, Gauge, Meter, Presence, Status};
use crate::error::{Code, Error};
use crate::events::{Basis, EngineName, Hold, Kind, Money, Percent, Reading, Spill, Window};
use crate::platform::clock::Timestamp;
use crate::policy::config::{Config, ExtraUsage};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    pub kind: Kind,
    /// Never swapped for another.
    pub forced: Option<EngineName>,
    /// Tried before those of `routing`.
    pub preferred: Vec<EngineName>,
    pub urgent: bool,
    pub failover: bool,
    pub wait_for_reset: bool,
}

impl Ask {
    pub fn new(kind: Kind, engine: Option<EngineName>) -> Self {
        let forced = engine.filter(|name| name.as_str() != EngineName::AUTO);
        Self {
            kind,
            failover: forced.is_none(),
            forced,
            preferred: Vec::new(),
            urgent: false,
            wait_for_reset: false,
        }
    }

    /// Best first.
    pub fn candidates(&self, config: &Config) -> Vec<EngineName> {
        if let Some(forced) = &self.forced {
            return vec![forced.clone()];
        }
        let routed = config
            .routing
            .get(&self.kind)
            .into_iter()
            .flat_map(|it| [&it.primary].into_iter().chain(&it.fallback));
        let mut seen = std::collections::BTreeSet::new();
        self.preferred.iter().chain(routed).filter(|name| seen.insert(*name)).cloned().collect()
    }
}

#[derive(Clone, Debug)]
pub struct Route {
    pub chosen: Option<Cleared>,
    pub reason: String,
    pub blockers: Vec<Blocker>,
    /// Whether an engine that is installed was passed over.
    pub fallback_used: bool,
}

/// An engine that may start.
#[derive(Clone, Debug)]
pub struct Cleared {
    pub engine: EngineName,
    pub basis: Basis,
    pub warning: Option<String>,
    status: Status,
    /// Such as `claude caution (77% in 5h)`.
    summary: String,
}

/// Why an engine may not.
#[derive(Clone, Debug)]
pub struct Blocker {
    pub engine: EngineName,
    pub status: Status,
    pub window: Option<Window>,
    /// What holds it back besides its windows, as a word for scripts.
    pub hold: Option<&'static str>,
    /// When it should have room again, if time alone will do that.
    pub until: Option<Timestamp>,
    pub why: String,
    pub fix: String,
}

impl Blocker {
    const SIGNED_OUT: &str = "signed_out";

    /// Whether all that it lacks is a reading.
    pub fn is_unknown(&self) -> bool {
        self.status == Status::Unknown && self.hold.is_none()
    }

    pub fn is_signed_out(&self) -> bool {
        self.hold == Some(Self::SIGNED_OUT)
    }
}

/// `meters` are the candidates', best first.
pub fn route(ask: &Ask, meters: &[Meter], config: &Config, now: Timestamp) -> Route {
    let verdicts: Vec<_> =
        meters.iter().map(|meter| Judge { ask, meter, config, now }.verdict()).collect();
    let first = meters.iter().position(|meter| !matches!(meter.presence, Presence::Absent(_)));
    let rank = |(place, cleared): &(usize, &Cleared)| match cleared.status {
        Status::Ok => 0,
        // What it costs is not known, so it takes no work from a subscription that has room.
        Status::Unmetered => u8::from(Some(*place) != first),
        Status::Caution | Status::Handoff => 1,
        Status::Stop => 2,
        _ => 3,
    };
    let cleared = verdicts
        .iter()
        .enumerate()
        .filter_map(|(place, verdict)| Some((place, verdict.as_ref().ok()?)));
    let chosen = cleared.min_by_key(rank);
    let is_shown = |blocker: &&Blocker| first.is_none() || blocker.status != Status::Absent;
    let blockers: Vec<Blocker> =
        verdicts.iter().filter_map(|it| it.as_ref().err()).filter(is_shown).cloned().collect();
    let reason = match chosen {
        None => blockers.iter().map(|blocker| &*blocker.why).collect::<Vec<_>>().join("; "),
        Some((place, chosen)) => {
            let said = |verdict: &Result<Cleared, Blocker>| match verdict {
                Ok(cleared) => Some(cleared.summary.clone()),
                Err(blocker) => is_shown(&blocker).then(|| blocker.why.clone()),
            };
            match verdicts[..place].iter().filter_map(said).collect::<Vec<_>>().join("; ") {
                _ if ask.forced.is_some() => format!("{}, as asked", chosen.summary),
                none if none.is_empty() && ask.preferred.contains(&chosen.engine) => {
                    format!("{}, which the lane or seat prefers", chosen.summary)
                }
                none if none.is_empty() => {
                    format!("{}, the first choice for {}", chosen.summary, ask.kind)
                }
                passed => format!("{passed}; so {}", chosen.summary),
            }
        }
    };
    let fallback_used = chosen.is_some_and(|(place, _)| Some(place) != first);
    Route { chosen: chosen.map(|(_, chosen)| chosen.clone()), reason, blockers, fallback_used }
}

impl Route {
    /// The engine that has room soonest, and when.
    pub fn next_reset(&self) -> Option<(&EngineName, Timestamp)> {
        self.blockers
            .iter()
            .filter_map(|it| Some((&it.engine, it.until?)))
            .min_by_key(|(_, at)| *at)
    }

    pub fn refusal(&self) -> Error {
        let mut hints: Vec<String> =
            self.blockers.iter().map(|it| it.fix.clone()).filter(|fix| !fix.is_empty()).collect();
        hints.dedup();
        hints.extend(self.next_reset().map(|(engine, at)| {
            format!("--wait-for-reset queues it until {engine} resets, at {}", at.readable())
        }));
        let is_unready =
            |blocker: &Blocker| blocker.status == Status::Absent || blocker.is_signed_out();
        let (code, what) = match self.blockers.iter().all(is_unready) {
            true => (Code::NoEngine, "no engine is ready"),
            false => (Code::NoRoom, "no engine can take it"),
        };
        hints.extend((code == Code::NoEngine).then(|| "`lanelog demo` needs no engine".to_owned()));
        code.because(format!("{what}: {}", self.reason)).hint(hints.join("\n"))
    }
}

struct Judge<'a> {
    ask: &'a Ask,
    meter: &'a Meter,
    config: &'a Config,
    now: Timestamp,
}

impl Judge<'_> {
    fn blocker(&self, status: Status, why: String, fix: &str) -> Blocker {
        Blocker {
            engine: self.meter.engine.clone(),
            status,
            window: None,
            hold: None,
            until: None,
            why,
            fix: fix.to_owned(),
        }
    }

    fn verdict(&self) -> Result<Cleared, Blocker> {
        let (engine, gauge) =
            (self.meter.engine.clone(), self.meter.gauge(self.config, self.now, true));
        let verdict = match gauge {
            Gauge::Absent(error) => {
                return Err(self.blocker(
                    Status::Absent,
                    error.message,
                    &error.hint.unwrap_or_default(),
                ));
            }
            Gauge::Unknown { why, fix, fault } if fault.is_some_and(Fault::bars_engine) => {
                let hold =
                    if fault == Some(Fault::SignedOut) { Blocker::SIGNED_OUT } else { "unfit" };
                return Err(Blocker {
                    hold: Some(hold),
                    ..self.blocker(Status::Unknown, why, &fix)
                });
            }
            Gauge::Unknown { why, fix, .. } => {
                Err(self.blocker(Status::Unknown, format!("{engine} unknown ({why})"), &fix))
            }
            Gauge::Unmetered => Ok(Cleared {
                warning: (self.meter.presence == Presence::Declared).then(|| {
                    format!("{engine} is declared unmetered: nothing guards what it spends")
                }),
                summary: format!("{engine} unmetered"),
                basis: Basis { money: Money::Unmetered, reading: None, stale_ok: false },
                status: Status::Unmetered,
                engine,
            }),
            Gauge::Read { reading, stale_ok } => self.by_reading(reading, stale_ok),
        };
        match (self.spent(), verdict) {
            (Some(spent), Err(other)) => Err(Blocker {
                until: spent.until.max(other.until),
                window: other.window.filter(|it| it.pct == Percent::FULL).or(spent.window.clone()),
                ..spent
            }),
            (Some(spent), Ok(_)) => Err(spent),
            (None, verdict) => verdict,
        }
    }

    /// A limit that a job hit outweighs any reading, since readings lag.
    fn spent(&self) -> Option<Blocker> {
        let spent = self.meter.is_spent(self.now)?;
        let is_worth_a_try = spent.guessed && self.ask.forced.is_some() && !self.ask.wait_for_reset;
        if is_worth_a_try || (spent.by_guard && self.allowance() == ExtraUsage::Allowed) {
            return None;
        }
        let (engine, window) = (
            &spent.engine,
            spent.window.as_ref().map(|name| format!("{name} ")).unwrap_or_default(),
        );
        let what = if spent.by_guard { "was stopped at" } else { "hit" };
        let why = format!(
            "{engine} out (a job {what} its {window}limit; spent until {})",
            spent.until.readable()
        );
        let window = spent
            .window
            .as_ref()
            .and_then(|name| self.meter.latest(self.now)?.window(name).cloned());
        let fix = format!("if it has room again sooner: lanelog meter --clear {engine}");
        Some(Blocker {
            hold: Some("spent"),
            until: Some(spent.until),
            window,
            ..self.blocker(Status::Out, why, &fix)
        })
    }

    fn allowance(&self) -> ExtraUsage {
        match (self.meter.engine == EngineName::codex(), self.config.codex.allow_credits) {
            (true, true) => ExtraUsage::Allowed,
            (true, false) => ExtraUsage::Guarded,
            (false, _) => self.config.claude.extra_usage_allowed,
        }
    }

    fn by_reading(&self, reading: Reading, stale_ok: bool) -> Result<Cleared, Blocker> {
        let (engine, thresholds) = (&self.meter.engine, &self.config.thresholds);
        let window = reading.binding().cloned();
        let pct = window.as_ref().map_or(Percent::FULL, |window| window.pct);
        let is_past_limit = reading.hold.is_some() || reading.spill == Spill::Happening;
        let status = thresholds.status_of(&reading);
        let age = if stale_ok {
            format!(", stale-ok, {}m old", self.now.since(reading.at).as_secs() / 60)
        } else {
            String::new()
        };
        let summary = format!(
            "{engine} {status} ({pct} in {}{age})",
            window.as_ref().map_or("?", |it| &it.name)
        );
        let refuse = |hold, until, more: &str, fix: &str| {
            Err(Blocker {
                window: window.clone(),
                hold,
                until,
                ..self.blocker(status, format!("{summary}{more}"), fix)
            })
        };
        let money = match (reading.spill, self.allowance()) {
            (Spill::Impossible, _) => Money::Included,
            (_, ExtraUsage::Allowed) => Money::MaySpend,
            (_, ExtraUsage::Guarded) => Money::Guarded,
            (Spill::Unknown, ExtraUsage::Refused) => {
                return refuse(
                    Some("extra_usage_unknown"),
                    None,
                    ", but whether its extra usage is on is unknown",
                    GUARDED,
                );
            }
            (_, ExtraUsage::Refused) => {
                return refuse(
                    Some("extra_usage"),
                    None,
                    ", but its paid extra usage is on",
                    GUARDED,
                );
            }
        };
        let usual = if self.ask.urgent {
            thresholds.hard_pct
        } else {
            thresholds.stop_pct.min(thresholds.hard_pct)
        };
        let ceiling =
            if money == Money::Guarded { usual.min(self.config.money.stop_pct) } else { usual };
        let can_pay = money == Money::MaySpend && reading.spill != Spill::Unknown;
        let over = || reading.windows.iter().filter(|it| it.pct >= ceiling.min(pct));
        let until = over()
            .map(|it| it.resets_at)
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().max());
        match reading.hold {
            Some(Hold::SpendCapped) => {
                return refuse(
                    Some("spend_capped"),
                    None,
                    ", and its spending is capped",
                    "raise the cap with the account's owner",
                );
            }
            _ if can_pay => {}
            _ if is_past_limit => {
                return refuse(
                    Some("limit_reached"),
                    until,
                    ", and its included usage is spent",
                    "",
                );
            }
            _ if pct >= ceiling && ceiling < usual => {
                return refuse(Some("money_guard"), until, ", and paid usage would be next", "");
            }
            _ if pct >= ceiling => {
                return refuse(
                    None,
                    until,
                    "",
                    if status == Status::Stop {
                        "--urgent goes past `thresholds.stop_pct`"
                    } else {
                        ""
                    },
                );
            }
            _ => {}
        }
        let warning = match money {
            Money::MaySpend => Some(format!(
                "{engine} may run into paid usage, as your config allows: charges may apply"
            )),
            _ => stale_ok.then(|| {
                format!("no new reading could be had, so this goes by an old one: {summary}")
            }),
        };
        Ok(Cleared {
            engine: engine.clone(),
            basis: Basis { money, reading: Some(reading), stale_ok },
            warning,
            status,
            summary,
        })
    }
}

const GUARDED: &str = "to run it, and stop each job before it costs money: lanelog config set claude.extra_usage_allowed guarded\n\
    (`true` lets it spend)";

/// The share of a week's allowance that is used, over the share of the week that has passed.
#[derive(Clone, Debug, Serialize)]
pub struct Pace {
    pub engine: EngineName,
    /// Above 1, it runs out before its reset.
    pub pace: f64,
}

impl Pace {
    pub fn of(meter: &Meter, config: &Config, now: Timestamp) -> Option<Self> {
        const WEEK: Duration = Duration::from_secs(7 * 86_400);
        /// In a week's first hours any use would look like a sprint.
        const LEAST_PASSED: f64 = 0.05;
        let Gauge::Read { reading, .. } = meter.gauge(config, now, false) else { return None };
        let week = reading.window(Window::WEEK)?;
        let passed = WEEK.checked_sub(week.resets_at?.since(now))?.div_duration_f64(WEEK);
        let pace = f64::from(week.pct) / passed.max(LEAST_PASSED);
        Some(Self { engine: meter.engine.clone(), pace: pace.round() / 100.0 })
    }

    /// Only advice: it never changes a route.
    pub fn advice(paces: &[Self]) -> Option<String> {
        let slowest = paces.iter().min_by(|one, other| one.pace.total_cmp(&other.pace))?;
        let all: Vec<String> =
            paces.iter().map(|it| format!("{} {:.2}x", it.engine, it.pace)).collect();
        let verdict = match paces {
            [only] if only.pace > 1.0 => "it runs out before its reset".to_owned(),
            [_] => "it lasts the week".to_owned(),
            _ if paces.iter().all(|it| it.pace == slowest.pace) => "level".to_owned(),
            _ => format!("{} first", slowest.engine),
        };
        Some(format!("{verdict} (weekly pace: {})", all.join(", ")))
    }
}
