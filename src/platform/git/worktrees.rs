//! Adding and removing worktrees, and moving a branch that one of them may have checked out.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Branch, Checkout, Git, Located, Oid, Repo, complaint, fields};
use crate::error::{Code, Result};
use crate::platform::lock::Lock;

#[derive(Debug, PartialEq, Eq)]
pub enum Forwarded {
    Done,
    /// The branch is no longer where it was expected.
    Moved,
    /// Something of the user's is in the way. Holds the explanation.
    Blocked(String),
}

impl Repo {
    /// Git trips over a worktree that another git is half way through adding or removing, so our
    /// calls that touch the list of worktrees take turns.
    pub fn lock(&self) -> Result<Lock> {
        Lock::acquire(&self.git_dir.join("lanelog-lock"), Duration::from_secs(600))
    }

    /// Checks `commit` out in a new folder: on `branch`, which must be there already, or detached.
    pub fn add_worktree(
        &self,
        path: &Path,
        commit: &Oid,
        branch: Option<&Branch>,
    ) -> Result<Checkout> {
        let lock = self.lock()?;
        let git = self.git("worktree").args(["add", "--quiet", "--no-checkout", "--detach", "--"]);
        git.arg(path).arg(commit).run()?;
        drop(lock);
        let missing = || Code::Git.because(format!("git made no worktree at {}", path.display()));
        let checkout = Located::from_dir(path)?.checkout.ok_or_else(missing)?;
        if let Some(branch) = branch {
            checkout.git("symbolic-ref").args(["HEAD", &branch.full()]).run()?;
        }
        checkout.discard_edits()?;
        Ok(checkout)
    }

    /// Git refuses if the worktree has changes or a nested repository.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        self.remove_listed(path, &[])
    }

    /// Removes a worktree whatever it holds, and even if it was only half made.
    pub fn discard_worktree(&self, path: &Path) -> Result<()> {
        self.remove_listed(path, &["--force", "--force"])
    }

    fn remove_listed(&self, path: &Path, options: &[&str]) -> Result<()> {
        let _lock = self.lock()?;
        if self.worktrees()?.iter().any(|(listed, _)| listed == path) {
            self.git("worktree").arg("remove").args(options).arg("--").arg(path).run()?;
        }
        Ok(())
    }

    fn worktrees(&self) -> Result<Vec<(PathBuf, Option<Branch>)>> {
        let output = self.git("worktree").args(["list", "--porcelain", "-z"]).run()?;
        let mut worktrees = Vec::new();
        for field in fields(&output) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                worktrees.push((PathBuf::from(OsStr::from_bytes(path)), None));
            } else if let (Some(name), Some(last)) =
                (field.strip_prefix(b"branch "), worktrees.last_mut())
            {
                last.1 = Branch::from_ref(name);
            }
        }
        Ok(worktrees)
    }

    /// The folder in which `branch` is checked out. `root` is the main checkout, which git
    /// mistakes for its git folder when that is kept elsewhere.
    pub fn holder_of(&self, branch: &Branch, root: &Path) -> Result<Option<PathBuf>> {
        let _lock = self.lock()?;
        let mut worktrees = self.worktrees()?;
        if let Some(main) = worktrees.first_mut() {
            main.0 = root.to_owned();
        }
        Ok(worktrees
            .into_iter()
            .find(|(path, on)| on.as_ref() == Some(branch) && path.is_dir())
            .map(|(path, _)| path))
    }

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
            None => {
                self.move_branch(branch, Some(from), to, "land").err().map(|error| error.message)
            }
        };
        Ok(match (self.tip(branch)?, refusal) {
            (Some(tip), _) if self.contains(&tip, to)? => Forwarded::Done,
            (Some(tip), Some(why)) if tip == *from => Forwarded::Blocked(why),
            _ => Forwarded::Moved,
        })
    }

    /// A rebase detaches HEAD, so the branch looks free, but it could not finish if we moved it.
    fn is_being_rebased(&self, branch: &Branch) -> bool {
        let linked = fs::read_dir(self.git_dir.join("worktrees")).into_iter().flatten().flatten();
        let git_dirs = linked.map(|entry| entry.path()).chain([self.git_dir.clone()]);
        git_dirs
            .flat_map(|dir| {
                ["rebase-merge/head-name", "rebase-apply/head-name"].map(|name| dir.join(name))
            })
            .any(|file| fs::read_to_string(file).is_ok_and(|name| name.trim_end() == branch.full()))
    }
}

/// Returns git's reason if it would not do it.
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
