//! The guard's hooks for Claude, and the least of its config home that it needs.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::engines::fitting::{Fitted, HOOK_SECONDS, LaunchOptions};
use crate::error::Result;
use crate::platform::env::Env;
use crate::platform::{files, folders};
use crate::policy::argv::quote;

pub fn fit(job: &LaunchOptions) -> Result<Fitted> {
    let settings = json!({
        "disableAllHooks": false,
        "hooks": {
            "SessionStart": [{"hooks": [{"type": "command", "command": job.hook, "timeout": HOOK_SECONDS}]}],
            "PreToolUse": [{"matcher": "*", "hooks": [
                {"type": "command", "command": job.hook, "timeout": HOOK_SECONDS, "onFailure": "block"},
            ]}],
        },
    });
    let (settings_file, env_file) =
        (job.evidence.join("settings.json"), job.evidence.join("shell.env"));
    files::replace(&settings_file, settings.to_string().as_bytes())?;
    // Its shell snapshots stay closed, since other sessions run them. Without one it starts login
    // shells, which lose the caller's PATH.
    let path = job
        .at_desk
        .get("PATH")
        .map(|path| format!("export PATH={}\n", quote(&path.to_string_lossy())));
    files::replace(&env_file, path.unwrap_or_default().as_bytes())?;
    let transcripts = transcripts(job.worktree, job.env);
    transcripts.iter().for_each(|folder| drop(files::make_private_dir(folder)));
    let mut env = job.at_desk.clone();
    env.set("CLAUDE_ENV_FILE", env_file);
    // Its own launcher and hooks must not find their programs at the desk.
    env.set("PATH", job.env.get("PATH").unwrap_or_default());
    Ok(Fitted {
        args: vec!["--settings".to_owned(), settings_file.to_string_lossy().into_owned()],
        env,
        own_paths: transcripts.into_iter().collect(),
    })
}

pub fn home(env: &Env) -> Option<PathBuf> {
    env.path("CLAUDE_CONFIG_DIR").or_else(|| Some(env.home()?.join(".claude")))
}

pub fn has_transcript(session: &str, env: &Env) -> bool {
    let mut projects =
        home(env).into_iter().flat_map(|home| folders::entries(&home.join("projects")));
    projects.any(|folder| folder.join(format!("{session}.jsonl")).is_file())
}

/// Where it keeps the sessions of one folder.
fn transcripts(worktree: &Path, env: &Env) -> Option<PathBuf> {
    let plain = |unit: u16| {
        u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from)
    };
    let name: String = worktree.to_string_lossy().encode_utf16().map(plain).collect();
    Some(home(env)?.join("projects").join(name))
}
