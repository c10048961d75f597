//! The table: a tiny project for each package manager, and the commands that its user types.
//!
//! Every project has a function `greeting`, and a test that it starts with "hello". Every project
//! also declares the package `spare` and does not use it yet. Of the registry's other packages,
//! `extra` says hello too, and `rude` says goodbye.

mod go;
mod java;
mod layouts;
mod node;
mod python;
mod rust;

pub use go::GO;
pub use java::{GRADLE, MAVEN};
pub use layouts::{BACKEND_AND_FRONTEND, NPM_WORKSPACE, PNPM_10_WORKSPACE, PNPM_12_WORKSPACE};
pub use node::{BUN, NPM, PNPM_10, PNPM_12, YARN_1, YARN_4};
pub use python::{PIP, PIP_WITH_UNDECLARED_PYTEST, POETRY, UV, UV_MANIFEST};
pub use rust::{CARGO, CARGO_WITH_SIBLING};

/// Paths with their text, in which `{registry}` stands for the registry's address.
pub type Files = &'static [(&'static str, &'static str)];

pub struct Row {
    pub source: Source,
    /// The rest of the project, but for its lockfile, which `first_install` writes.
    pub files: Files,
    /// The folder of a tool that is installed in two versions, and so is not on every `PATH`.
    pub bin: Option<&'static str>,
    /// The virtualenv, which the user keeps activated.
    pub venv: Option<&'static str>,
    pub first_install: &'static str,
    /// What a user types in a fresh clone.
    pub install: &'static str,
    pub gate: &'static str,
    /// Adds the package `{package}`.
    pub add: &'static str,
    /// Removes the package `spare`.
    pub remove: &'static str,
    /// The manifest and the lockfile, which `add` and `remove` change.
    pub manifests: &'static [&'static str],
    /// Ends what the tool leaves running.
    pub shutdown: Option<&'static str>,
}

/// The file that holds `greeting`.
pub struct Source {
    pub path: &'static str,
    /// A version that returns "hello".
    pub plain: &'static str,
    /// A version that returns the word of the package `{package}`.
    pub with_package: &'static str,
}

/// Each of these returns one line of shell, for a worker to run.
impl Row {
    pub fn say(&self, greeting: &str) -> String {
        write_file(self.source.path, &self.source.plain.replace("hello", greeting))
    }

    pub fn use_package(&self, package: &str) -> String {
        write_file(self.source.path, &self.source.with_package.replace("{package}", package))
    }

    pub fn add_package(&self, package: &str) -> String {
        self.add.replace("{package}", package)
    }

    pub fn add_and_use(&self, package: &str) -> String {
        format!("{} && {}", self.add_package(package), self.use_package(package))
    }
}

/// One line of shell that writes `text` to `path`.
pub fn write_file(path: &str, text: &str) -> String {
    format!(r"printf '%s\n' {} > {path}", shlex::try_join(text.lines()).unwrap())
}
