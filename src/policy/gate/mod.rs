//! Rules about a gate: its commands, which files are its `recipe`, what its `output` says of a
//! failure, which `test_names` a change removes, and the `proposal` of one for a new project.

pub mod output;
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
    /// From the repository's root, which itself is the empty string.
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

    /// The program that it starts first, unless only a shell can tell.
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
    fn from(GateCommand { argv, folder }: GateCommand) -> Self {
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
