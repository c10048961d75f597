//! A repository: finding it, reading its history, and moving its refs.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Branch, Checkout, Git, Oid, complaint, fields, resolve_commit, text};
use crate::error::{Code, Error, Result};
use crate::platform::env::Env;
use crate::platform::{files, paths, together};

/// A repository, by the git folder that all its worktrees share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repo {
    pub git_dir: PathBuf,
}

/// The repository and worktree that a folder belongs to.
#[derive(Clone, Debug)]
pub struct Located {
    pub repo: Repo,
    /// The main checkout, or the repository's own folder if it is bare.
    pub root: PathBuf,
    /// The worktree that the folder is in.
    pub checkout: Option<Checkout>,
}

impl Located {
    pub fn from_dir(dir: &Path) -> Result<Self> {
        let options =
            ["--path-format=absolute", "--git-common-dir", "--git-dir", "--show-toplevel"];
        // Outside a worktree git answers the first two questions, and then fails on the third.
        let output = Git::new(dir, &[], "rev-parse").args(options).output()?;
        let unusable = || {
            Code::NoRepository
                .because(format!("the path {} is not UTF-8, or holds a line break", dir.display()))
                .hint("rename that folder")
        };
        let answers =
            str::from_utf8(&output.stdout).map_err(|cause| unusable().caused_by(cause))?;
        let mut answers = answers.lines().map(PathBuf::from);
        let Some(common_dir) = answers.next() else {
            return Err(not_a_repository(dir, &complaint(&output)));
        };
        let git_dir = answers.next().ok_or_else(unusable)?;
        let top = answers.next();
        if answers.next().is_some() {
            return Err(unusable());
        }
        let repo = Repo { git_dir: common_dir };
        let root = match &top {
            Some(top) if git_dir == repo.git_dir => top.clone(),
            _ => repo.find_main_checkout()?,
        };
        Ok(Self { repo, root, checkout: top.map(|path| Checkout { path, git_dir }) })
    }

    /// Returns the top of the worktree that the folder is in, or else the repository's root.
    pub fn top(&self) -> &Path {
        self.checkout.as_ref().map_or(&self.root, |checkout| &checkout.path)
    }

    /// Resolves a revision as git would in the located folder.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        match &self.checkout {
            Some(checkout) => checkout.resolve(revision),
            None => self.repo.resolve(revision),
        }
    }

    /// Returns the worktree, if it was made by `git worktree add`.
    pub fn linked(&self) -> Option<&Checkout> {
        self.checkout.as_ref().filter(|checkout| checkout.git_dir != self.repo.git_dir)
    }
}

fn not_a_repository(dir: &Path, complaint: &str) -> Error {
    if complaint.starts_with("not a git repository (or any") {
        return Code::NoRepository
            .because(format!("{} is not in a git repository", dir.display()))
            .hint("go to your repository, pass `-C DIR`, or make one with `git init`");
    }
    Code::NoRepository
        .because(format!("git cannot use {}: {complaint}", dir.display()))
        .hint("run `git status` there, and fix what it complains about")
}

#[derive(Debug, Default)]
pub struct Branches {
    pub local: BTreeMap<Branch, Oid>,
    /// The default branch of the remote `origin`, as of the last time that git asked.
    pub origin_default: Option<Branch>,
    /// The branch that the main checkout is on.
    pub checked_out: Option<Branch>,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: Oid,
    pub subject: String,
}

impl Repo {
    /// Makes a repository with `files` as its first commit. Git runs with `env` as its whole environment.
    pub fn create(dir: &Path, branch: &Branch, files: &[(&str, &str)], env: &Env) -> Result<()> {
        files::make_private_dir(dir)?;
        for (name, text) in files {
            files::replace(&dir.join(name), text.as_bytes())?;
        }
        let git = |verb, args: &[&str]| {
            let mut git = Git::new(dir, &[], verb).args(args);
            git.command.env_clear().envs(env.iter());
            git.run().map(drop)
        };
        git("init", &["--quiet", &format!("--initial-branch={branch}")])?;
        git("add", &["--all"])?;
        git("commit", &["--quiet", "--message=Start"])
    }

    pub(super) fn git(&self, verb: &'static str) -> Git {
        Git::new(&self.git_dir, &["--git-dir=.".into()], verb).in_repository(&self.git_dir)
    }

    /// Works out the main checkout from the git folder alone. A bare repository is its own checkout.
    pub(super) fn find_main_checkout(&self) -> Result<PathBuf> {
        let parent = files::parent(&self.git_dir);
        if self.git_dir.ends_with(".git") {
            return Ok(parent.to_owned());
        }
        // A submodule names its checkout. A `.bare` folder sits beside a `.git` file.
        if let Some(path) = self.git("config").args(["--get", "core.worktree"]).ask()? {
            let path = self.git_dir.join(text(path.trim_ascii()));
            return Ok(paths::real(&path).unwrap_or(path));
        }
        Ok(if parent.join(".git").is_file() { parent } else { &self.git_dir }.to_owned())
    }

    /// Whether git knows whom to name as author and committer.
    pub fn has_identity(&self) -> Result<bool> {
        let knows = |who| self.git("var").arg(who).output().map(|output| output.status.success());
        let (author, committer) =
            together::both(|| knows("GIT_AUTHOR_IDENT"), || knows("GIT_COMMITTER_IDENT"));
        Ok(author? && committer?)
    }

    /// Reads all that [`Branches`] holds in one call to git, since every new desk needs all of it.
    pub fn branches(&self) -> Result<Branches> {
        const ORIGIN: &str = "refs/remotes/origin/";
        let format = "--format=%(HEAD)%00%(refname)%00%(objectname)%00%(symref)";
        let git = self.git("for-each-ref").args([format, "refs/heads", &format!("{ORIGIN}HEAD")]);
        let mut branches = Branches::default();
        for line in git.run()?.split(|byte| *byte == b'\n') {
            let &[head, name, tip, points_to] = &*line.split(|byte| *byte == 0).collect::<Vec<_>>()
            else {
                continue;
            };
            if let Some(branch) = Branch::from_ref(name) {
                if head == b"*" {
                    branches.checked_out = Some(branch.clone());
                }
                branches.local.insert(branch, Oid::from_git(tip)?);
            } else if let Some(name) = text(points_to).strip_prefix(ORIGIN) {
                branches.origin_default = name.to_owned().try_into().ok();
            }
        }
        Ok(branches)
    }

    pub fn tip(&self, branch: &Branch) -> Result<Option<Oid>> {
        self.resolve(&branch.full())
    }

    /// Returns `commit` if the repository still has it. A ref that is read from its file may name a lost one.
    pub fn unless_lost(&self, commit: Option<Oid>) -> Result<Option<Oid>> {
        // `tree_of` is tried first, since most callers go on to need the tree and git's answer is remembered.
        match commit {
            Some(commit) if self.tree_of(&commit).is_ok() || self.has(&commit)? => Ok(Some(commit)),
            _ => Ok(None),
        }
    }

    /// Like [`Self::tip`], but returns None if the commit has been lost.
    pub fn existing_tip(&self, branch: &Branch) -> Result<Option<Oid>> {
        self.unless_lost(self.tip(branch)?)
    }

    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        resolve_commit(&self.git_dir, revision, || self.git("rev-parse"))
    }

    /// Returns where the branch was when it was made, as long as its reflog goes back that far.
    pub fn first_tip(&self, branch: &Branch) -> Result<Option<Oid>> {
        let tips = self.git("rev-list").args(["--walk-reflogs", &branch.full(), "--"]).run()?;
        text(&tips).lines().next_back().map(|tip| Oid::from_git(tip.as_bytes())).transpose()
    }

    /// Whether a tag, a remote, or a branch other than `branch`, has the commit.
    pub fn is_on_another_ref(&self, commit: &Oid, branch: Option<&Branch>) -> Result<bool> {
        let git = self
            .git("for-each-ref")
            .args(["--format=%(refname)", "--count=2", "--contains"])
            .arg(commit);
        let names = text(&git.args(["refs/heads", "refs/tags", "refs/remotes"]).run()?);
        Ok(names.lines().any(|name| branch.is_none_or(|branch| branch.full() != name)))
    }

    /// Counts the commits that only `tip` has, and those that only `target` has.
    pub fn ahead_and_behind(&self, tip: &Oid, target: &Oid) -> Result<(usize, usize)> {
        if tip == target {
            return Ok((0, 0));
        }
        let git = self.git("rev-list").args([
            "--left-right",
            "--count",
            &format!("{tip}...{target}"),
            "--",
        ]);
        let counts = text(&git.run()?);
        let mut counts = counts.split_whitespace().filter_map(|count| count.parse().ok());
        Ok((counts.next().unwrap_or(0), counts.next().unwrap_or(0)))
    }

    /// Whether the reflog shows that the branch has only ever been moved to commits made elsewhere.
    pub fn has_only_followed(&self, branch: &Branch) -> Result<bool> {
        let git = self.git("log").args(["--walk-reflogs", "--format=%gs", &branch.full(), "--"]);
        let moves = text(&git.run()?);
        let is_creation =
            |line: &str| line.starts_with("lanelog: open") || line.starts_with("branch: Created");
        Ok(moves.lines().any(is_creation)
            && moves.lines().all(|line| is_creation(line) || line.ends_with("Fast-forward")))
    }

    pub fn has(&self, commit: &Oid) -> Result<bool> {
        Ok(self.resolve(&commit.to_string())?.is_some())
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let git = self.git("rev-parse").args(["--verify", &format!("{commit}^{{tree}}")]);
        Oid::from_git(&git.run_cached(None)?)
    }

    /// Whether `commit` is `tip` or one of its ancestors.
    pub fn contains(&self, tip: &Oid, commit: &Oid) -> Result<bool> {
        let git = self.git("merge-base").arg("--is-ancestor").args([commit, tip]);
        Ok(tip == commit || git.ask_cached(None)?.is_some())
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        if one == other {
            return Ok(Some(one.clone()));
        }
        self.git("merge-base")
            .args([one, other])
            .ask_cached(None)?
            .map(|id| Oid::from_git(&id))
            .transpose()
    }

    /// Lists the commits that `tip` has and `base` lacks, oldest first.
    pub fn commits(&self, base: &Oid, tip: &Oid) -> Result<Vec<Commit>> {
        self.list(&[&format!("{base}..{tip}")])
    }

    /// Lists the last `count` commits up to `tip`, oldest first.
    pub fn latest_commits(&self, tip: &Oid, count: usize) -> Result<Vec<Commit>> {
        self.list(&[&format!("--max-count={count}"), &tip.to_string()])
    }

    /// Whether `text` is in the message of a commit that one of `tips` has and all of `bases` lack.
    pub fn any_message_has(&self, text: &str, tips: &[Oid], bases: &[Oid]) -> Result<bool> {
        let search = ["--max-count=1", "--fixed-strings", &format!("--grep={text}")];
        Ok(!self.rev_list(&search, tips, bases)?.is_empty())
    }

    /// Lists each version of a file that those same commits bring, as its id and its path.
    pub fn new_files(&self, tips: &[Oid], bases: &[Oid]) -> Result<BTreeSet<String>> {
        let options = ["--objects", "--filter=object:type=blob", "--missing=allow-any"];
        let listed = self.rev_list(&options, tips, bases)?;
        // The commits are listed too, and have no path.
        Ok(text(&listed).lines().filter(|line| line.contains(' ')).map(str::to_owned).collect())
    }

    fn rev_list(&self, options: &[&str], tips: &[Oid], bases: &[Oid]) -> Result<Vec<u8>> {
        let git = self.git("rev-list").args(options).args(tips);
        git.args(bases.iter().map(|base| format!("^{base}"))).arg("--").run_cached(None)
    }

    fn list(&self, which: &[&str]) -> Result<Vec<Commit>> {
        let output = self.log("%H %s").args(which).arg("--").run()?;
        let commit = |field: &[u8]| {
            let line = text(field);
            let (id, subject) = line.split_once(' ').unwrap_or((&line, ""));
            Ok(Commit { id: Oid::from_git(id.as_bytes())?, subject: subject.to_owned() })
        };
        fields(&output).map(commit).collect()
    }

    /// Prepares a `git log` that lists the oldest commit first, and ends each entry with NUL.
    pub(super) fn log(&self, format: &str) -> Git {
        let options = [
            "-z",
            "--reverse",
            "--topo-order",
            "--no-show-signature",
            "--no-notes",
            "--encoding=UTF-8",
        ];
        self.git("log").args(options).args(["--date=raw", &format!("--format={format}")])
    }

    /// Moves a branch to `to`. Fails, and changes nothing, unless the branch is at `from`. With no `from`,
    /// the branch must not exist yet.
    pub fn move_branch(
        &self,
        branch: &Branch,
        from: Option<&Oid>,
        to: &Oid,
        why: &str,
    ) -> Result<()> {
        let from = from.map(Oid::to_string).unwrap_or_default();
        let git = self.git("update-ref").args(["-m", &format!("lanelog: {why}"), &branch.full()]);
        git.arg(to).arg(from).run().map(drop)
    }

    /// Deletes a branch. Fails, and changes nothing, unless the branch is at `tip`.
    pub fn delete_branch(&self, branch: &Branch, tip: &Oid) -> Result<()> {
        self.git("update-ref").args(["-d", &branch.full()]).arg(tip).run().map(drop)
    }
}
