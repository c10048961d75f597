//! Prepares child processes. Every command starts out here, so that none inherits git's location.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::LazyLock;

use super::env::Env;
use super::os::launch;
use super::process::Process;
use super::trace::Trace;
use crate::error::{Code, IoContext, Result};

/// Git sets these inside a hook or alias. A child that inherited them would use the wrong repository.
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

/// Makes a command that reads no input, and inherits no git location.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(launch::program(program.as_ref()));
    for name in GIT_LOCATION {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// Makes a command that runs in `dir`. A relative program such as `./check` is looked for there.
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

/// Makes a command for a shell line that was written for an agent CLI. Those use bash where there is one.
pub fn users_shell(line: &str) -> Command {
    let mut shell = command(if Path::new("/bin/bash").is_file() { "/bin/bash" } else { "sh" });
    shell.args(["-c", line]);
    shell
}

/// The variable in which a helper process carries the [mark](Process::mark) of its parent.
pub(super) const HELPER_VARIABLE: &str = "LANELOG_ERRAND";

/// Makes a short command a helper process, which is never cut off half way. Ctrl-C does not reach a
/// helper, and if this process is killed, recovery can find the helper and wait for it.
pub fn as_helper(command: &mut Command) -> &mut Command {
    static MARK: LazyLock<String> =
        LazyLock::new(|| Process::current().map(|me| me.mark()).unwrap_or_default());
    launch::in_own_group(command).env(HELPER_VARIABLE, &*MARK)
}

/// Makes a helper process that creates the file `witness` if it succeeds, even if this process has died.
pub fn witnessed(dir: &Path, program: &str, args: &[String], witness: &Path) -> Command {
    let mut helper = command("sh");
    helper.args(["-c", r#""$@" && : > "$0""#]).arg(witness).arg(program).args(args);
    as_helper(helper.current_dir(dir).env("PWD", dir));
    helper
}

/// Replaces this process with the command, which gets the terminal. Returns only if that fails.
pub fn hand_over(mut command: Command) -> io::Error {
    Trace::start(&command);
    launch::hand_over(command.stdin(Stdio::inherit()))
}

/// Returns a path that runs this very build, even if an upgrade has replaced the file since it started.
pub fn this_program() -> PathBuf {
    if let Ok(path) = std::env::current_exe()
        && path.exists()
    {
        return path;
    }
    let still_open = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    if still_open.exists() { still_open } else { installed_program() }
}

/// Returns the path at which lanelog is installed. An upgrade may have put a newer build there.
pub fn installed_program() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_default();
    // Linux adds this suffix once the file has been replaced.
    match path.to_str().and_then(|text| text.strip_suffix(" (deleted)")) {
        Some(original) => original.into(),
        None => path,
    }
}

/// Starts the child in a session of its own, out of reach of the terminal and its Ctrl-C.
pub fn in_new_session(command: &mut Command) -> &mut Command {
    launch::in_new_session(command)
}

/// Fails if a [detached](detach) process would still end with whatever started lanelog.
pub fn check_can_outlive_caller() -> Result<()> {
    if launch::can_outlive_caller(|| command(this_program())) {
        return Ok(());
    }
    Err(Code::NoBackground
        .because("--bg work would end with the program that started lanelog, whose job object nothing may leave")
        .hint("leave out --bg, or run the command in a terminal of its own"))
}

/// A process that outlives its parent. The process waits in [`wait_for_release`] until this value is
/// dropped or the parent dies, which gives the parent time to record it.
pub struct Detached {
    pub process: Process,
    _release: Option<ChildStdin>,
}

/// Starts a process that outlives this one, and appends its stderr to the file `log`.
pub fn detach(mut command: Command, log: &Path) -> Result<Detached> {
    let log = File::options().create(true).append(true).open(log).cannot("create", log)?;
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log);
    let trace = Trace::start(&command);
    let spawned = launch::detach(&mut command).inspect_err(|error| trace.end(error));
    let mut child = spawned.cannot("start", Path::new(command.get_program()))?;
    trace.end(format_args!("detached as process {}", child.id()));
    Ok(Detached { process: Process::of(child.id())?, _release: child.stdin.take() })
}

/// Starts a process that is not our child, and so not part of a [`Tree`](super::tree::Tree). Dropping the
/// returned pipe ends that process's [`wait_for_release`].
pub fn beside(helper: Command) -> Result<Option<ChildStdin>> {
    let program = PathBuf::from(helper.get_program());
    Trace::start(&helper);
    launch::beside(helper).cannot("start", &program)
}

/// Collects every child that has exited. The caller must not be waiting for any child of its own.
pub fn reap() {
    launch::reap();
}

/// Blocks until the parent closes this process's stdin, or dies.
pub fn wait_for_release() {
    let _ = io::stdin().read(&mut [0]);
}
