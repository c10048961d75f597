//! Reads a ledger, checking each link of its chain. This is the crate's one stable API.
//!
//! A reader takes no lock, writes nothing, and holds one record at a time. `docs/ledger.md` lists the events,
//! and `lanelog config schema events` gives their JSON Schema.
//!
//! ```
//! use lanelog::reader::Reader;
//!
//! let mut landings = 0;
//! for record in Reader::open("tests/formats/1/ledger")? {
//!     landings += record?.events().iter().filter(|event| event.name() == "landing.completed").count();
//! }
//! assert!(landings > 0);
//! # Ok::<(), lanelog::reader::Error>(())
//! ```

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::Code;
use crate::events::ledger::{Ledger, Walk};

/// An iterator over the acknowledged records of a ledger, oldest first, which ends after its first error.
pub struct Reader(Option<Walk>);

/// The events of one command.
#[derive(Clone, Debug)]
pub struct Record {
    seq: u64,
    at: String,
    hash: String,
    line: String,
    events: Vec<Event>,
}

/// One thing that happened, possibly of a type that this version does not know.
#[derive(Clone, Debug)]
pub struct Event {
    name: String,
    json: String,
}

/// A failure to read a ledger. The message names the file, and for damage also the line and `seq`.
#[derive(Debug)]
pub struct Error(crate::error::Error);

impl Reader {
    /// Opens a ledger. `dir` is the `ledger` folder of a home, or a copy of that folder.
    pub fn open(dir: impl Into<PathBuf>) -> Result<Self, Error> {
        let ledger = Ledger::at(dir.into());
        if !ledger.exists() {
            return Err(Error(
                Code::NotFound.because(format!("{} holds no ledger", ledger.dir().display())),
            ));
        }
        ledger.records(None).map(|walk| Self(Some(walk))).map_err(Error)
    }
}

impl Iterator for Reader {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut walk = self.0.take()?;
        let record = match walk.next_record() {
            Ok(Some((record, _))) => record,
            Ok(None) => return None,
            Err(error) => return Some(Err(Error(error))),
        };
        let line = String::from_utf8_lossy(walk.line()).into_owned();
        let events = as_written(&line)
            .into_iter()
            .zip(&record.events)
            .map(|(json, event)| Event { name: event.type_name(), json })
            .collect();
        self.0 = Some(walk);
        Some(Ok(Record {
            seq: record.seq,
            at: record.at.to_string(),
            hash: record.hash.to_string(),
            line,
            events,
        }))
    }
}

/// Returns the JSON of each event in a line exactly as stored, with any fields that a newer version added.
fn as_written(line: &str) -> Vec<String> {
    #[derive(Deserialize)]
    struct Events<'a> {
        #[serde(borrow)]
        events: Vec<&'a RawValue>,
    }
    let Ok(Events { events }) = serde_json::from_str(line) else { return Vec::new() };
    events.iter().map(|event| event.get().to_owned()).collect()
}

impl Record {
    /// Returns the record's place in the ledger, counted from 1.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Returns when the record was written, in RFC 3339 and UTC. Clocks jump, so order records by `seq`.
    pub fn at(&self) -> &str {
        &self.at
    }

    /// Returns the record's BLAKE3 hash, in hex.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Returns the whole record as it is stored, without its newline.
    pub fn json(&self) -> &str {
        &self.line
    }

    /// Returns the record's events, in the order that they happened.
    pub fn events(&self) -> &[Event] {
        &self.events
    }
}

impl Event {
    /// Returns the event's type, such as `task.landed`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the event's JSON object as it is stored, `type` included.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl Error {
    /// Whether the chain is broken, and not merely out of reach or in a newer format.
    pub fn is_damage(&self) -> bool {
        self.0.code == Code::LedgerDamaged
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
