//! A worktree that holds exactly one commit, for a check to run in and leave as it found it.
//!
//! The task's own is used when it holds that tree and nothing else, since its build caches are
//! warm. Otherwise the check gets a spare: the project's integration desk if it is part of a landing,
//! which is kept for the same reason, and else a scratch worktree.

use std::path::{Path, PathBuf};

use super::desk::place;
use super::gate::Subject;
use super::project::Site;
use super::trust::sandbox;
use super::{Context, Progress, desk};
use crate::error::Result;
use crate::platform::git::{Checkout, Filling, Oid, RepoPath};
use crate::platform::paths;
use crate::platform::{files, folders};
use crate::policy::desk::tools;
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
        None => make_spare(ctx, subject)?,
    };
    let (checked, tidied) = (check(&worktree), tidy(ctx, subject, &worktree, evidence));
    discard_scratch(subject.site, subject.task, &worktree.path);
    tidied.and(checked)
}

/// A scratch worktree that a dead process left is replaced, as is an integration desk that is unfit.
pub(super) fn make_spare(ctx: &Context, subject: &Subject) -> Result<Checkout> {
    let Subject { site, task, commit, .. } = *subject;
    let path =
        place::make_root(ctx, site, &place::settings(ctx, site)?)?.join(spare_name(ctx, task));
    let (is_confined, skip_lfs) =
        (sandbox::of_checks(ctx, task)?.holds(), site.settings.wt.skip_lfs);
    // What a worker's code left in ignored files must not meet a check that runs unconfined.
    let is_fit = |it: &Checkout| {
        it.path == path
            && path.ends_with(INTEGRATION)
            && it.exists()
            && !site.settings.land.fresh_worktree
            && (is_confined || !it.has_had_worker())
    };
    let kept = site.repo.linked().into_iter().map(|it| it.checkout).find(is_fit);
    let worktree = match kept.filter(|kept| refill(site, kept, commit).is_ok()) {
        Some(kept) => kept,
        None => {
            site.repo.discard_worktree(&path)?;
            folders::remove(&path)?;
            site.repo
                .add_worktree(&path, Filling { commit, branch: None, skip_lfs })
                .inspect_err(|_| discard_scratch(site, task, &path))?
        }
    };
    is_confined.then(|| worktree.note_worker()).transpose()?;
    desk::furnish_scratch(ctx, site, task, &worktree)
        .map(|()| worktree)
        .inspect_err(|_| discard_scratch(site, task, &path))
}

/// What it was given is given anew, apart from dependencies whose lockfiles are unchanged.
fn refill(site: &Site, desk: &Checkout, commit: &Oid) -> Result<()> {
    let changed =
        desk.head()?.map_or(Ok(Vec::new()), |head| desk.changed_between(&head, commit))?;
    let is_outdated = changed.iter().any(|path| {
        tools::is_lockfile(&path.as_path().file_name().unwrap_or_default().to_string_lossy())
    });
    let own = desk.own_files();
    let given = own.iter().map(|path| desk.path.join(path.as_path()));
    // A link on the way could lead out of the desk.
    let is_inside = |path: &PathBuf| {
        paths::real(files::parent(path)).is_ok_and(|it| it.starts_with(&desk.path))
    };
    given
        .filter(|path| is_inside(path) && (is_outdated || !path.is_dir()))
        .try_for_each(|path| std::fs::remove_file(&path).or_else(|_| folders::remove(&path)))?;
    site.repo.reconnect(desk)?;
    desk.overwrite_with(commit, site.settings.wt.skip_lfs)
}

pub(super) const SCRATCH: &str = ".gate-";
pub(super) const INTEGRATION: &str = ".integration";

/// For a dry run, no folder is made.
pub(super) fn spare_path(ctx: &Context, Subject { site, task, .. }: &Subject) -> Result<PathBuf> {
    let settings = place::settings(ctx, site)?;
    let is_holder = ctx.state().actor_for(task) == Some(&ctx.me);
    let root = if is_holder {
        place::make_root(ctx, site, &settings)?
    } else {
        place::roots(ctx, site, &settings).swap_remove(0)
    };
    Ok(root.join(spare_name(ctx, task)))
}

fn spare_name(ctx: &Context, task: &Task) -> String {
    let is_landing =
        ctx.state().custody.integrator_of(&task.id).is_some_and(|it| it.process == ctx.me);
    if is_landing { INTEGRATION.to_owned() } else { scratch_name(task) }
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
    // In a person's own worktree, a new file may be theirs.
    let is_theirs = subject.task.desk.is_none()
        && subject.task.worktree() == Some(&worktree.path)
        && !worktree.has_had_worker();
    if is_theirs { Ok(()) } else { sweep(ctx, worktree, &[], evidence) }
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
