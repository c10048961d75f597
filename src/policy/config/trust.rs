//! The config's settings for the sandbox and the guard.

use std::fmt;
use std::path::PathBuf;

use regex_lite::RegexBuilder;
use serde::{Deserialize, Serialize};

use super::{Config, at_key};
use crate::error::{Code, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sandbox {
    pub mode: SandboxMode,
    pub writable: Vec<PathBuf>,
    pub gates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    Auto,
    Require,
    Off,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Guard {
    pub deny_commands: Vec<String>,
    pub deny_text: Vec<Pattern>,
    pub self_aliases: Vec<String>,
    pub allow_subagents: bool,
}

/// A regular expression that ignores case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pattern(String);

impl Pattern {
    fn compile(&self) -> std::result::Result<regex_lite::Regex, regex_lite::Error> {
        RegexBuilder::new(&self.0).case_insensitive(true).build()
    }

    /// One that is not valid matches everything, since a guard fails closed.
    pub fn matches(&self, text: &str) -> bool {
        self.compile().map_or(true, |pattern| pattern.is_match(text))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Config {
    /// Claude matches `claude.deny` against a command's text. The guard adds its plain `Bash(...)`
    /// rules to its own, and so finds them behind wrappers too.
    pub fn guard_for_claude(&self) -> Guard {
        let command = |rule: &String| {
            let words = rule
                .strip_prefix("Bash(")?
                .strip_suffix(":*)")
                .or(rule.strip_prefix("Bash(")?.strip_suffix(" *)"))?;
            (!words.contains('*')).then(|| words.to_owned())
        };
        let mut guard = self.guard.clone();
        guard.deny_commands.extend(self.claude.deny.iter().filter_map(command));
        guard
    }

    pub(super) fn check_trust(&self) -> Result<()> {
        let refuse = |key: &str, why: String, hint: &str| {
            Err(at_key(key, Code::BadConfig.because(why).hint(hint)))
        };
        if let Some(path) =
            self.sandbox.writable.iter().find(|path| !path.is_absolute() && !path.starts_with("~"))
        {
            return refuse(
                "sandbox.writable",
                format!("`{}` is not an absolute path", path.display()),
                "start it with / or ~/",
            );
        }
        if let Some((pattern, why)) =
            self.guard.deny_text.iter().find_map(|it| Some((it, it.compile().err()?)))
        {
            return refuse(
                "guard.deny_text",
                format!("`{pattern}`: {why}"),
                "write a regular expression with no look-around or back-reference",
            );
        }
        let lists = [
            ("guard.deny_commands", &self.guard.deny_commands),
            ("claude.deny", &self.claude.deny),
        ];
        match lists.iter().find(|(_, list)| {
            list.iter().any(|entry| entry.trim().is_empty() || entry.starts_with('-'))
        }) {
            Some((key, _)) => {
                refuse(key, "an entry does not start with a name".to_owned(), "take it out")
            }
            None => Ok(()),
        }
    }
}
