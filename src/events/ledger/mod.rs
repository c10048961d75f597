//! The ledger on disk: one hash chain through a folder of JSONL segments.
//!
//! Each line is a record that holds the hash of the record before it. The file `HEAD` names the last
//! record that a writer has synced and acknowledged.
//!
//! Readers take no lock, and follow the chain as far as HEAD (`reader`). A writer takes the lock,
//! repairs what a crash can leave, and appends (`writer`). Any other `damage` stops every writer until
//! a person runs `recover`. `verify` checks every link, and changes nothing.

mod damage;
mod head;
mod parallel;
mod reader;
mod recover;
#[cfg(test)]
mod tests;
mod verify;
mod writer;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use damage::{Damage, Flaw};
pub use reader::Walk;
pub use recover::Salvage;
pub use verify::Report;
pub use writer::Writer;

use super::{Digest, LedgerId};
use crate::error::{IoContext, Result};
use crate::limits;
use crate::platform::disk::{Disk, OpenFile, RealDisk};
use crate::platform::files;
use crate::platform::lines::Lines;

#[derive(Clone, Debug)]
pub struct Ledger {
    dir: PathBuf,
    segment_bytes: u64,
    disk: Arc<dyn Disk>,
}

/// A record's place in the ledger. Whoever holds one has verified the chain up to that record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub ledger: LedgerId,
    pub seq: u64,
    pub hash: Digest,
    /// The first `seq` of the record's segment, which names the file.
    pub segment: u64,
    pub offset: u64,
    /// The length of the record's line, newline included.
    pub len: u64,
}

impl Position {
    fn end(&self) -> u64 {
        self.offset.saturating_add(self.len)
    }
}

impl Ledger {
    pub fn at(dir: PathBuf) -> Self {
        Self::on(Arc::new(RealDisk), dir, limits::SEGMENT_BYTES)
    }

    /// Opens a ledger on any disk, such as a simulated one. A segment is full at `segment_bytes`.
    pub fn on(disk: Arc<dyn Disk>, dir: PathBuf, segment_bytes: u64) -> Self {
        Self { dir, segment_bytes, disk }
    }

    fn lines(&self, segment: u64, offset: u64) -> Result<Lines<Box<dyn Read + Send>>> {
        let path = self.segment_path(segment);
        let file = self.disk.read_from(&path, offset).cannot("read", &path)?;
        Ok(Lines::new(file, limits::LEDGER_LINE_BYTES))
    }

    /// Copies a file from `offset` on, so that the copy survives a power cut. Returns the copy's length.
    fn copy_durably(&self, from: &Path, offset: u64, to: &Path) -> Result<u64> {
        let copy = || {
            let mut file = self.disk.open(to)?;
            let len = overwrite(&mut *file, self.disk.read_from(from, offset)?)?;
            file.sync()?;
            Ok(len)
        };
        let len = copy().cannot("write", to)?;
        self.disk.sync_dir(files::parent(to))?;
        Ok(len)
    }

    pub fn exists(&self) -> bool {
        self.acknowledged().is_some() || self.segments().is_ok_and(|all| !all.is_empty())
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn segment_path(&self, first_seq: u64) -> PathBuf {
        self.dir.join(format!("{first_seq:012}.jsonl"))
    }

    /// Lists the first `seq` of each segment, in order.
    fn segments(&self) -> Result<Vec<u64>> {
        let names = files::if_present(self.disk.names_in(&self.dir)).cannot("list", &self.dir)?;
        let mut segments: Vec<u64> =
            names.iter().flatten().filter_map(|name| first_seq_in(name.to_str()?)).collect();
        segments.sort_unstable();
        Ok(segments)
    }
}

/// Reads the number in a segment's file name. Returns None for any other file.
fn first_seq_in(name: &str) -> Option<u64> {
    name.strip_suffix(".jsonl").filter(|digits| digits.len() == 12)?.parse().ok()
}

/// Makes `source` the whole content of `file`, and returns its length.
fn overwrite(file: &mut dyn OpenFile, mut source: impl Read) -> std::io::Result<u64> {
    let mut buffer = vec![0; 1 << 16];
    let mut len = 0;
    while let read @ 1.. = source.read(&mut buffer)? {
        file.write_at(len, &buffer[..read])?;
        len += read as u64;
    }
    file.cut_to(len)?;
    Ok(len)
}
