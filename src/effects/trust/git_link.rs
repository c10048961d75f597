//! Protects a worktree's `.git` file. Landlock cannot close one file of an open folder, so the file is
//! put back after confined work has run.

use std::fs;
use std::path::{Path, PathBuf};

use crate::platform::{files, folders, random};

/// A copy of the `.git` file, which is restored when this value is dropped.
pub struct GitLink {
    path: PathBuf,
    text: Vec<u8>,
    evidence: PathBuf,
}

impl GitLink {
    /// Returns None for a main checkout, whose `.git` is a folder.
    pub fn of(worktree: &Path, evidence: &Path) -> Option<Self> {
        let path = worktree.join(".git");
        Some(Self { text: fs::read(&path).ok()?, path, evidence: evidence.to_owned() })
    }
}

impl Drop for GitLink {
    /// A failure is ignored here, since validation reports a broken link.
    fn drop(&mut self) {
        let aside = self.evidence.join(format!("stray-git-{}", random::hex(4)));
        // If the work made a repository here, that holds only copies of the worktree's files, so it may
        // be deleted when it cannot be moved aside.
        if self.path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
            && fs::rename(&self.path, aside).is_err()
        {
            let _ = folders::remove(&self.path);
        }
        if files::parent(&self.path).is_dir()
            && fs::read(&self.path).ok().as_ref() != Some(&self.text)
        {
            let _ = files::replace(&self.path, &self.text);
        }
    }
}
