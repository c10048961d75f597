//! The environment as a value, so that only `cli` has to read the real one.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Env(BTreeMap<OsString, OsString>);

impl Env {
    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    /// Those of `names` that hold a relative path, each made absolute. A bare word counts only
    /// if it `is_folder`, since a program's name is looked up on `PATH`.
    pub fn anchored(
        &self,
        cwd: &Path,
        names: &[(&'static str, bool)],
    ) -> Vec<(&'static str, PathBuf)> {
        let anchored = |&(name, is_folder): &(&'static str, bool)| {
            let path = self.path(name).filter(|path| is_folder || path.components().count() > 1)?;
            Some((name, cwd.join(path)))
        };
        names.iter().filter_map(anchored).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// The executable that `program` names, as a shell in `cwd` would find it.
    pub fn which(&self, program: impl AsRef<OsStr>, cwd: &Path) -> Option<PathBuf> {
        which::which_in(program, self.get("PATH"), cwd).ok().map(|found| cwd.join(found))
    }

    /// Whether a configured command is sure not to start. A relative path or a placeholder cannot
    /// be judged before there is a worktree.
    pub fn lacks_program(&self, program: &str) -> bool {
        let depends_on_worktree =
            program.contains('{') || (program.contains('/') && Path::new(program).is_relative());
        !depends_on_worktree && self.which(program, Path::new("/")).is_none()
    }

    /// Where this platform keeps the data of a user's programs.
    pub fn data_dir(&self) -> Option<PathBuf> {
        let xdg = self.path("XDG_DATA_HOME").filter(|dir| dir.is_absolute());
        xdg.or_else(|| Some(self.path("HOME")?.join(".local/share")))
    }

    pub fn cache_dir(&self) -> Option<PathBuf> {
        let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        self.path("XDG_CACHE_HOME").or_else(|| Some(self.path("HOME")?.join(usual)))
    }

    pub fn temp_dir(&self) -> PathBuf {
        self.path("TMPDIR")
            .filter(|dir| dir.is_absolute() && dir.is_dir())
            .unwrap_or_else(|| "/tmp".into())
    }

    /// Replaces a leading `~` with the user's home folder.
    pub fn expand_tilde(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.path("HOME")) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        }
    }
}

impl FromIterator<(OsString, OsString)> for Env {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}
