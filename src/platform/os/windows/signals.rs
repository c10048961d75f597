//! Ctrl-C, a closed console, and a named event by which one lanelog asks another to end.

use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::process::Child;
use std::ptr::null;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use windows_sys::Win32::Foundation::STATUS_STACK_OVERFLOW;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Threading::{
    CreateEventW, EVENT_MODIFY_STATE, GetCurrentProcess, INFINITE, OpenEventW, OpenProcess,
    PROCESS_TERMINATE, SetEvent, TerminateProcess, WaitForSingleObject,
};
use windows_sys::core::BOOL;

use super::{machine, owned, wide};
use crate::platform::wakeup;

static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();

pub fn catch(flag: &Arc<AtomicBool>) {
    FLAG.get_or_init(|| flag.clone());
    // SAFETY: the handler has the signature that the console expects.
    unsafe { SetConsoleCtrlHandler(Some(on_console_event), 1) };
    let Ok(me) = machine::entry(std::process::id()) else { return };
    let name = stop_event_name(me.pid, me.start);
    // SAFETY: the name ends with NUL.
    if let Ok(event) = unsafe { owned(CreateEventW(null(), 1, 0, name.as_ptr())) } {
        // One handle is never closed, so that a second request finds the event too.
        std::mem::forget(event.try_clone());
        when_signalled(event, || _ = interrupt());
    }
}

/// Sets the flag and wakes every sleeper. Returns whether this was the first interrupt.
fn interrupt() -> bool {
    let is_first = FLAG.get().is_some_and(|flag| !flag.swap(true, Ordering::SeqCst));
    wakeup::ring();
    is_first
}

extern "system" fn on_console_event(event: u32) -> BOOL {
    let is_first = interrupt();
    if ![CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event) {
        // The console is closing, and this process is ended as soon as the handler returns.
        std::thread::sleep(Duration::from_secs(30));
    }
    is_first.into()
}

pub(super) fn ignore_interrupts() {
    extern "system" fn handled(_: u32) -> BOOL {
        1
    }
    // SAFETY: the handler has the signature that the console expects.
    unsafe { SetConsoleCtrlHandler(Some(handled), 1) };
}

fn stop_event_name(pid: u32, start: u64) -> Vec<u16> {
    wide(&format!(r"Global\lanelog-stop-{pid}-{start}"))
}

/// Calls `then` on a new thread once an event is set, or a process has exited.
fn when_signalled(object: OwnedHandle, then: fn()) {
    let _ = std::thread::Builder::new().spawn(move || {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(object.as_raw_handle(), INFINITE) };
        then();
    });
}

/// Makes a stack overflow exit with `code`. A failure to allocate cannot be caught on Windows.
pub fn exit_on_abort(code: i32) {
    static CODE: AtomicI32 = AtomicI32::new(0);
    unsafe extern "system" fn on_exception(exception: *mut EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system passes a valid record, and a process may always end itself.
        unsafe {
            if (*(*exception).ExceptionRecord).ExceptionCode == STATUS_STACK_OVERFLOW {
                TerminateProcess(GetCurrentProcess(), CODE.load(Ordering::SeqCst) as u32);
            }
        }
        EXCEPTION_CONTINUE_SEARCH
    }
    CODE.store(code, Ordering::SeqCst);
    // SAFETY: the handler has the signature that the system expects.
    unsafe { AddVectoredExceptionHandler(1, Some(on_exception)) };
}

pub fn wake_when_it_exits(child: &Child) {
    if let Ok(handle) = child.as_handle().try_clone_to_owned() {
        when_signalled(handle, wakeup::ring);
    }
}

/// Asks a process to end. One that does not listen for the request is killed, as it would be by SIGTERM.
pub fn terminate(pid: u32, start: u64) {
    // SAFETY: the name ends with NUL, and the handle is open when it is used.
    let asked = unsafe {
        owned(OpenEventW(EVENT_MODIFY_STATE, 0, stop_event_name(pid, start).as_ptr()))
            .is_ok_and(|event| SetEvent(event.as_raw_handle()) != 0)
    };
    if !asked {
        kill(pid, start);
    }
}

/// Does nothing, since no key suspends a process on Windows.
pub fn resume(_pid: u32) {}

pub fn wake_when_resumed() {}

pub fn kill(pid: u32, start: u64) {
    // SAFETY: the call reads no memory.
    let Ok(open) = (unsafe { owned(OpenProcess(PROCESS_TERMINATE, 0, pid)) }) else {
        return;
    };
    // While the handle is open, the pid cannot pass to another process.
    if machine::entry(pid).is_ok_and(|entry| entry.start == start && !entry.zombie) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(open.as_raw_handle(), 1) };
    }
}

/// Whether no process has this pid. This works even where the process cannot be opened.
pub fn is_gone(pid: u32) -> bool {
    machine::table().is_ok_and(|table| table.iter().all(|entry| entry.pid != pid))
}
