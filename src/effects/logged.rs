//! Runs a command of the project to its end, with its output in a log.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use crate::error::{Code, Error, IoContext, Result};
use crate::platform::clock::Deadline;
use crate::platform::files;
use crate::platform::process::Liveness;
use crate::platform::tree::{End, Tree};
use crate::policy::argv::Argv;
use crate::runtime::Context;

pub struct Ran {
    /// How the command ended, or why it could not start.
    pub end: io::Result<End>,
    /// Dead once every process that the command started is gone.
    pub tree: Liveness,
}

/// Runs the command, and adds its output to the log. Whatever the command leaves running is ended.
pub fn run(
    ctx: &Context,
    argv: &Argv,
    command: io::Result<Command>,
    log: &Path,
    deadline: Deadline,
) -> Result<Ran> {
    let output = append(log, &format!("$ {}", argv.as_typed()))?;
    let tree = command.and_then(|command| Tree::spawn(command, &ctx.me, Box::new(output), None));
    Ok(match tree.map(|tree| tree.finish(deadline)) {
        Ok(finished) => Ran { end: Ok(finished.end), tree: finished.tree },
        Err(why) => Ran { end: Err(why), tree: Liveness::Dead },
    })
}

/// Adds a line to a log, and returns the open file.
pub fn append(log: &Path, line: &str) -> Result<File> {
    files::make_private_dir(files::parent(log))?;
    let mut file = File::options().create(true).append(true).open(log).cannot("create", log)?;
    writeln!(file, "{line}").cannot("write", log)?;
    Ok(file)
}

/// Returns the end of the output in a log of one command, without the line that names the command.
pub fn end_of(log: &Path, bytes: usize) -> String {
    let end = files::tail(log, bytes);
    match end.strip_prefix("$ ") {
        Some(whole) => whole.split_once('\n').unwrap_or_default().1.to_owned(),
        None => end,
    }
}

impl Ran {
    pub fn was_stopped(&self) -> bool {
        matches!(self.end, Ok(End::Interrupted | End::CalledOff))
    }

    /// Says how the command failed, as the end of a sentence. `limit` is the config key of its time limit.
    pub fn failure(&self, limit: &str) -> Option<String> {
        match &self.end {
            Ok(End::Exited(0)) => None,
            Ok(end) => Some(how_it_ended(*end, limit)),
            Err(why) => Some(format!("could not start: {why}")),
        }
    }
}

pub fn how_it_ended(end: End, limit: &str) -> String {
    match end {
        End::Exited(code) => format!("exited with {code}"),
        End::Signalled(signal) => format!("was killed by signal {signal}"),
        End::TimedOut => format!("ran past `{limit}`"),
        End::Interrupted | End::CalledOff => "was stopped".to_owned(),
    }
}

pub fn interrupted() -> Error {
    Code::Interrupted
        .because("stopped on request")
        .hint("nothing is lost; run the command again to carry on")
}
