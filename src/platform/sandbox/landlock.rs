//! Has the Linux kernel refuse a program's writes and signals.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use nix::libc;

use super::Kernel;

/// Returns what this kernel's Landlock can refuse. The first version counts as none, since it forbids
/// every rename between folders, which no build survives.
pub fn support() -> Option<Kernel> {
    let exactly = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let has = |access: AccessFs| exactly().handle_access(access).and_then(Ruleset::create).is_ok();
    has(AccessFs::Refer).then(|| Kernel::Landlock {
        truncation: has(AccessFs::Truncate),
        signals: exactly().scope(Scope::Signal).is_ok(),
    })
}

/// Makes `command` able to write only at or below the `writable` paths, and to signal only its own sandbox.
#[allow(unsafe_code)]
pub fn confine(mut command: Command, writable: &[PathBuf]) -> io::Result<Command> {
    let writes = AccessFs::from_write(ABI::V3);
    // A device node made in a writable folder would lead to the disk itself.
    let rules = path_beneath_rules(writable, writes & !(AccessFs::MakeBlock | AccessFs::MakeChar));
    let made = Ruleset::default()
        .handle_access(writes)
        .and_then(|ruleset| ruleset.scope(Scope::Signal)?.create()?.add_rules(rules));
    let ruleset = Option::<OwnedFd>::from(made.map_err(io::Error::other)?)
        .ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: the closure runs between fork and exec. It makes only system calls, on a
    // descriptor that it owns.
    unsafe {
        command.pre_exec(move || {
            nix::sys::prctl::set_no_new_privs()?;
            let restricted =
                libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0);
            if restricted == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        });
    }
    Ok(command)
}
