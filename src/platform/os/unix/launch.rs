//! Starting a program apart from this process, or in its place.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::platform::child;
use crate::platform::process::{Process, Stat};

pub fn program(name: &OsStr) -> OsString {
    name.to_owned()
}

pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// A daemon that an errand started has its mark too, but leads a session.
pub fn may_be_helper(stat: &Stat, _of: &Process) -> bool {
    stat.group == stat.pid && stat.session != stat.pid
}

pub fn end_group(leader: &mut Child, by_force: bool) {
    if let Ok(group) = leader.id().try_into().map(Pid::from_raw) {
        let _ = killpg(group, if by_force { Signal::SIGKILL } else { Signal::SIGTERM });
    }
}

pub fn in_new_session(command: &mut Command) -> &mut Command {
    // SAFETY: the closure runs between fork and exec. It makes only system calls, which take no
    // lock and allocate nothing.
    unsafe {
        command.pre_exec(|| {
            // A pipe left open by whoever started us must not stay open for as long as the child lives.
            #[cfg(target_os = "linux")]
            nix::libc::syscall(
                nix::libc::SYS_close_range,
                3,
                u32::MAX,
                nix::libc::CLOSE_RANGE_CLOEXEC,
            );
            #[cfg(target_os = "macos")]
            (3..1024)
                .for_each(|fd| _ = nix::libc::fcntl(fd, nix::libc::F_SETFD, nix::libc::FD_CLOEXEC));
            nix::unistd::setsid().map(drop).map_err(io::Error::from)
        })
    }
}

pub fn detach(command: &mut Command) -> io::Result<Child> {
    in_new_session(command).spawn()
}

pub fn can_outlive_caller() -> bool {
    true
}

/// A shell starts it and leaves, so that it is no child of ours.
pub fn beside(helper: Command) -> io::Result<Option<ChildStdin>> {
    let mut shell = child::command("sh");
    shell.args(["-c", r#"exec 3<&0; "$@" <&3 3<&- &"#, "sh"]);
    shell.arg(helper.get_program()).args(helper.get_args());
    shell.envs(helper.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let release = shell.stdin.take();
    shell.wait().map(|_| release)
}

pub fn hand_over(command: &mut Command) -> io::Error {
    command.exec()
}

pub fn reap() {
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|it| it != WaitStatus::StillAlive) {}
}
