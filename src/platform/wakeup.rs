//! One way to sleep until something happens: a signal arrives, a child exits or a file is replaced.
//!
//! Every source wakes every sleeper. A sleeper does not learn which source it was, and looks again at
//! whatever it waits for.

use std::path::Path;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use notify::event::{ModifyKind, RenameMode};
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// How many wakeups there have been in this process.
static COUNT: Mutex<u64> = Mutex::new(0);
static COUNT_CHANGED: Condvar = Condvar::new();

/// How often to look when a folder cannot be watched.
const POLL: Duration = Duration::from_millis(50);

/// Wakes every sleeper in this process.
pub fn ring() {
    *COUNT.lock().unwrap_or_else(PoisonError::into_inner) += 1;
    COUNT_CHANGED.notify_all();
}

/// A sleeper. Create it before checking what you wait for, so that a wakeup in between is not missed.
pub struct Wakeup {
    /// The value of `COUNT` when this sleeper last woke.
    seen: u64,
    longest_sleep: Duration,
    _watcher: Option<RecommendedWatcher>,
}

impl Wakeup {
    /// Makes a sleeper that wakes when a signal is caught or a child exits.
    pub fn for_signals() -> Self {
        let seen = *COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        Self { seen, longest_sleep: Duration::from_secs(3600), _watcher: None }
    }

    /// Makes a sleeper that also wakes when a file in `dir` is replaced by a rename, or removed.
    pub fn for_changes_in(dir: &Path) -> Self {
        let wakeup = Self::for_signals();
        match watch(dir) {
            Ok(watcher) => Self { _watcher: Some(watcher), ..wakeup },
            Err(_) => Self { longest_sleep: POLL, ..wakeup },
        }
    }

    /// Sleeps until the next wakeup. Returns at once if there has been one since the last call.
    pub fn sleep(&mut self, at_most: Duration) {
        let limit = at_most.min(self.longest_sleep);
        let count = COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        let woken = COUNT_CHANGED.wait_timeout_while(count, limit, |count| *count == self.seen);
        let (count, _) = woken.unwrap_or_else(PoisonError::into_inner);
        self.seen = *count;
    }
}

fn watch(dir: &Path) -> notify::Result<RecommendedWatcher> {
    let on_event = |event: notify::Result<notify::Event>| {
        // One rename is reported up to three times.
        let is_repeat = matches!(
            event.map(|event| event.kind),
            Ok(EventKind::Modify(ModifyKind::Name(RenameMode::From | RenameMode::Both)))
        );
        if !is_repeat {
            ring();
        }
    };
    // By default the kernel would also report each time that any process opens a file there.
    let kinds = EventKindMask::MODIFY_NAME | EventKindMask::REMOVE;
    let mut watcher = RecommendedWatcher::new(on_event, Config::default().with_event_kinds(kinds))?;
    watcher.watch(dir, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}
