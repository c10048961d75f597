//! Which paths a change touches, and files as a commit has them. The user's diff settings are ignored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Checkout, Git, Oid, Repo, RepoPath, fields, text};
use crate::error::{Code, Result};

/// One changed path. A rename counts as two changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: RepoPath,
    /// Whether the base lacks this path.
    pub added: bool,
}

impl Repo {
    pub fn changes(&self, base: &Oid, head: &Oid) -> Result<Vec<Change>> {
        let options = ["-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none"];
        let output = self.git("diff-tree").args(options).args([base, head]).run_cached(None)?;
        let mut fields = fields(&output);
        let mut changes = Vec::new();
        while let Some(status) = fields.next()
            && let Some(path) = fields.next()
        {
            changes.push(Change { path: RepoPath::new(path), added: status == b"A" });
        }
        Ok(changes)
    }

    /// Returns the changes from `base` to `head`, and whatever is staged, edited or untracked in `worktree`.
    pub fn changes_in(&self, worktree: &Checkout, base: &Oid, head: &Oid) -> Result<Vec<Change>> {
        self.changes_with(worktree.uncommitted()?, base, head)
    }

    /// Returns the changes from `base` to `head`, with a change for each of the `edited` paths.
    pub fn changes_with(
        &self,
        edited: Vec<RepoPath>,
        base: &Oid,
        head: &Oid,
    ) -> Result<Vec<Change>> {
        let mut paths: BTreeSet<RepoPath> =
            edited.into_iter().map(RepoPath::without_slash).collect();
        if paths.is_empty() {
            return self.changes(base, head);
        }
        paths.extend(self.changes(base, head)?.into_iter().map(|change| change.path));
        let listing = self.git("ls-tree").args(["-r", "-z", "--name-only"]).arg(base).run()?;
        let existing: BTreeSet<RepoPath> = fields(&listing).map(RepoPath::new).collect();
        Ok(paths
            .into_iter()
            .map(|path| Change { added: !existing.contains(&path), path })
            .collect())
    }

    /// Reads the `wanted` files at or under `paths` in a commit. A link is refused, as it could lead anywhere.
    pub fn read_files(
        &self,
        commit: &Oid,
        paths: &[String],
        wanted: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let listing = self
            .git("ls-tree")
            .args(["-r", "-z"])
            .arg(commit)
            .arg("--")
            .args(paths)
            .run_cached(None)?;
        let mut files = BTreeMap::new();
        for entry in fields(&listing).map(text) {
            let Some((header, path)) = entry.split_once('\t') else { continue };
            let is_regular_file = header.starts_with("100");
            if !is_regular_file {
                let error = Code::BadPolicy
                    .because(format!("{path} is a link or submodule in {}", commit.short()));
                return Err(error.hint("commit the file itself"));
            }
            if wanted(path) {
                let id = header.rsplit(' ').next().unwrap_or_default();
                let bytes = self.git("cat-file").args(["blob", id]).run_cached(None)?;
                files.insert(path.to_owned(), bytes);
            }
        }
        Ok(files)
    }

    pub fn is_bare(&self) -> bool {
        !self.git_dir.join("index").exists()
    }

    pub fn is_shallow(&self) -> bool {
        self.git_dir.join("shallow").exists()
    }
}

impl Checkout {
    pub fn tracked(&self) -> Result<Vec<RepoPath>> {
        let output = self.git("ls-files").args(["-z", "--deduplicate"]).run()?;
        Ok(fields(&output).map(RepoPath::new).collect())
    }
}

/// Whether some repository tracks a file in `folder`.
pub fn tracks_files_in(folder: &Path) -> bool {
    Git::new(folder, &[], "ls-files").run().is_ok_and(|listing| !listing.is_empty())
}
