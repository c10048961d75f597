//! The desk that is wanted: for which task, from which commit, and for whom.

use super::former::Former;
use super::place::DeskContext;
use crate::error::{Code, Result};
use crate::events::{Slug, TaskId};
use crate::platform::git::{Located, Oid};

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// An engine starts at the desk next, so missing dependencies are an error and not a warning.
    Worker,
    Person,
    Restoring(&'a Former),
}

impl<'a> Purpose<'a> {
    pub fn former(self) -> Option<&'a Former> {
        if let Self::Restoring(former) = self { Some(former) } else { None }
    }
}

/// Where a desk starts.
pub struct Base {
    pub commit: Oid,
    pub from_target: bool,
}

impl Base {
    /// Finds the revision that the user `named`, or else the target's tip.
    pub fn find(
        located: &Located,
        desk_context: &DeskContext,
        named: Option<&str>,
    ) -> Result<Self> {
        let commit = match named {
            Some(revision) => located.resolve(revision)?,
            None => desk_context.tip(&desk_context.target).cloned(),
        };
        let unknown = || {
            let revision = named.map_or_else(|| desk_context.target.to_string(), str::to_owned);
            Code::Usage
                .because(format!("`{revision}` is not a commit here"))
                .hint("give --base a branch, tag or commit")
        };
        Ok(Self { commit: commit.ok_or_else(unknown)?, from_target: named.is_none() })
    }
}

/// The desk that is wanted.
pub struct DeskSpec<'a> {
    pub task: &'a TaskId,
    pub slug: &'a Slug,
    /// The value of the desk's `AGENT_TASK` variable.
    pub text: &'a str,
    pub base: &'a Base,
    pub purpose: Purpose<'a>,
    /// Whether `defaults.max_agents` holds.
    pub capped: bool,
}
