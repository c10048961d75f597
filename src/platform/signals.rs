//! Turns Ctrl-C, SIGTERM and a closed terminal into a flag, so that work can end in a true state.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};

use super::os::signals;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Makes those signals set the flag that [`interrupted`] reads. A second Ctrl-C still ends the process.
pub fn catch_interrupts() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| signals::catch(&INTERRUPTED));
}

/// Makes [`Process::resume`](super::process::Process::resume) end this process's sleep, on systems that have signals.
pub fn wake_when_resumed() {
    static ONCE: Once = Once::new();
    ONCE.call_once(signals::wake_when_resumed);
}

/// Makes a stack overflow, or a failure to allocate, exit with `code`.
pub fn exit_on_abort(code: i32) {
    signals::exit_on_abort(code);
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}
