//! The guard, which allows or denies one tool call of a worker by what the call would do.
//!
//! `hook` reads the call. If it is a shell command, `shell` walks it as a shell would, without running
//! anything, and hands each program to `programs`, which knows what that program does with its arguments.
//! Text that is known only at run time becomes a gap (see `value`). The first thing that breaks one of the
//! `rules` ends the walk with a [`Denial`], which is the `Err` of every function here.
//!
//! The guard is a heuristic that gives a careless worker early advice. What it cannot see is left to the
//! kernel's sandbox, and to the check of the diff before landing.

mod hook;
mod programs;
pub mod rules;
mod shell;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use hook::{Action, Call};
pub use programs::is_for_workers;
pub use rules::Rule;
use shell::Shell;
pub use shell::parse::program as parse_script;
use shell::paths::Touch;

use super::config;
use crate::events::{Access, Confinement};

/// All that the guard knows of a job. The policy is frozen when an attempt starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuardPolicy {
    pub worktree: PathBuf,
    pub access: Access,
    pub confinement: Confinement,
    pub temp: PathBuf,
    /// The folders that the job may write besides `worktree` and `temp`.
    pub writable: Vec<PathBuf>,
    /// The other desks, and last the main checkout.
    pub neighbours: Vec<PathBuf>,
    /// The worker's environment variables from which a path or an address may be built.
    pub variables: BTreeMap<String, String>,
    pub own_ports: Vec<u16>,
    pub other_ports: Vec<u16>,
    /// What the user has opened to the project.
    #[serde(default)]
    pub allow: config::Allow,
    pub settings: config::Guard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub rule: &'static Rule,
    /// The command or path at fault.
    pub what: String,
    /// Advice for this very call, which replaces the rule's general advice.
    pub instead: Option<String>,
}

/// The outcome of a check, which is `Ok` if nothing was denied.
type GuardResult<T = ()> = Result<T, Denial>;

/// A function that returns the target of a path, if the path is a symbolic link.
pub type ReadLink<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// Judges a call. If it is allowed, returns the files in the worktree that an edit tool would change, so
/// that the caller can check them against the lanes.
pub fn judge(policy: &GuardPolicy, call: &Call, read_link: ReadLink) -> GuardResult<Vec<PathBuf>> {
    let mut shell = Shell::new(policy, &call.cwd, read_link);
    match &call.action {
        Action::Shell(command) => {
            if let Some(pattern) =
                policy.settings.deny_text.iter().find(|pattern| pattern.matches(command))
            {
                return rules::TEXT.deny(pattern);
            }
            shell.script(command, None)?;
        }
        Action::Edit(paths) => {
            for path in paths {
                shell.check_edit(path)?;
            }
        }
        Action::Subagent if !policy.settings.allow_subagents => rules::SUBAGENT.deny(&call.tool)?,
        Action::Mcp
            if !policy.allow.mcp.iter().any(|server| hook::is_tool_of(&call.tool, server)) =>
        {
            rules::MCP.deny(&call.tool)?;
        }
        Action::Refused(rule) => rule.deny(&call.tool)?,
        Action::Subagent | Action::Mcp | Action::Harmless => {}
    }
    Ok(shell.edited.take())
}

impl Shell<'_> {
    /// Checks a file tool's edit of `path`, and notes the path if it is in the worktree.
    fn check_edit(&self, path: &str) -> GuardResult {
        if path.starts_with(['~', '$', '%']) || path.contains("://") || !value::is_known(path) {
            return rules::LITERAL.deny(path);
        }
        self.check_write(path, Touch::Content)?;
        if let Ok(inside) = self.resolve(path, Touch::Content).strip_prefix(&self.policy.worktree) {
            self.edited.borrow_mut().push(inside.to_owned());
        }
        Ok(())
    }
}

impl Denial {
    pub fn instead(&self) -> &str {
        self.instead.as_deref().unwrap_or(self.rule.instead)
    }
}

/// Writes the message that the worker is given.
impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rule { id, why, .. } = self.rule;
        write!(f, "lanelog refused `{}` ({id}): {why}. Instead: {}.", self.what, self.instead())
    }
}
