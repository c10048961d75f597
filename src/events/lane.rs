//! What the ledger says about lanes: where a task may work, and the verdicts on its work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, LaneName, SeatName, TaskId, Text};
use crate::platform::git::Oid;

/// A task's boundary, as the user gave it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// With none, the task claims the lanes that it turns out to touch.
    pub lanes: Vec<LaneName>,
    /// Patterns that narrow it further.
    pub allow: Vec<String>,
    /// With no `lanes`, those that `allow` lies inside. They are claimed, but bound nothing.
    pub around: Vec<LaneName>,
    pub seat: Option<SeatName>,
}

impl Scope {
    pub fn lanes_to_claim(&self) -> impl Iterator<Item = &LaneName> {
        self.lanes.iter().chain(&self.around)
    }

    /// Whether a job has to wait until it can claim something.
    pub fn claims_anything(&self) -> bool {
        !self.lanes.is_empty() || !self.allow.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Validation {
    pub task: TaskId,
    /// The changes from `base` to `commit` were judged.
    pub base: Oid,
    pub commit: Oid,
    /// Whether uncommitted changes were judged too.
    pub dirty: bool,
    /// Of the policy files. None if there were none.
    pub policy: Option<Digest>,
    pub ok: bool,
    pub detail: Option<Text>,
    /// Of the stored findings, which hold each violation and each quality command's exit code.
    pub findings: Digest,
}
