//! What judging a change found. The findings are stored with each verdict.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Rating;
use crate::events::{LaneName, SeatName, Slug};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub files: usize,
    /// Paths of these lanes were changed, and rightly so.
    pub lanes: BTreeSet<LaneName>,
    pub seat: Option<SeatName>,
    pub violations: Vec<Violation>,
    /// These paths would be violations, but a person has made an exception for them.
    pub permitted: Vec<String>,
    /// These faults belong to no one path.
    pub problems: Vec<String>,
    pub gates: Vec<GateUse>,
    pub quality: Vec<QualityRun>,
    /// With this boundary, the task could keep changes that are violations now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub widening: Option<Widening>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub path: String,
    pub reason: Reason,
    pub rule: String,
    pub owner: String,
    pub fix: String,
    /// The task that holds the path, if that is the reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Slug>,
}

/// A task's whole boundary, once it has been widened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Widening {
    pub lanes: Vec<LaneName>,
    pub allow: Vec<String>,
    /// The task could then keep its changes to these paths.
    pub paths: Vec<String>,
}

/// The kind of a violation. The names reach scripts, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Policy,
    Shared,
    Denied,
    NotAllowed,
    Unowned,
    LaneHeld,
    Forbidden,
    Capability,
}

/// A capability gate that the change touched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateUse {
    pub capability: String,
    pub files: usize,
    pub rating: Option<Rating>,
    /// This is None if there was no seat, so that the gate was not checked.
    pub passed: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QualityRun {
    pub command: String,
    pub satisfies: Option<String>,
    /// The code is None if the command was killed, or ran out of time.
    pub exit_code: Option<i32>,
    /// If the command failed, this is the end of its output.
    pub output: String,
}

impl QualityRun {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    pub fn outcome(&self) -> String {
        self.exit_code
            .map_or_else(|| "did not finish".to_owned(), |code| format!("exited with {code}"))
    }
}

impl Findings {
    pub fn in_bounds(&self) -> bool {
        self.violations.is_empty() && self.problems.is_empty()
    }

    /// Whether the work is out of bounds only because other tasks hold the lanes that it touched.
    pub fn is_only_held_up(&self) -> bool {
        self.problems.is_empty()
            && !self.violations.is_empty()
            && self.violations.iter().all(|violation| violation.reason == Reason::LaneHeld)
    }

    pub fn ok(&self) -> bool {
        self.in_bounds() && self.quality.iter().all(QualityRun::passed)
    }

    /// Returns the first thing that is wrong, in one line.
    pub fn headline(&self) -> Option<String> {
        let violation = self.violations.first().map(|first| match self.violations.len() - 1 {
            0 => format!("{}: {}", first.path, first.rule),
            more => format!("{}: {} (and {more} more)", first.path, first.rule),
        });
        let quality = self
            .quality
            .iter()
            .find(|run| !run.passed())
            .map(|run| format!("`{}` {}", run.command, run.outcome()));
        self.problems.first().cloned().or(violation).or(quality)
    }
}
