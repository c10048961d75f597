//! The one place that prepares child processes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use super::bell::Bell;
use super::clock::Deadline;
use super::lines::{Line, Lines};
use super::process::Process;
use super::{files, signals};
use crate::error::{IoContext, Result};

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
    let mut command = Command::new(program);
    for name in GIT_LOCATION {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// A command for `dir`, against which a relative program such as `./check` is resolved too.
pub fn command_in(dir: &Path, program: &str, args: &[String]) -> Command {
    let mut command =
        if program.contains('/') { command(dir.join(program)) } else { command(program) };
    command.args(args).current_dir(dir).env("PWD", dir);
    command
}

/// For a line that was written for an agent CLI to run. They use bash where there is one.
pub fn users_shell(line: &str) -> Command {
    let mut shell = command(if Path::new("/bin/bash").is_file() { "/bin/bash" } else { "sh" });
    shell.args(["-c", line]);
    shell
}

pub(super) const ERRAND: &str = "LANELOG_ERRAND";

/// For a short command that must not be cut off half way. Ctrl-C does not reach it, and if this
/// process is killed, whoever settles its work can find it and wait for it.
pub fn as_errand(command: &mut Command) -> &mut Command {
    static MARK: LazyLock<String> =
        LazyLock::new(|| Process::current().map(|me| me.mark()).unwrap_or_default());
    command.process_group(0).env(ERRAND, &*MARK)
}

/// An errand that makes the file `witness` if it succeeds, even should this process die meanwhile.
pub fn witnessed(dir: &Path, program: &str, args: &[String], witness: &Path) -> Command {
    let mut errand = command("sh");
    errand.args(["-c", r#""$@" && : > "$0""#]).arg(witness).arg(program).args(args);
    as_errand(errand.current_dir(dir).env("PWD", dir));
    errand
}

/// Becomes the command, which so has the terminal and gives the exit code. Returns only a failure.
pub fn hand_over(mut command: Command) -> io::Error {
    command.stdin(Stdio::inherit()).exec()
}

/// The path of this program, good even if an upgrade has replaced the file since it started.
pub fn this_program() -> PathBuf {
    let on_disk = std::env::current_exe().ok().filter(|path| path.exists());
    on_disk.unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()).into())
}

/// Where other programs find this one. An upgrade may have put a newer one there.
pub fn installed_program() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_default();
    path.to_str()
        .and_then(|text| text.strip_suffix(" (deleted)"))
        .map_or(path.clone(), PathBuf::from)
}

/// Starts the child in a session of its own, out of reach of the terminal and its Ctrl-C.
#[allow(unsafe_code)]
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
            nix::unistd::setsid().map(drop).map_err(io::Error::from)
        })
    }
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
    let spawned = in_new_session(&mut command).spawn();
    let mut child = spawned.cannot("start", Path::new(command.get_program()))?;
    Ok(Detached { process: Process::of(child.id())?, _release: child.stdin.take() })
}

/// Starts a helper that is no child of ours, and so no part of a [`Tree`](super::tree::Tree). It is
/// released when what this returns is dropped.
pub fn beside(helper: &Command) -> Result<Option<ChildStdin>> {
    let mut shell = command("sh");
    shell
        .args(["-c", r#"exec 3<&0; "$@" <&3 3<&- &"#, "sh"])
        .arg(helper.get_program())
        .args(helper.get_args());
    shell.envs(helper.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut shell = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .cannot("start", Path::new("sh"))?;
    let release = shell.stdin.take();
    shell.wait().cannot("wait for", Path::new("sh")).map(|_| release)
}

/// For a process that detaches many others, at a moment when it waits for none of its children.
pub fn reap() {
    use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|it| it != WaitStatus::StillAlive) {}
}

pub fn wait_for_release() {
    let _ = io::stdin().read(&mut [0]);
}

/// What a short question to another program brought back.
pub struct Answer {
    /// None after a signal.
    pub exit: Option<i32>,
    /// Its stdout and stderr together.
    pub output: Vec<u8>,
}

/// Runs a command that should answer at once, and kills it if it does not.
pub fn ask(command: Command, patience: Duration) -> io::Result<Answer> {
    ask_into(command, patience, None)
}

/// The same, with at most `limit` bytes of its stdout beside the answer, and not in it.
pub fn ask_apart(
    command: Command,
    patience: Duration,
    limit: usize,
) -> io::Result<(Answer, Vec<u8>)> {
    let mut stdout = tempfile::tempfile()?;
    let answer = ask_into(command, patience, Some(&stdout))?;
    stdout.rewind()?;
    Ok((answer, files::read_capped(stdout, limit)?))
}

fn ask_into(
    mut command: Command,
    patience: Duration,
    stdout: Option<&std::fs::File>,
) -> io::Result<Answer> {
    signals::ring_when_a_child_exits();
    let (mut bell, deadline) = (Bell::for_signals(), Deadline::after(patience));
    // A file, since a pipe would stay open for as long as any helper that the program starts.
    let mut output = tempfile::tempfile()?;
    let mut child = command
        .process_group(0)
        .stdout(stdout.unwrap_or(&output).try_clone()?)
        .stderr(output.try_clone()?)
        .spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            output.rewind()?;
            return Ok(Answer {
                exit: status.code(),
                output: files::read_capped(output, 1 << 16)?,
            });
        }
        if deadline.passed() {
            end_group(child);
            return Err(io::ErrorKind::TimedOut.into());
        }
        bell.sleep(deadline.left());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stdin {
    Closed,
    /// Until the answer has come.
    KeptOpen,
}

/// Puts a short question to a program, and returns the first line that `answer` makes something of.
pub fn converse<T: Send + 'static>(
    mut command: Command,
    (question, stdin): (&str, Stdin),
    patience: Duration,
    answer: impl Fn(&[u8]) -> Option<T> + Send + 'static,
) -> io::Result<T> {
    const LINE_BYTES: usize = 1 << 20;
    let mut complaints = tempfile::tempfile()?;
    command
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(complaints.try_clone()?);
    let mut child = command.spawn()?;
    // A program that leaves without reading is judged by what it says.
    let _ = child.stdin.as_mut().map(|input| input.write_all(question.as_bytes()));
    let (input, output) =
        (child.stdin.take().filter(|_| stdin == Stdin::KeptOpen), child.stdout.take());
    let (sender, answers) = mpsc::channel();
    let reader = std::thread::Builder::new().spawn(move || {
        let Some(mut lines) = output.map(|output| Lines::new(output, LINE_BYTES)) else { return };
        let pass_on = |line: Line| {
            if let Line::Whole(line) = line {
                answer(line).into_iter().for_each(|it| drop(sender.send(it)));
            }
        };
        // It reads on after the answer, so that the program never blocks on a full pipe.
        while let Ok(Some(line)) = lines.read() {
            pass_on(line);
        }
        lines.unfinished().into_iter().for_each(pass_on);
    });
    let answered = reader.map(|_| answers.recv_timeout(patience));
    drop(input);
    // It may be renewing its login, and must not be cut off in the middle of that.
    await_exit(&mut child, if matches!(answered, Ok(Ok(_))) { GRACE } else { Duration::ZERO });
    end_group(child);
    answered?.or_else(|why| {
        complaints.rewind()?;
        let said = String::from_utf8_lossy(&files::read_capped(complaints, 1 << 16)?).into_owned();
        Err(io::Error::other(match (why, said.lines().rfind(|line| !line.trim().is_empty())) {
            (mpsc::RecvTimeoutError::Timeout, _) => {
                format!("no answer in {} s", patience.as_secs())
            }
            (_, Some(said)) => said.to_owned(),
            (_, None) => "it exited without an answer".to_owned(),
        }))
    })
}

const GRACE: Duration = Duration::from_secs(2);

/// False if it is still running.
fn await_exit(child: &mut Child, patience: Duration) -> bool {
    let deadline = Deadline::after(patience);
    while matches!(child.try_wait(), Ok(None)) {
        if deadline.passed() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}

/// Ends a child that leads a process group, with that group, unless it has left by itself.
fn end_group(mut child: Child) {
    use nix::sys::signal::{Signal, killpg};
    let Ok(group) = child.id().try_into().map(nix::unistd::Pid::from_raw) else { return };
    for (signal, patience) in [(Signal::SIGTERM, Duration::ZERO), (Signal::SIGKILL, GRACE)] {
        if !await_exit(&mut child, patience) {
            let _ = killpg(group, signal);
        }
    }
    let _ = child.wait();
}
