//! Gathers what the lane engine judges: the policy from a `source` that the work cannot have
//! touched, the changes from git, and the exit codes of the `quality` commands.
//!
//! `check` needs only a repository. `validate` judges a task, and records the verdict. `scope`
//! checks a boundary beforehand.

pub mod check;
mod quality;
pub mod scope;
pub mod slips;
pub mod source;
pub mod validate;

use crate::events::{Digest, Scope};
use crate::platform::git::Oid;
use crate::policy::lanes::Findings;

/// The findings of one check of lanes, and what was checked.
#[derive(Clone, Debug)]
pub struct LaneReport {
    pub scope: Scope,
    /// What the change was compared with, as the user would name it.
    pub against: String,
    pub base: Oid,
    pub commit: Oid,
    pub policy: Option<Digest>,
    /// Where the policy was read.
    pub policy_from: String,
    pub notes: Vec<String>,
    pub findings: Findings,
}
