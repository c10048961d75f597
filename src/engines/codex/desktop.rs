//! The CLI that the Codex desktop app brings on Windows.

use std::path::PathBuf;

use crate::platform::env::Env;
use crate::platform::folders;

const PROGRAM: &str = "codex.exe";

/// Returns the build that the app keeps for good, or else the newest of those that it unpacks while it
/// runs and deletes when it quits.
pub fn find(env: &Env) -> Option<PathBuf> {
    if let Some(home) = super::home(env) {
        let kept = home.join("plugins/.plugin-appserver").join(PROGRAM);
        if kept.is_file() {
            return Some(kept);
        }
    }
    let top = env.path("LOCALAPPDATA")?.join("OpenAI/Codex/bin");
    let programs = folders::subfolders(&top).chain([top]).map(|build| build.join(PROGRAM));
    let dated = programs.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    dated.max().map(|(_, newest)| newest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::files;

    #[test]
    fn the_build_that_outlasts_the_app_is_preferred() {
        let top = tempfile::tempdir().unwrap();
        let mut env = Env::default();
        env.set("LOCALAPPDATA", top.path());
        env.set("CODEX_HOME", top.path());
        assert_eq!(find(&env), None);
        for build in ["OpenAI/Codex/bin/0a1b", "plugins/.plugin-appserver"] {
            let program = top.path().join(build).join(PROGRAM);
            files::write_shared(&program, b"").unwrap();
            assert_eq!(find(&env), Some(program));
        }
    }
}
