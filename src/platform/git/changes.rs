//! Which paths a change touches, and files as a commit has them, whatever the user's git hides.

use std::collections::{BTreeMap, BTreeSet};

use super::{Checkout, Oid, Repo, RepoPath, fields, text};
use crate::error::{Code, Result};

/// A rename is two of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: RepoPath,
    /// The base has no such path.
    pub added: bool,
}

impl Repo {
    pub fn changes(&self, base: &Oid, head: &Oid) -> Result<Vec<Change>> {
        let options = ["-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none"];
        let output = self.git("diff-tree").args(options).args([base, head]).recalled(None)?;
        let mut fields = fields(&output);
        Ok(std::iter::from_fn(|| {
            Some(Change { added: fields.next()? == b"A", path: RepoPath::new(fields.next()?) })
        })
        .collect())
    }

    /// The changes from `base` to the worktree's HEAD, and whatever is staged, edited or untracked.
    pub fn changes_in(&self, worktree: &Checkout, base: &Oid, head: &Oid) -> Result<Vec<Change>> {
        let mut paths: BTreeSet<RepoPath> =
            worktree.uncommitted()?.into_iter().map(RepoPath::without_slash).collect();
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

    /// The files at or under `paths` in a commit. A link is refused, as it could lead anywhere.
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
            .recalled(None)?;
        let mut files = BTreeMap::new();
        for entry in fields(&listing).map(text) {
            let Some((about, path)) = entry.split_once('\t') else { continue };
            if !about.starts_with("100") {
                let error = Code::BadPolicy
                    .because(format!("{path} is a link or submodule in {}", commit.short()));
                return Err(error.hint("commit the file itself"));
            } else if wanted(path) {
                files.insert(
                    path.to_owned(),
                    self.git("cat-file")
                        .args(["blob", about.rsplit(' ').next().unwrap_or_default()])
                        .recalled(None)?,
                );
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
        Ok(fields(&self.git("ls-files").args(["-z", "--deduplicate"]).run()?)
            .map(RepoPath::new)
            .collect())
    }
}
