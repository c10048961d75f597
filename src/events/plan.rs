//! What the ledger says about plans. A plan is a task whose work is other tasks, its members.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, Digest, Slug, TaskId, Text};
use crate::platform::clock::Timestamp;
use crate::platform::git::Oid;

/// A plan file, as it was when it was run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanVersion {
    /// The file's path, from the top of its checkout if it is in one. It is empty for a plan of tickets.
    pub file: PathBuf,
    /// The label of the tickets that the plan was made of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tickets: Option<Text>,
    /// The digest of the stored plan, with every brief in it.
    pub digest: Digest,
    pub tasks: usize,
    pub max_parallel: Option<NonZeroU32>,
    /// Whether the tasks that have failed are tried again.
    pub retry: bool,
    /// The most that all of the plan's jobs may spend. With none, the plan keeps the budget that it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Amount>,
}

impl PlanVersion {
    /// Says where the plan came from.
    pub fn source(&self) -> String {
        match &self.tickets {
            Some(label) => format!("the tickets labelled {label}"),
            None => self.file.display().to_string(),
        }
    }
}

/// The task that has each key of a plan.
pub type Members = BTreeMap<Slug, TaskId>;

/// Why no engine can take a plan's next task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub reason: Text,
    /// The next reset of a usage limit, if that will end the pause.
    pub until: Option<Timestamp>,
    /// What a person has to do, if anything.
    pub fix: Option<Text>,
}

/// Work that has not landed, and that a task starts from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stack {
    /// The commit that holds all of the unlanded work. The task's own changes are those since.
    pub base: Oid,
    /// Every task beneath this one, at any depth.
    pub on: Vec<TaskId>,
}

impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.until {
            Some(at) => write!(f, "until {}: {}", at.readable(), self.reason),
            None => write!(f, "until an engine is ready: {}", self.reason),
        }
    }
}
