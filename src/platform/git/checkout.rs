//! One worktree: what differs in it, and committing that.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::index::PrivateIndex;
use super::repo::commit_named;
use super::{Branch, Git, Oid, RepoPath, fields, refs};
use crate::error::{Code, IoContext, Result};
use crate::platform::clock::Timestamp;
use crate::platform::files::{self, Stamp};
use crate::platform::together;

/// A worktree and its git folder. Whoever works in the worktree can rewrite its `.git` file, so
/// the folder is found once, beforehand, and named in every call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkout {
    pub path: PathBuf,
    pub git_dir: PathBuf,
}

/// Enough about a worktree to tell later which files were changed, at no cost to the repository.
#[derive(Clone, Debug)]
pub struct Fingerprint {
    head: Option<Oid>,
    dirty: BTreeMap<RepoPath, Option<Stamp>>,
}

impl Fingerprint {
    pub fn clean(head: Option<Oid>) -> Self {
        Self { head, dirty: BTreeMap::new() }
    }
}

impl Checkout {
    pub(super) fn git(&self, verb: &'static str) -> Git {
        let option =
            |name: &str, path: &Path| OsString::from_iter([name.as_ref(), path.as_os_str()]);
        let location = [option("--git-dir=", &self.git_dir), option("--work-tree=", &self.path)];
        // HEAD and the index can still be read after the folder has been deleted.
        match self.path.is_dir() {
            true => Git::new(&self.path, &location, verb),
            false => Git::new(&self.git_dir, &["--bare".into()], verb),
        }
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir() && self.git_dir.is_dir()
    }

    /// When git last committed, switched or staged here, by its files alone.
    pub fn last_used(&self) -> Option<Timestamp> {
        let written = |name: &str| self.git_dir.join(name).metadata().ok()?.modified().ok();
        Timestamp::of_file(["HEAD", "logs/HEAD", "index"].into_iter().filter_map(written).max()?)
    }

    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        refs::commit(&self.git_dir, revision)
            .map_or_else(|| commit_named(self.git("rev-parse"), revision), Ok)
    }

    pub fn has_in(&self, commit: &Oid, path: &RepoPath) -> Result<bool> {
        let git = self
            .git("ls-tree")
            .literally()
            .args(["--name-only", "--full-tree"])
            .arg(commit)
            .arg("--");
        Ok(!git.arg(path.as_path()).run()?.is_empty())
    }

    /// Whether a new file there would stay out of a commit.
    pub fn ignores(&self, path: &RepoPath) -> Result<bool> {
        let git =
            self.git("check-ignore").args(["-q", "--"]).arg(Path::new(".").join(path.as_path()));
        Ok(self.own_files().cover(path) || git.ask()?.is_some())
    }

    pub fn head(&self) -> Result<Option<Oid>> {
        self.resolve("HEAD")
    }

    /// None on a detached HEAD.
    pub fn branch(&self) -> Result<Option<Branch>> {
        if let Some(branch) = refs::branch(&self.git_dir) {
            return Ok(Some(branch));
        }
        let name = self.git("symbolic-ref").args(["--quiet", "HEAD"]).ask()?;
        Ok(name.and_then(|name| Branch::from_ref(name.trim_ascii())))
    }

    /// Tracked files that differ from HEAD, staged or not.
    pub fn modified(&self) -> Result<Vec<RepoPath>> {
        self.status(self.git("status"), "--untracked-files=no")
    }

    /// What the index has that HEAD does not.
    pub fn staged(&self) -> Result<Vec<RepoPath>> {
        let git = self.git("diff-index").args(["--cached", "-z", "--name-only", "HEAD", "--"]);
        let has_both = self.git_dir.join("index").exists() && self.head()?.is_some();
        Ok(fields(&if has_both { git.run()? } else { Vec::new() }).map(RepoPath::new).collect())
    }

    /// What a commit of everything would change.
    pub fn uncommitted(&self) -> Result<Vec<RepoPath>> {
        self.status(self.git("status"), "--untracked-files=all")
    }

    /// The same, with the edits that git has been told to overlook.
    pub fn unsaved(&self) -> Result<Vec<RepoPath>> {
        match self.revealing_index()? {
            Some(index) => self.status(index.git(self, "status"), "--untracked-files=all"),
            None => self.uncommitted(),
        }
    }

    fn status(&self, status: Git, untracked: &str) -> Result<Vec<RepoPath>> {
        let options =
            ["--porcelain=v1", "-z", "--no-renames", "--ignore-submodules=none", untracked];
        let (output, own) = (status.args(options).run()?, self.own_files());
        let change = |entry: &[u8]| {
            Some(RepoPath::new(entry.get(3..)?))
                .filter(|path| !entry.starts_with(b"??") || !own.cover(path))
        };
        Ok(fields(&output).filter_map(change).collect())
    }

    /// Untracked files, and folders that hold nothing else.
    pub fn untracked(&self) -> Result<Vec<RepoPath>> {
        self.others(&["--exclude-standard", "--no-empty-directory"])
    }

    /// Ignored files, and folders that hold nothing else.
    pub fn ignored(&self) -> Result<Vec<RepoPath>> {
        self.others(&["--exclude-standard", "--ignored"])
    }

    /// Without lanelog's own files.
    fn others(&self, options: &[&str]) -> Result<Vec<RepoPath>> {
        let output =
            self.git("ls-files").args(["-z", "--others", "--directory"]).args(options).run()?;
        let own = self.own_files();
        Ok(fields(&output).map(RepoPath::new).filter(|path| !own.cover(path)).collect())
    }

    /// The untracked files at or under `paths` that the rules in the file `rules` match.
    pub fn matching(&self, rules: &Path, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        for paths in paths.chunks(500) {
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

    /// Whether the files are those of `commit`, apart from what the commit itself ignores.
    ///
    /// The user's own ignore rules do not count, nor does an index that hides changes: what they
    /// hide here would be missing for everyone else.
    pub fn holds_exactly(&self, commit: &Oid) -> Result<bool> {
        if !self.exists() || self.head()?.as_ref() != Some(commit) {
            return Ok(false);
        }
        let has_extras = || -> Result<bool> {
            let others =
                self.others(&["--exclude-per-directory=.gitignore", "--no-empty-directory"])?;
            Ok(!others.is_empty() || !self.hidden()?.is_empty())
        };
        let (modified, has_extras) = together::both(|| self.modified(), has_extras);
        Ok(modified?.is_empty() && !has_extras?)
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

    /// The files that were written, removed or committed since `before` was taken.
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

    /// Commits the files as they are onto `branch`, and returns its tip afterwards.
    ///
    /// It works whatever was done to HEAD, and with an `index.lock` left behind.
    pub fn commit_all(&self, branch: &Branch, message: &str) -> Result<Oid> {
        let (parent, index) =
            (self.resolve(&branch.full())?, PrivateIndex::copy(self, &self.git_dir)?);
        let tree_of = |commit: &Oid| self.git("rev-parse").arg(format!("{commit}^{{tree}}")).oid();
        let (old_tree, tree) = together::both(
            || {
                self.refuse_nested_repositories()
                    .and_then(|()| parent.as_ref().map(tree_of).transpose())
            },
            || {
                index
                    .add_all(self, parent.as_ref())
                    .and_then(|()| index.git(self, "write-tree").oid())
            },
        );
        let (old_tree, tree) = (old_tree?, tree?);
        let tip = match parent {
            Some(parent) if old_tree.as_ref() == Some(&tree) => parent,
            _ => self.commit_tree(branch, parent.as_ref(), &tree, message)?,
        };
        if self.branch()?.as_ref() != Some(branch) {
            self.git("symbolic-ref").args(["HEAD", &branch.full()]).run()?;
        }
        let real = self.git_dir.join("index");
        files::if_present(fs::rename(index.path(), &real)).cannot("replace", &real)?;
        Ok(tip)
    }

    /// Git would commit only a pointer to each, and none of its files.
    fn nested_repositories(&self) -> Result<Vec<RepoPath>> {
        let untracked =
            self.git("ls-files").args(["-z", "--others", "--exclude-standard"]).run()?;
        let (own, paths) = (self.own_files(), fields(&untracked).map(RepoPath::new));
        Ok(paths.filter(|path| path.is_folder() && !own.cover(path)).collect())
    }

    fn refuse_nested_repositories(&self) -> Result<()> {
        let nested = self.nested_repositories()?;
        if nested.is_empty() {
            return Ok(());
        }
        let nested = RepoPath::sample(&nested);
        Err(Code::Git.because(format!(
            "{nested} is a git repository of its own; remove its .git folder, or ignore it"
        )))
    }

    fn commit_tree(
        &self,
        branch: &Branch,
        parent: Option<&Oid>,
        tree: &Oid,
        message: &str,
    ) -> Result<Oid> {
        let parent = parent.map(Oid::to_string);
        let git = self.git("commit-tree").args(parent.iter().flat_map(|parent| ["-p", parent]));
        let commit = git.arg(tree).input(message.as_bytes())?.oid()?;
        let git = self.git("update-ref").args(["-m", "lanelog: commit", &branch.full()]);
        git.arg(&commit).arg(parent.unwrap_or_default()).run()?;
        Ok(commit)
    }

    /// For a worktree that is lanelog's alone. Only ignored files stay.
    pub fn overwrite_with(&self, commit: &Oid, skip_lfs: bool) -> Result<()> {
        let git = self.git("checkout").env("GIT_LFS_SKIP_SMUDGE", if skip_lfs { "1" } else { "0" });
        git.args(["--quiet", "--force", "--detach"]).arg(commit).arg("--").run()?;
        self.git("clean").args(["--quiet", "-ffd"]).run().map(drop)
    }

    /// Moves the checked-out branch and its files. Git refuses if an edit would be lost.
    pub fn move_to(&self, commit: &Oid) -> Result<()> {
        self.git("reset").args(["--quiet", "--keep"]).arg(commit).arg("--").run().map(drop)
    }

    /// Puts every tracked file back as HEAD has it.
    pub fn discard_edits(&self) -> Result<()> {
        self.git("reset").args(["--quiet", "--hard"]).run().map(drop)
    }

    /// The git command that it is in the middle of.
    pub fn unfinished(&self) -> Option<&'static str> {
        let marks = [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        marks.iter().find(|(mark, _)| self.git_dir.join(mark).exists()).map(|(_, verb)| *verb)
    }

    /// The commits that only such a command remembers: what it stashed, and what it merges.
    pub(super) fn pending_commits(&self) -> Vec<Oid> {
        let notes =
            ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH", "MERGE_HEAD"];
        let texts: Vec<String> = notes
            .iter()
            .filter_map(|name| fs::read_to_string(self.git_dir.join(name)).ok())
            .collect();
        texts.iter().flat_map(|text| text.lines()).filter_map(|id| self.resolve(id).ok()?).collect()
    }

    /// The branch that a commit made now would belong on.
    pub fn require_branch(&self) -> Result<Branch> {
        if let Some(verb) = self.unfinished() {
            return Err(Code::WorktreeDirty
                .because(format!("{} is in the middle of a {verb}", self.path.display()))
                .hint(format!("finish it there with `git {verb} --continue`, or undo it with `git {verb} --abort`")));
        }
        self.branch()?.ok_or_else(|| {
            Code::Usage
                .because(format!("{} is on a detached HEAD, not on a branch", self.path.display()))
                .hint("run `git switch -c NAME` there")
        })
    }
}
