//! What is added to an agent CLI's command line when an attempt starts: the guard, and its sandbox.

use std::path::{Path, PathBuf};

use super::{Dialect, Launch};
use crate::events::{Access, Confiner};
use crate::platform::env::Env;
use crate::platform::sandbox::Rules;

/// For the guard to answer. It needs milliseconds, but the machine may be busy.
pub(super) const HOOK_SECONDS: u32 = 30;

pub struct LaunchOptions<'a> {
    pub launch: &'a Launch,
    /// The guard, as a shell command.
    pub hook: &'a str,
    pub confiner: Confiner,
    pub worktree: &'a Path,
    pub access: Access,
    pub temp: &'a Path,
    pub rules: &'a Rules,
    /// A folder that the worker cannot write.
    pub evidence: &'a Path,
    /// The worker's environment, as the user's shell gave it.
    pub env: &'a Env,
    /// The same, pointed at the worktree. The worker's commands must get this one.
    pub at_desk: &'a Env,
}

#[derive(Default)]
pub struct Fitted {
    pub args: Vec<String>,
    /// The engine's own environment.
    pub env: Env,
    /// What the CLI itself must write, if lanelog confines it.
    pub own_paths: Vec<PathBuf>,
}

impl Launch {
    pub fn takes_hooks(&self) -> bool {
        self.dialect != Dialect::Command && !self.adapter
    }
}
