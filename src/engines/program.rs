//! Finds the program of an engine that is installed through npm.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::api::Setup;
use crate::error::{Code, Result};
use crate::platform::files;

/// How to find one program.
pub struct Program {
    /// The program's name on `PATH`.
    pub name: &'static str,
    /// If this variable is set, it names the program.
    pub variable: &'static str,
    /// The npm package that installs the program.
    pub package: &'static str,
}

impl Program {
    pub fn find(&self, setup: &Setup) -> Result<PathBuf> {
        let found = self.look_up(setup)?;
        if setup.env.is_batch_file(&found.to_string_lossy()) {
            return self.behind_batch_file(&found);
        }
        Ok(found)
    }

    pub fn install_command(&self) -> String {
        format!("npm install -g {}", self.package)
    }

    fn look_up(&self, Setup { env, cwd, .. }: &Setup) -> Result<PathBuf> {
        let Self { name, variable, .. } = self;
        match env.get(variable) {
            None => env.which(name, cwd).ok_or_else(|| {
                Code::NoEngine
                    .because(format!("{name} is not installed"))
                    .hint(self.install_command())
            }),
            Some(named) => env.which(named, cwd).ok_or_else(|| {
                let named = named.display();
                Code::NoEngine
                    .because(format!("{variable} names {named}, which is not a program"))
                    .hint(format!("correct or unset {variable}"))
            }),
        }
    }

    /// Returns the program that one of npm's batch files runs. On Windows, `cmd.exe` would misread an
    /// engine's arguments on their way through the batch file.
    fn behind_batch_file(&self, batch_file: &Path) -> Result<PathBuf> {
        let wanted = batch_file.with_extension("exe");
        let package = files::parent(batch_file).join("node_modules").join(self.package);
        let mut entries = WalkDir::new(package).into_iter().flatten();
        match entries.find(|entry| Some(entry.file_name()) == wanted.file_name()) {
            Some(entry) => Ok(entry.into_path()),
            None => Err(Code::NoEngine
                .because(format!(
                    "{} is a batch file, which cannot be given an engine's arguments",
                    batch_file.display()
                ))
                .hint(format!("set {} to the program that it runs", self.variable))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_behind_a_batch_file_is_found_or_asked_for() {
        let top = tempfile::tempdir().unwrap();
        let codex = Program { name: "codex", variable: "BIN", package: "@openai/codex" };
        let behind = || codex.behind_batch_file(&top.path().join("codex.cmd"));
        assert_eq!(behind().unwrap_err().hint.unwrap(), "set BIN to the program that it runs");
        let program = top.path().join("node_modules/@openai/codex/vendor/x64/bin/codex.exe");
        files::write_shared(&program, b"").unwrap();
        assert_eq!(behind().unwrap(), program);
    }
}
