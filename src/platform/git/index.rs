//! Staging in a copy of a worktree's index, without touching or locking the real one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Checkout, Git, Oid, RepoPath, fields, refs};
use crate::error::{IoContext, Result};
use crate::platform::files;

pub(super) struct PrivateIndex(TempDir);

impl PrivateIndex {
    pub fn empty(under: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("lanelog-index-").tempdir_in(under);
        dir.map(Self).cannot("write in", under)
    }

    pub fn copy(checkout: &Checkout, under: &Path) -> Result<Self> {
        let (index, real) = (Self::empty(under)?, checkout.git_dir.join("index"));
        let copy = || {
            // Git re-reads files as young as the index, so the copy must not look any younger.
            let written = fs::metadata(&real)?.modified()?;
            fs::copy(&real, index.path())?;
            File::options().append(true).open(index.path())?.set_modified(written)
        };
        files::if_present(copy()).cannot("copy", &real)?;
        Ok(index)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("index")
    }

    pub fn git(&self, checkout: &Checkout, verb: &'static str) -> Git {
        checkout.git(verb).env("GIT_INDEX_FILE", self.path())
    }

    /// Git stores the empty blob for this, and a confined caller cannot write the repository's objects.
    pub fn intend_to_add_all(&self, checkout: &Checkout) -> Result<()> {
        let (objects, real) =
            (self.0.path().join("objects"), refs::common_dir(&checkout.git_dir).join("objects"));
        files::make_private_dir(&objects.join("info"))?;
        fs::write(objects.join("info/alternates"), real.as_os_str().as_encoded_bytes())
            .cannot("write in", &objects)?;
        self.git(checkout, "add")
            .env("GIT_OBJECT_DIRECTORY", objects)
            .args(["--all", "--sparse", "--intent-to-add"])
            .run()
            .map(drop)
    }

    /// Makes git look at `hidden` again.
    fn reveal(&self, checkout: &Checkout, hidden: &[RepoPath]) -> Result<()> {
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            self.git(checkout, "update-index")
                .args([flag, "-z", "--stdin"])
                .paths(hidden)?
                .run()?;
        }
        Ok(())
    }

    /// Stages every change but those at or under `except`, which git does not even store. It adds
    /// none of lanelog's own files to what `parent` has.
    pub fn add_all(
        &self,
        checkout: &Checkout,
        parent: Option<&Oid>,
        except: &[RepoPath],
    ) -> Result<()> {
        let mut excluded = except.to_vec();
        excluded.extend(checkout.own_files_in_sight()?);
        let exclude =
            |path: &RepoPath| RepoPath::new(&[b":(exclude,literal)", path.as_bytes()].concat());
        let pathspecs: Vec<RepoPath> = excluded.iter().map(exclude).collect();
        // `--sparse` takes new files outside the folders of a sparse checkout too.
        let add = self.git(checkout, "add").args(["--all", "--sparse"]);
        add.args(FROM_STDIN).paths(&pathspecs)?.run()?;
        let own = checkout.own_files();
        let Some(parent) = parent.filter(|_| own.iter().next().is_some()) else { return Ok(()) };
        let options = ["--cached", "-z", "--name-only", "--no-renames", "--diff-filter=A"];
        let added = self.git(checkout, "diff-index").args(options).arg(parent).arg("--").run()?;
        let ours: Vec<_> = fields(&added).map(RepoPath::new).filter(|it| own.cover(it)).collect();
        if !ours.is_empty() {
            let git = self.git(checkout, "update-index").args(["--force-remove", "-z", "--stdin"]);
            git.paths(&ours)?.run()?;
        }
        Ok(())
    }
}

impl Checkout {
    /// Those of lanelog's own files that git neither tracks nor ignores.
    fn own_files_in_sight(&self) -> Result<Vec<RepoPath>> {
        let own = self.own_files();
        let options = ["-z", "--others", "--directory", "--exclude-standard"];
        let listed = self.git("ls-files").args(options).run()?;
        let listed: Vec<RepoPath> =
            fields(&listed).map(|it| RepoPath::new(it).without_slash()).collect();
        let mut found: Vec<RepoPath> = listed.iter().filter(|it| own.cover(it)).cloned().collect();
        // Git names a new folder in place of all that it holds.
        for path in own.iter().filter(|path| listed.iter().any(|it| path.is_in(it) && it != *path))
        {
            if !self.is_ignored(path)? {
                found.push(path.clone());
            }
        }
        Ok(found)
    }

    /// The files that git has been told not to look at.
    fn hidden(&self) -> Result<Vec<RepoPath>> {
        self.indexed(|tag, _| tag == b'S' || tag.is_ascii_lowercase())
    }

    /// The paths of the index's entries whose tag and mode are `wanted`. See git-ls-files(1).
    pub(super) fn indexed(&self, wanted: fn(u8, &[u8]) -> bool) -> Result<Vec<RepoPath>> {
        let path = self.git_dir.join("index");
        let index = files::if_present(fs::read(&path)).cannot("read", &path)?.unwrap_or_default();
        let git = self.git("ls-files").args(["-z", "-v", "--stage"]);
        let entries = git.recalled(Some(blake3::hash(&index)))?;
        let named = |entry: &[u8]| {
            let name = entry.splitn(2, |byte| *byte == b'\t').nth(1)?;
            wanted(*entry.first()?, entry.get(2..8)?).then(|| RepoPath::new(name))
        };
        Ok(fields(&entries).filter_map(named).collect())
    }

    /// A copy of the index that hides no file. None if the real one hides none.
    pub(super) fn revealing_index(&self) -> Result<Option<PrivateIndex>> {
        let mut hidden = self.hidden()?;
        // A sparse checkout leaves files out on purpose.
        hidden.retain(|path| self.path.join(path.as_path()).symlink_metadata().is_ok());
        if hidden.is_empty() {
            return Ok(None);
        }
        let index = PrivateIndex::copy(self, &self.git_dir)?;
        index.reveal(self, &hidden).map(|()| Some(index))
    }

    pub(super) fn stage_everything(&self, parent: Option<&Oid>) -> Result<PrivateIndex> {
        let revealing = self.revealing_index()?;
        let index = revealing.map_or_else(|| PrivateIndex::copy(self, &self.git_dir), Ok)?;
        index.add_all(self, parent, &[]).map(|()| index)
    }
}

/// Has git read its paths from stdin.
pub(super) const FROM_STDIN: [&str; 2] = ["--pathspec-from-file=-", "--pathspec-file-nul"];
