//! Turns Ctrl-C and SIGTERM into a flag, so that work in progress can end in a true state.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};

use signal_hook::consts::{SIGCHLD, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::bell;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the first Ctrl-C or any SIGTERM only sets the flag. A second Ctrl-C ends the process.
pub fn catch_interrupts() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Registering fails only for a signal that cannot be caught.
        let _ = signal_hook::flag::register_conditional_default(SIGINT, INTERRUPTED.clone());
        for signal in [SIGINT, SIGTERM] {
            let _ = signal_hook::flag::register(signal, INTERRUPTED.clone());
        }
        ring_on(&[SIGINT, SIGTERM]);
    });
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

pub(super) fn ring_when_a_child_exits() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| ring_on(&[SIGCHLD]));
}

/// If this fails, sleepers still wake at their own deadlines.
fn ring_on(signals: &[i32]) {
    if let Ok(mut signals) = Signals::new(signals) {
        let _ =
            std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| bell::ring()));
    }
}
