//! Keeps hold of all that a program starts.
//!
//! On Linux this process is a subreaper meanwhile: a descendant that forks away or calls `setsid` still
//! ends up as our child. macOS has no such thing, so there members are known by session and by mark.

use std::collections::BTreeSet;
use std::io;
use std::process::Command;

use nix::libc;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

use super::{launch, signals};
use crate::platform::process::{Liveness, Process, Stat};
use crate::platform::tree::{End, OrphanProcesses, Orphaned, end_all, with_descendants};

pub struct Hold {
    root: u32,
    owner: Process,
    /// Children that we had already, and that are no part of the tree.
    bystanders: BTreeSet<u32>,
}

struct Reaped {
    root: Option<End>,
    childless: bool,
}

impl Hold {
    /// A tree here always outlives its owner, and is ended by whoever finds its [`OrphanProcesses`].
    pub fn start(command: &mut Command, owner: &Process, _: Orphaned) -> io::Result<Self> {
        let bystanders = children().map(|stat| stat.pid).collect();
        adopt_orphans(true);
        let root = launch::in_new_session(command).spawn().inspect_err(|_| adopt_orphans(false))?;
        signals::ring_when_it_exits(&root);
        Ok(Self { root: root.id(), owner: owner.clone(), bystanders })
    }

    /// Once, when the first process has ended.
    pub fn root_end(&mut self) -> Option<End> {
        self.reap().root
    }

    pub fn end(self) -> Liveness {
        let tree = end_all(|| self.members());
        adopt_orphans(false);
        tree
    }

    fn reap(&self) -> Reaped {
        let mut root = None;
        loop {
            let (pid, end) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) => (pid, End::Exited(code)),
                Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, End::Signalled(signal as i32)),
                // A child was reaped, but died of a real-time signal, which `nix` cannot name.
                Err(nix::Error::EINVAL) if Process::of(self.root).is_err() => {
                    root.get_or_insert(End::Signalled(0));
                    continue;
                }
                Err(nix::Error::EINVAL | nix::Error::EINTR) => continue,
                other => return Reaped { root, childless: other == Err(nix::Error::ECHILD) },
            };
            if pid.as_raw().unsigned_abs() == self.root {
                root = Some(end);
            }
        }
    }

    fn members(&self) -> Option<Vec<Process>> {
        let childless = self.reap().childless;
        if cfg!(not(target_os = "linux")) {
            let is_marked = OrphanProcesses(&self.owner).mark_test();
            return with_descendants(|stat| stat.session == self.root || is_marked(stat));
        } else if childless {
            return Some(Vec::new());
        }
        let me = std::process::id();
        let ours = |stat: &Stat| stat.parent == me && !self.bystanders.contains(&stat.pid);
        let members = with_descendants(ours)?;
        // A process that keeps forking and exiting can dodge a scan, but not `waitpid`.
        let certain =
            !members.is_empty() || children().any(|stat| self.bystanders.contains(&stat.pid));
        certain.then_some(members)
    }
}

fn children() -> impl Iterator<Item = Stat> {
    let me = std::process::id();
    // Most owners have none, and need not read the whole table to know.
    let table = if is_childless() { Vec::new() } else { Stat::all().unwrap_or_default() };
    table.into_iter().filter(move |stat| stat.parent == me)
}

fn is_childless() -> bool {
    let peek = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeroes are a valid `siginfo_t`, and the call only fills it in.
    let result = unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), peek) };
    result == -1 && nix::Error::last() == nix::Error::ECHILD
}

fn adopt_orphans(_adopt: bool) {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(_adopt);
}
