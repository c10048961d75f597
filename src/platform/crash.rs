//! Named points at which a test can have this process die. A release build has none.
//!
//! A test names a folder, and makes a file there for each point. The first process to reach that
//! point removes the file, and is killed.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::process::Process;

/// The environment variable in which a test names its folder.
pub const VARIABLE: &str = "LANELOG_CRASH_POINTS";

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Turns on the crash points that have a file in `folder`.
pub fn arm(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

/// Kills this process if a test has asked for a crash at any of these points.
pub fn points<Names: IntoIterator<Item = String>>(names: impl FnOnce() -> Names) {
    if cfg!(debug_assertions)
        && let Some(folder) = FOLDER.get()
        && names().into_iter().any(|name| std::fs::remove_file(folder.join(name)).is_ok())
        && let Ok(me) = Process::current()
    {
        me.kill();
    }
}
