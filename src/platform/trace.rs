//! Reports the programs that lanelog starts, for `LANELOG_LOG=debug`.
//!
//! A trace holds a program's arguments, how it ended and how long it took. It never holds the
//! program's input or the value of an environment variable.

use std::fmt::Display;
use std::io;
use std::process::{Command, ExitStatus};
use std::time::Instant;

/// One run of a program, whose start has been logged.
pub(super) struct Trace {
    /// The command line, which is left empty when tracing is off.
    line: String,
    started: Instant,
}

impl Trace {
    /// Logs that `command` is about to start.
    pub fn start(command: &Command) -> Self {
        let mut line = String::new();
        if log::log_enabled!(log::Level::Debug) {
            line = command_line(command);
            log::debug!("start {line}");
        }
        Self { line, started: Instant::now() }
    }

    /// Logs what became of the program, and the time since its start.
    pub fn end(&self, outcome: impl Display) {
        log::debug!("{outcome} after {} ms: {}", self.started.elapsed().as_millis(), self.line);
    }

    /// Logs the program's exit status, or the error that kept it from having one.
    pub fn exit(&self, status: Result<ExitStatus, &io::Error>) {
        match status {
            Ok(status) => self.end(status),
            Err(error) => self.end(error),
        }
    }
}

fn command_line(command: &Command) -> String {
    let mut words = vec![command.get_program().to_string_lossy().into_owned()];
    for argument in command.get_args() {
        let argument = without_variables(&argument.to_string_lossy());
        let needs_quotes = argument.is_empty() || argument.contains(char::is_whitespace);
        words.push(if needs_quotes { format!("{argument:?}") } else { argument });
    }
    words.join(" ")
}

/// Shortens the two kinds of argument in which variables are passed to a program: a JSON object, and
/// an assignment such as `NAME=value` or `table.NAME=value`.
fn without_variables(argument: &str) -> String {
    if argument.starts_with("{\"") {
        return "{...}".to_owned();
    }
    let Some((key, _)) = argument.split_once('=') else { return argument.to_owned() };
    let name = key.rsplit('.').next().unwrap_or(key);
    let is_variable = name.contains('_') || !name.contains(char::is_lowercase);
    if is_variable { format!("{key}=...") } else { argument.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_traced_line_has_the_arguments_and_no_variable() {
        let mut command = Command::new("tool");
        command.env("TOKEN", "secret");
        command.args(["-c", "gc.auto=0", "two words", "KEY=secret", "set.http_proxy=secret"]);
        command.arg(r#"{"loader":"secret"}"#);
        assert_eq!(
            command_line(&command),
            r#"tool -c gc.auto=0 "two words" KEY=... set.http_proxy=... {...}"#
        );
    }
}
