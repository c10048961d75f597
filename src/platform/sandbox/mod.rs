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

/// What this machine's kernel offers.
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

/// What a program may do with the file system. Paths are real paths; a missing one is passed over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    /// Whether every other write is refused. A program that brings its own sandbox sees to that itself.
    pub refuse_other_writes: bool,
    /// Folders and files whose changes last.
    pub writable: Vec<PathBuf>,
    /// Folders that it may change as it likes, while everyone else goes on seeing the original.
    /// This and the two lists below need [`has_private_folders`].
    pub private: Vec<PathBuf>,
    /// What stays closed although it lies in a private folder.
    pub read_only: Vec<PathBuf>,
    /// Folders that look empty.
    pub hidden: Vec<PathBuf>,
    /// An empty folder that takes the changes to the private ones.
    pub changes: PathBuf,
}

/// What the helper process is told.
#[derive(Serialize, Deserialize)]
struct Request {
    rules: Rules,
    /// The loader's variables. The helper must not start with them, or it would run a library of
    /// the worker's before it is confined.
    loader: Vec<(OsString, OsString)>,
}

impl Rules {
    /// A command for `dir`, with `env` as its whole environment.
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
            let mut helper = helper(&Request { rules: self.clone(), loader })?;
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
        let open = self.writable.iter().chain(&self.private).map(PathBuf::as_path);
        let open = open.chain(DEVICES.map(Path::new));
        let open: Vec<PathBuf> = open.filter_map(|path| paths::real(path).ok()).collect();
        match Kernel::here() {
            #[cfg(target_os = "linux")]
            Some(Kernel::Landlock { .. }) => landlock::confine(child::command(program), &open),
            Some(Kernel::Seatbelt) => Ok(seatbelt::command(program, &open)),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

fn helper(request: &Request) -> io::Result<Command> {
    let mut helper = child::command(child::this_program());
    helper.arg(HELPER).arg(serde_json::to_string(request)?);
    Ok(helper)
}

/// Whether a program can be given private folders here. Some systems let a process begin to make
/// its namespace and refuse it half way, so only a trial can tell. `scratch` is a new folder.
pub fn has_private_folders(scratch: &Path) -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let try_it = || -> io::Result<bool> {
        std::fs::create_dir_all(scratch)?;
        let private = vec![paths::real(TMP)?];
        let rules = Rules { private, changes: scratch.to_owned(), ..Rules::default() };
        let mut helper = helper(&Request { rules, loader: Vec::new() })?;
        Ok(helper.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success())
    };
    cfg!(target_os = "linux") && *ANSWER.get_or_init(|| try_it().unwrap_or(false))
}

/// The helper's work: it makes the sandbox, and becomes the program. With no program, it only finds
/// out whether it could. This must be called before the process starts a thread.
#[cfg(target_os = "linux")]
pub fn enter(request: &str, program_and_args: &[OsString]) -> io::Result<()> {
    use std::os::unix::process::CommandExt;

    let Request { rules, loader } = serde_json::from_str(request)?;
    let dir = nix::unistd::getcwd()?;
    let failures = mounts::make(&rules)?;
    let Some((program, args)) = program_and_args.split_first() else {
        return failures.into_iter().next().map_or(Ok(()), Err);
    };
    let mut command = if rules.refuse_other_writes {
        mounts::give_up_the_right()?;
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

/// The number by which tools tell their users' files in `/tmp` apart.
pub fn user_id() -> u32 {
    #[cfg(unix)]
    return nix::unistd::geteuid().as_raw();
    #[cfg(not(unix))]
    0
}

/// Whether this user could write `path`, or make it, were there no sandbox.
pub fn user_may_write(path: &Path) -> bool {
    let nearest = path.ancestors().find(|it| it.exists());
    #[cfg(unix)]
    return nearest
        .is_some_and(|it| nix::unistd::access(it, nix::unistd::AccessFlags::W_OK).is_ok());
    #[cfg(not(unix))]
    nearest.is_some()
}
