//! The money guard decides when to stop a running job, by the readings that the job brings.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::events::{Basis, Money, Overage, Percent, Reading, Window};

/// A stop comes up to two requests late: the one that was just reported, and one that is in flight.
const REQUESTS_AHEAD: f64 = 2.0;
/// A larger rise is other work on the account, and no forecast of this job's next request.
const LARGEST_STEP: f64 = 5.0;

pub struct MoneyGuard {
    stop_at: Percent,
    money: Money,
    fullest: Percent,
    /// Each window's last three values, oldest first.
    recent: BTreeMap<String, Vec<f64>>,
}

/// Why a job must be stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    pub why: String,
    pub window: Option<Window>,
}

impl MoneyGuard {
    pub fn new(basis: &Basis, stop_at: Percent) -> Self {
        let fullest = basis
            .reading
            .as_ref()
            .and_then(Reading::binding)
            .map_or(Percent::FULL, |window| window.pct);
        Self { stop_at, money: basis.money, fullest, recent: BTreeMap::new() }
    }

    /// Returns how long the job may go unwatched.
    pub fn patience(&self) -> Duration {
        const NEAR_POINTS: f64 = 25.0;
        let is_near = f64::from(self.fullest) >= f64::from(self.stop_at) - NEAR_POINTS;
        Duration::from_millis(match self.money {
            Money::Guarded if is_near => 10,
            Money::Guarded => 200,
            _ => 1_000,
        })
    }

    /// Takes note of a reading, and returns a reason to stop the job if there is one.
    pub fn observe(&mut self, reading: &Reading) -> Option<Stop> {
        // Paid usage can be switched on while a job runs.
        if self.money == Money::Included
            && matches!(reading.spill, Overage::Possible | Overage::Happening)
        {
            self.money = Money::Guarded;
        }
        self.fullest = reading.binding().map_or(self.fullest, |window| window.pct);
        for window in &reading.windows {
            self.remember(window);
        }
        if self.money != Money::Guarded {
            return None;
        }
        let near_limit = reading.windows.iter().filter(|window| self.is_near_limit(window));
        let last_to_reset = near_limit.max_by_key(|window| window.resets_at);
        let (window, danger) = if reading.spill == Overage::Happening {
            (last_to_reset.or(reading.binding())?, "paid usage had begun")
        } else {
            (last_to_reset?, "paid usage would be next")
        };
        Some(Stop {
            why: format!("{} in {}, and {danger}", window.pct, window.name),
            window: Some(window.clone()),
        })
    }

    /// Takes note of a reading that makes no sense. A guard that cannot see must not let the job run on.
    pub fn observe_unreadable(&self, why: &str) -> Option<Stop> {
        (self.money == Money::Guarded).then(|| Stop {
            why: format!("its live reading could not be understood ({why})"),
            window: None,
        })
    }

    pub fn expects_subscription(&self) -> bool {
        self.money != Money::Unmetered
    }

    fn remember(&mut self, window: &Window) {
        let recent = self.recent.entry(window.name.clone()).or_default();
        let pct = f64::from(window.pct);
        if recent.last() != Some(&pct) {
            recent.push(pct);
            recent.drain(..recent.len().saturating_sub(3));
        }
    }

    /// Returns whether the window is past the threshold, or rises so fast that the requests which
    /// cannot be stopped any more would fill it.
    fn is_near_limit(&self, window: &Window) -> bool {
        let step = match self.recent.get(&window.name).map(Vec::as_slice) {
            Some([first, second, third]) => (second - first).min(third - second),
            _ => 0.0,
        };
        let forecast = f64::from(window.pct) + REQUESTS_AHEAD * step.clamp(0.0, LARGEST_STEP);
        window.pct >= self.stop_at || forecast >= 100.0
    }
}
