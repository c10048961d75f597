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
use crate::platform::child;
use crate::platform::process::{Process, Stat};
use crate::platform::tree::with_descendants;

/// A hidden one. With none at all, each console program that it starts would open a window.
pub(super) const OWN_CONSOLE: u32 = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;

/// Windows itself would find `npm.exe`, but not `npm.cmd`.
pub fn program(name: &OsStr) -> OsString {
    let gits = (name == "sh" || name == "bash").then(|| shell_of_git(name)).flatten();
    gits.or_else(|| which::which(name).ok()).map_or_else(|| name.to_owned(), Into::into)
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

/// A process goes on naming a parent that has died.
pub fn may_be_helper(stat: &Stat, of: &Process) -> bool {
    stat.parent == of.pid
}

pub fn end_group(leader: &mut Child, _by_force: bool) {
    with_descendants(|stat| stat.pid == leader.id()).iter().flatten().for_each(Process::kill);
}

pub fn in_new_session(command: &mut Command) -> &mut Command {
    keep_own_streams();
    command.creation_flags(OWN_CONSOLE)
}

/// A child inherits every handle that can be inherited, and whoever reads our output would wait for it.
pub(super) fn keep_own_streams() {
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        // SAFETY: on a handle that is not open, the call only fails.
        unsafe { SetHandleInformation(GetStdHandle(stream), HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Outside the caller's job object, if that allows it.
pub fn detach(command: &mut Command) -> io::Result<Child> {
    keep_own_streams();
    let outside = command.creation_flags(OWN_CONSOLE | CREATE_BREAKAWAY_FROM_JOB).spawn();
    outside.or_else(|_| in_new_session(command).spawn())
}

/// Job objects nest, and only a trial shows whether a child gets out of them all. It never runs.
pub fn can_outlive_caller() -> bool {
    let flags = OWN_CONSOLE | CREATE_BREAKAWAY_FROM_JOB | CREATE_SUSPENDED;
    child::command(child::this_program()).creation_flags(flags).spawn().is_ok_and(|mut trial| {
        let is_held = job::is_in_any(&trial);
        let _ = trial.kill();
        matches!(is_held, Ok(false))
    })
}

pub fn beside(mut helper: Command) -> io::Result<Option<ChildStdin>> {
    Ok(helper.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?.stdin.take())
}

/// No process can become another here, so this one waits, and leaves Ctrl-C to the command.
pub fn hand_over(command: &mut Command) -> io::Error {
    signals::sit_out_interrupts();
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(why) => why,
    }
}

/// A child that has ended leaves nothing to collect.
pub fn reap() {}
