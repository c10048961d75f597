//! The config file: finding it, reading it and editing it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::{Caller, Home};
use crate::error::{Code, Error, IoContext, Result};
use crate::limits;
use crate::platform::env::Env;
use crate::platform::files;
use crate::platform::lock::Lock;
use crate::platform::paths;
use crate::policy::config::{self, Config, Document};

#[derive(Clone, Debug)]
pub struct ConfigFile {
    path: PathBuf,
    /// A file that the user named must exist: a typo must not switch the gate off.
    required: bool,
}

impl ConfigFile {
    pub const VARIABLE: &str = "LANELOG_CONFIG";

    pub fn find(env: &Env, cwd: &Path, home: &Home) -> Self {
        match env.path(Self::VARIABLE) {
            Some(path) => Self { path: cwd.join(env.expand_tilde(&path)), required: true },
            None => Self { path: home.path().join("config.json"), required: false },
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn load(&self) -> Result<(Document, Config)> {
        let document = match self.read()? {
            None if self.required => {
                let error = Code::BadConfig.because(format!(
                    "LANELOG_CONFIG names {}, which does not exist",
                    self.path.display()
                ));
                return Err(error.hint("correct or unset LANELOG_CONFIG"));
            }
            document => document.unwrap_or_default(),
        };
        let config = document.config().map_err(|error| self.blame(error))?;
        Ok((document, config))
    }

    fn read(&self) -> Result<Option<Document>> {
        let bytes =
            File::open(&self.path).and_then(|file| files::read_capped(file, limits::CONFIG_BYTES));
        let bytes = files::if_present(bytes)
            .cannot("read", &self.path)
            .map_err(|error| Error { code: Code::BadConfig, ..error })?;
        bytes.map(|bytes| Document::parse(&bytes).map_err(|error| self.blame(error))).transpose()
    }

    fn blame(&self, error: Error) -> Error {
        Error {
            message: format!("bad config in {}: {}", self.path.display(), error.message),
            ..error
        }
    }
}

/// Whether a key of `projects` means the main checkout at `root`, however it is spelled.
fn names_project(key: &Path, root: &Path, env: &Env) -> bool {
    let key = env.expand_tilde(key);
    key == root || paths::real(key).is_ok_and(|key| key == root)
}

/// The project's own entry in the config, if it has one.
pub fn entry_for<'a>(
    config: &'a Config,
    root: &Path,
    env: &Env,
) -> Result<Option<(&'a PathBuf, &'a config::Project)>> {
    let mut entries = config.projects.iter().filter(|(key, _)| names_project(key, root, env));
    match (entries.next(), entries.next()) {
        (Some((one, _)), Some((other, _))) => Err(Code::BadConfig
            .because(format!(
                "the config's projects {} and {} are the same repository",
                one.display(),
                other.display()
            ))
            .hint("merge the two entries")),
        (entry, _) => Ok(entry),
    }
}

/// Sets one key, under the project at `root` if one is given. Returns the value as it was stored.
pub fn set(caller: &Caller, root: Option<&Path>, key: &str, typed: &str) -> Result<Value> {
    if caller.inside_job() {
        return Err(Code::InsideJob
            .because("a job may not change lanelog's config")
            .hint("ask for it in your report"));
    }
    let edit = || {
        let document = caller.config_file.read()?.unwrap_or_default();
        let mut path = Vec::new();
        if let Some(root) = root {
            let spelled = document
                .project_keys()
                .find(|key| names_project(Path::new(key), root, &caller.env));
            path = vec![
                "projects".to_owned(),
                spelled.map_or_else(|| root.to_string_lossy().into_owned(), str::to_owned),
            ];
        }
        path.extend(key.split('.').map(str::to_owned));
        document.with(&path, typed, &caller.env)
    };
    // Try it first, so that a mistake makes no home.
    edit()?;
    let _lock = Lock::acquire(&caller.home.lock("config")?, Duration::from_secs(30))?;
    let (document, value) = edit()?;
    // A config that is a link into someone's dotfiles stays a link.
    let path = caller.config_file.path();
    let path = paths::real(path).unwrap_or_else(|_| path.to_owned());
    files::make_private_dir(files::parent(&path))?;
    files::replace_durably(&path, &document.to_bytes()).map(|()| value)
}
