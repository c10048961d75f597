//! How busy this machine is, from the kernel's own counters. What cannot be read is None.

use std::fs;

use serde::{Deserialize, Serialize};

use super::process::Stat;

/// CPU time since boot, over all cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticks {
    pub busy: u64,
    pub total: u64,
}

pub struct Cpu {
    pub ticks: Ticks,
    /// The share of the cores that other threads want at this instant, as a percentage.
    pub demand_pct: f64,
}

impl Ticks {
    pub fn busy_pct_since(self, earlier: Self) -> Option<f64> {
        let total = self.total.checked_sub(earlier.total).filter(|total| *total > 0)?;
        Some((100.0 * self.busy.checked_sub(earlier.busy)? as f64 / total as f64).min(100.0))
    }
}

pub fn cpu() -> Option<Cpu> {
    parse_cpu(&fs::read_to_string("/proc/stat").ok()?)
}

/// See proc_stat(5). The fourth and fifth fields are idle time; those after the eighth are counted twice.
fn parse_cpu(text: &str) -> Option<Cpu> {
    let numbers = |name| {
        let line = text.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace()
            .take(8)
            .map(|word| word.parse::<u64>().ok())
            .collect::<Option<Vec<_>>>()
    };
    let (times, cores) =
        (numbers("cpu ")?, text.lines().filter(|line| line.starts_with("cpu")).count() - 1);
    let (total, idle) = (times.iter().sum::<u64>(), times.get(3)? + times.get(4)?);
    let others =
        numbers("procs_running ").and_then(|running| running.first()?.checked_sub(1)).unwrap_or(0);
    Some(Cpu {
        ticks: Ticks { busy: total - idle, total },
        demand_pct: 100.0 * others as f64 / cores.max(1) as f64,
    })
}

pub fn free_memory_mb() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let kib = text
        .lines()
        .find_map(|line| line.strip_prefix("MemAvailable:"))?
        .split_whitespace()
        .next()?;
    Some(kib.parse::<u64>().ok()? / 1024)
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
#[allow(unsafe_code)]
pub fn shed_pages() {
    #[cfg(target_os = "linux")]
    {
        use nix::libc;

        unsafe extern "C" fn shed(
            object: *mut libc::dl_phdr_info,
            _: usize,
            _: *mut libc::c_void,
        ) -> libc::c_int {
            // SAFETY: the loader passes one object's valid headers. A segment that was never
            // writable holds nothing but its file's bytes, so dropping its pages loses nothing.
            unsafe {
                let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
                let segments =
                    std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
                for segment in segments
                    .iter()
                    .filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0)
                {
                    let start = ((*object).dlpi_addr + segment.p_vaddr) as usize;
                    let (first, end) = (
                        start.next_multiple_of(page),
                        (start + segment.p_filesz as usize) / page * page,
                    );
                    libc::madvise(first as *mut _, end.saturating_sub(first), libc::MADV_DONTNEED);
                }
            }
            0
        }
        // SAFETY: the callback has the signature that the loader expects, and takes no data.
        unsafe { libc::dl_iterate_phdr(Some(shed), std::ptr::null_mut()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_the_disk_is_idle_and_counters_that_went_back_say_nothing() {
        let cpu =
            parse_cpu("cpu  60 0 10 20 10 0 0 0 50 0\ncpu0 1\ncpu1 1\nprocs_running 4\n").unwrap();
        assert_eq!(
            (cpu.ticks.busy_pct_since(Ticks { busy: 0, total: 0 }), cpu.demand_pct),
            (Some(70.0), 150.0)
        );
        assert_eq!(cpu.ticks.busy_pct_since(Ticks { busy: 0, total: 200 }), None);
        assert!(parse_cpu("cpu  many\n").is_none());
    }
}
