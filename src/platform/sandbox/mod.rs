//! Confines a program and all that it starts: it may read anything, and write only where it is told.
//!
//! On Linux, `landlock` refuses the writes. Where the kernel also allows a mount namespace, `mounts`
//! gives the program private copies of folders such as `/tmp`. On macOS `seatbelt` refuses the writes.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
mod seatbelt;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::env::Env;
use super::trace::Trace;
use super::{child, paths};

/// The first argument with which this program starts itself in order to [`enter`] a sandbox.
pub const HELPER: &str = "enter-sandbox";
pub const TMP: &str = "/tmp";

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

/// The means of confinement that this machine's kernel offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Landlock { truncation: bool, signals: bool },
    Seatbelt,
}

impl Kernel {
    pub fn here() -> Option<Self> {
        #[cfg(target_os = "linux")]
        if let Some(landlock) = landlock::support() {
            return Some(landlock);
        }
        (cfg!(target_os = "macos") && Path::new(seatbelt::PROGRAM).exists())
            .then_some(Self::Seatbelt)
    }
}

/// What a program may do with the file system. The paths must hold no links, and a missing one is skipped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    /// Whether every other write is refused. This is false for a program that brings its own sandbox.
    pub refuse_other_writes: bool,
    /// Folders and files whose changes last.
    pub writable: Vec<PathBuf>,
    /// Folders that the program may change freely, while everyone else goes on seeing the original.
    /// This list and the next two need [`has_private_folders`].
    pub private: Vec<PathBuf>,
    /// Paths that stay read-only although they lie in a private folder.
    pub read_only: Vec<PathBuf>,
    /// Folders that look empty.
    pub hidden: Vec<PathBuf>,
    /// An empty folder that takes the changes to the private ones.
    pub changes: PathBuf,
}

/// What the sandbox helper is told, as JSON in its second argument.
#[derive(Serialize, Deserialize)]
struct HelperRequest {
    rules: Rules,
    /// The dynamic loader's variables. The helper must not start with them, or it would run a library of
    /// the worker's before it is confined.
    loader: Vec<(OsString, OsString)>,
}

impl Rules {
    /// Makes a confined command that runs in `dir`, with `env` as its whole environment.
    pub fn command(
        &self,
        dir: &Path,
        program: &Path,
        args: &[String],
        env: &Env,
    ) -> io::Result<Command> {
        if !self.private.is_empty() {
            let (loader, env) = env.partition(|name| name.starts_with("LD_"));
            let loader = loader.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
            let mut helper = helper(&HelperRequest { rules: self.clone(), loader })?;
            child::place(helper.arg(program).args(args), dir, &env);
            return Ok(helper);
        }
        let mut command = if self.refuse_other_writes {
            self.confined(program)?
        } else {
            child::command(program)
        };
        child::place(command.args(args), dir, env);
        Ok(command)
    }

    fn confined(&self, program: &Path) -> io::Result<Command> {
        let writable = self.writable.iter().chain(&self.private).map(PathBuf::as_path);
        let writable = writable.chain(DEVICES.map(Path::new));
        let writable: Vec<PathBuf> = writable.filter_map(|path| paths::real(path).ok()).collect();
        match Kernel::here() {
            #[cfg(target_os = "linux")]
            Some(Kernel::Landlock { .. }) => landlock::confine(child::command(program), &writable),
            Some(Kernel::Seatbelt) => Ok(seatbelt::command(program, &writable)),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

fn helper(request: &HelperRequest) -> io::Result<Command> {
    let mut helper = child::command(child::this_program());
    helper.arg(HELPER).arg(serde_json::to_string(request)?);
    Ok(helper)
}

/// Whether a program can be given private folders here. Some systems let a process begin to make
/// its namespace and refuse it half way, so only a trial can tell. `scratch` is a new folder.
pub fn has_private_folders(scratch: &Path) -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    cfg!(target_os = "linux") && *ANSWER.get_or_init(|| try_private_tmp(scratch).unwrap_or(false))
}

fn try_private_tmp(scratch: &Path) -> io::Result<bool> {
    std::fs::create_dir_all(scratch)?;
    let private = vec![paths::real(TMP)?];
    let rules = Rules { private, changes: scratch.to_owned(), ..Rules::default() };
    let mut helper = helper(&HelperRequest { rules, loader: Vec::new() })?;
    let trace = Trace::start(&helper);
    let status = helper.stdout(Stdio::null()).stderr(Stdio::null()).status();
    trace.exit(status.as_ref().copied());
    Ok(status?.success())
}

/// Does the sandbox helper's work: makes the sandbox, and replaces this process with the program. With
/// no program, it only reports whether it could. This must be called before the process starts a thread.
#[cfg(target_os = "linux")]
pub fn enter(request: &str, program_and_args: &[OsString]) -> io::Result<()> {
    use std::os::unix::process::CommandExt;

    let HelperRequest { rules, loader } = serde_json::from_str(request)?;
    let dir = nix::unistd::getcwd()?;
    let failures = mounts::make(&rules)?;
    let Some((program, args)) = program_and_args.split_first() else {
        return match failures.into_iter().next() {
            Some(failure) => Err(failure),
            None => Ok(()),
        };
    };
    let mut command = if rules.refuse_other_writes {
        mounts::drop_right_to_mount()?;
        rules.confined(program.as_ref())?
    } else {
        child::command(program)
    };
    // The folder is entered again, since a mount may now stand in its place.
    Err(command.args(args).envs(loader).current_dir(dir).stdin(Stdio::inherit()).exec())
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &str, _: &[OsString]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Returns the user's id, which tools put in the names of their files in `/tmp`.
pub fn user_id() -> u32 {
    #[cfg(unix)]
    return nix::unistd::geteuid().as_raw();
    #[cfg(not(unix))]
    0
}

/// Whether this user could write `path`, or make it, were there no sandbox.
pub fn user_may_write(path: &Path) -> bool {
    let nearest = path.ancestors().find(|ancestor| ancestor.exists());
    #[cfg(unix)]
    return nearest
        .is_some_and(|path| nix::unistd::access(path, nix::unistd::AccessFlags::W_OK).is_ok());
    #[cfg(not(unix))]
    nearest.is_some()
}
