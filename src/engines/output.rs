//! The files in which an engine's output is kept.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::platform::clock::Timestamp;

pub struct OutputFiles {
    /// The engine's events, as one JSON object on each line.
    pub events: PathBuf,
    pub stderr: PathBuf,
    pub last_message: PathBuf,
}

impl OutputFiles {
    /// Returns the total size of the files, which changes whenever the engine says anything.
    pub fn size(&self) -> u64 {
        self.metadata().map(|metadata| metadata.len()).sum()
    }

    pub fn last_written(&self) -> Option<Timestamp> {
        self.metadata().filter_map(|metadata| Timestamp::of_file(metadata.modified().ok()?)).max()
    }

    fn metadata(&self) -> impl Iterator<Item = Metadata> {
        [&self.events, &self.stderr, &self.last_message]
            .into_iter()
            .filter_map(|path| path.metadata().ok())
    }
}

pub(super) fn append_to(path: &Path) -> Result<File> {
    File::options().create(true).append(true).open(path).cannot("create", path)
}
