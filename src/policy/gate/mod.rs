//! Rules about a gate, which is the user's test command.
//!
//! `recipe` finds the files that decide what a gate runs, so that work cannot pass by weakening them.
//! `test_names` lists the tests that a change deletes. `output` tells a fault of the machine from a fault
//! of the code, and `proposal` suggests a gate for a project that has none. `pipes` and `place` find gates
//! that would pass whatever the work does.

pub mod output;
pub mod pipes;
pub mod place;
pub mod proposal;
pub mod recipe;
pub mod test_names;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::argv::Argv;

/// One command of a gate, and where it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct GateCommand {
    pub argv: Argv,
    /// The folder, relative to the repository's root. The root itself is the empty string.
    pub folder: String,
}

/// A command that runs at the root is stored as its list of words alone.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    AtRoot(Argv),
    InFolder { command: Argv, folder: String },
}

impl GateCommand {
    pub fn at_root(argv: Argv) -> Self {
        Self { argv, folder: String::new() }
    }

    /// Returns the program that the command starts first, or None if only a shell can tell.
    pub fn program(&self) -> Option<String> {
        let Some(line) = self.argv.shell_line() else {
            return Some(self.argv.program().to_owned());
        };
        let first = line.split_whitespace().next()?;
        let is_plain = first.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let is_keyword = ["if", "for", "while", "until", "case"].contains(&first);
        (is_plain && !is_keyword && !super::shell_line::is_built_in(first))
            .then(|| first.to_owned())
    }
}

impl From<Stored> for GateCommand {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::AtRoot(argv) => Self::at_root(argv),
            Stored::InFolder { command, folder } => Self { argv: command, folder },
        }
    }
}

impl From<GateCommand> for Stored {
    fn from(command: GateCommand) -> Self {
        let GateCommand { argv, folder } = command;
        if folder.is_empty() {
            Self::AtRoot(argv)
        } else {
            Self::InFolder { command: argv, folder }
        }
    }
}

impl fmt::Display for GateCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.argv.as_typed())?;
        if !self.folder.is_empty() {
            write!(f, " (in {})", self.folder)?;
        }
        Ok(())
    }
}
