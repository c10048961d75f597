//! A worktree's `.git` file. Landlock cannot close one file of an open folder, so it is put back afterwards.

use std::fs;
use std::path::{Path, PathBuf};

use crate::platform::{files, folders, random};

/// It is restored when this is dropped.
pub struct GitLink {
    path: PathBuf,
    text: Vec<u8>,
    evidence: PathBuf,
}

impl GitLink {
    /// None for a main checkout.
    pub fn of(worktree: &Path, evidence: &Path) -> Option<Self> {
        let path = worktree.join(".git");
        Some(Self { text: fs::read(&path).ok()?, path, evidence: evidence.to_owned() })
    }
}

impl Drop for GitLink {
    /// If it fails, validation says so.
    fn drop(&mut self) {
        let aside = self.evidence.join(format!("stray-git-{}", random::hex(4)));
        // A repository that the work made in its place has only copies of the worktree's files.
        if self.path.symlink_metadata().is_ok_and(|it| it.is_dir())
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
