//! The config's settings for landing and shipping.

use std::num::{NonZeroU64, NonZeroUsize};

use serde::Deserialize;

use crate::platform::git::{Branch, Remote};
use crate::policy::argv::Template;

#[derive(Clone, Debug, Deserialize)]
pub struct Land {
    pub target: Option<Branch>,
    pub gate: Option<Template>,
    pub require_gate: bool,
    pub gate_timeout_s: NonZeroU64,
    /// Whether each gate run gets a worktree with no caches.
    pub fresh_worktree: bool,
    pub batch: NonZeroUsize,
    /// It moves the target, in the place of the fast-forward.
    pub command: Option<Template>,
    pub command_rebases: bool,
    pub push: bool,
    pub remote: Remote,
    pub heartbeat_s: NonZeroU64,
    pub heartbeat_stale_s: u64,
    pub archive_worktree: Archive,
}

/// What `land run` does with a worktree whose work has landed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Archive {
    Off,
    Suggest,
    Apply,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Ship {
    pub command: Option<Template>,
    pub dry_run_command: Option<Template>,
    pub dry_run_max_age_s: u64,
}

impl Land {
    /// A command lands one branch, and a gate that names its task differs from one entry to the next.
    pub fn largest_batch(&self, asked: Option<NonZeroUsize>) -> usize {
        let is_personal = |gate: &Template| {
            gate.check(&["repo", "worktree", "target", "base", "source_commit"]).is_err()
        };
        let is_single = self.command.is_some() || self.gate.as_ref().is_some_and(is_personal);
        if is_single { 1 } else { asked.unwrap_or(self.batch).get() }
    }
}
