//! The guard: a verdict on one tool call, by what the call would do.
//!
//! `hook` reads a call, and `rules` lists the grounds for refusing one. `shell` walks a command as
//! a shell would, and hands each program to `programs`. `paths` says where a job may write.
//! It is a heuristic for a careless worker. What it cannot see is left to the kernel and the diff.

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
use shell::paths::Touch;

use super::config;
use crate::events::{Access, Confinement};

/// All that the guard knows of a job. It is frozen when an attempt starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuardPolicy {
    pub worktree: PathBuf,
    pub access: Access,
    pub confinement: Confinement,
    pub temp: PathBuf,
    /// Besides those two.
    pub writable: Vec<PathBuf>,
    /// The other desks, and last the main checkout.
    pub neighbours: Vec<PathBuf>,
    /// Those of the worker's that a path or an address may be made of.
    pub variables: BTreeMap<String, String>,
    pub own_ports: Vec<u16>,
    pub other_ports: Vec<u16>,
    pub settings: config::Guard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub rule: &'static Rule,
    /// The command or path at fault.
    pub what: String,
    /// More exact than the rule's own advice.
    pub instead: Option<String>,
}

type Verdict<T = ()> = Result<T, Denial>;

/// Where a path leads, if it is a symbolic link.
pub type ReadLink<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// Returns the files in the worktree that an edit tool would change, for the lanes to judge.
pub fn judge(fence: &GuardPolicy, call: &Call, read_link: ReadLink) -> Verdict<Vec<PathBuf>> {
    let mut shell = Shell::new(fence, &call.cwd, read_link);
    match &call.action {
        Action::Shell(command) => {
            fence
                .settings
                .deny_text
                .iter()
                .find(|it| it.matches(command))
                .map_or(Ok(()), |it| rules::TEXT.deny(it))?;
            shell.script(command, None)?;
        }
        Action::Edit(paths) => paths.iter().try_for_each(|path| shell.edit(path))?,
        Action::Subagent if !fence.settings.allow_subagents => rules::SUBAGENT.deny(&call.tool)?,
        Action::Refused(rule) => rule.deny(&call.tool)?,
        Action::Subagent | Action::Harmless => {}
    }
    Ok(shell.edited.take())
}

impl Shell<'_> {
    fn edit(&self, path: &str) -> Verdict {
        if path.starts_with(['~', '$', '%']) || path.contains("://") || !value::is_known(path) {
            return rules::LITERAL.deny(path);
        }
        self.write(path, Touch::Content)?;
        let inside = self.resolve(path, Touch::Content);
        self.edited
            .borrow_mut()
            .extend(inside.strip_prefix(&self.fence.worktree).map(Path::to_owned));
        Ok(())
    }
}

impl Denial {
    pub fn instead(&self) -> &str {
        self.instead.as_deref().unwrap_or(self.rule.instead)
    }
}

/// What the worker is told.
impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rule { id, why, .. } = self.rule;
        write!(f, "lanelog refused `{}` ({id}): {why}. Instead: {}.", self.what, self.instead())
    }
}
