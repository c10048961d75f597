//! A worktree that holds exactly one commit, for a check to run in and leave as it found it.
//!
//! The task's own is used when it holds that tree and nothing else, since its build caches are
//! warm. Otherwise the check gets a scratch worktree.

use std::path::{Path, PathBuf};

use super::desk::place;
use super::gate::Subject;
use super::project::Site;
use super::{Context, Progress, desk};
use crate::error::Result;
use crate::platform::files;
use crate::platform::git::{Checkout, Filling, Oid, RepoPath};
use crate::projections::Task;

/// The task's worktree, if it holds `commit` exactly and no job is writing there.
pub(super) fn exact_worktree(ctx: &Context, task: &Task, commit: &Oid) -> Result<Option<Checkout>> {
    match task
        .checkout()
        .filter(|worktree| !ctx.state().custody.writers.contains_key(&worktree.path))
    {
        Some(worktree) if worktree.holds_exactly(commit)? => Ok(Some(worktree)),
        _ => Ok(None),
    }
}

/// Runs a check on exactly the commit, leaving nothing behind.
pub(super) fn in_exact_worktree<T>(
    ctx: &Context,
    subject: &Subject,
    evidence: &Path,
    check: impl FnOnce(&Checkout) -> Result<T>,
) -> Result<T> {
    let worktree = match exact_worktree(ctx, subject.task, subject.commit)? {
        Some(own) => own,
        None => make_scratch(ctx, subject, &scratch_path(ctx, subject)?)?,
    };
    let (checked, tidied) = (check(&worktree), tidy(ctx, subject, &worktree, evidence));
    discard_scratch(subject.site, subject.task, &worktree.path);
    tidied.and(checked)
}

/// One that a dead process left is replaced.
pub(super) fn make_scratch(ctx: &Context, subject: &Subject, path: &Path) -> Result<Checkout> {
    let Subject { site, task, commit, .. } = *subject;
    site.repo.discard_worktree(path)?;
    let made = site
        .repo
        .add_worktree(path, Filling { commit, branch: None, skip_lfs: site.settings.wt.skip_lfs });
    made.and_then(|worktree| desk::furnish_scratch(ctx, site, task, &worktree).map(|()| worktree))
        .inspect_err(|_| discard_scratch(site, task, path))
}

pub(super) const SCRATCH: &str = ".gate-";

pub(super) fn scratch_path(ctx: &Context, Subject { site, task, .. }: &Subject) -> Result<PathBuf> {
    Ok(place::make_root(ctx, site, &place::settings(ctx, site)?)?.join(scratch_name(task)))
}

fn scratch_name(task: &Task) -> String {
    format!("{SCRATCH}{}", task.id)
}

pub(super) fn discard_scratch(site: &Site, task: &Task, worktree: &Path) {
    if worktree.ends_with(scratch_name(task)) && site.repo.discard_worktree(worktree).is_ok() {
        place::tidy_root(site);
    }
}

/// Leaves the worktree as the commit has it.
pub(super) fn tidy(
    ctx: &Context,
    subject: &Subject,
    worktree: &Checkout,
    evidence: &Path,
) -> Result<()> {
    if subject.task.desk.is_some() {
        undo_edits(worktree, subject.commit, &evidence.join("changed"))?;
    }
    sweep(ctx, worktree, &[], evidence)
}

/// Takes back a check's edits to a desk, so that the next job does not commit them as its own.
fn undo_edits(worktree: &Checkout, commit: &Oid, saved: &Path) -> Result<()> {
    let edited = worktree.modified()?;
    if edited.is_empty() || worktree.head()?.as_ref() != Some(commit) {
        return Ok(());
    }
    for path in edited.iter().map(RepoPath::as_path) {
        files::copy_if_small(&worktree.path.join(path), &saved.join(path), u64::MAX)?;
    }
    worktree.discard_edits()
}

/// Moves what a check left behind into its evidence, so that no later job commits it.
pub(super) fn sweep(
    ctx: &Context,
    worktree: &Checkout,
    before: &[RepoPath],
    evidence: &Path,
) -> Result<()> {
    let (mut paths, litter) = (worktree.untracked()?, evidence.join("litter"));
    paths.retain(|path| !before.contains(path));
    for path in &paths {
        let relative: PathBuf = path.as_path().components().collect();
        files::relocate(&worktree.path.join(&relative), &litter.join(&relative))?;
    }
    if !paths.is_empty() {
        let (paths, litter) = (RepoPath::sample(&paths), litter.display());
        ctx.tell(Progress::Warning(format!(
            "{paths} appeared during a check, and .gitignore does not cover it; moved to {litter}"
        )));
    }
    Ok(())
}
