//! Finds the members of a process tree in the process table, and ends them.
//!
//! Both `tree` and each system's own way of holding a tree are built on this.

use std::collections::BTreeSet;
use std::time::Duration;

use super::clock::Deadline;
use super::process::{Liveness, Process, ProcessEntry};

/// The variable in which every member of a tree carries the [mark](Process::mark) of its owner.
pub const OWNER_VARIABLE: &str = "LANELOG_TREE";
/// How long a tree gets to obey SIGTERM, and then again to vanish after SIGKILL.
pub const GRACE: Duration = Duration::from_secs(3);
/// The pause between two looks at the process table.
pub const RECHECK: Duration = Duration::from_millis(10);

/// Why lanelog stopped waiting for a tree's first process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
    /// The caller's `watch` function asked for the tree to be ended.
    CalledOff,
}

/// What becomes of a tree whose owner dies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Orphaned {
    MayEnd,
    CarriesOn,
}

/// Returns a test for the processes whose environment names `owner` as the owner of their tree.
pub fn is_owned_by(owner: &Process) -> impl Fn(&ProcessEntry) -> bool + use<> {
    let assignment = format!("{OWNER_VARIABLE}={}", owner.mark());
    let owner_start = owner.start;
    move |entry| entry.start >= owner_start && entry.has_variable(&assignment)
}

/// Returns the processes that `is_root` picks and all their descendants, or None if the process
/// table cannot be read.
pub fn with_descendants(is_root: impl Fn(&ProcessEntry) -> bool) -> Option<Vec<Process>> {
    let (mut pending, mut rest): (Vec<_>, Vec<_>) =
        ProcessEntry::all().ok()?.into_iter().partition(is_root);
    let mut found = Vec::new();
    while !pending.is_empty() {
        for parent in std::mem::take(&mut pending) {
            // On Windows an older process may still name the pid's last holder as its parent.
            let is_child = |entry: &mut ProcessEntry| {
                entry.parent == parent.pid && entry.start >= parent.start
            };
            pending.extend(rest.extract_if(.., is_child));
            found.push(parent.process());
        }
    }
    Some(found)
}

/// Asks every member to end, kills those that do not, and returns whether any is left. `members`
/// returns None when it cannot tell who they are.
pub fn end_all(members: impl Fn() -> Option<Vec<Process>>) -> Liveness {
    let kill_at = Deadline::after(GRACE);
    let give_up_at = Deadline::after(2 * GRACE);
    let mut asked = BTreeSet::new();
    loop {
        let left = members();
        match &left {
            Some(left) if left.is_empty() => return Liveness::Dead,
            Some(_) if give_up_at.passed() => return Liveness::Alive,
            None if give_up_at.passed() => return Liveness::Unknown,
            _ => {}
        }
        for process in left.iter().flatten() {
            if kill_at.passed() {
                process.kill();
            } else if asked.insert(process.pid) {
                process.terminate();
            }
        }
        std::thread::sleep(RECHECK);
    }
}
