//! The prompt of an agent CLI.
//!
//! A repository keeps its instructions for agents in one of two usual files. Each CLI loads only one
//! of them by itself, so lanelog puts the other into the prompt.

use std::fs::File;
use std::path::Path;

use super::api::Start;
use crate::error::Result;
use crate::limits;
use crate::platform::{files, paths};
use crate::policy::brief;

/// How one CLI treats the two files.
pub struct InstructionFiles {
    pub loads: &'static str,
    pub skips: &'static str,
    /// Whether a line such as `@AGENTS.md` makes the CLI load that file too.
    pub follows_imports: bool,
}

impl InstructionFiles {
    /// Builds the attempt's prompt, keeps a copy as evidence, and returns it.
    pub fn write_prompt(&self, start: &Start) -> Result<String> {
        let missed = self.missed(start.worktree);
        let instructions = missed.as_deref().map(|text| (self.skips, text));
        let prompt = brief::prompt(start.access, instructions, start.brief);
        files::replace(start.prompt_file, prompt.as_bytes())?;
        Ok(prompt)
    }

    /// Returns the text of the file that the CLI skips, unless the file that it loads covers that text.
    pub fn missed(&self, worktree: &Path) -> Option<String> {
        let skipped = read(worktree, self.skips)?;
        let Some(loaded) = read(worktree, self.loads) else { return Some(skipped) };
        let import = format!("@{}", self.skips);
        let is_imported = self.follows_imports && loaded.lines().any(|line| line.trim() == import);
        if loaded == skipped || is_imported { None } else { Some(skipped) }
    }
}

/// Reads a file of the worktree. A link that leads outside is not followed, since it could put any
/// file into a prompt.
fn read(worktree: &Path, name: &str) -> Option<String> {
    let path = paths::real(worktree.join(name)).ok()?;
    if !path.starts_with(worktree) || !path.is_file() {
        return None;
    }
    let bytes = files::read_capped(File::open(path).ok()?, limits::INSTRUCTIONS_BYTES).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
