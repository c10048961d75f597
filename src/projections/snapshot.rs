//! Live state as of one record, saved so that a command replays only what came after.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::State;
use crate::error::Result;
use crate::events::ledger::{Ledger, Position};
use crate::events::{Digest, Record};
use crate::platform::files;

/// Marks a cache as this build's. Another build may fold the same events differently, so it must
/// not use it.
pub(super) const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), " ", env!("LANELOG_COMMIT"));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The last record that was applied. There is none before the ledger exists.
    pub position: Option<Position>,
    pub state: State,
}

impl Snapshot {
    pub fn seq(&self) -> u64 {
        self.position.as_ref().map_or(0, |position| position.seq)
    }

    pub fn apply(&mut self, record: &Record, position: &Position) {
        self.state.apply_record(record);
        self.position = Some(position.clone());
    }

    /// Returns a line with the build and a checksum, followed by the snapshot as JSON.
    pub fn encode(&self) -> Vec<u8> {
        let body = serde_json::to_vec(self).unwrap_or_default();
        [header(&body).into_bytes(), body].concat()
    }

    /// Returns the snapshot, if the bytes are whole and this build wrote them.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let newline = bytes.iter().position(|byte| *byte == b'\n')?;
        let (first_line, body) = bytes.split_at(newline + 1);
        if first_line != header(body).as_bytes() {
            return None;
        }
        serde_json::from_slice(body).ok()
    }

    /// Returns the saved snapshot if it is whole and matches the ledger, and otherwise the empty
    /// state.
    pub fn load(path: &Path, ledger: &Ledger) -> Self {
        let saved = fs::read(path).ok().and_then(|bytes| Self::decode(&bytes));
        saved
            .filter(|saved| saved.position.as_ref().is_some_and(|position| ledger.holds(position)))
            .unwrap_or_default()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::make_private_dir(files::parent(path))?;
        files::replace(path, &self.encode())
    }
}

fn header(body: &[u8]) -> String {
    format!("{BUILD} {}\n", Digest::of(body))
}
