//! What git ignores in a worktree, and so would delete without a word.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::file_names;
use crate::effects::toolchain::python;
use crate::error::Result;
use crate::limits;
use crate::platform::git::{Checkout, RepoPath};
use crate::platform::{files, folders};
use crate::policy::desk::tools;

/// Lists the ignored files and folders, including those in submodules and those that lanelog added.
pub(super) fn list(worktree: &Checkout) -> Result<Vec<RepoPath>> {
    with_the_rest(worktree, &worktree.ignored()?)
}

/// Does what [`list`] does, for a caller that has already asked git what the worktree itself ignores.
pub(super) fn with_the_rest(worktree: &Checkout, listed: &[RepoPath]) -> Result<Vec<RepoPath>> {
    let mut all: Vec<RepoPath> = listed.iter().map(|path| path.as_path().into()).collect();
    all.extend(worktree.own_files().iter().cloned());
    for (path, module) in worktree.submodules()? {
        all.extend(list(&module)?.iter().map(|inner| path.join(inner)));
    }
    Ok(all)
}

/// Returns whether a build or an installer made all that is in the folder.
pub fn is_regenerable(folder: &Path) -> bool {
    let is_named = folder.file_name().is_some_and(|name| {
        name == "node_modules" || tools::is_build_output(&name.to_string_lossy())
    });
    is_named || folder.join("CACHEDIR.TAG").is_file() || python::is_virtualenv(folder)
}

/// Finds the repositories and worktrees at or below `top`, without following a link.
pub fn repositories_in(top: &Path) -> Vec<PathBuf> {
    if top.is_symlink() {
        return Vec::new();
    }
    let mut pending = vec![top.to_owned()];
    let mut found = Vec::new();
    while let Some(folder) = pending.pop() {
        if folder.join(".git").exists() {
            found.push(folder);
        } else {
            pending.extend(folders::subfolders(&folder));
        }
    }
    found
}

/// What became of the ignored files of a worktree that was removed.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    pub folder: PathBuf,
    pub copied: Vec<RepoPath>,
    /// What was too large to copy.
    pub dropped: Vec<RepoPath>,
}

/// Copies the small ignored files to `folder`. This leaves out env files, which are saved with the
/// desk, and `deps`, which can be had again.
pub fn keep(worktree: &Checkout, deps: &[PathBuf], folder: PathBuf) -> Result<Kept> {
    let is_replaceable = |path: &RepoPath| {
        (file_names::is_env_file(path)
            && worktree.path.join(path.as_path()).symlink_metadata().is_ok_and(|it| it.is_file()))
            || deps.iter().any(|dir| dir == path.as_path())
            || file_names::LANE.iter().any(|name| path.as_path() == Path::new(name))
    };
    let mut pending = VecDeque::from(list(worktree)?);
    let mut kept = Kept { folder, ..Kept::default() };
    let mut looked_into = 0;
    while let Some(path) = pending.pop_front() {
        let from = worktree.path.join(path.as_path());
        if is_replaceable(&path) || from.symlink_metadata().is_err() {
            continue;
        }
        if files::copy_if_small(&from, &kept.folder.join(path.as_path()), limits::SAVED_BYTES)? {
            kept.copied.push(path);
            continue;
        }
        // A large folder is looked into, so that one large file does not doom the notes beside it.
        let inside: Vec<PathBuf> =
            if is_regenerable(&from) { Vec::new() } else { folders::entries(&from).collect() };
        if inside.is_empty() || looked_into + inside.len() > limits::SAVED_FROM_LARGE_FOLDERS {
            kept.dropped.push(path);
        } else {
            looked_into += inside.len();
            pending
                .extend(inside.iter().filter_map(|inner| RepoPath::within(&worktree.path, inner)));
        }
    }
    Ok(kept)
}
