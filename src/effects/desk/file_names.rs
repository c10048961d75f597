//! The names of the files that lanelog writes at a desk.

use crate::platform::git::RepoPath;
use crate::policy::desk::tools;

/// Each file's name, and the one to use where that is tracked, a link or a folder.
pub(super) const ENV: [&str; 2] = [".env", ".env.lanelog"];

pub const LANE: [&str; 2] = [".lane", ".lane.lanelog"];

pub fn is_env_file(path: &RepoPath) -> bool {
    !path.is_folder()
        && path
            .as_path()
            .file_name()
            .is_some_and(|name| tools::is_env_file(&name.to_string_lossy()))
}
