//! What a worktree and its branch hold that exists nowhere else, judged by git and the disk and
//! never by the ledger.

use super::{Provisions, env_files, ignored};
use crate::error::Result;
use crate::platform::git::{Branch, Checkout, Merged, Oid, RepoPath, is_irreplaceable};
use crate::platform::together;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

#[derive(Clone, Debug)]
pub struct UnsavedWork {
    pub tip: Option<Oid>,
    pub head: Option<Oid>,
    /// The worse of how `tip` and `head` stand.
    pub merged: Merged,
    /// Staged, edited and untracked files.
    pub edits: Vec<RepoPath>,
    pub env_files: Vec<RepoPath>,
    /// Ignored files, and folders that hold only ignored files.
    pub ignored: Vec<RepoPath>,
    /// Inner repositories with work of their own, which no commit of the outer one can hold.
    pub nested: Vec<RepoPath>,
    /// The git command that the worktree is in the middle of.
    pub unfinished: Option<&'static str>,
}

/// What a worktree is compared with, to tell which of its contents are its own.
pub struct Baseline<'a> {
    pub branch: Option<&'a Branch>,
    pub target: &'a Branch,
    /// The commit at which the branch started.
    pub base: &'a Oid,
    pub given: &'a Provisions,
}

impl UnsavedWork {
    pub fn of_desk(
        ctx: &Context,
        project: &ProjectRepo,
        task: &Task,
        worktree: Option<&Checkout>,
    ) -> Result<Self> {
        let desk = task.require_desk()?;
        let baseline = Baseline {
            branch: Some(&desk.branch),
            target: &task.target,
            base: &desk.base,
            given: &Provisions::of(ctx, task).unwrap_or_default(),
        };
        Self::of(project, worktree, &baseline)
    }

    /// Looks at a worktree and its branch. The worktree's folder need not be there.
    pub fn of(
        project: &ProjectRepo,
        worktree: Option<&Checkout>,
        baseline: &Baseline,
    ) -> Result<Self> {
        let repo = &project.repo;
        let tip = repo.unless_lost(baseline.branch.map_or(Ok(None), |branch| repo.tip(branch))?)?;
        let head = repo.unless_lost(worktree.map_or(Ok(None), Checkout::head)?)?;
        let mut unsaved_work = Self {
            merged: Merged::Whole,
            tip,
            head,
            edits: Vec::new(),
            env_files: Vec::new(),
            ignored: Vec::new(),
            nested: Vec::new(),
            unfinished: worktree.and_then(Checkout::unfinished),
        };
        let other =
            unsaved_work.head.as_ref().filter(|head| unsaved_work.tip.as_ref() != Some(head));
        for commit in unsaved_work.tip.iter().chain(other) {
            unsaved_work.merged = unsaved_work.merged.max(merged(project, commit, baseline)?);
        }
        match worktree {
            Some(worktree) if worktree.exists() => {
                unsaved_work.add_files(project, worktree, baseline)?;
            }
            Some(folderless) => unsaved_work.edits = folderless.staged()?,
            None => {}
        }
        Ok(unsaved_work)
    }

    fn add_files(
        &mut self,
        project: &ProjectRepo,
        worktree: &Checkout,
        baseline: &Baseline,
    ) -> Result<()> {
        let (edits, ignored) = together::both(|| worktree.unsaved(), || worktree.ignored());
        self.edits = edits?;
        self.ignored = ignored?;
        let all_ignored = ignored::with_the_rest(worktree, &self.ignored)?;
        self.env_files = env_files::edited(project, worktree, baseline.given, &all_ignored);
        // Git lists a folder in place of its files only if the folder is a repository.
        self.nested = self.edits.iter().filter(|path| path.is_folder()).cloned().collect();
        self.nested.extend(worktree.submodules_with_work(baseline.base)?);
        for path in &all_ignored {
            for repository in ignored::repositories_in(&worktree.path.join(path.as_path())) {
                if is_irreplaceable(&repository) {
                    self.nested.extend(RepoPath::within(&worktree.path, &repository));
                }
            }
        }
        Ok(())
    }

    /// Returns whether removing the worktree and its branch could lose anything.
    pub fn needs_saving(&self) -> bool {
        self.merged >= Merged::Picked
            || !self.edits.is_empty()
            || !self.env_files.is_empty()
            || self.unfinished.is_some()
    }
}

/// Returns how much of `commit` the target has, here or on `origin`. A pull request is merged into the
/// remote's target before the local one has it.
fn merged(project: &ProjectRepo, commit: &Oid, baseline: &Baseline) -> Result<Merged> {
    let mut best = Merged::No;
    for name in [baseline.target.full(), format!("refs/remotes/origin/{}", baseline.target)] {
        if best != Merged::Whole
            && let Some(target) = project.repo.resolve(&name)?
        {
            best = best.min(project.repo.merged(commit, &target)?);
        }
    }
    // A desk made from another branch, and not committed to, holds nothing of its own.
    let is_borrowed = best == Merged::No
        && commit == baseline.base
        && project.repo.is_on_another_ref(commit, baseline.branch)?;
    Ok(if is_borrowed { Merged::Whole } else { best })
}
