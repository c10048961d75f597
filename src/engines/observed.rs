//! What an engine's output says, in terms that are the same for every engine.

use crate::engines::Ending;
use crate::events::Tokens;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use std::path::Path;

/// One thing that a worker did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    Said(String),
    Ran(String),
    Edited(String),
    Looked(String),
    /// A failed call, a retry or a warning.
    Trouble(String),
}

impl Activity {
    /// With paths shortened to start at the worktree.
    pub fn within(self, worktree: &Path) -> Self {
        let short = |path: String| {
            Path::new(&path)
                .strip_prefix(worktree)
                .map(|rest| rest.display().to_string())
                .unwrap_or(path)
        };
        match self {
            Self::Edited(path) => Self::Edited(short(path)),
            Self::Looked(path) => Self::Looked(short(path)),
            other => other,
        }
    }
}

/// What a stream has shown so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observed {
    pub session: Option<String>,
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
    pub last_message: Option<String>,
    /// The engine's own words on why it failed. They are shown, never judged.
    pub complaint: Option<String>,
    pub ending: Option<Ending>,
    pub resets_at: Option<i64>,
    /// Lines that were too long, or not events.
    pub bad_lines: u64,
}

pub(super) fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    serde_json::from_slice(line).ok()
}

/// For a field that is only nice to have: a new shape for it must not cost us the whole event.
pub(super) fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    json: D,
) -> std::result::Result<T, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(json)?).unwrap_or_default())
}
