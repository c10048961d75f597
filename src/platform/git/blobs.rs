//! The files that a range changes, and their bytes as a checkout would write them.

use std::path::Path;

use super::index::PrivateIndex;
use super::{Checkout, Oid, Repo, RepoPath, fields, text};
use crate::error::Result;

/// One changed path, as the later commit has it.
#[derive(Clone, Debug)]
pub struct Blob {
    pub path: RepoPath,
    /// Git's letter for the change: A, M, T or D.
    pub status: String,
    pub mode: String,
    pub id: Oid,
}

impl Blob {
    pub fn is_deleted(&self) -> bool {
        self.status == "D"
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

impl Repo {
    pub fn changed_blobs(&self, base: &Oid, source: &Oid) -> Result<Vec<Blob>> {
        let options =
            ["-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"];
        let output = self.git("diff-tree").args(options).args([base, source]).run_cached(None)?;
        let listing: Vec<&[u8]> = fields(&output).collect();
        let mut blobs = Vec::new();
        for [header, path] in listing.as_chunks().0 {
            if let [_, mode, _, id, status] = text(header).split(' ').collect::<Vec<_>>()[..] {
                blobs.push(Blob {
                    path: RepoPath::new(path),
                    status: status.to_owned(),
                    mode: mode.to_owned(),
                    id: Oid::from_git(id.as_bytes())?,
                });
            }
        }
        Ok(blobs)
    }

    /// Writes `paths` of a commit under the empty folder `into`. A private index is made under `scratch`,
    /// so that the commit's own attributes apply, on any version of git.
    pub fn export(
        &self,
        commit: &Oid,
        paths: &[RepoPath],
        into: &Path,
        scratch: &Path,
    ) -> Result<()> {
        let place = Checkout { path: into.to_owned(), git_dir: self.git_dir.clone() };
        let index = PrivateIndex::empty(scratch)?;
        index.git(&place, "read-tree").args(["--no-sparse-checkout"]).arg(commit).run()?;
        index
            .git(&place, "checkout-index")
            .args(["--force", "-z", "--stdin"])
            .paths(paths)?
            .run()
            .map(drop)
    }

    /// Like [`Self::export`], for all of the commit. A file in Git LFS stays a pointer.
    pub fn export_all(&self, commit: &Oid, into: &Path, scratch: &Path) -> Result<()> {
        let place = Checkout { path: into.to_owned(), git_dir: self.git_dir.clone() };
        let index = PrivateIndex::empty(scratch)?;
        index.git(&place, "read-tree").args(["--no-sparse-checkout"]).arg(commit).run()?;
        let write_files = index.git(&place, "checkout-index").args(["--force", "--all"]);
        write_files.env("GIT_LFS_SKIP_SMUDGE", "1").run().map(drop)
    }

    /// Returns a file as a commit has it, or None if the commit has no such file.
    pub fn text_at(&self, commit: &Oid, path: &str) -> Result<Option<String>> {
        let output = self.git("cat-file").args(["blob", &format!("{commit}:{path}")]).output()?;
        Ok(output.status.success().then(|| text(&output.stdout)))
    }

    /// Returns the value of a key in git's config.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(self.git("config").args(["--get", key]).ask()?.map(|value| text(value.trim_ascii())))
    }
}
