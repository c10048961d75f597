//! What each system's `machine` module reads from its kernel.

use serde::{Deserialize, Serialize};

/// One row of the kernel's process table.
pub struct ProcessEntry {
    pub pid: u32,
    pub name: String,
    pub parent: u32,
    pub group: u32,
    #[cfg_attr(windows, expect(dead_code))]
    pub session: u32,
    /// When the process started, in the kernel's own units.
    pub start: u64,
    pub zombie: bool,
}

/// CPU time since boot, over all cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticks {
    pub busy: u64,
    pub total: u64,
}

pub struct Cpu {
    pub ticks: Ticks,
    /// The percentage of the cores that other threads want at this instant. Only Linux reports it.
    pub demand_pct: Option<f64>,
}

impl Ticks {
    /// Returns how busy the cores were between two readings, or None if the counters did not advance.
    pub fn busy_pct_since(self, earlier: Self) -> Option<f64> {
        let total = self.total.checked_sub(earlier.total).filter(|total| *total > 0)?;
        let busy = self.busy.checked_sub(earlier.busy)?;
        Some((100.0 * busy as f64 / total as f64).min(100.0))
    }
}
