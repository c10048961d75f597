//! `HEAD`: the last acknowledged record. It may lag behind the chain, but never leads it.

use serde::{Deserialize, Serialize};

use super::{Ledger, Position};
use crate::error::{IoContext, Result};
use crate::events::{Digest, HeadFault};
use crate::platform::files::{self, Stamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    #[serde(flatten)]
    pub position: Position,
    /// See [`Ledger::stamp`].
    pub stamp: Digest,
}

impl Ledger {
    /// Whether there is nothing to read after `position`.
    pub fn ends_at(&self, position: &Position) -> bool {
        matches!(self.head(), Ok(Ok(head)) if head.position == *position)
    }

    /// Returns how many records have been acknowledged, if HEAD can be read.
    pub fn acknowledged(&self) -> Option<u64> {
        Some(self.head().ok()?.ok()?.position.seq)
    }

    /// Reads HEAD. The outer error is a failure to read, and the inner one says what is wrong with the file.
    pub(super) fn head(&self) -> Result<std::result::Result<Head, HeadFault>> {
        let path = self.dir.join("HEAD");
        let bytes = self.disk.read_from(&path, 0).and_then(|file| files::read_capped(file, 4096));
        Ok(match files::if_present(bytes).cannot("read", &path)? {
            Some(bytes) => serde_json::from_slice(&bytes).map_err(|_| HeadFault::Garbled),
            None => Err(HeadFault::Missing),
        })
    }

    /// Replaces HEAD. The file is not synced, since after a power cut the next writer rebuilds it
    /// from the chain.
    pub(super) fn set_head(&self, position: &Position) -> Result<()> {
        let head = Head { position: position.clone(), stamp: self.stamp()? };
        let mut line = serde_json::to_vec(&head).unwrap_or_default();
        line.push(b'\n');
        // Only the holder of the lock comes here, so one name will do for the draft. An old draft is removed
        // first: after a power cut, a mix of the two could pass for a HEAD.
        let draft = self.dir.join("HEAD.new");
        let path = self.dir.join("HEAD");
        let replace = || {
            files::if_present(self.disk.remove(&draft))?;
            self.disk.open(&draft)?.write_at(0, &line)?;
            self.disk.rename(&draft, &path)
        };
        replace().cannot("write", &path)
    }

    /// Hashes the segments' sizes and change times. Writers do not reread old records, so this is
    /// how they notice that something other than a writer has touched one.
    pub(super) fn stamp(&self) -> Result<Digest> {
        let mut summary = String::new();
        for segment in self.segments()? {
            let path = self.segment_path(segment);
            let Stamp { len, changed_ns } = self.disk.stamp(&path).cannot("read", &path)?;
            summary.push_str(&format!("{segment} {len} {changed_ns}\n"));
        }
        Ok(Digest::of(summary.as_bytes()))
    }
}
