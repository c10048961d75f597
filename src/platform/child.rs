//! The one place that prepares child processes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::LazyLock;

use super::env::Env;
use super::os::launch;
use super::process::Process;
use crate::error::{Code, IoContext, Result};

/// Set inside a git hook or alias. Inherited, they would point a child at the wrong repository.
const GIT_LOCATION: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A command that reads no input, and inherits no git location.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(launch::program(program.as_ref()));
    for name in GIT_LOCATION {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// A command for `dir`, against which a relative program such as `./check` is resolved too.
pub fn command_in(dir: &Path, program: &str, args: &[String]) -> Command {
    let mut command = if program.contains(std::path::is_separator) {
        command(dir.join(program))
    } else {
        command(program)
    };
    command.args(args).current_dir(dir).env("PWD", dir);
    command
}

/// Has the command run in `dir`, with `env` as its whole environment, less any git location.
pub fn place(command: &mut Command, dir: &Path, env: &Env) {
    let (_, env) = env.partition(|name| GIT_LOCATION.contains(&name));
    command.env_clear().envs(env.iter()).current_dir(dir).env("PWD", dir);
}

/// For a line that was written for an agent CLI to run. They use bash where there is one.
pub fn users_shell(line: &str) -> Command {
    let mut shell = command(if Path::new("/bin/bash").is_file() { "/bin/bash" } else { "sh" });
    shell.args(["-c", line]);
    shell
}

pub(super) const HELPER: &str = "LANELOG_ERRAND";

/// For a short command that must not be cut off half way. Ctrl-C does not reach it, and if this
/// process is killed, whoever settles its work can find it and wait for it.
pub fn as_helper(command: &mut Command) -> &mut Command {
    static MARK: LazyLock<String> =
        LazyLock::new(|| Process::current().map(|me| me.mark()).unwrap_or_default());
    launch::in_own_group(command).env(HELPER, &*MARK)
}

/// An errand that makes the file `witness` if it succeeds, even should this process die meanwhile.
pub fn witnessed(dir: &Path, program: &str, args: &[String], witness: &Path) -> Command {
    let mut errand = command("sh");
    errand.args(["-c", r#""$@" && : > "$0""#]).arg(witness).arg(program).args(args);
    as_helper(errand.current_dir(dir).env("PWD", dir));
    errand
}

/// Becomes the command, which so has the terminal and gives the exit code. Returns only a failure.
pub fn hand_over(mut command: Command) -> io::Error {
    launch::hand_over(command.stdin(Stdio::inherit()))
}

/// The path of this program, good even if an upgrade has replaced the file since it started.
pub fn this_program() -> PathBuf {
    let on_disk = std::env::current_exe().ok().filter(|path| path.exists());
    let still_open = || Some(PathBuf::from(format!("/proc/{}/exe", std::process::id())));
    on_disk.or_else(|| still_open().filter(|path| path.exists())).unwrap_or_else(installed_program)
}

/// Where other programs find this one. An upgrade may have put a newer one there.
pub fn installed_program() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_default();
    path.to_str()
        .and_then(|text| text.strip_suffix(" (deleted)"))
        .map_or(path.clone(), PathBuf::from)
}

/// Starts the child in a session of its own, out of reach of the terminal and its Ctrl-C.
pub fn in_new_session(command: &mut Command) -> &mut Command {
    launch::in_new_session(command)
}

/// Refuses where what is [detached](detach) would still end with whoever started this process.
pub fn check_can_outlive_caller() -> Result<()> {
    if launch::can_outlive_caller() {
        return Ok(());
    }
    Err(Code::NoBackground
        .because("--bg work would end with the program that started lanelog, whose job object nothing may leave")
        .hint("leave out --bg, or run the command in a terminal of its own"))
}

/// A process that outlives its parent. It waits in [`wait_for_release`] until this is dropped,
/// which gives the parent time to record it, and also happens if the parent dies first.
pub struct Detached {
    pub process: Process,
    _release: Option<ChildStdin>,
}

pub fn detach(mut command: Command, log: &Path) -> Result<Detached> {
    let log = File::options().create(true).append(true).open(log).cannot("create", log)?;
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log);
    let spawned = launch::detach(&mut command);
    let mut child = spawned.cannot("start", Path::new(command.get_program()))?;
    Ok(Detached { process: Process::of(child.id())?, _release: child.stdin.take() })
}

/// Starts a helper that is no child of ours, and so no part of a [`Tree`](super::tree::Tree). It is
/// released when what this returns is dropped.
pub fn beside(helper: Command) -> Result<Option<ChildStdin>> {
    let program = PathBuf::from(helper.get_program());
    launch::beside(helper).cannot("start", &program)
}

/// For a process that detaches many others, at a moment when it waits for none of its children.
pub fn reap() {
    launch::reap();
}

pub fn wait_for_release() {
    let _ = io::stdin().read(&mut [0]);
}
