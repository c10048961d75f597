//! The files in which an engine's output is kept.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::platform::clock::Timestamp;
use crate::platform::files;

pub struct OutputFiles {
    /// The engine's events, as one JSON object on each line.
    pub events: PathBuf,
    pub stderr: PathBuf,
    pub last_message: PathBuf,
    /// What `last_message` held before the attempt was found stalled, or before a second attempt took its place.
    pub superseded_message: PathBuf,
}

impl OutputFiles {
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            events: folder.join("events.jsonl"),
            stderr: folder.join("stderr.log"),
            last_message: folder.join("last-message.md"),
            superseded_message: folder.join("superseded-message.md"),
        }
    }

    /// Takes the last message away, and keeps it, since the events may refer to its text.
    pub fn supersede_message(&self) -> Result<()> {
        let message = &self.last_message;
        let has_text = message.metadata().is_ok_and(|file| file.len() > 0);
        if has_text && !self.superseded_message.exists() {
            return files::rename(message, &self.superseded_message).cannot("move", message);
        }
        files::if_present(fs::remove_file(message)).cannot("replace", message).map(drop)
    }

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
