//! The files that a range changes, and their bytes as a checkout would write them.

use std::path::Path;

use super::index::PrivateIndex;
use super::{Checkout, Oid, Repo, RepoPath, fields, text};
use crate::error::Result;

/// One changed path, as the later commit has it.
#[derive(Clone, Debug)]
pub struct Blob {
    pub path: RepoPath,
    /// Git's letter: A, M, T or D.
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
        let output = self.git("diff-tree").args(options).args([base, source]).run()?;
        let (listing, mut blobs) = (fields(&output).collect::<Vec<_>>(), Vec::new());
        for [about, path] in listing.as_chunks().0 {
            if let [_, mode, _, id, status] = text(about).split(' ').collect::<Vec<_>>()[..] {
                let (status, mode) = (status.to_owned(), mode.to_owned());
                blobs.push(Blob {
                    path: RepoPath::new(path),
                    status,
                    mode,
                    id: Oid::from_git(id.as_bytes())?,
                });
            }
        }
        Ok(blobs)
    }

    /// Writes `paths` under the empty folder `into`. With an index of its own there, the attributes
    /// that apply are the commit's, on any version of git.
    pub fn export(
        &self,
        commit: &Oid,
        paths: &[RepoPath],
        into: &Path,
        scratch: &Path,
    ) -> Result<()> {
        let (place, index) = (
            Checkout { path: into.to_owned(), git_dir: self.git_dir.clone() },
            PrivateIndex::empty(scratch)?,
        );
        index.git(&place, "read-tree").args(["--no-sparse-checkout"]).arg(commit).run()?;
        index
            .git(&place, "checkout-index")
            .args(["--force", "-z", "--stdin"])
            .paths(paths)?
            .run()
            .map(drop)
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(self.git("config").args(["--get", key]).ask()?.map(|value| text(value.trim_ascii())))
    }
}
