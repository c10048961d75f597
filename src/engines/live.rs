//! Follows the usage readings of a job while it runs.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::reading::Parsed;
use super::{Dialect, claude, codex};
use crate::events::{Reading, Source};
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::lines::{Line, Lines};

/// Readings are small, so the lines that hold a worker's output need not be kept or parsed.
const LINE_BYTES: usize = 256 * 1024;

pub enum Sign {
    Reading(Parsed<Reading>),
    /// The CLI says that it is using an API key from this source.
    ApiKey(String),
    /// It is past the point where its start-up hooks run.
    Begun,
}

pub struct Live<'a> {
    dialect: Dialect,
    env: &'a Env,
    events: Tail,
    thread: Option<String>,
    rollout: Option<Tail>,
    /// A resumed thread's rollout has the readings of its earlier turns too.
    since: Timestamp,
}

impl<'a> Live<'a> {
    pub fn new(dialect: Dialect, events: &Path, since: Timestamp, env: &'a Env) -> Self {
        Self {
            dialect,
            env,
            events: Tail::new(events.to_owned()),
            thread: None,
            rollout: None,
            since,
        }
    }

    /// Reports what has come since the last call.
    pub fn catch_up(&mut self, mut report: impl FnMut(Sign)) {
        match self.dialect {
            Dialect::Claude => {
                self.events.read(&["rate_limit_event", "\"init\""], |event| {
                    match (event["type"].as_str(), event["apiKeySource"].as_str()) {
                        (Some("rate_limit_event"), _) => claude::usage::live(event)
                            .map(Sign::Reading)
                            .into_iter()
                            .for_each(&mut report),
                        (Some("system"), source) if event["subtype"] == "init" => {
                            let key = source
                                .filter(|source| *source != "none")
                                .map(|it| Sign::ApiKey(it.to_owned()));
                            key.into_iter().chain([Sign::Begun]).for_each(&mut report);
                        }
                        _ => {}
                    }
                })
            }
            Dialect::Codex => self.follow_codex(report),
            Dialect::Command => {}
        }
    }

    fn follow_codex(&mut self, mut report: impl FnMut(Sign)) {
        self.events.read(&["thread.started", "item.started"], |event| {
            self.thread = self.thread.take().or(event["thread_id"].as_str().map(str::to_owned));
            if event["type"] == "item.started" {
                report(Sign::Begun);
            }
        });
        if let (Some(thread), None) = (&self.thread, &self.rollout) {
            self.rollout = codex::rollout_of(thread, self.env).map(Tail::new);
        }
        if let Some(rollout) = &mut self.rollout {
            rollout.read(&["token_count"], |line| {
                codex::usage::in_rollout_line(line, Source::Job)
                    .filter(|reading| !reading.as_ref().is_ok_and(|it| it.at < self.since))
                    .map(Sign::Reading)
                    .into_iter()
                    .for_each(&mut report);
            });
        }
    }
}

/// A file of JSON lines that grows, and may not exist yet.
struct Tail {
    path: PathBuf,
    lines: Option<Lines<File>>,
}

impl Tail {
    fn new(path: PathBuf) -> Self {
        Self { path, lines: None }
    }

    /// Visits the new lines that hold one of `words`.
    fn read(&mut self, words: &[&str], mut visit: impl FnMut(&Value)) {
        if self.lines.is_none() {
            self.lines = File::open(&self.path).ok().map(|file| Lines::new(file, LINE_BYTES));
        }
        let Some(lines) = &mut self.lines else { return };
        // A flood must not keep the supervisor from its other duties.
        let mut left = self.path.metadata().map_or(0, |meta| meta.len());
        while left > 0
            && let Ok(Some(line)) = lines.read()
        {
            left = left.saturating_sub(if let Line::Whole(line) = line {
                line.len() + 1
            } else {
                LINE_BYTES
            } as u64);

            if let Line::Whole(line) = line
                && str::from_utf8(line)
                    .is_ok_and(|text| words.iter().any(|word| text.contains(word)))
                && let Ok(value) = serde_json::from_slice(line)
            {
                visit(&value);
            }
        }
    }
}
