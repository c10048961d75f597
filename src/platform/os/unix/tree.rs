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
use crate::platform::descendants::{End, Orphaned, end_all, is_owned_by, with_descendants};
use crate::platform::process::{Liveness, Process, ProcessEntry};

pub struct TreeHandle {
    root: u32,
    owner: Process,
    /// The children that this process had already, which are not part of the tree.
    bystanders: BTreeSet<u32>,
}

struct Reaped {
    /// How the tree's first process ended, if it was among those collected.
    root: Option<End>,
    childless: bool,
}

impl TreeHandle {
    /// Starts the tree. On Unix a tree always outlives its owner, and recovery ends it.
    pub fn start(command: &mut Command, owner: &Process, _: Orphaned) -> io::Result<Self> {
        let bystanders = children().map(|child| child.pid).collect();
        adopt_orphans(true);
        let root = launch::in_new_session(command).spawn().inspect_err(|_| adopt_orphans(false))?;
        signals::wake_when_it_exits(&root);
        Ok(Self { root: root.id(), owner: owner.clone(), bystanders })
    }

    /// Returns how the first process ended. It does so only once, and returns None at other times.
    pub fn root_end(&mut self) -> Option<End> {
        self.reap().root
    }

    /// Ends every member of the tree, and returns whether any is left.
    pub fn end(self) -> Liveness {
        let tree = end_all(|| self.members());
        adopt_orphans(false);
        tree
    }

    /// Collects every child that has exited.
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

    /// Returns the living members, or None if it is not certain who they are.
    fn members(&self) -> Option<Vec<Process>> {
        let childless = self.reap().childless;
        if cfg!(not(target_os = "linux")) {
            let is_marked = is_owned_by(&self.owner);
            return with_descendants(|entry| entry.session == self.root || is_marked(entry));
        }
        if childless {
            return Some(Vec::new());
        }
        let me = std::process::id();
        let is_ours =
            |entry: &ProcessEntry| entry.parent == me && !self.bystanders.contains(&entry.pid);
        let members = with_descendants(is_ours)?;
        // A process that keeps forking and exiting can dodge a scan, but not `waitpid`, which has just
        // found a child. An empty scan is believed only if a bystander accounts for that child.
        let certain =
            !members.is_empty() || children().any(|child| self.bystanders.contains(&child.pid));
        certain.then_some(members)
    }
}

fn children() -> impl Iterator<Item = ProcessEntry> {
    let me = std::process::id();
    // Most owners have no children, and need not read the whole table to know that.
    let table = if is_childless() { Vec::new() } else { ProcessEntry::all().unwrap_or_default() };
    table.into_iter().filter(move |entry| entry.parent == me)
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
