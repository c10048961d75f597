//! Tries doubtful patterns on the repository's files, so that none matches nothing in silence.

use std::path::Path;

use crate::error::{Code, Result};
use crate::platform::git::{Located, RepoPath};
use crate::policy::lanes::{Pattern, Policy};

/// Returns the policy's notes, with one for each of its patterns that has a slip. `root` is the main checkout.
pub fn notes(policy: &Policy, root: &Path) -> Result<Vec<String>> {
    let mut notes = policy.notes.clone();
    if !policy.doubtful_patterns().is_empty()
        && let Some(files) = tracked_files(root)?
    {
        notes.extend(policy.slips(&files));
    }
    Ok(notes)
}

/// Refuses a task's own pattern if it is certainly a slip. Returns a warning for each that may be one.
pub fn check_allow(allow: &[String], root: &Path) -> Result<Vec<String>> {
    let patterns = allow.iter().filter_map(|text| Pattern::parse(text).ok());
    let doubtful: Vec<Pattern> = patterns.filter(Pattern::is_doubtful).collect();
    if doubtful.is_empty() {
        return Ok(Vec::new());
    }
    let Some(files) = tracked_files(root)? else { return Ok(Vec::new()) };
    let mut warnings = Vec::new();
    for slip in doubtful.iter().filter_map(|pattern| pattern.slip(&files)) {
        if slip.is_certain {
            return Err(Code::Usage.because(slip.cause).hint(slip.fix));
        }
        warnings.push(format!("{}; {}", slip.cause, slip.fix));
    }
    Ok(warnings)
}

/// Returns None for a bare repository.
fn tracked_files(root: &Path) -> Result<Option<Vec<RepoPath>>> {
    Located::from_dir(root)?.checkout.map(|checkout| checkout.tracked()).transpose()
}
