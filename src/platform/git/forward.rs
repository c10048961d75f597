//! Moving a branch that a worktree may have checked out.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::{Branch, Git, Oid, Repo, complaint};
use crate::error::Result;
use crate::platform::folders;

#[derive(Debug, PartialEq, Eq)]
pub enum Forwarded {
    Done,
    /// The branch is not where it was expected to be.
    Moved,
    /// Something of the user's is in the way, as the text explains.
    Blocked(String),
}

impl Repo {
    /// Moves `branch` from `from` to its descendant `to`, with the files of whichever worktree
    /// has it checked out. No edit, untracked file or ignored file there is overwritten.
    pub fn fast_forward(
        &self,
        root: &Path,
        branch: &Branch,
        from: &Oid,
        to: &Oid,
    ) -> Result<Forwarded> {
        if self.is_being_rebased(branch) {
            return Ok(Forwarded::Blocked(format!("{branch} is in the middle of a rebase")));
        }
        let holder = self.holder_of(branch, root)?;
        if self.tip(branch)?.as_ref() != Some(from) {
            return Ok(Forwarded::Moved);
        }
        let refusal = match &holder {
            Some(path) => merge_fast_forward(path, to)?,
            None => self
                .move_branch(branch, Some(from), to, "land")
                .err()
                .map(|error| error.to_string()),
        };
        Ok(match (self.tip(branch)?, refusal) {
            (Some(tip), _) if self.contains(&tip, to)? => Forwarded::Done,
            (Some(tip), Some(why)) if tip == *from => Forwarded::Blocked(why),
            _ => Forwarded::Moved,
        })
    }

    /// Whether any worktree is rebasing `branch`. A rebase detaches HEAD, so the branch looks free, but the
    /// rebase could not finish if the branch moved.
    fn is_being_rebased(&self, branch: &Branch) -> bool {
        let linked = folders::entries(&self.git_dir.join("worktrees"));
        for git_dir in linked.chain([self.git_dir.clone()]) {
            for file in ["rebase-merge/head-name", "rebase-apply/head-name"] {
                let name = fs::read_to_string(git_dir.join(file)).unwrap_or_default();
                if name.trim_end() == branch.full() {
                    return true;
                }
            }
        }
        false
    }
}

/// Runs `git merge --ff-only`. Returns git's reason if it refuses, and None if it succeeds.
fn merge_fast_forward(worktree: &Path, to: &Oid) -> Result<Option<String>> {
    // An editor's own `git status` holds the index for a moment now and then.
    const TRIES: u32 = 10;
    let options = [
        "--ff-only",
        "--quiet",
        "--no-autostash",
        "--no-squash",
        "--no-overwrite-ignore",
        "--no-verify-signatures",
    ];
    let mut tries = 0;
    loop {
        let git = Git::new(worktree, &[], "merge").env("GIT_REFLOG_ACTION", "lanelog land");
        let output = git.args(options).arg(to).output()?;
        if output.status.success() {
            return Ok(None);
        }
        let why = complaint(&output);
        tries += 1;
        if tries == TRIES || !why.contains("index.lock") {
            let lines = why
                .lines()
                .map(str::trim)
                .take_while(|line| !line.is_empty() && !line.starts_with("Please "));
            return Ok(Some(format!(
                "in {}, git says: {}",
                worktree.display(),
                lines.collect::<Vec<_>>().join(" ")
            )));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
