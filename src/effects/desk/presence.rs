//! Whether a desk's worktree is still where the ledger has it, and joining it up again if not.

use std::path::{Path, PathBuf};

use super::{Provisions, env_files, place};
use crate::commands::desks;
use crate::error::{Code, Error, Result};
use crate::platform::git::{Checkout, named_git_dir};
use crate::platform::{files, folders, paths};
use crate::projections::{Desk, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    Here(Checkout),
    /// The desk or the repository has moved, or the desk's `.git` file is spoilt. The checkout pairs
    /// the folder with the git folder that belongs to it.
    Astray(Checkout),
    /// The folder is there, and git has forgotten it.
    Forgotten,
    /// The folder is gone. Git may still have its HEAD and index.
    Deleted(Option<Checkout>),
    /// What is at the desk's path is not what lanelog made.
    Replaced,
}

impl Presence {
    pub fn of(ctx: &Context, project: &ProjectRepo, task: &Task, desk: &Desk) -> Self {
        let path = &desk.worktree;
        let linked = project.repo.linked();
        // A folder and a git folder are joined if each names the other.
        let is_joined = |checkout: &Checkout| {
            named_git_dir(&checkout.path).as_ref() == Some(&checkout.git_dir)
                && linked.iter().any(|linked| linked.checkout == *checkout)
        };
        let is_anothers = || {
            path.is_symlink()
                || !path.is_dir()
                || path.join(".git").is_dir()
                || named_git_dir(path)
                    .is_some_and(|git_dir| is_joined(&Checkout { path: path.clone(), git_dir }))
        };
        let is_there = path.symlink_metadata().is_ok();
        let Some(recorded) = desk.checkout().filter(|it| it.is_marked(task.id.as_str())) else {
            if !is_there {
                return Self::Deleted(None);
            }
            let is_replaced = is_anothers() || named_git_dir(path).is_none();
            return if is_replaced { Self::Replaced } else { Self::Forgotten };
        };
        let listed = linked
            .iter()
            .map(|it| &it.checkout)
            .find(|it| it.git_dir == recorded.git_dir && is_joined(it));
        match listed {
            Some(listed) if listed.path != *path => Self::Astray(listed.clone()),
            Some(_) if !path.is_symlink() => Self::Here(recorded),
            _ if is_there && is_anothers() => Self::Replaced,
            _ if is_there => Self::Astray(recorded),
            _ => match moved_unknown_to_git(ctx, project, &recorded) {
                Some(path) => Self::Astray(Checkout { path, ..recorded }),
                None => Self::Deleted(Some(recorded)),
            },
        }
    }
}

/// Finds a desk that was moved without git's knowledge: by `mv`, or together with the repository.
fn moved_unknown_to_git(
    ctx: &Context,
    project: &ProjectRepo,
    recorded: &Checkout,
) -> Option<PathBuf> {
    let name = recorded.path.file_name()?;
    let old_root = files::parent(&recorded.path).file_name()?;
    let around_project = files::parent(&project.root);
    let mut roots = place::roots(ctx, project, &place::settings(ctx, project).ok()?);
    roots.push(around_project.join(old_root));

    // A desk that moved with the repository has its old name, and names the old git folder.
    let has_moved_along = |path: &PathBuf| {
        named_git_dir(path).is_some_and(|named| {
            named.file_name() == recorded.git_dir.file_name()
                && (named == recorded.git_dir || !named.exists())
        })
    };
    let mut namesakes = roots.iter().filter_map(|root| paths::real(root.join(name)).ok());
    if let Some(path) = namesakes.find(has_moved_along) {
        return Some(path);
    }

    // A desk that was renamed is sought beside the others, and around the current folder.
    let renamed = roots
        .iter()
        .map(PathBuf::as_path)
        .chain([around_project])
        .flat_map(folders::subfolders)
        .chain(ctx.caller.cwd.ancestors().map(Path::to_owned))
        .find(|path| named_git_dir(path).as_ref() == Some(&recorded.git_dir))?;
    paths::real(renamed).ok()
}

/// Makes an astray or forgotten desk a worktree again. No file of the user's changes.
/// Returns whether there was anything to do.
pub fn rejoin(ctx: &mut Context, project: &ProjectRepo, task: &Task) -> Result<bool> {
    let Some(desk) = task.desk() else { return Ok(false) };
    let presence = Presence::of(ctx, project, task, desk);
    if !matches!(presence, Presence::Astray(_) | Presence::Forgotten) {
        return Ok(false);
    }
    let worktree = if let Presence::Astray(worktree) = presence {
        project.repo.reconnect(&worktree)?;
        worktree
    } else {
        desks::idle_desk(ctx.state(), &task.id, &ctx.me)?;
        let tip = project.repo.tip(&desk.branch)?;
        let start = tip.as_ref().or(task.work().tip.as_ref()).unwrap_or(&desk.base);
        if tip.is_none() {
            project.repo.move_branch(&desk.branch, None, start, "mend a desk")?;
        }
        let worktree = project.repo.readopt(&desk.worktree, &desk.branch, start)?;
        worktree.mark(task.id.as_str())?;
        env_files::reclaim(project, &worktree, &Provisions::of(ctx, task)?)?;
        worktree
    };
    if desk.checkout().as_ref() != Some(&worktree) {
        ctx.record(|state, me| desks::moved(state, &task.id, worktree, me))?;
    }
    Ok(true)
}

/// Returns the error for a task that waits for its turn.
pub fn not_yet_made(task: &Task) -> Error {
    let slug = &task.slug;
    Code::WorktreeMissing
        .because(format!("{slug} has no desk yet, and gets one when its turn is near"))
        .hint(format!("lanelog status {slug}"))
}

/// Returns the task's worktree, which must still be there.
pub fn worktree_of(task: &Task) -> Result<Checkout> {
    if let Some(worktree) = task.checkout().filter(Checkout::exists) {
        return Ok(worktree);
    }
    let slug = &task.slug;
    if task.worktree().is_none() && task.jobs.is_empty() && task.driver.is_some() {
        return Err(not_yet_made(task));
    }
    let message = match task.worktree().filter(|path| path.exists()) {
        Some(path) => format!("git does not know {} as a worktree", path.display()),
        None => format!("the worktree of {slug} is gone"),
    };
    let hint = match (task.desk(), task.worktree()) {
        (Some(_), _) => format!("lanelog repair {slug}"),
        (None, Some(_)) => format!("lanelog cleanup {slug}"),
        (None, None) => format!("lanelog go --name {slug}"),
    };
    Err(Code::WorktreeMissing.because(message).hint(hint))
}
