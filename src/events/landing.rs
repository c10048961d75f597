//! What the ledger says about gates and landings.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Confinement, Digest, GateId, Outcome, ProjectId, TaskId, Text};
use crate::platform::git::{Branch, Checkout, Oid};
use crate::platform::process::Process;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateStarted {
    /// Whether it is the `test` of a best-of run, which says nothing of the gate.
    pub is_test: bool,
    pub task: TaskId,
    pub gate: GateId,
    pub confinement: Confinement,
    pub commit: Oid,
    pub tree: Oid,
    pub worktree: PathBuf,
    /// Of the stored list of commands, with their placeholders filled in.
    pub commands: Digest,
    pub shown: Text,
    pub process: Process,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateFinished {
    pub task: TaskId,
    pub gate: GateId,
    pub verdict: Verdict,
    pub detail: Option<Text>,
    /// Of `output.log` in the gate's folder.
    pub log: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    TimedOut,
    /// It moved HEAD or changed tracked files, so it did not judge what would land.
    ChangedTree,
    /// It did not run to its end, and says nothing about the work.
    Interrupted,
}

/// A place in the land queue. It pins the commit that was enqueued.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub task: TaskId,
    pub project: ProjectId,
    pub worktree: Checkout,
    pub branch: Branch,
    pub commit: Oid,
}

/// One fast-forward of a target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub task: TaskId,
    pub target: Branch,
    pub from: Oid,
    pub to: Oid,
    pub tree: Oid,
    pub proof: Proof,
    /// The run that passed on `tree`.
    pub gate: Option<GateId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Gated,
    Ungated,
}

/// Why an entry left the queue without landing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bounce {
    Lane,
    Quality,
    Gate,
    Conflict,
    /// The target has moved, and the range holds a merge, so it is not rebased.
    Merges,
    /// Its commit or its target is gone.
    Missing,
}

impl Bounce {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Lane => Outcome::OutOfLane,
            Self::Quality => Outcome::QualityFailed,
            Self::Gate => Outcome::GateFailed,
            Self::Conflict | Self::Merges | Self::Missing => Outcome::NotLanded,
        }
    }
}
