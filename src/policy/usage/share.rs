//! Estimates how much of each window an attempt took, from the readings before and after it.
//!
//! A window is the whole account's, so a rise is split among the attempts that ran at the time.
//! Work outside lanelog cannot be told apart, and is counted too.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::events::{EngineName, Reading};
use crate::platform::clock::Timestamp;

/// The time during which one attempt ran, with the readings at its two ends.
#[derive(Clone, Debug)]
pub struct Span {
    pub engine: EngineName,
    pub start: Timestamp,
    pub end: Timestamp,
    pub before: Option<Reading>,
    pub after: Option<Reading>,
}

/// Returns the percentage points that each span took of each window, or None for a span that lacks a
/// reading. The spans must be in the order of their starts.
pub fn shares(spans: &[&Span]) -> Vec<Option<BTreeMap<String, f64>>> {
    // This is how long the other attempts on the same engine ran beside each span, added up.
    let mut overlaps = vec![Duration::ZERO; spans.len()];
    for (index, span) in spans.iter().enumerate() {
        for (later_index, later) in spans.iter().enumerate().skip(index + 1) {
            if later.start >= span.end {
                break;
            }
            if later.engine == span.engine {
                let overlap = span.end.min(later.end).since(later.start);
                overlaps[index] += overlap;
                overlaps[later_index] += overlap;
            }
        }
    }
    spans.iter().zip(overlaps).map(|(span, overlap)| share(span, overlap)).collect()
}

fn share(span: &Span, overlap: Duration) -> Option<BTreeMap<String, f64>> {
    let before = span.before.as_ref()?;
    let after = span.after.as_ref()?;
    let own_time = span.end.since(span.start).max(Duration::from_millis(1));
    let fraction = own_time.div_duration_f64(own_time + overlap);
    let mut points = BTreeMap::new();
    for window in &after.windows {
        let Some(earlier) = before.window(&window.name) else { continue };
        let has_reset = earlier.resets_at.is_some_and(|at| at <= after.at);
        let start = if has_reset { 0.0 } else { f64::from(earlier.pct) };
        let rise = (f64::from(window.pct) - start).max(0.0);
        points.insert(window.name.clone(), rise * fraction);
    }
    Some(points)
}
