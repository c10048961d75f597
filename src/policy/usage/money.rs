//! The money guard for a job that is running: when to stop it, by the readings that it brings.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::events::{Basis, Money, Overage, Percent, Reading, Window};

/// A reading comes with a response that is paid for already, and Codex has its next request on the
/// way before it writes one down.
const REQUESTS_AHEAD: f64 = 2.0;
/// A larger rise is other work on the account, and no forecast of this job's next request.
const LARGEST_STEP: f64 = 5.0;

pub struct Guard {
    stop_at: Percent,
    money: Money,
    fullest: Percent,
    /// Each window's last three values, oldest first.
    recent: BTreeMap<String, Vec<f64>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    pub why: String,
    pub window: Option<Window>,
}

impl Guard {
    pub fn new(basis: &Basis, stop_at: Percent) -> Self {
        let fullest =
            basis.reading.as_ref().and_then(Reading::binding).map_or(Percent::FULL, |it| it.pct);
        Self { stop_at, money: basis.money, fullest, recent: BTreeMap::new() }
    }

    /// How long the job may go unwatched.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(match self.money {
            Money::Guarded if f64::from(self.fullest) >= f64::from(self.stop_at) - 25.0 => 10,
            Money::Guarded => 200,
            _ => 1_000,
        })
    }

    pub fn observe(&mut self, reading: &Reading) -> Option<Stop> {
        // Paid usage can be switched on while a job runs.
        if self.money == Money::Included
            && matches!(reading.spill, Overage::Possible | Overage::Happening)
        {
            self.money = Money::Guarded;
        }
        self.fullest = reading.binding().map_or(self.fullest, |window| window.pct);
        let mut near: Vec<&Window> =
            reading.windows.iter().filter(|window| self.is_near_limit(window)).collect();
        near.sort_by_key(|window| window.resets_at);
        let window =
            near.pop().or(reading.binding().filter(|_| reading.spill == Overage::Happening))?;
        let what = if reading.spill == Overage::Happening {
            "paid usage had begun"
        } else {
            "paid usage would be next"
        };
        (self.money == Money::Guarded).then(|| Stop {
            why: format!("{} in {}, and {what}", window.pct, window.name),
            window: Some(window.clone()),
        })
    }

    /// A guard that cannot see must not let the job run on.
    pub fn blinded(&self, why: &str) -> Option<Stop> {
        (self.money == Money::Guarded).then(|| Stop {
            why: format!("its live reading could not be understood ({why})"),
            window: None,
        })
    }

    pub fn expects_subscription(&self) -> bool {
        self.money != Money::Unmetered
    }

    fn is_near_limit(&mut self, window: &Window) -> bool {
        let (recent, now) =
            (self.recent.entry(window.name.clone()).or_default(), f64::from(window.pct));
        if recent.last() != Some(&now) {
            recent.push(now);
            recent.drain(..recent.len().saturating_sub(3));
        }
        let step = if let [first, second, third] = recent[..] {
            (second - first).min(third - second)
        } else {
            0.0
        };
        window.pct >= self.stop_at || now + REQUESTS_AHEAD * step.clamp(0.0, LARGEST_STEP) >= 100.0
    }
}
