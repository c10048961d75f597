//! How busy this machine is, from the kernel's own counters. A figure that cannot be read is None.

use super::os::machine;
pub use super::os::readings::{Cpu, Ticks};
use super::process::ProcessEntry;

pub fn cpu() -> Option<Cpu> {
    machine::cpu()
}

pub fn free_memory_mb() -> Option<u64> {
    machine::free_memory_mb()
}

/// Counts the processes whose name starts with one of `names`.
pub fn count_named(names: &[&str]) -> Option<u64> {
    let table = ProcessEntry::all().ok()?;
    let is_named = |entry: &&ProcessEntry| names.iter().any(|name| entry.name.starts_with(name));
    Some(table.iter().filter(is_named).count() as u64)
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
