//! The names of the files that lanelog writes at a desk.

use crate::platform::git::RepoPath;
use crate::policy::desk::tools;

/// The env file's usual name, and the name to use where that one is tracked, a link or a folder.
pub(super) const ENV: [&str; 2] = [".env", ".env.lanelog"];

/// The two names of the file that describes the desk's lane.
pub const LANE: [&str; 2] = [".lane", ".lane.lanelog"];

pub fn is_env_file(path: &RepoPath) -> bool {
    !path.is_folder()
        && path
            .as_path()
            .file_name()
            .is_some_and(|name| tools::is_env_file(&name.to_string_lossy()))
}
