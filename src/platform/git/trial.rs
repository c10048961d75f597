//! Merges that are only tried. Their objects go to a temporary folder, and no worktree or index is touched.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use tempfile::TempDir;

use super::index::PrivateIndex;
use super::{Checkout, Git, Oid, Repo, RepoPath, fields, rebase};
use crate::error::{IoContext, Result};
use crate::platform::files;

pub struct Trial<'a> {
    repo: &'a Repo,
    objects: TempDir,
}

/// A branch or a worktree as it is now.
pub struct Draft {
    /// Where it left the target.
    pub base: Oid,
    /// What it has changed since.
    pub changed: BTreeSet<RepoPath>,
    /// The files and folders that it no longer has. Git may take a folder for renamed, and move another's new file along.
    vanished: BTreeSet<RepoPath>,
    tip: Oid,
    edits: Option<(Checkout, Vec<RepoPath>)>,
    /// With the edits. It is made only for a merge, and exists only within the trial.
    commit: OnceLock<Oid>,
}

impl Draft {
    /// Whether a merge of the two could conflict.
    fn overlaps(&self, other: &Self) -> bool {
        let is_under = |one: &Self, other: &Self| {
            let mut folders = one.changed.iter().flat_map(|path| path.as_path().ancestors());
            folders
                .any(|it| other.changed.contains(&it.into()) || other.vanished.contains(&it.into()))
        };
        is_under(self, other) || is_under(other, self)
    }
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
        let mut draft = self.since(base, tip)?;
        if let Some(worktree) = worktree {
            let mut edits = worktree.uncommitted()?;
            edits.retain(|path| !path.is_folder());
            let folders = edits.iter().flat_map(|path| path.as_path().ancestors().skip(1));
            draft
                .vanished
                .extend(folders.filter(|it| !worktree.path.join(it).is_dir()).map(RepoPath::from));
            draft.changed.extend(edits.iter().cloned());
            draft.edits = (!edits.is_empty()).then(|| (worktree.clone(), edits));
        }
        Ok(Some(draft))
    }

    /// The commits from `base` to `tip`.
    pub fn since(&self, base: Oid, tip: &Oid) -> Result<Draft> {
        let changes = if base == *tip { Vec::new() } else { self.repo.changes(&base, tip)? };
        let options = ["-r", "-t", "-z", "--name-only", "--no-renames", "--diff-filter=D"];
        let git = self.repo.git("diff-tree").args(options).args([&base, tip]);
        let removed =
            if changes.iter().all(|it| it.added) { Vec::new() } else { git.recalled(None)? };
        Ok(Draft {
            changed: changes.into_iter().map(|it| it.path).collect(),
            vanished: fields(&removed).map(RepoPath::new).collect(),
            base,
            tip: tip.clone(),
            edits: None,
            commit: OnceLock::new(),
        })
    }

    /// Git merges them only if they overlap.
    pub fn clash(&self, one: &Draft, other: &Draft) -> Result<Vec<RepoPath>> {
        if !one.overlaps(other) {
            return Ok(Vec::new());
        }
        let commit = |draft: &Draft| match (&draft.edits, draft.commit.get()) {
            (None, _) => Ok(draft.tip.clone()),
            (_, Some(made)) => Ok(made.clone()),
            (Some((worktree, edits)), None) => self
                .with_edits(worktree, &draft.tip, edits)
                .map(|made| draft.commit.get_or_init(|| made).clone()),
        };
        self.conflicts(&commit(one)?, &commit(other)?)
    }

    fn with_edits(&self, worktree: &Checkout, tip: &Oid, edits: &[RepoPath]) -> Result<Oid> {
        let index = PrivateIndex::empty(self.objects.path())?;
        let staging = |verb| self.confine(index.git(worktree, verb));
        staging("read-tree").arg(tip).run()?;
        staging("update-index")
            .args(["--add", "--remove", "--replace", "-z", "--stdin"])
            .paths(edits)?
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
