//! Sends signals, and turns those that arrive into a flag and a wakeup.

use std::process::Child;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};

use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;
use signal_hook::consts::{SIGABRT, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::platform::wakeup;

pub fn catch(flag: &Arc<AtomicBool>) {
    // Registering fails only for a signal that cannot be caught.
    let _ = signal_hook::flag::register_conditional_default(SIGINT, flag.clone());
    let caught =
        if hangups_are_ignored() { &[SIGINT, SIGTERM][..] } else { &[SIGINT, SIGTERM, SIGHUP] };
    for &signal in caught {
        let _ = signal_hook::flag::register(signal, flag.clone());
    }
    wake_on(caught);
}

/// Whether SIGHUP was ignored when this process started, as under `nohup`. It must then stay ignored.
fn hangups_are_ignored() -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: nix::libc::sigaction = std::mem::zeroed();
        nix::libc::sigaction(SIGHUP, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == nix::libc::SIG_IGN
    }
}

pub fn exit_on_abort(code: i32) {
    let _ = signal_hook::flag::register_conditional_shutdown(SIGABRT, code, Arc::new(true.into()));
}

/// Wakes every sleeper when a child exits. Check the child afterwards, since it may have exited already.
pub fn wake_when_it_exits(_: &Child) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| wake_on(&[SIGCHLD]));
}

pub fn wake_when_resumed() {
    wake_on(&[SIGCONT]);
}

/// Wakes every sleeper on each of these signals. If that cannot be set up, sleepers wake at their deadlines.
fn wake_on(signals: &[i32]) {
    let Ok(mut signals) = Signals::new(signals) else { return };
    let _ = std::thread::Builder::new().spawn(move || {
        for _ in signals.forever() {
            wakeup::ring();
        }
    });
}

pub fn terminate(pid: u32, _start: u64) {
    let _ = send(pid, Some(Signal::SIGTERM));
    // A suspended process acts on the request only once it runs again.
    resume(pid);
}

pub fn resume(pid: u32) {
    let _ = send(pid, Some(Signal::SIGCONT));
}

pub fn kill(pid: u32, _start: u64) {
    let _ = send(pid, Some(Signal::SIGKILL));
}

/// Whether no process has this pid. This works even where the process's entry cannot be read.
pub fn is_gone(pid: u32) -> bool {
    send(pid, None) == Err(nix::Error::ESRCH)
}

fn send(pid: u32, signal: Option<Signal>) -> nix::Result<()> {
    // Zero and negative pids would address whole process groups.
    let pid = i32::try_from(pid).ok().filter(|pid| *pid > 0).ok_or(nix::Error::ESRCH)?;
    signal::kill(Pid::from_raw(pid), signal)
}
