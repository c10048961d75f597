//! How busy this machine is, from the kernel's own counters. What cannot be read is None.

use serde::{Deserialize, Serialize};

use super::os::machine;
use super::process::Stat;

/// CPU time since boot, over all cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticks {
    pub busy: u64,
    pub total: u64,
}

pub struct Cpu {
    pub ticks: Ticks,
    /// The share of the cores that other threads want at this instant, as a percentage. Only Linux says.
    pub demand_pct: Option<f64>,
}

impl Ticks {
    pub fn busy_pct_since(self, earlier: Self) -> Option<f64> {
        let total = self.total.checked_sub(earlier.total).filter(|total| *total > 0)?;
        Some((100.0 * self.busy.checked_sub(earlier.busy)? as f64 / total as f64).min(100.0))
    }
}

pub fn cpu() -> Option<Cpu> {
    machine::cpu()
}

pub fn free_memory_mb() -> Option<u64> {
    machine::free_memory_mb()
}

/// How many processes have a name that starts with one of these.
pub fn count_named(names: &[&str]) -> Option<u64> {
    Some(
        Stat::all()
            .ok()?
            .iter()
            .filter(|stat| names.iter().any(|name| stat.name.starts_with(name)))
            .count() as u64,
    )
}

/// Lets go of the code and constants that start-up touched, for a process that will mostly sleep.
/// They stay in the kernel's cache, and come back as they are used.
pub fn shed_pages() {
    machine::shed_pages();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_machine_has_been_busy_and_has_memory_left() {
        let Ticks { busy, total } = cpu().unwrap().ticks;
        assert!(0 < busy && busy <= total && free_memory_mb().unwrap() > 0);
    }
}
