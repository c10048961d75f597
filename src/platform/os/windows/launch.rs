//! Finding a program, and starting it apart from this process.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE,
};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED,
};

use super::{job, signals};
use crate::platform::descendants::with_descendants;
use crate::platform::os::readings::ProcessEntry;

/// The flags that give a child a hidden console. With no console, each program that it started would
/// open a window.
pub(super) const OWN_CONSOLE: u32 = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;

/// Finds a program on `PATH`. Windows itself would find `npm.exe`, but not `npm.cmd`.
pub fn program(name: &OsStr) -> OsString {
    if (name == "sh" || name == "bash")
        && let Some(shell) = shell_of_git(name)
    {
        return shell.into();
    }
    which::which(name).map_or_else(|_| name.to_owned(), Into::into)
}

/// Git for Windows brings a shell, but leaves it off `PATH`, where `bash` may lead into WSL.
fn shell_of_git(name: &OsStr) -> Option<PathBuf> {
    let git = which::which("git").ok()?;
    let shells =
        git.ancestors().take(4).map(|top| top.join("bin").join(name).with_extension("exe"));
    shells.into_iter().find(|shell| shell.is_file())
}

pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// Whether the process is a child of `parent`. On Windows a process goes on naming a parent that has died.
pub fn may_be_helper(entry: &ProcessEntry, parent: u32) -> bool {
    entry.parent == parent
}

/// Kills the group, since Windows has no way to ask it to end.
pub fn terminate_group(leader: &Child) {
    kill_group(leader);
}

pub fn kill_group(leader: &Child) {
    for process in with_descendants(|entry| entry.pid == leader.id()).unwrap_or_default() {
        process.kill();
    }
}

pub fn in_new_session(command: &mut Command) -> &mut Command {
    keep_own_streams();
    command.creation_flags(OWN_CONSOLE)
}

/// Keeps children from inheriting our standard streams. Whoever reads our output would wait for them too.
pub(super) fn keep_own_streams() {
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        // SAFETY: on a handle that is not open, the call only fails.
        unsafe { SetHandleInformation(GetStdHandle(stream), HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Starts the command outside the caller's job object, or inside it if that lets nothing leave.
pub fn detach(command: &mut Command) -> io::Result<Child> {
    keep_own_streams();
    let outside = command.creation_flags(OWN_CONSOLE | CREATE_BREAKAWAY_FROM_JOB).spawn();
    outside.or_else(|_| in_new_session(command).spawn())
}

/// Whether a child can leave every job object that this process is in. Job objects nest, so only a
/// trial can tell. The `probe` is started suspended, and never runs.
pub fn can_outlive_caller(probe: impl FnOnce() -> Command) -> bool {
    let flags = OWN_CONSOLE | CREATE_BREAKAWAY_FROM_JOB | CREATE_SUSPENDED;
    let Ok(mut child) = probe().creation_flags(flags).spawn() else { return false };
    let is_held = job::is_in_any(&child);
    let _ = child.kill();
    matches!(is_held, Ok(false))
}

pub fn beside(mut helper: Command) -> io::Result<Option<ChildStdin>> {
    Ok(helper.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?.stdin.take())
}

/// Runs the command and exits with its code, since Windows has no `exec`. Ctrl-C is left to the command.
pub fn hand_over(command: &mut Command) -> io::Error {
    signals::ignore_interrupts();
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(why) => why,
    }
}

/// Does nothing, since a child that has ended on Windows leaves nothing to collect.
pub fn reap() {}
