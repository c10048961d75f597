//! Moves what a check leaves behind in a worktree to the check's evidence folder, where a person can read it.

use std::path::Path;

use crate::error::Result;
use crate::platform::files;
use crate::platform::git::{Checkout, RepoPath};
use crate::policy::contents::{self, Reason};
use crate::runtime::Context;

/// Moves the untracked files that were not there `before`, so that no later job commits them.
pub fn sweep(
    ctx: &Context,
    worktree: &Checkout,
    before: &[RepoPath],
    evidence: &Path,
) -> Result<()> {
    let litter = evidence.join("litter");
    let is_cache = |path: &RepoPath| {
        let name = path.as_path().file_name().unwrap_or_default().to_string_lossy();
        let holds = |name: &str| worktree.path.join(path.as_path()).join(name).exists();
        contents::of_new_folder(&name, holds) == Some(Reason::Cache)
    };
    let mut paths = worktree.untracked()?;
    paths.retain(|path| !before.contains(path) && !is_cache(path));
    for path in paths.iter().map(|path| path.as_path().components().as_path()) {
        files::relocate(&worktree.path.join(path), &litter.join(path))?;
    }
    if !paths.is_empty() {
        ctx.warn(format!(
            "{} appeared during a check, and .gitignore does not cover it; moved to {}",
            RepoPath::sample(&paths),
            litter.display()
        ));
    }
    Ok(())
}

/// Copies the tracked files that a check has changed.
pub fn save_edits(worktree: &Checkout, edited: &[RepoPath], evidence: &Path) -> Result<()> {
    for path in edited.iter().map(RepoPath::as_path) {
        let copy = evidence.join("changed").join(path);
        files::copy_if_small(&worktree.path.join(path), &copy, u64::MAX)?;
    }
    Ok(())
}
