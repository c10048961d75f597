//! The environment as a value, so that only `cli` has to read the real one.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf, is_separator};

/// Whether this is macOS, where tools keep their files in other places than on Linux.
pub const IS_MACOS: bool = cfg!(target_os = "macos");

#[derive(Clone, Debug, Default)]
pub struct Env(BTreeMap<OsString, OsString>);

/// Without these, many Windows programs cannot start, or find the network.
#[rustfmt::skip]
const WINDOWS_NEEDS: &[&str] = &[
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "NUMBER_OF_PROCESSORS", "OS", "PATHEXT",
    "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "SYSTEMDRIVE",
    "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE", "WINDIR",
];

impl Env {
    /// The variables that every process of this system must be given.
    pub const SYSTEM: &[&str] = if cfg!(windows) { WINDOWS_NEEDS } else { &[] };

    /// The variables that name the temporary folder.
    pub const TEMP: &[&str] = if cfg!(windows) { &["TMPDIR", "TEMP", "TMP"] } else { &["TMPDIR"] };

    /// Returns the key under which a variable is stored. Names ignore case on Windows.
    pub fn key(name: impl Into<OsString>) -> OsString {
        if cfg!(windows) { name.into().to_ascii_uppercase() } else { name.into() }
    }

    /// Returns a variable's value. An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(&Self::key(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(Self::key(name), value.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(&Self::key(name));
    }

    /// Splits the variables into those whose names are `wanted`, and the others.
    pub fn partition(&self, wanted: impl Fn(&str) -> bool) -> (Self, Self) {
        let pairs = self.0.clone().into_iter();
        let (matching, others) = pairs.partition(|(name, _)| wanted(&name.to_string_lossy()));
        (Self(matching), Self(others))
    }

    /// Returns the folders in a variable such as `PATH`.
    pub fn folders(&self, name: &str) -> Vec<PathBuf> {
        self.get(name).map(|list| std::env::split_paths(list).collect()).unwrap_or_default()
    }

    /// Puts `first` at the start of a variable such as `PATH`. A folder whose name holds the
    /// separator cannot be in such a list, and changes nothing.
    pub fn prepend(&mut self, name: &str, first: &Path) {
        let rest = self.folders(name).into_iter().filter(|folder| folder != first);
        if let Ok(list) = std::env::join_paths([first.to_owned()].into_iter().chain(rest)) {
            self.set(name, list);
        }
    }

    /// Returns those variables of `names` that hold a path, with each path resolved against `cwd`.
    ///
    /// Each name comes with a flag that says whether it names a folder. In any other variable a bare
    /// word is a program to be looked up on `PATH`, and is left out.
    pub fn anchored(
        &self,
        cwd: &Path,
        names: &[(&'static str, bool)],
    ) -> Vec<(&'static str, PathBuf)> {
        let mut anchored = Vec::new();
        for &(name, is_folder) in names {
            let Some(path) = self.path(name) else { continue };
            if is_folder || path.components().count() > 1 {
                anchored.push((name, cwd.join(path)));
            }
        }
        anchored
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// Finds the executable that `program` names, as a shell in `cwd` would.
    pub fn which(&self, program: impl AsRef<OsStr>, cwd: &Path) -> Option<PathBuf> {
        which::which_in(program, self.get("PATH"), cwd).ok().map(|found| cwd.join(found))
    }

    /// Whether a configured command is sure not to start. A relative path or a placeholder cannot
    /// be judged before there is a worktree.
    pub fn lacks_program(&self, program: &str) -> bool {
        let is_relative = program.contains(is_separator) && Path::new(program).is_relative();
        let depends_on_worktree = program.contains('{') || is_relative;
        // Git for Windows brings these shells, although they are not on `PATH`.
        let is_shell = cfg!(windows) && ["sh", "bash"].contains(&program);
        !depends_on_worktree && !is_shell && self.which(program, Path::new("/")).is_none()
    }

    /// Whether Windows runs `program` through `cmd.exe`, which reads the arguments again as a script.
    pub fn is_batch_file(&self, program: &str) -> bool {
        if !cfg!(windows) {
            return false;
        }
        let path = self.which(program, Path::new("/")).unwrap_or(program.into());
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("cmd") || extension.eq_ignore_ascii_case("bat")
    }

    /// Returns the user's home folder.
    pub fn home(&self) -> Option<PathBuf> {
        self.path("USERPROFILE").filter(|_| cfg!(windows)).or_else(|| self.path("HOME"))
    }

    /// Returns the folder in which this system keeps the data of a user's programs.
    pub fn data_dir(&self) -> Option<PathBuf> {
        self.usual_dir("XDG_DATA_HOME", "Library/Application Support", ".local/share")
    }

    pub fn cache_dir(&self) -> Option<PathBuf> {
        self.usual_dir("XDG_CACHE_HOME", "Library/Caches", ".cache")
    }

    pub fn config_dir(&self) -> Option<PathBuf> {
        self.usual_dir("XDG_CONFIG_HOME", "Library/Application Support", ".config")
    }

    fn usual_dir(&self, xdg: &str, macos: &str, linux: &str) -> Option<PathBuf> {
        let (variable, usual) = match std::env::consts::OS {
            "windows" => ("LOCALAPPDATA", r"AppData\Local"),
            "macos" => (xdg, macos),
            _ => (xdg, linux),
        };
        self.path(variable)
            .filter(|dir| dir.is_absolute())
            .or_else(|| Some(self.home()?.join(usual)))
    }

    pub fn temp_dir(&self) -> PathBuf {
        let mut named = Self::TEMP.iter().filter_map(|name| self.path(name));
        named.find(|dir| dir.is_absolute() && dir.is_dir()).unwrap_or_else(|| "/tmp".into())
    }

    /// Replaces a leading `~` with the user's home folder.
    pub fn expand_tilde(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        }
    }
}

impl<N: Into<OsString>, V: Into<OsString>> Extend<(N, V)> for Env {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        for (name, value) in pairs {
            self.set(name, value);
        }
    }
}

impl FromIterator<(OsString, OsString)> for Env {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (Self::key(name), value)).collect())
    }
}
