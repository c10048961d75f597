//! A desk that was removed, and putting its files back.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::env_files;
use crate::error::Result;
use crate::events::Restored;
use crate::platform::folders::{self, Copier};
use crate::platform::git::{Checkout, Oid, RepoPath};
use crate::projections::Desk;
use crate::runtime::Context;

/// A desk that was removed.
pub struct Former {
    pub desk: Desk,
    pub tip: Oid,
    /// Where the desk's small ignored files were copied.
    pub ignored: PathBuf,
}

impl Former {
    pub fn restored(&self) -> Restored {
        Restored { desk: self.desk.id, tip: self.tip.clone() }
    }

    /// Puts the saved work and the ignored files into `worktree`. Returns the env files among them.
    pub fn put_back(
        &self,
        ctx: &Context,
        desk: &Desk,
        worktree: &Checkout,
    ) -> Result<BTreeSet<RepoPath>> {
        if let Some(saved) = &self.desk.saved {
            let on_its_branch =
                saved.on.as_ref() == Some(&self.desk.branch) || saved.head == self.tip;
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
        }
        let mut copies = Vec::new();
        folders::walk(&self.ignored, |path, meta| {
            if !meta.is_dir() {
                copies.extend(path.strip_prefix(&self.ignored).map(PathBuf::from));
            }
            true
        });
        let copier = Copier { from: &self.ignored, to: &worktree.path };
        for path in &copies {
            copier.copy(path)?;
        }
        env_files::uncommitted(worktree)
    }
}
