//! What a worktree and its branch hold that exists nowhere else. It goes by git and the disk, never by the ledger.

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
    /// Files, and folders that hold nothing else.
    pub ignored: Vec<RepoPath>,
    /// Repositories inside it that have work of their own, which no commit of this one can hold.
    pub nested: Vec<RepoPath>,
    /// The git command that it is in the middle of.
    pub unfinished: Option<&'static str>,
}

/// Whose work is looked at.
pub struct Whose<'a> {
    pub branch: Option<&'a Branch>,
    pub target: &'a Branch,
    /// Where it started.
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
        let (desk, given) = (task.require_desk()?, Provisions::of(ctx, task).unwrap_or_default());
        Self::of(
            project,
            worktree,
            &Whose {
                branch: Some(&desk.branch),
                target: &task.target,
                base: &desk.base,
                given: &given,
            },
        )
    }

    /// The worktree's folder need not be there.
    pub fn of(project: &ProjectRepo, worktree: Option<&Checkout>, whose: &Whose) -> Result<Self> {
        let tip = project
            .repo
            .unless_lost(whose.branch.map_or(Ok(None), |branch| project.repo.tip(branch))?)?;
        let head = project.repo.unless_lost(worktree.map_or(Ok(None), Checkout::head)?)?;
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
            unsaved_work.merged = unsaved_work.merged.max(merged(project, commit, whose)?);
        }
        match worktree {
            Some(worktree) if worktree.exists() => {
                let (edits, listed) = together::both(|| worktree.unsaved(), || worktree.ignored());
                (unsaved_work.edits, unsaved_work.ignored) = (edits?, listed?);
                let ignored = ignored::with_the_rest(worktree, &unsaved_work.ignored)?;
                unsaved_work.env_files =
                    env_files::edited(project, worktree, whose.given, &ignored);
                // Git lists a folder in place of its files only if it is a repository.
                unsaved_work.nested =
                    unsaved_work.edits.iter().filter(|it| it.is_folder()).cloned().collect();
                unsaved_work.nested.extend(worktree.submodules_with_work(whose.base)?);
                let hidden = ignored
                    .iter()
                    .flat_map(|path| ignored::repositories_in(&worktree.path.join(path.as_path())));
                unsaved_work.nested.extend(
                    hidden
                        .filter(|it| is_irreplaceable(it))
                        .filter_map(|it| RepoPath::within(&worktree.path, &it)),
                );
            }
            Some(folderless) => unsaved_work.edits = folderless.staged()?,
            None => {}
        }
        Ok(unsaved_work)
    }

    /// Whether removing the worktree and its branch could lose anything.
    pub fn needs_saving(&self) -> bool {
        self.merged >= Merged::Picked
            || !self.edits.is_empty()
            || !self.env_files.is_empty()
            || self.unfinished.is_some()
    }
}

/// A pull request is merged into the remote's target before the local one has it.
fn merged(project: &ProjectRepo, commit: &Oid, whose: &Whose) -> Result<Merged> {
    let mut best = Merged::No;
    for name in [whose.target.full(), format!("refs/remotes/origin/{}", whose.target)] {
        if let Some(target) =
            if best == Merged::Whole { None } else { project.repo.resolve(&name)? }
        {
            best = best.min(project.repo.merged(commit, &target)?);
        }
    }
    // A desk made from another branch, and not committed to, holds nothing of its own.
    let is_borrowed = best == Merged::No
        && commit == whose.base
        && project.repo.is_on_another_ref(commit, whose.branch)?;
    Ok(if is_borrowed { Merged::Whole } else { best })
}
