//! What a desk was given when it was made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::events::Digest;
use crate::policy::desk::variables::Variables;
use crate::projections::Task;
use crate::runtime::Context;

/// What a desk was given. It is stored, so that a later edit of the policy does not change it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provisions {
    pub variables: Variables,
    /// The name of the file that holds the variables.
    pub env_file: Option<String>,
    /// The name and text of `.lane`.
    pub lane_file: Option<(String, String)>,
    /// The dependency folders that were copied.
    pub deps: Vec<PathBuf>,
    /// The digest of each env file when the desk was made, without lanelog's block.
    pub env_digests: BTreeMap<String, Digest>,
}

impl Provisions {
    /// Loads what the task's desk was given. A task with no desk was given nothing.
    pub fn of(ctx: &Context, task: &Task) -> Result<Self> {
        let stored = task.desk().and_then(|desk| desk.furnishings);
        stored.map_or_else(|| Ok(Self::default()), |digest| ctx.home().load_json(digest))
    }
}

pub fn variables(ctx: &Context, task: &Task) -> Result<Variables> {
    Ok(Provisions::of(ctx, task)?.variables)
}
