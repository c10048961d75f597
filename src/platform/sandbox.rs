//! Confines a program and all that it starts: it may read anything, and write only where it is told.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::child;
use crate::platform::paths;

const SEATBELT: &str = "/usr/bin/sandbox-exec";
const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

/// What this machine's kernel offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Landlock { truncation: bool, signals: bool },
    Seatbelt,
}

impl Kernel {
    pub fn here() -> Option<Self> {
        #[cfg(target_os = "linux")]
        if let Some(landlock) = linux::support() {
            return Some(landlock);
        }
        (cfg!(target_os = "macos") && Path::new(SEATBELT).exists()).then_some(Self::Seatbelt)
    }

    /// As [`child::command_in`]. Each of `writable` is a folder or a file; one that is missing is passed over.
    pub fn command_in(
        self,
        dir: &Path,
        program: &str,
        args: &[String],
        writable: &[PathBuf],
    ) -> io::Result<Command> {
        let paths = writable.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new));
        let paths: Vec<PathBuf> = paths.filter_map(|path| paths::real(path).ok()).collect();
        let plain = child::command_in(dir, program, args);
        #[cfg(target_os = "linux")]
        if let Self::Landlock { .. } = self {
            return linux::confine(plain, &paths);
        }
        let mut command =
            child::command_in(dir, SEATBELT, &["-p".to_owned(), profile(paths.len())]);
        for (index, path) in paths.iter().enumerate() {
            command.arg("-D").arg(format!("P{index}={}", path.display()));
        }
        command.arg("--").arg(plain.get_program()).args(args);
        Ok(command)
    }
}

/// The paths come as parameters, so that no name has to be quoted.
fn profile(paths: usize) -> String {
    let allowed: String =
        (0..paths).map(|index| format!(" (subpath (param \"P{index}\"))")).collect();
    format!(
        "(version 1) (allow default) (deny file-write*) \
         (allow file-write* (subpath \"/dev/fd\") (regex #\"^/dev/ttys\"){allowed}) \
         (deny signal) (allow signal (target same-sandbox))"
    )
}

#[cfg(target_os = "linux")]
mod linux {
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

    /// The first version forbids every rename between folders, which no build survives.
    pub fn support() -> Option<Kernel> {
        let exactly = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let has =
            |access: AccessFs| exactly().handle_access(access).and_then(Ruleset::create).is_ok();
        has(AccessFs::Refer).then(|| Kernel::Landlock {
            truncation: has(AccessFs::Truncate),
            signals: exactly().scope(Scope::Signal).is_ok(),
        })
    }

    #[allow(unsafe_code)]
    pub fn confine(mut command: Command, writable: &[PathBuf]) -> io::Result<Command> {
        let writes = AccessFs::from_write(ABI::V3);
        // A device node made in a writable folder would lead to the disk itself.
        let rules =
            path_beneath_rules(writable, writes & !(AccessFs::MakeBlock | AccessFs::MakeChar));
        let made = Ruleset::default()
            .handle_access(writes)
            .and_then(|it| it.scope(Scope::Signal)?.create()?.add_rules(rules));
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
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reaches_seatbelt_as_a_parameter_and_never_as_profile_text() {
        let top = tempfile::tempdir().unwrap();
        let odd = paths::real(top.path()).unwrap().join("a\") (allow default");
        std::fs::create_dir(&odd).unwrap();
        let command = Kernel::Seatbelt
            .command_in(top.path(), "make", &["-j".into()], std::slice::from_ref(&odd))
            .unwrap();
        let args: Vec<_> = command.get_args().map(|arg| arg.to_str().unwrap()).collect();
        assert!(args[1].contains("(param \"P0\")") && !args[1].contains("a\")"));
        assert_eq!(args[3], format!("P0={}", odd.display()));
        assert_eq!(args[args.len() - 3..], ["--", "make", "-j"]);
    }
}
