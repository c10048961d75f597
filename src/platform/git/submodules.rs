//! Submodules: filling them from another checkout, and finding work in them.

use std::path::Path;

use super::{Checkout, Git, Located, Oid, RepoPath, fields, text};
use crate::error::Result;
use crate::platform::folders;

impl Checkout {
    pub fn has_submodules(&self) -> bool {
        self.path.join(".gitmodules").exists()
    }

    /// Each submodule's path, and the commit that `commit` records for it.
    fn gitlinks(&self, commit: &str) -> Result<Vec<(RepoPath, Oid)>> {
        let listing = self.git("ls-tree").args(["-r", "-z", commit]).run()?;
        let link = |entry: &[u8]| {
            let entry = entry.strip_prefix(b"160000 commit ")?;
            let (id, path) = entry.split_at(entry.iter().position(|byte| *byte == b'\t')?);
            Some((RepoPath::new(&path[1..]), Oid::from_git(id).ok()?))
        };
        Ok(fields(&listing).filter_map(link).collect())
    }

    /// Puts each submodule at the commit that HEAD records, from `donor`'s copy of it where that
    /// has the commit. Returns those that are left empty or behind, each with the reason.
    pub fn fill_submodules(&self, donor: Option<&Path>) -> Result<Vec<(RepoPath, String)>> {
        let mut unfilled = Vec::new();

        for (path, commit) in
            if self.has_submodules() { self.gitlinks("HEAD")? } else { Vec::new() }
        {
            let source = donor.and_then(|donor| populated(&donor.join(path.as_path())));
            let filled = self.fill(&path, &commit, source.as_ref());
            match (filled, populated(&self.path.join(path.as_path()))) {
                (Err(error), _) => unfilled.push((path, error.to_string())),
                (Ok(()), None) => unfilled.push((path, "your checkout does not have it".into())),
                (Ok(()), Some(module)) => {
                    let inner = module.fill_submodules(source.as_ref().map(|it| &*it.path))?;
                    unfilled.extend(inner.into_iter().map(|(it, why)| (path.join(&it), why)));
                }
            }
        }
        Ok(unfilled)
    }

    fn fill(&self, path: &RepoPath, commit: &Oid, source: Option<&Checkout>) -> Result<()> {
        let folder = self.path.join(path.as_path());
        if let (None, Some(source)) = (populated(&folder), source) {
            self.clone_module(path, source)?;
        }
        let Some(module) = populated(&folder) else { return Ok(()) };
        let lacks_it = || module.resolve(&commit.to_string()).map(|found| found.is_none());
        let remotes = source.map(|source| source.git_dir.as_path()).into_iter();
        for remote in remotes.chain([Path::new("origin")]) {
            if lacks_it()? {
                // The ref says that it came from elsewhere. If neither has it, the checkout says so.
                let refspec = format!("{commit}:refs/remotes/fetched/{commit}");
                let _ = module.git("fetch").args(["--quiet", "--"]).arg(remote).arg(refspec).run();
            }
        }
        if module.head()?.as_ref() != Some(commit) {
            module.git("checkout").args(["--quiet", "--detach"]).arg(commit).run()?;
        }
        Ok(())
    }

    /// `submodule init` would write the repository's config, so its settings are passed instead.
    fn clone_module(&self, path: &RepoPath, source: &Checkout) -> Result<()> {
        let keys = ["-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
        let declared = text(&self.git("config").args(keys).ask()?.unwrap_or_default());
        let key = declared.split('\0').find_map(|it| it.strip_suffix(&format!(".path\n{path}")));
        // `-c` would split a name at its `=`, and take the rest for a value.
        let Some(key) = key.filter(|key| !key.contains('=')) else { return Ok(()) };
        let settings = [
            &format!("{key}.url={}", source.git_dir.display()),
            &format!("{key}.active=true"),
            // The path is the user's own checkout, never one that the repository names.
            "protocol.file.allow=always",
        ];
        let git = Git::configured(&self.path, &[], &settings, "submodule").literally();
        let cloned = git.args(["--quiet", "update", "--checkout", "--"]).arg(path.as_path()).run();
        let Some(module) = populated(&self.path.join(path.as_path())) else {
            return cloned.map(drop);
        };
        if let Some(url) = source.git("config").args(["--get", "remote.origin.url"]).ask()? {
            module.git("config").args(["remote.origin.url", text(&url).trim_end()]).run()?;
        }
        Ok(())
    }

    /// Those that are populated.
    pub fn submodules(&self) -> Result<Vec<(RepoPath, Self)>> {
        Ok(self
            .indexed(|_, mode| mode == b"160000")?
            .into_iter()
            .filter_map(|path| populated(&self.path.join(path.as_path())).map(|it| (path, it)))
            .collect())
    }

    /// The submodules with edits, or with commits that no remote has and `base` did not record.
    pub fn submodules_with_work(&self, base: &Oid) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        for (path, module) in self.submodules()? {
            let recorded = self
                .gitlinks(&base.to_string())
                .unwrap_or_default()
                .into_iter()
                .find(|it| it.0 == path);
            found.extend(module.has_work(recorded.map(|(_, commit)| commit))?.then_some(path));
        }
        // Git sees no file in the folder of a submodule that is not checked out.
        for path in self.indexed(|_, mode| mode == b"160000")? {
            let folder = self.path.join(path.as_path());
            if !folder.join(".git").exists() && folders::entries(&folder).next().is_some() {
                found.push(path);
            }
        }
        Ok(found)
    }

    fn has_work(&self, known: Option<Oid>) -> Result<bool> {
        let git = self.git("rev-list").args(["-1", "--ignore-missing", "HEAD", "refs/stash"]);
        let unique = git.args(["--branches", "--not", "--remotes"]).args(&known).arg("--").run()?;
        let inner =
            known.or(self.head()?).map(|base| self.submodules_with_work(&base)).transpose()?;
        Ok(!unique.is_empty()
            || !self.uncommitted()?.is_empty()
            || inner.is_some_and(|it| !it.is_empty()))
    }
}

/// False only for a clean clone, all of whose commits a remote has. Someone's worktree is never that.
pub fn is_irreplaceable(repository: &Path) -> bool {
    let clone = populated(repository).filter(|it| it.git_dir.starts_with(repository));
    clone.is_none_or(|clone| clone.has_work(None).unwrap_or(true))
}

/// In an empty submodule, git would answer for the repository around it.
fn populated(folder: &Path) -> Option<Checkout> {
    folder.join(".git").exists().then(|| Located::from_dir(folder).ok()?.checkout)?
}
