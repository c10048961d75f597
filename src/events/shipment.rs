//! What the ledger says about shipments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, ProjectId, Text};
use crate::platform::git::Oid;
use crate::platform::process::Process;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShipPlanned {
    pub project: ProjectId,
    /// The digest of the stored manifest.
    pub manifest: Digest,
    pub label: Text,
    pub base: Oid,
    pub source: Oid,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShipStarted {
    pub project: ProjectId,
    pub manifest: Digest,
    pub mode: ShipMode,
    /// The digest of the stored pair of commands: the dry run's, and the real one.
    pub commands: Digest,
    /// The name of the folder that holds the run's evidence.
    pub run: String,
    pub process: Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShipMode {
    DryRun,
    Execute,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShipEnded {
    pub project: ProjectId,
    pub manifest: Digest,
    pub outcome: ShipOutcome,
    pub detail: Option<Text>,
    /// The digest of `output.log` in the run's folder.
    pub log: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShipOutcome {
    Succeeded,
    Failed,
    /// The command was cut off, and may have done any part of its work.
    Unknown,
}
