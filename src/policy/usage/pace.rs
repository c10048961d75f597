//! Estimates whether an engine's weekly allowance lasts the week.

use std::time::Duration;

use serde::Serialize;

use super::{Gauge, Meter};
use crate::events::{EngineName, Window};
use crate::platform::clock::Timestamp;
use crate::policy::config::Config;

/// The share of a week's allowance that is used, over the share of the week that has passed.
#[derive(Clone, Debug, Serialize)]
pub struct Pace {
    pub engine: EngineName,
    /// At a pace above 1, the allowance runs out before its reset.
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

    /// Returns advice on which engine to use first. The advice never changes a route.
    pub fn advice(paces: &[Self]) -> Option<String> {
        let slowest = paces.iter().min_by(|one, other| one.pace.total_cmp(&other.pace))?;
        let all: Vec<String> =
            paces.iter().map(|each| format!("{} {:.2}x", each.engine, each.pace)).collect();
        let verdict = match paces {
            [only] if only.pace > 1.0 => "it runs out before its reset".to_owned(),
            [_] => "it lasts the week".to_owned(),
            _ if paces.iter().all(|each| each.pace == slowest.pace) => "level".to_owned(),
            _ => format!("{} first", slowest.engine),
        };
        Some(format!("{verdict} (weekly pace: {})", all.join(", ")))
    }
}
