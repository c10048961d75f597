//! One worktree, and what differs in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Branch, Git, Oid, PATHS_PER_CALL, RepoPath, fields, refs, resolve_commit};
use crate::error::Result;
use crate::platform::clock::Timestamp;
use crate::platform::files::Stamp;

/// These commands never read or write a file of the worktree.
const RUN_NO_FILTER: &[&str] =
    &["config", "log", "ls-tree", "rev-list", "rev-parse", "symbolic-ref", "update-ref"];

/// A worktree and its git folder. Whoever works in the worktree can rewrite its `.git` file, so
/// the folder is found once, beforehand, and named in every call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkout {
    pub path: PathBuf,
    pub git_dir: PathBuf,
}

/// Enough about a worktree to tell later which files were changed. Taking one writes nothing.
#[derive(Clone, Debug)]
pub struct Fingerprint {
    head: Option<Oid>,
    dirty: BTreeMap<RepoPath, Option<Stamp>>,
}

/// A path that differs from HEAD.
#[derive(Clone, Debug)]
pub struct Pending {
    pub path: RepoPath,
    /// Whether HEAD lacks this path.
    pub is_new: bool,
    pub is_staged: bool,
    /// This is false if only an install, the setup command or git's own conversions made the file differ.
    pub is_edited: bool,
}

impl Fingerprint {
    pub fn clean(head: Option<Oid>) -> Self {
        Self { head, dirty: BTreeMap::new() }
    }
}

impl Checkout {
    pub(super) fn git(&self, verb: &'static str) -> Git {
        let filters = if RUN_NO_FILTER.contains(&verb) {
            Vec::new()
        } else {
            self.filters_from_main_checkout()
        };
        self.git_as_set(verb, &Vec::from_iter(filters.iter().map(String::as_str)))
    }

    pub(super) fn git_as_set(&self, verb: &'static str, settings: &[&str]) -> Git {
        let option =
            |name: &str, path: &Path| OsString::from_iter([name.as_ref(), path.as_os_str()]);
        let location = [option("--git-dir=", &self.git_dir), option("--work-tree=", &self.path)];
        // HEAD and the index can still be read after the folder has been deleted.
        if self.path.is_dir() {
            Git::with_extra_settings(&self.path, &location, settings, verb)
                .in_repository(&self.git_dir)
        } else {
            Git::new(&self.git_dir, &["--bare".into()], verb)
        }
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir() && self.git_dir.is_dir()
    }

    /// Returns when git last committed, switched or staged here, judged by the times of its files.
    pub fn last_used(&self) -> Option<Timestamp> {
        let written = |name: &str| self.git_dir.join(name).metadata().ok()?.modified().ok();
        Timestamp::of_file(["HEAD", "logs/HEAD", "index"].into_iter().filter_map(written).max()?)
    }

    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        resolve_commit(&self.git_dir, revision, || self.git("rev-parse"))
    }

    /// Whether `commit` has a file or folder at `path`.
    pub fn has_in(&self, commit: &Oid, path: &RepoPath) -> Result<bool> {
        let git = self
            .git("ls-tree")
            .literally()
            .args(["--name-only", "--full-tree"])
            .arg(commit)
            .arg("--");
        Ok(!git.arg(path.as_path()).run()?.is_empty())
    }

    /// Returns the text of a file as HEAD has it.
    pub fn committed_text(&self, path: &RepoPath) -> Result<String> {
        let name = OsString::from_iter(["HEAD:".as_ref(), path.as_path().as_os_str()]);
        Ok(super::text(&self.git("cat-file").arg("blob").arg(name).run()?))
    }

    /// Whether `file` has exactly the content that HEAD has at one of `paths`.
    pub fn is_copy_of_committed(&self, file: &RepoPath, paths: &[&RepoPath]) -> Result<bool> {
        if self.path.join(file.as_path()).is_symlink() {
            return Ok(false);
        }
        let id = self.git("hash-object").arg("--").arg(file.as_path()).oid()?.to_string();
        let listing = self
            .git("ls-tree")
            .args(["-r", "-z", "--format=%(objectname)%(path)", "HEAD"])
            .run()?;
        let mut copies = fields(&listing).filter_map(|entry| entry.strip_prefix(id.as_bytes()));
        Ok(copies.any(|path| paths.contains(&&RepoPath::new(path))))
    }

    /// Whether a new file at `path` would stay out of a commit.
    pub fn ignores(&self, path: &RepoPath) -> Result<bool> {
        Ok(self.own_files().cover(path) || self.is_ignored(path)?)
    }

    /// Whether git's own rules ignore the path.
    pub fn is_ignored(&self, path: &RepoPath) -> Result<bool> {
        let git = self.git("check-ignore").args(["-q", "--"]);
        Ok(git.arg(Path::new(".").join(path.as_path())).ask()?.is_some())
    }

    /// Whether git would store the file in LFS, and commit only a pointer to it.
    pub fn goes_to_lfs(&self, path: &RepoPath) -> Result<bool> {
        let git = self.git("check-attr").args(["-z", "filter", "--"]).arg(path.as_path());
        Ok(fields(&git.run()?).nth(2) == Some(b"lfs"))
    }

    pub fn head(&self) -> Result<Option<Oid>> {
        self.resolve("HEAD")
    }

    /// Lists the commits that the worktree's files come from: HEAD, and one that is being merged or picked.
    pub fn commits_in_files(&self) -> Result<Vec<Oid>> {
        let mut commits = Vec::new();
        for name in ["HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD"] {
            if self.git_dir.join(name).exists() {
                commits.extend(self.resolve(name)?);
            }
        }
        Ok(commits)
    }

    /// Returns the checked-out branch, or None on a detached HEAD.
    pub fn branch(&self) -> Result<Option<Branch>> {
        if let Some(branch) = refs::branch(&self.git_dir) {
            return Ok(Some(branch));
        }
        let name = self.git("symbolic-ref").args(["--quiet", "HEAD"]).ask()?;
        Ok(name.and_then(|name| Branch::from_ref(name.trim_ascii())))
    }

    /// Lists the tracked files that differ from HEAD, staged or not.
    pub fn modified(&self) -> Result<Vec<RepoPath>> {
        self.edited_paths(self.git("status"), "--untracked-files=no")
    }

    /// Lists the paths at which the index differs from HEAD.
    pub fn staged(&self) -> Result<Vec<RepoPath>> {
        if !self.git_dir.join("index").exists() || self.head()?.is_none() {
            return Ok(Vec::new());
        }
        let git = self.git("diff-index").args(["--cached", "-z", "--name-only", "HEAD", "--"]);
        Ok(fields(&git.run()?).map(RepoPath::new).collect())
    }

    /// Lists the paths that a commit of everything would change.
    pub fn uncommitted(&self) -> Result<Vec<RepoPath>> {
        self.edited_paths(self.git("status"), "--untracked-files=all")
    }

    /// Like [`Self::uncommitted`], but includes edits that `--assume-unchanged` or `--skip-worktree` hides.
    pub fn unsaved(&self) -> Result<Vec<RepoPath>> {
        let pending = self.pending_with_hidden()?;
        Ok(pending.into_iter().filter(|file| file.is_edited).map(|file| file.path).collect())
    }

    /// Like [`Self::pending`], but includes edits that `--assume-unchanged` or `--skip-worktree` hides.
    pub fn pending_with_hidden(&self) -> Result<Vec<Pending>> {
        match self.revealing_index()? {
            Some(index) => self.differences(index.git(self, "status"), "--untracked-files=all"),
            None => self.pending(),
        }
    }

    fn edited_paths(&self, status: Git, untracked: &str) -> Result<Vec<RepoPath>> {
        let differences = self.differences(status, untracked)?;
        Ok(differences.into_iter().filter(|file| file.is_edited).map(|file| file.path).collect())
    }

    /// Lists everything that git sees as changed, except lanelog's own files.
    pub fn pending(&self) -> Result<Vec<Pending>> {
        self.differences(self.git("status"), "--untracked-files=all")
    }

    fn differences(&self, status: Git, untracked: &str) -> Result<Vec<Pending>> {
        let options =
            ["--porcelain=v1", "-z", "--no-renames", "--ignore-submodules=none", untracked];
        let output = status.args(options).run()?;
        let own = self.own_files();
        let mut found = Vec::new();
        for entry in fields(&output) {
            let [staged, unstaged, _, path @ ..] = entry else { continue };
            let path = RepoPath::new(path);
            if *staged == b'?' && own.cover(&path) {
                continue;
            }
            found.push(Pending {
                path,
                is_new: b"?A".contains(staged) || *unstaged == b'A',
                is_staged: !b"? ".contains(staged) || *unstaged == b'A',
                is_edited: true,
            });
        }
        self.flag_untouched(&mut found)?;
        Ok(found)
    }

    /// Lists every file that git does not track, ignored or not. A folder of such files is one entry.
    pub fn extras(&self) -> Result<Vec<RepoPath>> {
        let output = self.git("ls-files").args(["-z", "--others", "--directory"]).run()?;
        Ok(fields(&output).map(|path| RepoPath::new(path).without_slash()).collect())
    }

    /// Lists the untracked files that are not ignored. A folder of such files is one entry.
    pub fn untracked(&self) -> Result<Vec<RepoPath>> {
        self.others(&["--exclude-standard", "--no-empty-directory"])
    }

    /// Lists the ignored files. A folder of such files is one entry.
    pub fn ignored(&self) -> Result<Vec<RepoPath>> {
        self.others(&["--exclude-standard", "--ignored"])
    }

    /// Runs `git ls-files --others`, and leaves out lanelog's own files.
    fn others(&self, options: &[&str]) -> Result<Vec<RepoPath>> {
        let output =
            self.git("ls-files").args(["-z", "--others", "--directory"]).args(options).run()?;
        let own = self.own_files();
        Ok(fields(&output).map(RepoPath::new).filter(|path| !own.cover(path)).collect())
    }

    /// Lists the untracked files at or under `paths` that match the ignore patterns in the file `rules`.
    pub fn matching(&self, rules: &Path, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        for paths in paths.chunks(PATHS_PER_CALL) {
            let git = self.git("ls-files").literally().args([
                "-z",
                "--others",
                "--ignored",
                "--exclude-from",
            ]);
            let output =
                git.arg(rules).arg("--").args(paths.iter().map(RepoPath::as_path)).run()?;
            found.extend(fields(&output).map(RepoPath::new).filter(|path| !path.is_folder()));
        }
        Ok(found)
    }

    /// Whether the worktree is at `commit`, and nobody has changed or added a file that git would commit.
    pub fn is_clean_at(&self, commit: &Oid) -> Result<bool> {
        Ok(self.exists() && self.head()?.as_ref() == Some(commit) && self.unsaved()?.is_empty())
    }

    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let stamp = |path: RepoPath| {
            let stamp = Stamp::of(&self.path.join(path.as_path())).ok();
            (path, stamp)
        };
        Ok(Fingerprint {
            head: self.head()?,
            dirty: self.uncommitted()?.into_iter().map(stamp).collect(),
        })
    }

    /// Lists the files that were written, removed or committed since `before` was taken.
    pub fn changed_since(&self, before: &Fingerprint) -> Result<Vec<RepoPath>> {
        let now = self.fingerprint()?;
        let differs = |path: &&RepoPath| before.dirty.get(*path) != now.dirty.get(*path);
        let mut changed: BTreeSet<_> =
            before.dirty.keys().chain(now.dirty.keys()).filter(differs).cloned().collect();
        if let (Some(old), Some(new)) = (&before.head, &now.head)
            && old != new
        {
            changed.extend(self.changed_between(old, new)?);
        }
        Ok(changed.into_iter().collect())
    }

    pub fn changed_between(&self, old: &Oid, new: &Oid) -> Result<Vec<RepoPath>> {
        let git = self.git("diff-tree").args(["-r", "-z", "--name-only", "--no-renames"]);
        Ok(fields(&git.args([old, new]).run()?).map(RepoPath::new).collect())
    }

    /// Checks out `commit` and discards any edit, so the worktree must be lanelog's alone. A file that
    /// does not change keeps its time.
    pub fn overwrite_with(&self, commit: &Oid, skip_lfs: bool) -> Result<()> {
        let git = self.git("checkout").env("GIT_LFS_SKIP_SMUDGE", if skip_lfs { "1" } else { "0" });
        git.args(["--quiet", "--force", "--detach"]).arg(commit).arg("--").run().map(drop)
    }

    /// Puts every tracked file back as HEAD has it.
    pub fn discard_edits(&self) -> Result<()> {
        self.git("reset").args(["--quiet", "--hard"]).run().map(drop)
    }
}
