//! What the ledger says about best-of runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobId, Slug, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entrant {
    pub label: Slug,
    /// Its first.
    #[serde(rename = "first_job")]
    pub job: JobId,
    /// None if it only reads.
    pub contestant: Option<TaskId>,
}
