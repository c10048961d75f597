//! What the ledger says about best-of runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobId, Slug, TaskId};

/// One of the attempts that compete in a best-of run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entrant {
    pub label: Slug,
    /// The entrant's first job.
    #[serde(rename = "first_job")]
    pub job: JobId,
    /// The entrant's own task. An entrant that only reads has none.
    pub contestant: Option<TaskId>,
}
