//! What the ledger says about lanes: where a task may work, and the verdicts on its work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, LaneName, SeatName, TaskId, Text};
use crate::platform::git::Oid;

/// The lanes and paths that a task may change, as the user gave them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// The lanes from `--lane`. With none, the task claims the lanes that it turns out to touch.
    pub lanes: Vec<LaneName>,
    /// The patterns from `--allow`, which narrow the scope further.
    pub allow: Vec<String>,
    /// The lanes that the `allow` patterns lie inside, if no `lanes` were given. The task claims
    /// them, but they set no limit on what it changes.
    pub around: Vec<LaneName>,
    pub seat: Option<SeatName>,
}

impl Scope {
    pub fn lanes_to_claim(&self) -> impl Iterator<Item = &LaneName> {
        self.lanes.iter().chain(&self.around)
    }

    /// Returns whether a job of the task has to claim something before it starts.
    pub fn claims_anything(&self) -> bool {
        !self.lanes.is_empty() || !self.allow.is_empty()
    }
}

/// The verdict on whether a task's changes keep to its lanes and pass the quality commands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Validation {
    pub task: TaskId,
    /// The changes from `base` to `commit` were judged.
    pub base: Oid,
    pub commit: Oid,
    /// Whether uncommitted changes were judged too.
    pub dirty: bool,
    /// The digest of the policy files, if there were any.
    pub policy: Option<Digest>,
    pub ok: bool,
    pub detail: Option<Text>,
    /// The digest of the stored findings, which hold each violation and each quality command's exit
    /// code.
    pub findings: Digest,
}
