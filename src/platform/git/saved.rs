//! A worktree's whole state as one commit under a private ref, and back again.
//!
//! The commit's tree is the files as they were. Its parents keep the rest reachable.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::index::PrivateIndex;
use super::{Branch, Checkout, Oid, Repo, RepoPath, text};
use crate::error::Result;

const PREFIX: &str = "refs/lanelog/saved/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Saved {
    #[serde(rename = "ref")]
    pub reference: String,
    pub commit: Oid,
    pub head: Oid,
    /// The branch that HEAD was on.
    pub on: Option<Branch>,
    /// A commit of the index, unless that was in conflict or gone.
    pub staged: Option<Oid>,
    /// A commit of the ignored files that were saved, and of nothing else.
    pub ignored: Option<Oid>,
    /// What an unfinished merge or rebase had stashed, or was merging.
    pub pending: Vec<Oid>,
}

/// What to save.
pub struct Saving<'a> {
    /// The end of the ref's name.
    pub name: &'a str,
    /// The worktree, or None if git has forgotten it. Its folder need not exist.
    pub worktree: Option<&'a Checkout>,
    /// The worktree's HEAD, and another commit to keep reachable, if there is one.
    pub commits: (&'a Oid, Option<&'a Oid>),
    pub ignored: &'a [RepoPath],
}

impl Repo {
    /// Saves a worktree under a private ref. What the ref held before stays reachable from it.
    pub fn save(&self, saving: Saving) -> Result<Saved> {
        let Saving { name, worktree, commits: (head, other), ignored: ignored_files } = saving;
        let reference = format!("{PREFIX}{name}");
        let present = worktree.filter(|worktree| worktree.exists());

        let staged_tree = worktree.and_then(Checkout::staged_tree);
        let files_tree = match (present, &staged_tree) {
            (Some(worktree), _) => {
                worktree.stage_everything(Some(head))?.git(worktree, "write-tree").oid()?
            }
            (None, Some(tree)) => tree.clone(),
            (None, None) => self.tree_of(head)?,
        };
        let mut staged = None;
        if let Some(tree) = &staged_tree {
            staged = Some(self.commit_as_lanelog(tree, &[], "The index")?);
        }
        let mut ignored = None;
        if let Some(worktree) = present
            && !ignored_files.is_empty()
        {
            let tree = worktree.tree_of_files(ignored_files)?;
            ignored = Some(self.commit_as_lanelog(&tree, &[], "Ignored files")?);
        }

        let earlier = self.resolve(&reference)?;
        let parents = [Some(head), other, staged.as_ref(), ignored.as_ref(), earlier.as_ref()];
        let pending = worktree.map(Checkout::pending_commits).unwrap_or_default();
        let parents: Vec<&Oid> = parents.into_iter().flatten().chain(&pending).collect();
        let commit =
            self.commit_as_lanelog(&files_tree, &parents, &format!("Saved desk {name}"))?;
        self.git("update-ref").arg(&reference).arg(&commit).run()?;
        let on = match worktree {
            Some(worktree) => worktree.branch()?,
            None => None,
        };
        Ok(Saved { reference, commit, head: head.clone(), on, staged, ignored, pending })
    }

    fn commit_as_lanelog(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let mut git = self.git("commit-tree").authored_by_lanelog();
        for parent in parents {
            git = git.arg("-p").arg(parent);
        }
        git.args(["-m", message]).arg(tree).oid()
    }

    /// Lists the full name of each saved ref, oldest first.
    pub fn saved_refs(&self) -> Result<Vec<String>> {
        let git =
            self.git("for-each-ref").args(["--sort=creatordate", "--format=%(refname)", PREFIX]);
        Ok(text(&git.run()?).lines().map(str::to_owned).collect())
    }

    pub fn delete_saved(&self, saved: &Saved) -> Result<()> {
        self.git("update-ref").args(["-d", &saved.reference]).arg(&saved.commit).run().map(drop)
    }
}

impl Checkout {
    /// Stores the index as a tree. Returns None if the index is missing or in conflict.
    fn staged_tree(&self) -> Option<Oid> {
        if !self.git_dir.join("index").exists() {
            return None;
        }
        let index = PrivateIndex::copy(self, &self.git_dir).ok()?;
        index.git(self, "write-tree").oid().ok()
    }

    fn tree_of_files(&self, paths: &[RepoPath]) -> Result<Oid> {
        let index = PrivateIndex::empty(&self.git_dir)?;
        index.git(self, "update-index").args(["--add", "-z", "--stdin"]).paths(paths)?.run()?;
        index.git(self, "write-tree").oid()
    }

    /// Restores what was saved into a clean worktree. HEAD goes on the branch `on`, or is detached.
    pub fn put_back(&self, saved: &Saved, on: Option<&Branch>) -> Result<()> {
        self.git("read-tree").args(["-u", "--reset"]).arg(&saved.commit).run()?;
        match on {
            Some(branch) => self.git("symbolic-ref").args(["HEAD", &branch.full()]).run()?,
            None => self.git("update-ref").args(["--no-deref", "HEAD"]).arg(&saved.head).run()?,
        };
        self.git("read-tree")
            .arg("--reset")
            .arg(saved.staged.as_ref().unwrap_or(&saved.head))
            .run()?;
        if let Some(ignored) = &saved.ignored {
            let index = PrivateIndex::empty(&self.git_dir)?;
            index.git(self, "read-tree").arg(ignored).run()?;
            index.git(self, "checkout-index").args(["--all", "--force"]).run()?;
        }
        Ok(())
    }
}
