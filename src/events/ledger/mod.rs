//! The ledger on disk: one hash chain through a folder of JSONL segments.
//!
//! `reader` follows the chain and takes no lock. `writer` holds the lock, mends what a crash can
//! leave, and appends. `head` marks how far readers go. `verify` checks every link, and
//! `recover` is the way past `damage`.

mod damage;
mod head;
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
        Self::on(Arc::new(RealDisk), dir, limits::SEGMENT_BYTES)
    }

    pub fn on(disk: Arc<dyn Disk>, dir: PathBuf, segment_bytes: u64) -> Self {
        Self { dir, segment_bytes, disk }
    }

    fn lines(&self, segment: u64, offset: u64) -> Result<Lines<Box<dyn Read + Send>>> {
        let path = self.segment_path(segment);
        Ok(Lines::new(
            self.disk.read_from(&path, offset).cannot("read", &path)?,
            limits::LEDGER_LINE_BYTES,
        ))
    }

    /// Copies the rest of a file, so that it survives a power cut. Returns its length.
    fn save(&self, (from, offset): (&Path, u64), to: &Path) -> Result<u64> {
        let copy = || {
            let mut file = self.disk.open(to)?;
            let len = pour(self.disk.read_from(from, offset)?, &mut *file)?;
            file.sync().map(|()| len)
        };
        let len = copy().cannot("write", to)?;
        self.disk.sync_dir(files::parent(to)).map(|()| len)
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

    /// The first `seq` of each segment, in order.
    fn segments(&self) -> Result<Vec<u64>> {
        let mut segments = Vec::new();
        for name in files::if_present(self.disk.names_in(&self.dir))
            .cannot("list", &self.dir)?
            .into_iter()
            .flatten()
        {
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

/// Makes `source` the whole of `file`. Returns its length.
fn pour(mut source: impl Read, file: &mut dyn OpenFile) -> std::io::Result<u64> {
    let (mut buffer, mut len) = (vec![0; 1 << 16], 0);
    while let read @ 1.. = source.read(&mut buffer)? {
        file.write_at(len, &buffer[..read])?;
        len += read as u64;
    }
    file.cut_to(len).map(|()| len)
}
