//! Estimates how much of each window an attempt took, from the readings before and after it.
//!
//! A window is the whole account's, so a rise is split among the attempts that ran at the time.
//! Work outside lanelog cannot be told apart, and is counted too.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::events::{EngineName, Reading};
use crate::platform::clock::Timestamp;

#[derive(Clone, Debug)]
pub struct Span {
    pub engine: EngineName,
    pub start: Timestamp,
    pub end: Timestamp,
    pub before: Option<Reading>,
    pub after: Option<Reading>,
}

/// For each span, in the order of their starts, the points of each window. None if it has no readings.
pub fn shares(spans: &[&Span]) -> Vec<Option<BTreeMap<String, f64>>> {
    let mut company = vec![Duration::ZERO; spans.len()];
    for (one, span) in spans.iter().enumerate() {
        let later =
            spans.iter().enumerate().skip(one + 1).take_while(|(_, other)| other.start < span.end);
        for (other, rival) in later.filter(|(_, other)| other.engine == span.engine) {
            let both = span.end.min(rival.end).since(rival.start);
            company[one] += both;
            company[other] += both;
        }
    }
    let share = |(span, company): (&&Span, Duration)| {
        let own = span.end.since(span.start).max(Duration::from_millis(1));
        let part = own.div_duration_f64(own + company);
        Some(
            rises(span.before.as_ref()?, span.after.as_ref()?)
                .map(|(name, rise)| (name, rise * part))
                .collect(),
        )
    };
    spans.iter().zip(company).map(share).collect()
}

fn rises<'a>(before: &'a Reading, after: &'a Reading) -> impl Iterator<Item = (String, f64)> + 'a {
    after.windows.iter().filter_map(|now| {
        let then = before.window(&now.name)?;
        let has_reset = then.resets_at.is_some_and(|at| at <= after.at);
        let rise = f64::from(now.pct) - if has_reset { 0.0 } else { f64::from(then.pct) };
        Some((now.name.clone(), rise.max(0.0)))
    })
}
