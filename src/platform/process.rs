//! Who a process is, and whether it still lives. A pid alone is not enough, as pids are reused.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// When it started, in the kernel's own ticks since boot.
    pub start: u64,
    pub boot: String,
    /// The pid namespace in which `pid` means this process.
    pub namespace: u64,
}

static BOOT: LazyLock<String> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.trim().to_owned()
});
static NAMESPACE: LazyLock<u64> =
    LazyLock::new(|| fs::metadata("/proc/self/ns/pid").map_or(0, |meta| meta.ino()));

impl Process {
    pub fn current() -> Result<Self> {
        Self::of(std::process::id())
    }

    pub fn of(pid: u32) -> Result<Self> {
        Ok(Stat::read(pid).cannot("read", &proc_file(pid, "stat"))?.process())
    }

    pub fn liveness(&self) -> Liveness {
        if let Some(verdict) = self.out_of_sight() {
            return verdict;
        }
        match Stat::read(self.pid) {
            Ok(stat) if stat.start == self.start && !stat.zombie => Liveness::Alive,
            Ok(_) => Liveness::Dead,
            Err(_) if self.send(None) == Err(nix::Error::ESRCH) => Liveness::Dead,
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
        self.signal(Signal::SIGTERM);
        // A suspended process acts on the request only once it runs again.
        self.signal(Signal::SIGCONT);
    }

    pub(super) fn signal(&self, signal: Signal) {
        if self.liveness() == Liveness::Alive {
            let _ = self.send(Some(signal));
        }
    }

    fn send(&self, signal: Option<Signal>) -> nix::Result<()> {
        // Zero and negative pids would address whole process groups.
        let pid = i32::try_from(self.pid).ok().filter(|pid| *pid > 0).ok_or(nix::Error::ESRCH)?;
        signal::kill(Pid::from_raw(pid), signal)
    }
}

/// One row of the kernel's process table.
pub(super) struct Stat {
    pub pid: u32,
    pub name: String,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    pub start: u64,
    zombie: bool,
}

impl Stat {
    /// Every live process that can be seen.
    pub fn all() -> io::Result<Vec<Self>> {
        let pids = fs::read_dir("/proc")?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(pids.filter_map(|pid| Self::read(pid).ok()).filter(|stat| !stat.zombie).collect())
    }

    fn read(pid: u32) -> io::Result<Self> {
        let bytes = fs::read(proc_file(pid, "stat"))?;
        Self::parse(pid, &String::from_utf8_lossy(&bytes)).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// See proc_pid_stat(5). The second field is the program's name, which may hold anything.
    fn parse(pid: u32, text: &str) -> Option<Self> {
        let (name, fields) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = fields.split(' ').collect();
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        // A process whose main thread has exited reads as a zombie while its other threads run.
        let zombie = matches!(*fields.first()?, "Z" | "X") && number(20)? <= 1;
        let id = |field| number(field)?.try_into().ok();
        let (parent, group, session) = (id(4)?, id(5)?, id(6)?);
        Some(Self {
            pid,
            name: name.to_owned(),
            parent,
            group,
            session,
            start: number(22)?,
            zombie,
        })
    }

    pub fn process(&self) -> Process {
        Process { pid: self.pid, start: self.start, boot: BOOT.clone(), namespace: *NAMESPACE }
    }

    /// Whether it was started with `NAME=value` in its environment.
    pub fn has_variable(&self, assignment: &str) -> bool {
        let environment = fs::read(proc_file(self.pid, "environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|entry| entry == assignment.as_bytes())
    }
}

fn proc_file(pid: u32, name: &str) -> PathBuf {
    Path::new("/proc").join(pid.to_string()).join(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_is_judged_with_its_start_time_boot_and_namespace() {
        let me = Process::current().unwrap();
        assert_eq!(me.liveness(), Liveness::Alive);
        assert_eq!(Process { start: me.start + 1, ..me.clone() }.liveness(), Liveness::Dead);
        assert_eq!(Process { boot: "earlier".into(), ..me.clone() }.liveness(), Liveness::Dead);
        assert_eq!(Process { namespace: 1, ..me }.liveness(), Liveness::Unknown);
    }

    #[test]
    fn a_program_name_cannot_shift_the_fields() {
        let text = "7 (a) Z 1 (b) S 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 9001 0";
        let stat = Stat::parse(7, text).unwrap();
        assert_eq!((stat.parent, stat.start, stat.zombie), (42, 9001, false));
    }
}
