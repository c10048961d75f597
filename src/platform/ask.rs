//! Short questions to other programs, which are ended if they take too long.

use std::io::{self, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::clock::Deadline;
use super::files;
use super::lines::{Line, Lines};
use super::os::{launch, signals};
use super::wakeup::Wakeup;

/// What a short question to another program brought back.
pub struct Answer {
    /// None after a signal.
    pub exit: Option<i32>,
    /// Its stdout and stderr together.
    pub output: Vec<u8>,
}

/// Runs a command that should answer at once, and kills it if it does not.
pub fn briefly(command: Command, patience: Duration) -> io::Result<Answer> {
    ask_into(command, patience, None)
}

/// The same, with at most `limit` bytes of its stdout beside the answer, and not in it.
pub fn briefly_apart(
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
    let (mut wakeup, deadline) = (Wakeup::for_signals(), Deadline::after(patience));
    // A file, since a pipe would stay open for as long as any helper that the program starts.
    let mut output = tempfile::tempfile()?;
    let mut child = launch::in_own_group(&mut command)
        .stdout(stdout.unwrap_or(&output).try_clone()?)
        .stderr(output.try_clone()?)
        .spawn()?;
    signals::ring_when_it_exits(&child);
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
        wakeup.sleep(deadline.left());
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
    launch::in_own_group(&mut command)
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
    for (by_force, patience) in [(false, Duration::ZERO), (true, GRACE)] {
        if !await_exit(&mut child, patience) {
            launch::end_group(&mut child, by_force);
        }
    }
    let _ = child.wait();
}
