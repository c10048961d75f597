//! Dividing the work. `init` learns lanes from history. `intake` checks the `tickets`, and `draft` makes
//! lanes of both. `github` mirrors the policy on a project board.
//!
//! They all work on the main checkout's files, as a [`Workspace`].

pub mod draft;
pub mod github;
pub mod init;
pub mod intake;
pub mod sources;
mod survey;
pub mod tickets;

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::effects::lanes::source;
use crate::error::{Code, IoContext, Result};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::files;
use crate::platform::gh::Gh;
use crate::platform::git::{Checkout, Located, Repo, RepoPath};
use crate::policy::backlog::Settings;
use crate::policy::lanes::Sources;

pub struct Workspace<'a> {
    pub env: &'a Env,
    pub repo: Repo,
    pub checkout: Checkout,
    pub sources: Sources,
}

impl<'a> Workspace<'a> {
    pub fn at(env: &'a Env, cwd: &Path) -> Result<Self> {
        let Located { repo, root, .. } = Located::from_dir(cwd)?;
        let bare = || {
            Code::NoRepository
                .because("this repository is bare, and the policy is files in a checkout")
                .hint("run it in a clone")
        };
        let checkout = Located::from_dir(&root)?.checkout.ok_or_else(bare)?;
        Ok(Self {
            sources: source::in_main_checkout(&repo, &root, &source::layout(env)?)?,
            env,
            repo,
            checkout,
        })
    }

    fn files(&self) -> Result<Vec<String>> {
        Ok(self
            .checkout
            .tracked()?
            .iter()
            .map(|it: &RepoPath| String::from_utf8_lossy(it.as_bytes()).into_owned())
            .collect())
    }

    fn gh(&self, settings: &Settings) -> Result<Gh> {
        Ok(Gh::find(self.env, &self.checkout.path)?.for_repo(settings.repo.clone()))
    }

    /// A link could lead out of the repository, so none is followed.
    fn place(&self, path: &str) -> Result<PathBuf> {
        let mut above = Path::new(path).ancestors().filter(|it| !it.as_os_str().is_empty());
        match above.find(|it| self.checkout.path.join(it).is_symlink()) {
            Some(link) => Err(Code::NotOurs
                .because(format!("{} is a link, which lanelog does not follow", link.display()))
                .hint("put a real file or folder there")),
            None => Ok(self.checkout.path.join(path)),
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        let file =
            self.place(path).ok().filter(|it| it.is_file()).and_then(|it| File::open(it).ok())?;
        Some(
            String::from_utf8_lossy(&files::read_capped(file, limits::CONFIG_BYTES).ok()?)
                .into_owned(),
        )
    }

    /// A path in the folder for drafts, which git ignores.
    fn scratch(&self, name: &str) -> String {
        format!("{}/start/{name}", self.sources.folder())
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        if path.starts_with(&self.scratch("")) {
            files::write_shared(&self.place(&self.scratch(".gitignore"))?, b"*\n")?;
        }
        files::write_shared(&self.place(path)?, text.as_bytes())
    }

    /// Returns where the file that was there is kept.
    fn replace(&self, path: &str, text: &str) -> Result<Option<String>> {
        let old = files::if_present(std::fs::read(self.place(path)?))
            .cannot("read", Path::new(path))?
            .filter(|old| old != text.as_bytes());
        let name = path.rsplit('/').next().unwrap_or(path);
        let saved = old.map(|old| self.keep(name, &old)).transpose()?;
        self.write(path, text).map(|()| saved)
    }

    /// Saves a file that is about to be replaced, and returns where.
    fn keep(&self, name: &str, old: &[u8]) -> Result<String> {
        let digest = crate::events::Digest::of(old).to_string();
        let saved =
            self.scratch(&format!("replaced/{}-{digest:.4}-{name}", Timestamp::now().compact()));
        self.write(&saved, "")?;
        files::write_shared(&self.place(&saved)?, old).map(|()| saved)
    }
}
