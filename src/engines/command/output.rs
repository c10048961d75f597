//! Turns a plain program's output into events, so that it can be followed like any engine's.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::engines::json::parse;
use crate::engines::observed::{Activity, Observed};
use crate::engines::output::{OutputFiles, append_to};
use crate::engines::process::Sinks;
use crate::error::Result;

/// A longer line of output becomes several events.
const LINE_BYTES: usize = 64 * 1024;

/// One line of output, as it is stored in `events.jsonl`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "text", rename_all = "snake_case")]
enum Event {
    Stdout(String),
    Stderr(String),
}

pub fn decode(line: &[u8], _: &mut Observed) -> Option<Vec<Activity>> {
    let activity = match parse(line)? {
        Event::Stdout(text) => Activity::Said(text),
        Event::Stderr(text) => Activity::Trouble(text),
    };
    Some(vec![activity])
}

pub fn sinks(output: &OutputFiles) -> Result<Sinks> {
    Ok(Sinks {
        stdout: Box::new(Recorder::new(&output.last_message, &output.events, Event::Stdout)?),
        stderr: Box::new(Recorder::new(&output.stderr, &output.events, Event::Stderr)?),
    })
}

/// Keeps one output stream twice: byte for byte in its own file, and line by line among the events.
struct Recorder {
    raw: File,
    events: File,
    to_event: fn(String) -> Event,
    /// The bytes that are not yet among the events.
    pending: Vec<u8>,
}

impl Recorder {
    fn new(raw: &Path, events: &Path, to_event: fn(String) -> Event) -> Result<Self> {
        Ok(Self { raw: append_to(raw)?, events: append_to(events)?, to_event, pending: Vec::new() })
    }

    /// Records the first `length` pending bytes as events. They go out in a single write, so that
    /// the two streams never interleave within a line.
    fn record(&mut self, length: usize) -> io::Result<()> {
        let mut lines = Vec::new();
        for line in String::from_utf8_lossy(&self.pending[..length]).lines() {
            serde_json::to_writer(&mut lines, &(self.to_event)(line.to_owned()))?;
            lines.push(b'\n');
        }
        self.pending.drain(..length);
        self.events.write_all(&lines)
    }
}

impl Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.raw.write_all(bytes)?;
        let earlier = self.pending.len();
        self.pending.extend(bytes);
        if self.pending.len() > LINE_BYTES {
            self.flush()?;
        } else if let Some(newline) = bytes.iter().rposition(|byte| *byte == b'\n') {
            self.record(earlier + newline + 1)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.record(self.pending.len())
    }
}
