//! Whether one engine may start an attempt: by its reading, the limits it has hit, and money.

use super::{Fault, Gauge, Meter, Presence, RouteRequest, Status};
use crate::events::{Basis, EngineName, Hold, Money, Overage, Percent, Reading, Window};
use crate::platform::clock::Timestamp;
use crate::policy::config::{Config, ExtraUsage};

/// An engine that may start.
#[derive(Clone, Debug)]
pub struct Cleared {
    pub engine: EngineName,
    pub basis: Basis,
    pub warning: Option<String>,
    pub(super) status: Status,
    /// Such as `claude caution (77% in 5h)`.
    pub(super) summary: String,
}

impl Cleared {
    /// Whether only `--urgent` or a permission to spend lets it start.
    pub fn is_last_resort(&self) -> bool {
        matches!(self.status, Status::Stop | Status::Out)
    }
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

pub(super) fn judge(
    ask: &RouteRequest,
    meter: &Meter,
    config: &Config,
    now: Timestamp,
) -> Result<Cleared, Blocker> {
    Judge { ask, meter, config, now }.verdict()
}

struct Judge<'a> {
    ask: &'a RouteRequest,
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
                    error.to_string(),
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
        let (engine, status) = (&self.meter.engine, self.config.thresholds.status_of(&reading));
        let window = reading.binding().cloned();
        let fullest = window.as_ref().map(|it| format!("{} in {}", it.pct, it.name));
        let age = stale_ok
            .then(|| format!(", stale-ok, {}m old", self.now.since(reading.at).as_secs() / 60));
        let summary = format!(
            "{engine} {status} ({}{})",
            fullest.unwrap_or_default(),
            age.unwrap_or_default()
        );
        let money =
            self.money(&reading).and_then(|money| self.has_room(&reading, money).map(|()| money));
        let money = money.map_err(|Bar { hold, until, more, fix }| Blocker {
            window,
            hold,
            until,
            ..self.blocker(status, format!("{summary}{more}"), fix)
        })?;
        let warning = match money {
            Money::MaySpend => Some(format!(
                "{engine} may run into paid usage, as your config allows: charges may apply"
            )),
            _ => stale_ok.then(|| {
                format!("no new reading could be had, so this goes by an old one: {summary}")
            }),
        };
        let basis = Basis { money, reading: Some(reading), stale_ok };
        Ok(Cleared { engine: engine.clone(), basis, warning, status, summary })
    }

    fn money(&self, reading: &Reading) -> Result<Money, Bar> {
        let bar = |hold, more, fix| Err(Bar { hold: Some(hold), until: None, more, fix });
        match (reading.spill, self.allowance()) {
            _ if reading.hold == Some(Hold::SpendCapped) => bar(
                "spend_capped",
                ", and its spending is capped",
                "raise the cap with the account's owner",
            ),
            (Overage::Impossible, _) => Ok(Money::Included),
            (_, ExtraUsage::Allowed) => Ok(Money::MaySpend),
            (_, ExtraUsage::Guarded) => Ok(Money::Guarded),
            (Overage::Unknown, ExtraUsage::Refused) => bar(
                "extra_usage_unknown",
                ", but whether its extra usage is on is unknown",
                GUARDED,
            ),
            (_, ExtraUsage::Refused) => {
                bar("extra_usage", ", but its paid extra usage is on", GUARDED)
            }
        }
    }

    fn has_room(&self, reading: &Reading, money: Money) -> Result<(), Bar> {
        let thresholds = &self.config.thresholds;
        let usual = thresholds.hard_pct.min(if self.ask.urgent {
            Percent::FULL
        } else {
            thresholds.stop_pct
        });
        let ceiling = usual.min(if money == Money::Guarded {
            self.config.money.stop_pct
        } else {
            Percent::FULL
        });
        let pct = reading.binding().map_or(Percent::FULL, |window| window.pct);
        let (hold, more, fix) = match () {
            () if money == Money::MaySpend && reading.spill != Overage::Unknown => return Ok(()),
            () if reading.hold.is_some() || reading.spill == Overage::Happening => {
                (Some("limit_reached"), ", and its included usage is spent", "")
            }
            () if pct < ceiling => return Ok(()),
            () if ceiling < usual => (Some("money_guard"), ", and paid usage would be next", ""),
            () if pct < thresholds.hard_pct => {
                (None, "", "--urgent goes past `thresholds.stop_pct`")
            }
            () => (None, "", ""),
        };
        let over = reading.windows.iter().filter(|it| it.pct >= ceiling.min(pct));
        let resets: Option<Vec<Timestamp>> = over.map(|it| it.resets_at).collect();
        Err(Bar { hold, until: resets.and_then(|all| all.into_iter().max()), more, fix })
    }
}

/// What in a reading holds an engine back. `more` follows the reading's summary.
struct Bar {
    hold: Option<&'static str>,
    until: Option<Timestamp>,
    more: &'static str,
    fix: &'static str,
}

const GUARDED: &str = "to run it, and stop each job before it costs money: lanelog config set claude.extra_usage_allowed guarded\n\
    (`true` lets it spend)";
