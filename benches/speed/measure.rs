//! Timing commands in turn, and printing a row of the table.

use std::fmt;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::{Runs, read};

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
    /// Of the largest process that the command waited for, itself included.
    pub megabytes: f64,
}

/// The sides take turns. The first round warms them up, and the second measures memory.
pub fn race<const N: usize>(rounds: usize, mut sides: [Side; N]) -> [Figure; N] {
    sides.iter_mut().for_each(|side| _ = side(0).time());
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
    pub fn time(mut self) -> f64 {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        self.command
            .stdin(self.stdin.map_or(Stdio::null(), |path| File::open(path).unwrap().into()));
        self.command.stdout(Stdio::null()).stderr(stderr.reopen().unwrap());
        let start = Instant::now();
        let (exit, took) = (self.command.status().unwrap().code(), start.elapsed());
        assert_eq!(exit, Some(self.exit), "{:?}: {}", self.command, read(stderr.path()));
        took.as_secs_f64() * 1000.0
    }

    /// By GNU `time`, since a child of this process would be charged with this one's memory.
    fn peak(self) -> f64 {
        let (report, mut timed) = (tempfile::NamedTempFile::new().unwrap(), Command::new("time"));
        timed.args(["--quiet", "--format=%M", "--output"]).arg(report.path());
        timed.arg(self.command.get_program()).args(self.command.get_args()).env_clear();
        timed.envs(self.command.get_envs().map(|(name, value)| (name, value.unwrap())));
        timed.current_dir(self.command.get_current_dir().unwrap());
        Self { command: timed, ..self }.time();
        read(report.path()).trim().parse::<f64>().unwrap() / 1024.0
    }
}

/// How many git processes of one kind a command starts; of any kind, if `verb` is empty.
pub fn git_calls(mut command: Command, verb: &str) -> usize {
    let trace = tempfile::NamedTempFile::new().unwrap();
    command.env("GIT_TRACE", trace.path()).ran().ok();
    read(trace.path()).matches(&format!("built-in: git {verb}")).count()
}

/// So that no side pays for the files of another.
pub fn settle_disk() {
    Command::new("sync").ran().ok();
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {:.0} MB", span(self.milliseconds), self.megabytes)
    }
}

pub fn span(milliseconds: f64) -> String {
    match milliseconds {
        ..20.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.2} s", milliseconds / 1000.0),
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least so many times as fast.
    Faster(f64),
    /// At most so many times as much.
    Within(f64),
    None,
}

pub fn compare(work: &str, ours: Figure, (name, theirs): (&str, Figure), target: Target) {
    let cells = (ours.to_string(), format!("{name} {theirs}"));
    row(work, cells, ours.milliseconds / theirs.milliseconds, target);
}

/// `share` is ours divided by theirs.
pub fn row(work: &str, (ours, theirs): (String, String), share: f64, target: Target) {
    let (ratio, wanted, is_met) = match target {
        Target::Within(most) => (format!("{share:.2} times"), format!("≤ {most}"), share <= most),
        Target::Faster(least) => (
            format!("{:.1} times as fast", 1.0 / share),
            format!("≥ {least}"),
            1.0 / share >= least,
        ),
        Target::None => (format!("{share:.2} times"), String::new(), true),
    };
    println!(
        "| {work} | {ours} | {theirs} | {ratio} | {wanted}{} |",
        if is_met { "" } else { ", **missed**" }
    );
}

pub fn count(work: &str, what: &str, count: usize, most: usize) {
    println!(
        "| {work} | {count} {what} | | | ≤ {most}{} |",
        if count <= most { "" } else { ", **missed**" }
    );
}
