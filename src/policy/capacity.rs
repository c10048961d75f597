//! How much may run just now: the writer slots, and what the host's load leaves of an engine's slots.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::config::{Config, HostLoad};
use crate::platform::clock::Timestamp;

/// One sample of the host's load. A measure that could not be taken is None, and never holds work back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub at: Timestamp,
    pub cpu_pct: Option<f64>,
    pub free_mb: Option<u64>,
    pub engine_processes: Option<u64>,
}

/// The measure that is furthest from its soft limit towards its hard one.
#[derive(Clone, Debug, PartialEq)]
pub struct Pressure {
    /// How far the measure has gone: above 0 once past the soft limit, and 1 from the hard limit on.
    pub share: f64,
    /// The measure in words, such as `cpu 97%`.
    pub why: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Capacity {
    pub max_writers: u32,
    pub min_parallel: u32,
    pub pressure: Option<Pressure>,
    /// The worktrees in which someone has had a session lately. Each takes a writer slot.
    pub visited: BTreeSet<PathBuf>,
}

impl Load {
    /// Returns the worst measure, or None if all are within their soft limits.
    pub fn pressure(&self, limits: &HostLoad) -> Option<Pressure> {
        if !limits.enabled {
            return None;
        }
        let mut pressures = Vec::new();
        if let Some(pct) = self.cpu_pct {
            let share = share_of_range(pct, limits.cpu_soft, limits.cpu_hard);
            pressures.push(Pressure { share, why: format!("cpu {pct:.0}%") });
        }
        if let Some(mb) = self.free_mb {
            // Free memory presses as it falls, so every sign is turned.
            let share =
                share_of_range(-(mb as f64), -limits.ram_free_soft_mb, -limits.ram_free_hard_mb);
            pressures.push(Pressure { share, why: format!("{mb} MB of memory free") });
        }
        if let Some(count) = self.engine_processes {
            let share = share_of_range(count as f64, limits.procs_soft, limits.procs_hard);
            pressures.push(Pressure { share, why: format!("{count} engine processes") });
        }
        pressures.retain(|pressure| pressure.share > 0.0);
        pressures.into_iter().max_by(|one, other| one.share.total_cmp(&other.share))
    }
}

/// Returns how far `value` is on the way from `soft` to `hard`, which is at most 1.
fn share_of_range(value: f64, soft: f64, hard: f64) -> f64 {
    if value >= hard { 1.0 } else { (value - soft) / (hard - soft) }
}

impl Capacity {
    pub fn new(config: &Config, load: Option<&Load>) -> Self {
        Self {
            max_writers: config.wip.max_writers.get(),
            min_parallel: config.hostload.min_parallel.get(),
            pressure: load.and_then(|load| load.pressure(&config.hostload)),
            visited: BTreeSet::new(),
        }
    }

    /// Returns how many of an engine's `slots` may be used under the current load.
    pub fn usable(&self, slots: u32) -> u32 {
        let spare = f64::from(slots.saturating_sub(self.min_parallel));
        slots - self.pressure.as_ref().map_or(0, |pressure| (spare * pressure.share).round() as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::config::Document;

    #[test]
    fn slots_shrink_in_a_line_from_soft_to_hard_and_never_below_the_least() {
        let config = Document::default().config().unwrap();
        let at = Timestamp::from_unix_seconds(0).unwrap();
        let usable = |cpu_pct, free_mb, engine_processes, slots| {
            Capacity::new(&config, Some(&Load { at, cpu_pct, free_mb, engine_processes }))
                .usable(slots)
        };
        assert_eq!(
            [80.0, 84.5, 89.0, 98.0, 100.0].map(|pct| usable(Some(pct), None, None, 10)),
            [10, 8, 6, 2, 2]
        );
        assert_eq!([4096, 1280, 0].map(|mb| usable(Some(5.0), Some(mb), None, 10)), [10, 6, 2]);
        assert_eq!(usable(Some(84.5), None, Some(24), 10), 6, "the worst measure counts");
        assert_eq!([usable(None, None, None, 10), usable(Some(100.0), None, None, 1)], [10, 1]);
    }
}
