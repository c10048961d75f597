//! One line of the ledger: the events of one command, sealed with a hash.
//!
//! A line is a JSON object whose last field is `hash`. The hash covers the bytes before that field, so it
//! can be checked without parsing anything.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{Digest, Event, LedgerId};
use crate::error::{Code, Result};
use crate::limits;
use crate::platform::clock::Timestamp;

const FORMAT: u32 = 1;
const HASH_OPENS: &[u8] = br#","hash":""#;
const HASH_CLOSES: &[u8] = br#""}"#;
const HASH_DIGITS: usize = 64;

/// The process that wrote a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub role: Role,
    pub pid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Whoever typed the command: a person, or the agent that leads.
    Lead,
    Driver,
    Supervisor,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record<E = Stored> {
    /// The version of the ledger's format.
    v: u32,
    pub seq: u64,
    pub at: Timestamp,
    pub by: Actor,
    pub prev: Digest,
    pub events: Vec<E>,
    #[serde(skip_serializing)]
    pub hash: Digest,
}

/// An event as it was read. An event from a newer lanelog can be shown, but not understood.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(
    clippy::large_enum_variant,
    reason = "nearly every event is known, so a box would only add allocations"
)]
pub enum Stored {
    Known(Event),
    Unknown { json: String },
}

/// Why a line is not a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    NoHash,
    WrongHash,
    /// The line would be valid but for a carriage return at its end.
    Crlf,
    TooLong,
    /// The line is intact, but in this newer format.
    Newer(u32),
    Malformed(String),
}

impl Record {
    /// Makes a record of the events, and returns it with its line, newline included.
    pub fn seal(
        seq: u64,
        at: Timestamp,
        by: Actor,
        prev: Digest,
        events: Vec<Event>,
    ) -> Result<(Self, Vec<u8>)> {
        let events = events.into_iter().map(Stored::Known).collect();
        let mut record = Self { v: FORMAT, seq, at, by, prev, events, hash: Digest::ZERO };
        let unfit = || Code::Usage.because("this cannot be stored in the ledger");
        let mut line = serde_json::to_vec(&record).map_err(|cause| unfit().caused_by(cause))?;
        // The closing brace goes, so that the hash can be added as the last field.
        line.pop();
        record.hash = Digest::of(&line);
        line.extend([HASH_OPENS, record.hash.to_string().as_bytes(), HASH_CLOSES, b"\n"].concat());
        if line.len() > limits::LEDGER_LINE_BYTES {
            return Err(unfit().caused_by(Code::Usage.because("the limit for one record is 1 MiB")));
        }
        Ok((record, line))
    }

    /// Reads a line as a record. The hash is checked against the raw bytes before anything is parsed.
    pub fn open(line: &[u8]) -> std::result::Result<Self, Fault> {
        if let Err(fault) = Self::hash_of(line) {
            let is_converted =
                line.strip_suffix(b"\r").is_some_and(|line| Self::hash_of(line).is_ok());
            return Err(if is_converted { Fault::Crlf } else { fault });
        }
        let text = str::from_utf8(line).map_err(|why| Fault::Malformed(why.to_string()))?;
        // Keeping the text of an event that is not understood takes a second pass, which few records need.
        let parsed =
            serde_json::from_str(text).map(Self::of_known).or_else(|_| serde_json::from_str(text));
        match parsed {
            Ok(record) if record.v == FORMAT => Ok(record),
            Ok(record) => Err(Fault::Newer(record.v)),
            Err(why) => {
                Err(newer_format(line).unwrap_or_else(|| Fault::Malformed(why.to_string())))
            }
        }
    }

    fn of_known(record: Record<Event>) -> Self {
        let Record { v, seq, at, by, prev, events, hash } = record;
        Self { v, seq, at, by, prev, events: events.into_iter().map(Stored::Known).collect(), hash }
    }

    /// Returns the hash that a line ends in, after checking it against the rest of the line.
    pub fn hash_of(line: &[u8]) -> std::result::Result<Digest, Fault> {
        let split = || {
            let rest = line.strip_suffix(HASH_CLOSES)?;
            let (rest, hash) = rest.split_at_checked(rest.len().checked_sub(HASH_DIGITS)?)?;
            Some((rest.strip_suffix(HASH_OPENS)?, hash))
        };
        let (body, hash) = split().ok_or(Fault::NoHash)?;
        let digest = Digest::of(body);
        if digest.is_spelled(hash) { Ok(digest) } else { Err(Fault::WrongHash) }
    }

    pub fn known_events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter_map(Stored::known)
    }

    /// Returns the id that this record gives the ledger, if it is the first record.
    pub fn created(&self) -> Option<&LedgerId> {
        match self.events.first()?.known()? {
            Event::LedgerCreated { ledger } => Some(ledger),
            _ => None,
        }
    }
}

fn newer_format(line: &[u8]) -> Option<Fault> {
    #[derive(Deserialize)]
    struct Version {
        v: u32,
    }
    let Version { v } = serde_json::from_slice(line).ok()?;
    (v != FORMAT).then_some(Fault::Newer(v))
}

impl Stored {
    pub fn parse(json: &str) -> Self {
        match serde_json::from_str(json) {
            Ok(event) => Self::Known(event),
            Err(_) => Self::Unknown { json: json.to_owned() },
        }
    }

    pub fn known(&self) -> Option<&Event> {
        match self {
            Self::Known(event) => Some(event),
            Self::Unknown { .. } => None,
        }
    }

    pub fn json(&self) -> String {
        match self {
            // The event has been written or read as JSON once already, so this cannot fail.
            Self::Known(event) => serde_json::to_string(event).unwrap_or_default(),
            Self::Unknown { json } => json.clone(),
        }
    }

    pub fn type_name(&self) -> String {
        #[derive(Deserialize)]
        struct Typed {
            r#type: String,
        }
        serde_json::from_str::<Typed>(&self.json())
            .map_or_else(|_| "unknown".to_owned(), |typed| typed.r#type)
    }
}

impl Serialize for Stored {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Known(event) => event.serialize(serializer),
            Self::Unknown { json } => RawValue::from_string(json.clone())
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Stored {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Self::parse(<&RawValue>::deserialize(deserializer)?.get()))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoHash => f.write_str("the line does not end in a hash"),
            Self::WrongHash => f.write_str("the line does not match its hash"),
            Self::Crlf => {
                f.write_str("the line ends in CRLF, as if an editor or a checkout had converted it")
            }
            Self::TooLong => f.write_str("the line is longer than any record"),
            Self::Newer(v) => {
                write!(f, "the record is in format {v}, and this lanelog reads format {FORMAT}")
            }
            Self::Malformed(why) => write!(f, "the line is not a record ({why})"),
        }
    }
}
