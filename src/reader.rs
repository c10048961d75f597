//! Reads a ledger, checking each link of its chain. This is the crate's one stable API.
//!
//! It takes no lock, writes nothing, and holds one record at a time. `docs/ledger.md` lists the events,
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

/// The acknowledged records of a ledger, oldest first. It ends after its first error.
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

/// One thing that happened. It may be of a type that this version does not know.
#[derive(Clone, Debug)]
pub struct Event {
    name: String,
    json: String,
}

/// Its message names the file, and for damage the line and `seq`.
#[derive(Debug)]
pub struct Error(crate::error::Error);

impl Reader {
    /// `dir` is the `ledger` folder of a home, or a copy of it.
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
            Ok(next) => next?.0,
            Err(error) => return Some(Err(Error(error))),
        };
        let line = String::from_utf8_lossy(walk.line()).into_owned();
        let events = as_written(&line)
            .into_iter()
            .zip(&record.events)
            .map(|(json, it)| Event { name: it.type_name(), json })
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

/// With any fields that a newer version has added.
fn as_written(line: &str) -> Vec<String> {
    #[derive(Deserialize)]
    struct Events<'a> {
        #[serde(borrow)]
        events: Vec<&'a RawValue>,
    }
    serde_json::from_str::<Events>(line)
        .iter()
        .flat_map(|it| &it.events)
        .map(|it| it.get().to_owned())
        .collect()
}

impl Record {
    /// Its place in the ledger, from 1.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// When it was written, in RFC 3339 and UTC. Clocks jump, so this gives no order.
    pub fn at(&self) -> &str {
        &self.at
    }

    /// Its BLAKE3 hash, in hex.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The whole record as it is stored, without its newline.
    pub fn json(&self) -> &str {
        &self.line
    }

    /// In the order that they happened.
    pub fn events(&self) -> &[Event] {
        &self.events
    }
}

impl Event {
    /// Its type, such as `task.landed`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The JSON object as it is stored, `type` included.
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
