//! A worktree's whole state as one commit under a private ref, and back again.
//!
//! The commit's tree is the files as they were. Its parents keep the rest reachable.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::index::PrivateIndex;
use super::{Branch, Checkout, Git, Oid, Repo, RepoPath, text};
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

pub struct Saving<'a> {
    /// The end of the ref's name.
    pub name: &'a str,
    /// None if git no longer knows it. Its folder need not be there.
    pub worktree: Option<&'a Checkout>,
    /// HEAD first, and then any other commit to keep.
    pub commits: (&'a Oid, Option<&'a Oid>),
    pub ignored: &'a [RepoPath],
}

impl Repo {
    /// What the ref held before stays reachable from it.
    pub fn save(
        &self,
        Saving { name, worktree, commits: (head, other), ignored }: Saving,
    ) -> Result<Saved> {
        let reference = format!("{PREFIX}{name}");
        let commit =
            |tree: Option<Oid>, what| tree.map(|tree| self.record(&tree, &[], what)).transpose();
        let staged_tree = worktree.and_then(|worktree| self.staged_tree(worktree));
        let present = worktree.filter(|worktree| worktree.exists());
        let files = match present {
            Some(worktree) => {
                worktree.stage_everything(Some(head))?.git(worktree, "write-tree").oid()?
            }
            None => staged_tree.clone().map_or_else(|| self.tree_of(head), Ok)?,
        };
        let ignored = present.filter(|_| !ignored.is_empty()).map(|it| it.tree_of_files(ignored));
        let (staged, ignored) =
            (commit(staged_tree, "The index")?, commit(ignored.transpose()?, "Ignored files")?);
        let earlier = self.resolve(&reference)?;
        let parents = [Some(head), other, staged.as_ref(), ignored.as_ref(), earlier.as_ref()];
        let pending = worktree.map(Checkout::pending_commits).unwrap_or_default();
        let parents: Vec<&Oid> = parents.into_iter().flatten().chain(&pending).collect();
        let commit = self.record(&files, &parents, &format!("Saved desk {name}"))?;
        self.git("update-ref").arg(&reference).arg(&commit).run()?;
        let on = worktree.map_or(Ok(None), Checkout::branch)?;
        Ok(Saved { reference, commit, head: head.clone(), on, staged, ignored, pending })
    }

    fn staged_tree(&self, worktree: &Checkout) -> Option<Oid> {
        let index = PrivateIndex::copy(worktree, &worktree.git_dir).ok()?;
        worktree
            .git_dir
            .join("index")
            .exists()
            .then(|| index.git(worktree, "write-tree").oid().ok())?
    }

    /// Saving must work where git has not been told who the user is.
    fn record(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let identity =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let git =
            identity.iter().fold(self.git("commit-tree"), |git, name| git.env(name, "lanelog"));
        let git = parents.iter().fold(git, |git: Git, parent| git.arg("-p").arg(parent));
        git.args(["-m", message]).arg(tree).oid()
    }

    /// Each ref's whole name, oldest first.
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
    fn tree_of_files(&self, paths: &[RepoPath]) -> Result<Oid> {
        let index = PrivateIndex::empty(&self.git_dir)?;
        index.git(self, "update-index").args(["--add", "-z", "--stdin"]).paths(paths)?.run()?;
        index.git(self, "write-tree").oid()
    }

    /// Makes a clean worktree what was saved. `on` is the branch for HEAD, if it had one.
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
