//! A desk that was removed, and putting its work and its files back.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::aside::SetAside;
use super::pristine::Pristine;
use super::{Provisions, env_files};
use crate::error::{Code, Result};
use crate::events::{Restored, Slug, TaskId};
use crate::platform::files;
use crate::platform::folders::{self, Copier};
use crate::platform::git::{Checkout, Oid, RepoPath, Saved};
use crate::platform::lock::Lock;
use crate::policy::argv::quote;
use crate::policy::toolchain::TOOLCHAINS;
use crate::projections::Desk;
use crate::runtime::{Context, Home};

/// A desk that was removed.
pub struct Former {
    pub task: TaskId,
    pub desk: Desk,
    /// Where the restored desk's branch starts.
    pub tip: Oid,
    /// Whether `tip` is not where the desk left off, so that its saved edits do not apply.
    pub starts_elsewhere: bool,
    /// Whether the desk's database is still there, and passes to the restored desk.
    pub has_database: bool,
    /// The unlanded tasks that the desk's task was stacked on.
    pub beneath: Vec<Slug>,
}

/// Files that have been moved to a desk which is not open yet. Until it is, they can be taken back.
pub(super) struct Lent {
    aside: SetAside,
    blocked: Vec<RepoPath>,
    _lock: Lock,
}

impl Former {
    pub fn restored(&self) -> Restored {
        Restored {
            desk: self.desk.id,
            tip: self.tip.clone(),
            database: self.has_database,
            beneath: self.beneath.clone(),
        }
    }

    /// Puts the saved work into a new `worktree`. Returns the env files that came with it.
    pub fn put_back(
        &self,
        ctx: &Context,
        desk: &Desk,
        worktree: &Checkout,
    ) -> Result<BTreeSet<RepoPath>> {
        if let Some(saved) = &self.desk.saved {
            worktree.remember(&saved.left_behind, &desk.branch)?;
            if !self.starts_elsewhere {
                self.put_work_back(ctx, saved, desk, worktree)?;
            }
            worktree.put_ignored_back(saved)?;
        }
        if !SetAside::is_using_folder_of(ctx.home(), &self.task) {
            copy_all(&ctx.home().ignored(&self.task), worktree)?;
        }
        env_files::uncommitted(worktree)
    }

    fn put_work_back(
        &self,
        ctx: &Context,
        saved: &Saved,
        desk: &Desk,
        worktree: &Checkout,
    ) -> Result<()> {
        let on_its_branch = saved.on.as_ref() == Some(&self.desk.branch) || saved.head == self.tip;
        worktree.put_back(saved, Some(&desk.branch).filter(|_| on_its_branch))?;
        if !saved.pending.is_empty() {
            let commits = saved.pending.iter().map(Oid::short).collect::<Vec<_>>().join(", ");
            ctx.warn(format!("the desk was in the middle of a merge or rebase, which is not resumed; what that had stashed or was merging is {commits}, kept by {}", saved.reference));
        }
        if !on_its_branch {
            ctx.warn(format!(
                "the desk had left its branch, so HEAD is detached at {}",
                saved.head.short()
            ));
        }
        Ok(())
    }

    /// Moves the files that were set aside to the desk. This comes after the install and the setup command,
    /// which would overwrite them.
    pub(super) fn lend_files(
        &self,
        ctx: &Context,
        desk: &Desk,
        worktree: &Checkout,
        given: &Provisions,
    ) -> Result<Option<Lent>> {
        let Some(mut aside) = SetAside::of_desk(ctx.home(), &self.task, self.desk.id) else {
            return Ok(None);
        };
        let Some(lock) = aside.lock()? else { return Ok(None) };
        aside.follow_move(&desk.worktree)?;
        if aside.is_out_of_reach() {
            let folder = aside.files();
            let error = format!("its files were set aside in {}, which is gone", folder.display());
            return Err(Code::NotFound.because(error).hint(format!(
                "bring that folder back; or to do without it, make an empty one: mkdir -p {}",
                quote(&folder.to_string_lossy())
            )));
        }
        let mut protected = BTreeSet::new();
        if self.starts_elsewhere {
            protected.extend(worktree.indexed_paths()?);
            // An edit to one version of a package must not be laid over another.
            if self.has_other_lockfiles(worktree) {
                protected.extend(Pristine::of(worktree).into_paths());
            }
        }
        let blocked = aside.put_back(desk, &protected)?;
        env_files::renew(worktree, given)?;
        Ok(Some(Lent { aside, blocked, _lock: lock }))
    }

    fn has_other_lockfiles(&self, worktree: &Checkout) -> bool {
        let is_lockfile = |path: &RepoPath| {
            let mut names = TOOLCHAINS.iter().flat_map(|toolchain| toolchain.lockfiles);
            names.any(|name| path.as_path().ends_with(name))
        };
        let before = self.desk.tip.as_ref().unwrap_or(&self.desk.base);
        match worktree.changed_between(before, &self.tip) {
            Ok(changed) => changed.iter().any(is_lockfile),
            // Git has collected the old commit.
            Err(_) => true,
        }
    }

    /// Returns a line for each thing of this desk's that `wt gc` has removed.
    pub fn losses(&self, home: &Home) -> Vec<String> {
        files::text_or_empty(&home.losses(&self.task)).lines().map(str::to_owned).collect()
    }
}

impl Lent {
    /// Deletes what is left where the files were set aside. Call this once the desk is open.
    pub(super) fn finish(mut self, ctx: &Context) {
        if !self.blocked.is_empty() {
            ctx.warn(format!(
                "not put back, since a link, a tracked file or another version of a dependency is in the way: {}; look in {}",
                RepoPath::sample(&self.blocked),
                self.aside.files().display()
            ));
        }
        if let Err(error) = self.aside.keep_only(self.blocked) {
            ctx.warn(format!("some of what was set aside is still there: {error}"));
        }
    }
}

/// Copies back the ignored files that version 0.1.0 kept, for which it wrote no note.
fn copy_all(folder: &Path, worktree: &Checkout) -> Result<()> {
    let mut copies = Vec::new();
    folders::walk(folder, |path, meta| {
        if !meta.is_dir() {
            copies.extend(path.strip_prefix(folder).map(PathBuf::from));
        }
        true
    });
    let copier = Copier { from: folder, to: &worktree.path };
    for path in &copies {
        copier.copy(path)?;
    }
    Ok(())
}

/// Leaves a line for a later `restore` of the task to show.
pub fn note_loss(home: &Home, task: &TaskId, line: &str) -> Result<()> {
    let path = home.losses(task);
    let before = fs::read_to_string(&path).unwrap_or_default();
    files::make_private_dir(files::parent(&path))?;
    files::replace(&path, format!("{before}{}\n", line.replace('\n', " ")).as_bytes())
}
