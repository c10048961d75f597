//! Any other program. Its stdout is its final message, and its exit code is its ending.

use std::fs::File;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::observed::Activity;
use super::{Assignment, Dialect, Ending, Launch};
use crate::error::{Exit, Result};
use crate::platform::env::Env;
use crate::platform::tree::Sink;
use crate::policy::argv::Argv;
use crate::policy::config::CommandEngine;

pub fn launch(engine: &CommandEngine, job: &Assignment, env: &Env) -> Result<Launch> {
    Ok(Launch {
        dialect: Dialect::Command,
        argv: engine.command.fill(env, job.placeholders)?,
        let_through: Some(engine.env.clone()),
        set: [].into(),
        model: None,
        effort: None,
        adapter: false,
        resumes: None,
        timeout_s: job.tuning.timeout_s.unwrap_or(engine.timeout_s.get()),
        slots: engine.max_parallel.get(),
    })
}

/// It is the user's own, so it has their environment, no time limit, and no slot to wait for.
pub fn shell(line: &str) -> Result<Launch> {
    Ok(Launch {
        dialect: Dialect::Command,
        argv: Argv::shell(line),
        let_through: None,
        set: [].into(),
        model: None,
        effort: None,
        adapter: false,
        resumes: None,
        timeout_s: u32::MAX.into(),
        slots: u32::MAX,
    })
}

pub fn ending(exit: Option<i32>) -> Option<Ending> {
    match exit? {
        0 => Some(Ending::Done),
        code if code == Exit::Limit as i32 => Some(Ending::Limit { resets_at: None }),
        _ => None,
    }
}

/// One line of output, as it stands in `events.jsonl`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "text", rename_all = "snake_case")]
pub enum Event {
    Stdout(String),
    Stderr(String),
}

pub fn decode(event: Event) -> Vec<Activity> {
    vec![match event {
        Event::Stdout(text) => Activity::Said(text),
        Event::Stderr(text) => Activity::Trouble(text),
    }]
}

/// Each stream is kept byte for byte in its `raw` file, and line by line in the `events` file.
pub fn sinks([stdout, stderr]: [File; 2], [one, other]: [File; 2]) -> (Sink, Sink) {
    let sink = |raw, events, wrap| -> Sink {
        Box::new(Transcriber { raw, events, wrap, pending: Vec::new() })
    };
    (sink(stdout, one, Event::Stdout as fn(String) -> Event), sink(stderr, other, Event::Stderr))
}

struct Transcriber {
    raw: File,
    events: File,
    wrap: fn(String) -> Event,
    pending: Vec<u8>,
}

impl Transcriber {
    /// A longer line becomes several events.
    const LONGEST: usize = 64 * 1024;

    /// One write for all of them, so that the two streams never interleave within a line.
    fn transcribe(&mut self, bytes: usize) -> io::Result<()> {
        let mut lines = Vec::new();
        for line in String::from_utf8_lossy(&self.pending[..bytes]).lines() {
            serde_json::to_writer(&mut lines, &(self.wrap)(line.to_owned()))?;
            lines.push(b'\n');
        }
        self.pending.drain(..bytes);
        self.events.write_all(&lines)
    }
}

impl Write for Transcriber {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.raw.write_all(bytes)?;
        self.pending.extend(bytes);
        if self.pending.len() > Self::LONGEST {
            self.flush()?;
        } else if let Some(newline) = bytes.iter().rposition(|byte| *byte == b'\n') {
            self.transcribe(self.pending.len() - bytes.len() + newline + 1)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.transcribe(self.pending.len())
    }
}
