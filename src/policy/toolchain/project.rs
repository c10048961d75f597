//! Reads the files of one project in a commit.

use super::{Toolchain, join};
use crate::platform::git::CommitFiles;

/// A folder of a commit that has a manifest.
pub struct Project<'a> {
    pub files: &'a CommitFiles,
    pub folder: &'a str,
    /// Whether the project has its toolchain's lockfile.
    pub is_locked: bool,
}

impl Project<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.files.has(&join(self.folder, name))
    }

    pub fn has_folder(&self, name: &str) -> bool {
        self.files.has_folder(&join(self.folder, name))
    }

    pub fn text(&self, name: &str) -> &str {
        self.files.text(&join(self.folder, name))
    }

    pub fn has_lockfile_of(&self, toolchain: &Toolchain) -> bool {
        toolchain.lockfiles.iter().any(|name| self.has(name))
    }
}
