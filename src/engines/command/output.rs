//! Turns a plain program's output into events, so that it can be followed like any engine's.
//!
//! Each stream is kept byte for byte in a file of its own. The events repeat its start, line by line. After that
//! they only name ranges of that file, so that big output is stored once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::engines::json::parse;
use crate::engines::observed::Activity;
use crate::engines::output::{OutputFiles, append_to};
use crate::engines::process::Sinks;
use crate::error::{IoContext, Result};

/// A longer line of output becomes several events.
const LINE_BYTES: usize = 64 * 1024;
/// How much of a stream the events repeat.
const REPEATED_BYTES: u64 = 64 * 1024;
/// No range is this long, unless its event is damaged.
const RANGE_BYTES: u64 = 8 * 1024 * 1024;

/// A line of `events.jsonl`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Stdout {
        text: String,
    },
    Stderr {
        text: String,
    },
    /// The lines that are in these bytes of the stream's own file.
    StdoutRange(Range<u64>),
    StderrRange(Range<u64>),
}

pub fn decode(line: &[u8], output: &OutputFiles) -> Option<Vec<Activity>> {
    match parse(line)? {
        Event::Stdout { text } => Some(vec![Activity::Said(text)]),
        Event::Stderr { text } => Some(vec![Activity::Trouble(text)]),
        Event::StdoutRange(range) => {
            let file = File::open(&output.superseded_message)
                .or_else(|_| File::open(&output.last_message));
            read_lines(file, range, Activity::Said)
        }
        Event::StderrRange(range) => {
            read_lines(File::open(&output.stderr), range, Activity::Trouble)
        }
    }
}

fn read_lines(
    file: io::Result<File>,
    range: Range<u64>,
    to_activity: fn(String) -> Activity,
) -> Option<Vec<Activity>> {
    let mut file = file.ok()?;
    file.seek(SeekFrom::Start(range.start)).ok()?;
    let length = range.end.saturating_sub(range.start).min(RANGE_BYTES);
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).lines().map(str::to_owned).map(to_activity).collect())
}

pub fn sinks(output: &OutputFiles) -> Result<Sinks> {
    Ok(Sinks {
        stdout: Box::new(Recorder::new(Pipe::Stdout, &output.last_message, &output.events)?),
        stderr: Box::new(Recorder::new(Pipe::Stderr, &output.stderr, &output.events)?),
    })
}

#[derive(Clone, Copy)]
enum Pipe {
    Stdout,
    Stderr,
}

/// Writes one output stream to its own file, and adds it to the events.
struct Recorder {
    pipe: Pipe,
    raw: File,
    events: File,
    /// How many bytes of the stream's file are among the events.
    recorded: u64,
    /// The bytes after those.
    pending: Vec<u8>,
}

impl Recorder {
    fn new(pipe: Pipe, raw_path: &Path, events: &Path) -> Result<Self> {
        let raw = append_to(raw_path)?;
        let recorded = raw.metadata().cannot("read", raw_path)?.len();
        Ok(Self { pipe, raw, events: append_to(events)?, recorded, pending: Vec::new() })
    }

    /// Records the first `length` pending bytes as events. They go out in a single write, so that
    /// the two streams never interleave within a line.
    fn record(&mut self, length: usize) -> io::Result<()> {
        let mut lines = Vec::new();
        for event in self.events_for(length) {
            serde_json::to_writer(&mut lines, &event)?;
            lines.push(b'\n');
        }
        self.pending.drain(..length);
        self.recorded += length as u64;
        self.events.write_all(&lines)
    }

    fn events_for(&self, length: usize) -> Vec<Event> {
        if self.recorded >= REPEATED_BYTES && length > 0 {
            let range = self.recorded..self.recorded + length as u64;
            return match self.pipe {
                Pipe::Stdout => vec![Event::StdoutRange(range)],
                Pipe::Stderr => vec![Event::StderrRange(range)],
            };
        }
        let to_event = |line: &str| match self.pipe {
            Pipe::Stdout => Event::Stdout { text: line.to_owned() },
            Pipe::Stderr => Event::Stderr { text: line.to_owned() },
        };
        String::from_utf8_lossy(&self.pending[..length]).lines().map(to_event).collect()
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
