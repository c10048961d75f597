//! The ledger on disk: one hash chain through a folder of JSONL segments.
//!
//! `reader` follows the chain and takes no lock. `writer` holds the lock, mends what a crash can
//! leave, and appends. `head` marks how far readers go. `verify` checks everything.

mod damage;
mod head;
mod reader;
#[cfg(test)]
mod tests;
mod verify;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use damage::Damage;
pub use verify::Report;
pub use writer::Writer;

use super::{Digest, LedgerId};
use crate::error::{IoContext, Result};
use crate::limits;
use crate::platform::files;

#[derive(Clone, Debug)]
pub struct Ledger {
    dir: PathBuf,
    segment_bytes: u64,
}

/// A record and where it stands. Holding one means having verified the chain up to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub ledger: LedgerId,
    pub seq: u64,
    pub hash: Digest,
    /// The first `seq` of its segment, which names the file.
    pub segment: u64,
    pub offset: u64,
    /// With its newline.
    pub len: u64,
}

impl Position {
    fn end(&self) -> u64 {
        self.offset.saturating_add(self.len)
    }
}

impl Ledger {
    pub fn at(dir: PathBuf) -> Self {
        Self { dir, segment_bytes: limits::SEGMENT_BYTES }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn segment_path(&self, first_seq: u64) -> PathBuf {
        self.dir.join(format!("{first_seq:012}.jsonl"))
    }

    /// The first `seq` of each segment, in order.
    fn segments(&self) -> Result<Vec<u64>> {
        let mut segments = Vec::new();
        for entry in files::if_present(fs::read_dir(&self.dir))
            .cannot("list", &self.dir)?
            .into_iter()
            .flatten()
        {
            let name = entry.cannot("list", &self.dir)?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_suffix(".jsonl"));
            segments.extend(
                digits
                    .filter(|digits| digits.len() == 12)
                    .and_then(|digits| digits.parse::<u64>().ok()),
            );
        }
        segments.sort_unstable();
        Ok(segments)
    }
}
