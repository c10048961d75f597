//! A repository's instructions for agents. Each CLI loads one of the two usual files by itself.

use std::fs::File;
use std::path::Path;

use crate::limits;
use crate::platform::files;
use crate::platform::paths;

pub const CLAUDE: &str = "CLAUDE.md";
pub const AGENTS: &str = "AGENTS.md";

/// The text of the file that the CLI `skips`, unless the one that it `loads` covers it.
pub fn missed(worktree: &Path, loads: &str, skips: &str) -> Option<String> {
    let skipped = read(worktree, skips)?;
    let import = format!("@{skips}");
    let covers = |loaded: String| {
        loaded == skipped || (loads == CLAUDE && loaded.lines().any(|line| line.trim() == import))
    };
    (!read(worktree, loads).is_some_and(covers)).then_some(skipped)
}

/// A link that leads out of the worktree is not followed: it could put any file into a prompt.
fn read(worktree: &Path, name: &str) -> Option<String> {
    let path = paths::real(worktree.join(name))
        .ok()
        .filter(|path| path.starts_with(worktree) && path.is_file())?;
    let bytes = files::read_capped(File::open(path).ok()?, limits::INSTRUCTIONS_BYTES).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
