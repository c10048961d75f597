//! Timing commands in turn, and printing a row of the table.

use std::fmt;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::{Runs, read};

/// A command to time, with its input and the exit code that it must give.
pub struct Step {
    pub command: Command,
    pub stdin: Option<PathBuf>,
    pub exit: i32,
}

impl From<Command> for Step {
    fn from(command: Command) -> Self {
        Self { command, stdin: None, exit: 0 }
    }
}

/// Prepares a round, untimed, and returns what to time.
pub type Side<'a> = &'a mut dyn FnMut(usize) -> Step;

#[derive(Clone, Copy)]
pub struct Figure {
    pub milliseconds: f64,
    /// The peak memory of the largest process that the command waited for, itself included.
    pub megabytes: f64,
}

/// Times the sides in turn, and returns each one's median. Two more rounds come first: one to warm up,
/// and one to measure memory.
pub fn race<const N: usize>(rounds: usize, mut sides: [Side; N]) -> [Figure; N] {
    for side in &mut sides {
        side(0).time();
    }
    let megabytes = sides.each_mut().map(|side| side(1).peak());
    let times: Vec<[f64; N]> =
        (2..rounds + 2).map(|round| sides.each_mut().map(|side| side(round).time())).collect();
    std::array::from_fn(|side| Figure {
        milliseconds: median(times.iter().map(|round| round[side]).collect()),
        megabytes: megabytes[side],
    })
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Step {
    /// Runs the command, and returns how many milliseconds it took.
    pub fn time(mut self) -> f64 {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        self.command
            .stdin(self.stdin.map_or(Stdio::null(), |path| File::open(path).unwrap().into()));
        self.command.stdout(Stdio::null()).stderr(stderr.reopen().unwrap());
        let start = Instant::now();
        let exit = self.command.status().unwrap().code();
        let took = start.elapsed();
        assert_eq!(exit, Some(self.exit), "{:?}: {}", self.command, read(stderr.path()));
        took.as_secs_f64() * 1000.0
    }

    /// Runs the command, and returns its peak memory in megabytes. GNU `time` measures that, since a child
    /// of this process would be charged with this process's memory.
    fn peak(self) -> f64 {
        let report = tempfile::NamedTempFile::new().unwrap();
        let mut timed = Command::new("time");
        timed.args(["--quiet", "--format=%M", "--output"]).arg(report.path());
        timed.arg(self.command.get_program()).args(self.command.get_args()).env_clear();
        timed.envs(self.command.get_envs().map(|(name, value)| (name, value.unwrap())));
        timed.current_dir(self.command.get_current_dir().unwrap());
        Self { command: timed, ..self }.time();
        read(report.path()).trim().parse::<f64>().unwrap() / 1024.0
    }
}

/// Counts the `git VERB` processes that a command starts. An empty `verb` counts them all.
pub fn git_calls(mut command: Command, verb: &str) -> usize {
    let trace = tempfile::NamedTempFile::new().unwrap();
    command.env("GIT_TRACE", trace.path()).ran().ok();
    read(trace.path()).matches(&format!("built-in: git {verb}")).count()
}

/// Flushes pending writes, so that no side pays for the files of another.
pub fn sync_disk() {
    Command::new("sync").ran().ok();
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {:.0} MB", format_time(self.milliseconds), self.megabytes)
    }
}

pub fn format_time(milliseconds: f64) -> String {
    match milliseconds {
        ..20.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.2} s", milliseconds / 1000.0),
    }
}

/// Prints a row that compares lanelog's time with that of `name`.
pub fn compare(work: &str, ours: Figure, name: &str, theirs: Figure) {
    let share = ours.milliseconds / theirs.milliseconds;
    row(work, &ours.to_string(), &format!("{name} {theirs}"), share);
}

/// Prints a row of the table. `share` is our figure divided by theirs.
pub fn row(work: &str, ours: &str, theirs: &str, share: f64) {
    let ratio = if share < 0.5 { format!("1/{:.1}", 1.0 / share) } else { format!("{share:.2}") };
    println!("| {work} | {ours} | {theirs} | {ratio} |");
}

/// Prints a row for a figure that has nothing beside it.
pub fn alone(work: &str, ours: &str) {
    println!("| {work} | {ours} | | |");
}
