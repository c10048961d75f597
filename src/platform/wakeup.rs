//! One way to sleep until something happens: a signal arrives, a child exits or a file changes.
//!
//! Every source rings the same bell. A sleeper does not learn which one did; it looks again at
//! whatever it waits for.

use std::path::Path;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

static RINGS: Mutex<u64> = Mutex::new(0);
static RUNG: Condvar = Condvar::new();

/// How often to look when a folder cannot be watched.
const POLL: Duration = Duration::from_millis(50);

/// After such a sleep, a process counts as idle.
const QUIET: Duration = Duration::from_millis(400);

/// Before a sleep this long, an idle process also sheds what its last look brought back in.
const LONG: Duration = Duration::from_millis(1500);

pub fn ring() {
    *RINGS.lock().unwrap_or_else(PoisonError::into_inner) += 1;
    RUNG.notify_all();
}

/// Make the bell first and then look, so that a ring in between is not missed.
pub struct Wakeup {
    heard: u64,
    longest_sleep: Duration,
    /// Whether it has rung since the process last fell quiet.
    was_busy: bool,
    _watcher: Option<RecommendedWatcher>,
}

impl Wakeup {
    pub fn for_signals() -> Self {
        let heard = *RINGS.lock().unwrap_or_else(PoisonError::into_inner);
        Self { heard, was_busy: true, longest_sleep: Duration::from_secs(3600), _watcher: None }
    }

    /// Also rings when a file in `dir` changes.
    pub fn for_changes_in(dir: &Path) -> Self {
        let wakeup = Self::for_signals();
        match watch(dir) {
            Ok(watcher) => Self { _watcher: Some(watcher), ..wakeup },
            Err(_) => Self { longest_sleep: POLL, ..wakeup },
        }
    }

    /// Returns at once if the bell rang since the last call.
    pub fn sleep(&mut self, at_most: Duration) {
        let limit = at_most.min(self.longest_sleep);
        if !self.was_busy && limit >= LONG {
            super::host::shed_pages();
        }
        let rings = RINGS.lock().unwrap_or_else(PoisonError::into_inner);
        let woken = RUNG.wait_timeout_while(rings, limit, |rings| *rings == self.heard);
        let rings = *woken.unwrap_or_else(PoisonError::into_inner).0;
        let has_rung = std::mem::replace(&mut self.heard, rings) != rings;
        self.was_busy |= has_rung;
        if !has_rung && limit >= QUIET && std::mem::take(&mut self.was_busy) {
            super::host::shed_pages();
        }
    }
}

fn watch(dir: &Path) -> notify::Result<RecommendedWatcher> {
    let mut watcher = notify::recommended_watcher(|event: notify::Result<notify::Event>| {
        // A sleeper reads the folder when it wakes, which must not wake it again.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            ring();
        }
    })?;
    watcher.watch(dir, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}
