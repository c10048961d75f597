//! Who a process is, and whether it still lives. A pid alone is not enough, as pids are reused.

use std::io;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::os::{machine, signals};
use crate::error::{IoContext, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// It cannot be judged from here, so whatever it holds stays held.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    /// When it started, in the kernel's own units.
    pub start: u64,
    pub boot: String,
    /// The pid namespace in which `pid` means this process.
    pub namespace: u64,
}

static BOOT: LazyLock<String> = LazyLock::new(machine::boot);
static NAMESPACE: LazyLock<u64> = LazyLock::new(machine::namespace);

impl Process {
    pub fn current() -> Result<Self> {
        Self::of(std::process::id())
    }

    pub fn of(pid: u32) -> Result<Self> {
        Ok(machine::stat(pid).cannot("identify", format!("process {pid}").as_ref())?.process())
    }

    pub fn liveness(&self) -> Liveness {
        if let Some(verdict) = self.out_of_sight() {
            return verdict;
        }
        match machine::stat(self.pid) {
            Ok(stat) if stat.start == self.start && !stat.zombie => Liveness::Alive,
            Ok(_) => Liveness::Dead,
            Err(_) if signals::is_gone(self.pid) => Liveness::Dead,
            Err(_) => Liveness::Unknown,
        }
    }

    /// The verdict on a process of another boot or namespace, where its pid says nothing.
    pub(super) fn out_of_sight(&self) -> Option<Liveness> {
        if self.boot != *BOOT {
            let comparable = !self.boot.is_empty() && !BOOT.is_empty();
            return Some(if comparable { Liveness::Dead } else { Liveness::Unknown });
        }
        (self.namespace != *NAMESPACE).then_some(Liveness::Unknown)
    }

    /// How its children name it in their environment.
    pub(super) fn mark(&self) -> String {
        format!("{}-{}", self.pid, self.start)
    }

    /// Asks it to end. A process that has taken over its pid is never signalled.
    pub fn terminate(&self) {
        if self.liveness() == Liveness::Alive {
            signals::terminate(self);
        }
    }

    pub(super) fn kill(&self) {
        if self.liveness() == Liveness::Alive {
            signals::kill(self);
        }
    }
}

/// One row of the kernel's process table.
pub(super) struct Stat {
    pub pid: u32,
    pub name: String,
    pub parent: u32,
    pub group: u32,
    #[cfg_attr(windows, expect(dead_code))]
    pub session: u32,
    pub start: u64,
    pub zombie: bool,
}

impl Stat {
    /// Every live process that can be seen.
    pub fn all() -> io::Result<Vec<Self>> {
        Ok(machine::table()?.into_iter().filter(|stat| !stat.zombie).collect())
    }

    pub fn process(&self) -> Process {
        Process { pid: self.pid, start: self.start, boot: BOOT.clone(), namespace: *NAMESPACE }
    }

    /// Whether it was started with `NAME=value` in its environment.
    pub fn has_variable(&self, assignment: &str) -> bool {
        machine::has_variable(self.pid, assignment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_is_judged_with_its_start_time_boot_and_namespace() {
        let me = Process::current().unwrap();
        assert_eq!(me.liveness(), Liveness::Alive);
        assert_eq!(Process { start: me.start + 1, ..me.clone() }.liveness(), Liveness::Dead);
        let after_reboot = if BOOT.is_empty() { Liveness::Unknown } else { Liveness::Dead };
        assert_eq!(Process { boot: "earlier".into(), ..me.clone() }.liveness(), after_reboot);
        assert_eq!(Process { namespace: 1, ..me }.liveness(), Liveness::Unknown);
    }

    #[test]
    fn the_table_agrees_on_who_this_process_is() {
        let me = Process::current().unwrap();
        assert!(Stat::all().unwrap().iter().any(|stat| stat.process() == me));
    }
}
