//! The CLI that the Codex desktop app brings on Windows.

use std::path::PathBuf;

use crate::platform::env::Env;
use crate::platform::folders;

const PROGRAM: &str = "codex.exe";

/// The app keeps one build for good. It unpacks another while it runs, and deletes that when it quits.
pub fn find(env: &Env) -> Option<PathBuf> {
    let kept = super::home(env).map(|home| home.join("plugins/.plugin-appserver").join(PROGRAM));
    kept.filter(|program| program.is_file()).or_else(|| {
        let top = env.path("LOCALAPPDATA")?.join("OpenAI/Codex/bin");
        let programs = folders::subfolders(&top).chain([top]).map(|build| build.join(PROGRAM));
        let dated = programs.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it)));
        dated.max().map(|(_, newest)| newest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::files;

    #[test]
    fn the_build_that_outlasts_the_app_is_preferred() {
        let (top, mut env) = (tempfile::tempdir().unwrap(), Env::default());
        ["LOCALAPPDATA", "CODEX_HOME"].iter().for_each(|name| env.set(name, top.path()));
        assert_eq!(find(&env), None);
        for build in ["OpenAI/Codex/bin/0a1b", "plugins/.plugin-appserver"] {
            let program = top.path().join(build).join(PROGRAM);
            files::write_shared(&program, b"").unwrap();
            assert_eq!(find(&env), Some(program));
        }
    }
}
