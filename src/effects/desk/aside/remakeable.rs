//! What may be deleted from a worktree, listed while git still knows the worktree.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::effects::desk::unsaved_work::UnsavedWork;
use crate::error::Result;
use crate::platform::git::{Checkout, RepoPath};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remakeable {
    /// The files that git has, or that every new desk is given.
    pub(super) files: BTreeSet<RepoPath>,
    /// When `files` were last looked at. One that has changed since then is kept.
    pub(super) checked_at: Option<SystemTime>,
    /// The folders that are build output, whatever lies beside them.
    pub(super) output: BTreeSet<RepoPath>,
    /// What is kept, whatever it looks like.
    pub(super) except: BTreeSet<RepoPath>,
}

impl Remakeable {
    /// Lists what the worktree's commits hold, and its edits but for those in `outside_git`. The caller
    /// must have saved those edits.
    pub fn of(
        worktree: &Checkout,
        unsaved_work: &UnsavedWork,
        outside_git: &[RepoPath],
    ) -> Result<Self> {
        let mut files = tracked(worktree)?;
        files.extend(unsaved_work.edits.iter().filter(|path| !path.is_folder()).cloned());
        files.extend(unsaved_work.generated.iter().cloned());
        files.extend(unsaved_work.untouched.iter().cloned());
        let mut except: BTreeSet<RepoPath> =
            outside_git.iter().cloned().map(RepoPath::without_slash).collect();
        except.extend(worktree.with_content_filtered_out()?);
        Ok(Self {
            files,
            checked_at: Some(unsaved_work.checked_at),
            output: BTreeSet::new(),
            except,
        })
    }

    /// Lists `output` as build output, and keeps `except` whole.
    pub fn only_output(output: Vec<RepoPath>, except: Vec<RepoPath>) -> Self {
        let output = output.into_iter().collect();
        Self { output, except: except.into_iter().collect(), ..Self::default() }
    }
}

/// Lists the files that git tracks in the worktree and in its submodules.
fn tracked(worktree: &Checkout) -> Result<BTreeSet<RepoPath>> {
    let mut files = BTreeSet::from_iter(worktree.indexed_paths()?);
    for (path, module) in worktree.submodules()? {
        // A repository that was added by hand has its commits in its own folder, and so is kept whole.
        if module.git_dir.starts_with(&module.path) {
            continue;
        }
        files.insert(path.join(&Path::new(".git").into()));
        files.extend(tracked(&module)?.iter().map(|inner| path.join(inner)));
    }
    Ok(files)
}
