//! Merges that are only tried. Their objects go to a temporary folder, and no worktree or index is touched.

use std::collections::BTreeSet;
use std::path::Path;

use tempfile::TempDir;

use super::index::PrivateIndex;
use super::{Checkout, Git, Oid, Repo, RepoPath, fields, rebase};
use crate::error::{IoContext, Result};
use crate::platform::files;

pub struct Trial<'a> {
    repo: &'a Repo,
    objects: TempDir,
}

/// A worktree as it is now. Its commit exists only within the trial.
pub struct Draft {
    pub commit: Oid,
    /// Where it left the target.
    pub base: Oid,
    /// What it has changed since it left the target.
    pub changed: BTreeSet<RepoPath>,
}

impl<'a> Trial<'a> {
    pub fn new(repo: &'a Repo) -> Result<Self> {
        let objects = tempfile::tempdir().cannot("create", Path::new("a temporary folder"))?;
        files::make_private_dir(&objects.path().join("info"))?;
        files::replace(
            &objects.path().join("info/alternates"),
            repo.git_dir.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        Ok(Self { repo, objects })
    }

    fn confine(&self, git: Git) -> Git {
        git.env("GIT_OBJECT_DIRECTORY", self.objects.path())
    }

    fn git(&self, verb: &'static str) -> Git {
        self.confine(self.repo.git(verb))
    }

    /// `worktree` is on `tip`. None if that shares no history with `target`.
    pub fn draft(
        &self,
        tip: &Oid,
        worktree: Option<&Checkout>,
        target: &Oid,
    ) -> Result<Option<Draft>> {
        let Some(base) = self.repo.merge_base(tip, target)? else { return Ok(None) };
        let commit = worktree.map_or_else(|| Ok(tip.clone()), |it| self.with_edits(it, tip))?;
        let git = self
            .git("diff-tree")
            .args(["-r", "-z", "--name-only", "--no-renames"])
            .args([&base, &commit]);
        Ok(Some(Draft { changed: fields(&git.run()?).map(RepoPath::new).collect(), commit, base }))
    }

    fn with_edits(&self, worktree: &Checkout, tip: &Oid) -> Result<Oid> {
        let mut edits = worktree.uncommitted()?;
        edits.retain(|path| !path.is_folder());
        if edits.is_empty() {
            return Ok(tip.clone());
        }
        let index = PrivateIndex::empty(self.objects.path())?;
        let staging = |verb| self.confine(index.git(worktree, verb));
        staging("read-tree").arg(tip).run()?;
        staging("update-index")
            .args(["--add", "--remove", "--replace", "-z", "--stdin"])
            .paths(&edits)?
            .run()?;
        let nobody =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let git =
            nobody.into_iter().fold(self.git("commit-tree"), |git, name| git.env(name, "lanelog"));
        git.args(["-m", "-", "-p"]).args([tip, &staging("write-tree").oid()?]).oid()
    }

    pub fn conflicts(&self, one: &Oid, other: &Oid) -> Result<Vec<RepoPath>> {
        rebase::merge(self.git("merge-tree"), one, other).map(|(_, paths)| paths)
    }

    pub(super) fn merged_tree(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        rebase::merge(self.git("merge-tree"), one, other)
            .map(|(tree, paths)| paths.is_empty().then_some(tree))
    }
}
