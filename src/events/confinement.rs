//! What the ledger says about what held a worker in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobId, Text};

/// What was really enforced, whatever the config asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Confinement {
    pub by: Confiner,
    /// Whether the work was also kept from signalling processes outside the job.
    pub signals: bool,
    /// Why nothing confined the work, or what the sandbox left open.
    pub gap: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confiner {
    Landlock,
    Seatbelt,
    /// The engine's own sandbox. Only Codex has one, so it is stored under that name.
    #[serde(rename = "codex")]
    Engine,
    None,
}

impl Confinement {
    pub fn none(why: &str) -> Self {
        Self { by: Confiner::None, signals: false, gap: Some(Text::new(why)) }
    }

    pub fn holds(&self) -> bool {
        self.by != Confiner::None
    }
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.by {
            Confiner::Landlock => "Landlock",
            Confiner::Seatbelt => "Seatbelt",
            Confiner::Engine => "Codex's own",
            Confiner::None => "none",
        })?;
        if self.holds() {
            f.write_str(if self.signals { ", on writes and signals" } else { ", on writes" })?;
        }
        if let Some(gap) = &self.gap {
            write!(f, "; {gap}")?;
        }
        Ok(())
    }
}

/// A tool call that the guard refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Denied {
    pub job: JobId,
    pub tool: Text,
    pub rule: Text,
    pub what: Text,
}
