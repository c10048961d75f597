//! Turns Ctrl-C, SIGTERM and a closed terminal into a flag, so that work can end in a true state.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};

use signal_hook::consts::{SIGABRT, SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::bell;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on these only set the flag. A second Ctrl-C ends the process.
pub fn catch_interrupts() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Registering fails only for a signal that cannot be caught.
        let _ = signal_hook::flag::register_conditional_default(SIGINT, INTERRUPTED.clone());
        let caught =
            if hangups_are_ignored() { &[SIGINT, SIGTERM][..] } else { &[SIGINT, SIGTERM, SIGHUP] };
        for &signal in caught {
            let _ = signal_hook::flag::register(signal, INTERRUPTED.clone());
        }
        ring_on(caught);
    });
}

/// As under `nohup`, whose whole purpose is that the command carries on.
#[allow(unsafe_code)]
fn hangups_are_ignored() -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: nix::libc::sigaction = std::mem::zeroed();
        nix::libc::sigaction(SIGHUP, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == nix::libc::SIG_IGN
    }
}

/// From now on a stack overflow, or a failure to allocate, exits with `code`.
pub fn exit_on_abort(code: i32) {
    let _ = signal_hook::flag::register_conditional_shutdown(SIGABRT, code, Arc::new(true.into()));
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
