//! The commands that divide a repository's work into lanes.
//!
//! `init` learns lanes from the history that `survey` reads. `intake` checks the tickets that `sources`
//! reads, and `draft` makes lanes of both. `tickets` turns a ticket into a task, and `github` mirrors
//! the policy on a project board. They all work on the main checkout's files, through a [`Workspace`].

pub mod draft;
pub mod github;
pub mod init;
pub mod intake;
pub mod labelled;
pub mod sources;
mod survey;
pub mod tickets;

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::effects::lanes::source;
use crate::error::{Code, IoContext, Result};
use crate::events::Digest;
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::files;
use crate::platform::forge::{self, Forge, Site};
use crate::platform::gh::Gh;
use crate::platform::git::{Checkout, Located, Repo};
use crate::policy::backlog::Settings;
use crate::policy::config;
use crate::policy::lanes::Sources;
use crate::runtime::settings::ConfigFile;
use crate::runtime::{self, Home};

/// The main checkout. Each method takes a path that is relative to the checkout's root.
pub struct Workspace<'a> {
    pub env: &'a Env,
    pub repo: Repo,
    pub checkout: Checkout,
    pub sources: Sources,
}

impl<'a> Workspace<'a> {
    pub fn at(env: &'a Env, cwd: &Path) -> Result<Self> {
        let Located { repo, root, .. } = Located::from_dir(cwd)?;
        let Some(checkout) = Located::from_dir(&root)?.checkout else {
            return Err(Code::NoRepository
                .because("this repository is bare, and the policy is files in a checkout")
                .hint("run it in a clone"));
        };
        let sources = source::in_main_checkout(&repo, &root, &source::layout(env)?)?;
        Ok(Self { env, repo, checkout, sources })
    }

    fn tracked_files(&self) -> Result<Vec<String>> {
        let tracked = self.checkout.tracked()?;
        Ok(tracked
            .iter()
            .map(|path| String::from_utf8_lossy(path.as_bytes()).into_owned())
            .collect())
    }

    fn gh(&self, settings: &Settings) -> Result<Gh> {
        self.site(&self.users_settings()?, settings).gh()
    }

    fn forge(&self, settings: &Settings) -> Result<Box<dyn Forge>> {
        forge::connect(&self.site(&self.users_settings()?, settings))
    }

    fn site<'b>(&'b self, own: &'b config::Project, settings: &'b Settings) -> Site<'b> {
        let site = runtime::settings::site(self.env, &self.repo, &self.checkout.path, own);
        Site { name: settings.repo.as_deref(), ..site }
    }

    /// Returns the user's settings for the project. These commands also run where there is no home, as in CI.
    fn users_settings(&self) -> Result<config::Project> {
        let root = &self.checkout.path;
        let Ok(home) = Home::find(self.env, root) else { return Ok(config::Project::default()) };
        let (_, config) = ConfigFile::find(self.env, root, &home).load()?;
        let own = runtime::settings::entry_for(&config, root, self.env)?;
        Ok(own.map_or_else(|| config.any_project(), |(_, own)| own.clone()))
    }

    /// Refuses a path that passes through a link, since a link could lead out of the repository.
    fn full_path(&self, path: &str) -> Result<PathBuf> {
        for part in Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty()) {
            if self.checkout.path.join(part).is_symlink() {
                return Err(Code::NotOurs
                    .because(format!("{} is a link, which lanelog does not follow", part.display()))
                    .hint("put a real file or folder there"));
            }
        }
        Ok(self.checkout.path.join(path))
    }

    /// Returns None unless the path is a plain file that can be read.
    fn read(&self, path: &str) -> Option<String> {
        let path = self.full_path(path).ok().filter(|path| path.is_file())?;
        let bytes = files::read_capped(File::open(path).ok()?, limits::CONFIG_BYTES).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns a path in the folder for drafts, which git ignores.
    fn scratch(&self, name: &str) -> String {
        format!("{}/start/{name}", self.sources.folder())
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        if path.starts_with(&self.scratch("")) {
            files::write_shared(&self.full_path(&self.scratch(".gitignore"))?, b"*\n")?;
        }
        files::write_shared(&self.full_path(path)?, contents.as_ref())
    }

    /// Writes a file. If a different one was there, keeps a copy of it and returns the copy's path.
    fn replace(&self, path: &str, text: &str) -> Result<Option<String>> {
        let old = files::if_present(std::fs::read(self.full_path(path)?));
        let mut copy = None;
        if let Some(old) = old.cannot("read", Path::new(path))?
            && old != text.as_bytes()
        {
            let name = path.rsplit('/').next().unwrap_or(path);
            copy = Some(self.keep_copy(name, &old)?);
        }
        self.write(path, text)?;
        Ok(copy)
    }

    /// Saves the contents of a file that is about to be replaced, and returns the copy's path.
    fn keep_copy(&self, name: &str, contents: &[u8]) -> Result<String> {
        let digest = Digest::of(contents).to_string();
        let copy =
            self.scratch(&format!("replaced/{}-{digest:.4}-{name}", Timestamp::now().compact()));
        self.write(&copy, contents)?;
        Ok(copy)
    }
}
