//! What a worktree and its branch hold that exists nowhere else, judged by git and the disk and
//! never by the ledger.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::{Provisions, env_files, ignored};
use crate::effects::contents;
use crate::error::Result;
use crate::limits;
use crate::platform::git::{Branch, Checkout, Merged, Oid, RepoPath, named_git_dir};
use crate::platform::{folders, together};
use crate::policy::contents::Reason;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

#[derive(Clone, Debug)]
pub struct UnsavedWork {
    /// When the look began. A file that has changed since then may hold more.
    pub checked_at: SystemTime,
    pub tip: Option<Oid>,
    pub head: Option<Oid>,
    /// The worse of how `tip` and `head` stand.
    pub merged: Merged,
    /// The commits that only a reflog has. There are none until [`Self::add_left_behind`] has looked.
    pub left_behind: Vec<Oid>,
    /// Staged, edited and untracked files.
    pub edits: Vec<RepoPath>,
    /// The files that git calls changed, but that are as an install or a checkout left them.
    pub untouched: Vec<RepoPath>,
    pub env_files: Vec<RepoPath>,
    /// The env files and `.lane` that lanelog put there, and that nobody has edited.
    pub generated: Vec<RepoPath>,
    /// Ignored files, and folders that hold only ignored files.
    pub ignored: Vec<RepoPath>,
    /// Submodules with work of their own, and other worktrees. Their git folders lie elsewhere, so they
    /// cannot be set aside.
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
        let mut unsaved_work = Self::of(project, worktree, &baseline)?;
        // Others may have changed the work in its pull request, so that git cannot see it on the target.
        let work = task.work();
        let pushed = work.pr.as_ref().map(|(_, pushed)| pushed);
        let is_merged = pushed.is_some_and(|pushed| work.landed_commits.contains(pushed));
        let mut commits = unsaved_work.tip.iter().chain(&unsaved_work.head);
        if is_merged && commits.all(|commit| Some(commit) == pushed) {
            unsaved_work.merged = unsaved_work.merged.min(Merged::Picked);
        }
        unsaved_work.add_left_behind(project, worktree, Some(&desk.branch), Some(&desk.base))?;
        Ok(unsaved_work)
    }

    /// Looks for the commits that only the reflog of the worktree or of its branch has.
    pub fn add_left_behind(
        &mut self,
        project: &ProjectRepo,
        worktree: Option<&Checkout>,
        branch: Option<&Branch>,
        base: Option<&Oid>,
    ) -> Result<()> {
        let known: Vec<&Oid> = self.tip.iter().chain(&self.head).chain(base).collect();
        self.left_behind = project.repo.left_behind(
            worktree.filter(|_| self.head.is_some()),
            branch.filter(|_| self.tip.is_some()),
            &known,
        )?;
        Ok(())
    }

    /// Lists the untracked files that are set aside, and not saved in git: what a commit would leave out,
    /// such as a key or a huge file, and repositories.
    pub fn outside_git(&self, worktree: &Checkout) -> Result<Vec<RepoPath>> {
        if self.edits.is_empty() || !worktree.exists() {
            return Ok(Vec::new());
        }
        let tracked = BTreeSet::from_iter(worktree.indexed_paths()?);
        let mut left_out = contents::left_out(worktree)?;
        left_out.retain(|it| it.reason != Reason::NotEdited && !tracked.contains(&it.path));
        let mut paths: Vec<RepoPath> = left_out.into_iter().map(|it| it.path).collect();
        // Git lists a folder in place of its files only if the folder is a repository.
        let repositories = self.edits.iter().filter(|path| path.is_folder()).cloned();
        paths.extend(repositories.map(RepoPath::without_slash));
        Ok(paths)
    }

    /// Looks at a worktree and its branch. The worktree's folder need not be there.
    pub fn of(
        project: &ProjectRepo,
        worktree: Option<&Checkout>,
        baseline: &Baseline,
    ) -> Result<Self> {
        let checked_at = SystemTime::now();
        let repo = &project.repo;
        let tip = repo.unless_lost(baseline.branch.map_or(Ok(None), |branch| repo.tip(branch))?)?;
        let head = repo.unless_lost(worktree.map_or(Ok(None), Checkout::head)?)?;
        let mut unsaved_work = Self {
            checked_at,
            merged: Merged::Whole,
            left_behind: Vec::new(),
            generated: Vec::new(),
            tip,
            head,
            edits: Vec::new(),
            untouched: Vec::new(),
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
        let (pending, ignored) =
            together::both(|| worktree.pending_with_hidden(), || worktree.ignored());
        for file in pending? {
            if file.is_edited {
                self.edits.push(file.path);
            } else {
                self.untouched.push(file.path);
            }
        }
        self.ignored = ignored?;
        let all_ignored = ignored::with_the_rest(worktree, &self.ignored)?;
        self.env_files = env_files::edited(project, worktree, baseline.given, &all_ignored);
        self.generated = env_files::generated(worktree, baseline.given, &self.env_files);
        self.nested = worktree.submodules_with_work(baseline.base)?;
        let repositories = self.edits.iter().filter(|path| path.is_folder());
        self.nested.extend(other_worktrees(project, worktree, repositories.chain(&all_ignored)));
        Ok(())
    }

    /// Returns whether the worktree and its branch hold anything that must be saved in git.
    pub fn needs_saving(&self) -> bool {
        self.merged >= Merged::Picked
            || !self.edits.is_empty()
            || !self.left_behind.is_empty()
            || self.unfinished.is_some()
    }
}

/// Finds the worktrees inside `worktree`: all of this repository's, and those of another that a short look
/// at `tops` shows.
fn other_worktrees<'a>(
    project: &ProjectRepo,
    worktree: &Checkout,
    tops: impl Iterator<Item = &'a RepoPath>,
) -> BTreeSet<RepoPath> {
    let mut found: Vec<_> = project.repo.linked().into_iter().map(|it| it.checkout.path).collect();
    found.retain(|path| path.exists());
    let mut budget = limits::IGNORED_ENTRIES;
    for top in tops {
        folders::walk_at_most(&worktree.path.join(top.as_path()), &mut budget, |path, meta| {
            if meta.is_dir() && named_git_dir(path).is_some_and(|it| it.exists()) {
                found.push(path.to_owned());
            }
            meta.is_dir() && !path.join(".git").exists() && !ignored::holds_dependencies(path)
        });
    }
    found.iter().filter_map(|path| RepoPath::within(&worktree.path, path)).collect()
}

/// Returns how much of `commit` the target has, here or on the forge. A pull request is merged into the
/// remote's target before the local one has it.
fn merged(project: &ProjectRepo, commit: &Oid, baseline: &Baseline) -> Result<Merged> {
    let mut best = Merged::No;
    let repo = &project.repo;
    let targets = [
        repo.tip(baseline.target)?,
        repo.resolve(&format!("refs/remotes/origin/{}", baseline.target))?,
        repo.fetched_base(baseline.target)?,
    ];
    for target in targets.into_iter().flatten() {
        if best != Merged::Whole {
            best = best.min(repo.merged(commit, &target)?);
        }
    }
    // A desk made from another branch, and not committed to, holds nothing of its own.
    let is_borrowed = best == Merged::No
        && commit == baseline.base
        && project.repo.is_on_another_ref(commit, baseline.branch)?;
    Ok(if is_borrowed { Merged::Whole } else { best })
}
