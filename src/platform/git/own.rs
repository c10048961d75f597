//! A note in a worktree's git folder: that lanelog made it, and which files it put there.
//!
//! It goes when git forgets the worktree, so one that somebody makes later at the same path is
//! not taken for ours. The files that it lists are never changes, whatever `.gitignore` says.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::{Checkout, Repo, RepoPath, fields};
use crate::error::{IoContext, Result};
use crate::platform::files;

const WORKER: &str = "lanelog-worker";

#[derive(Clone, Debug, Default)]
pub struct OwnFiles(BTreeSet<RepoPath>);

impl OwnFiles {
    /// Whether `path` is one of them, or inside one.
    pub fn cover(&self, path: &RepoPath) -> bool {
        !self.0.is_empty() && path.as_path().ancestors().any(|it| self.0.contains(&it.into()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &RepoPath> {
        self.0.iter()
    }
}

impl Checkout {
    fn note(&self) -> PathBuf {
        self.git_dir.join("lanelog-desk")
    }

    /// Marks the worktree as `owner`'s, and adds to the list of our files in it.
    pub fn mark(&self, owner: &str, more: &[RepoPath]) -> Result<()> {
        let own = self.own_files();
        let paths = own.iter().chain(more).map(RepoPath::as_bytes);
        let fields: Vec<&[u8]> = [owner.as_bytes()].into_iter().chain(paths).collect();
        files::replace(&self.note(), &fields.join(&0))
    }

    pub fn is_marked(&self, owner: &str) -> bool {
        fs::read(self.note()).is_ok_and(|note| fields(&note).next() == Some(owner.as_bytes()))
    }

    pub fn note_worker(&self) -> Result<()> {
        files::replace(&self.git_dir.join(WORKER), b"")
    }

    /// Whether a job has ever been allowed to write here.
    pub fn has_had_worker(&self) -> bool {
        self.git_dir.join(WORKER).exists()
    }

    pub fn own_files(&self) -> OwnFiles {
        let note = fs::read(self.note()).unwrap_or_default();
        OwnFiles(fields(&note).skip(1).map(RepoPath::new).collect())
    }
}

impl Repo {
    /// Hides these top-level files from every worktree's `git status`, through `info/exclude`.
    /// Git has no such list for one worktree that does not need a change to its config.
    pub fn exclude(&self, names: &[&str]) -> Result<()> {
        let path = self.git_dir.join("info/exclude");
        let lacking = || {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
            let rules = names.iter().map(|name| format!("/{name}"));
            rules.filter(|rule| text.lines().all(|line| line != rule)).collect::<Vec<_>>()
        };
        if lacking().is_empty() {
            return Ok(());
        }
        let (_lock, rules) = (self.lock()?, lacking());
        let append = || {
            fs::create_dir_all(files::parent(&path))?;
            let text = format!("\n# lanelog writes these at its desks.\n{}\n", rules.join("\n"));
            File::options().create(true).append(true).open(&path)?.write_all(text.as_bytes())
        };
        if rules.is_empty() { Ok(()) } else { append().cannot("write", &path) }
    }
}
