//! The guard's hooks for Codex, and the settings of its sandbox.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::app_server;

use crate::engines::fitting::{Fitted, Fitting, HOOK_SECONDS};
use crate::error::{Code, Result};
use crate::events::{Access, Confiner};
use crate::platform::ask;
use crate::platform::env::Env;
use crate::platform::{child, files};

const PATIENCE: Duration = Duration::from_secs(60);

fn command(program: &Path, env: &Env) -> Command {
    let mut command = child::command(program);
    command.current_dir("/").env_clear().envs(env.iter());
    command
}

/// Where it is broken, every command fails and the job still reports success.
pub fn has_sandbox(program: &Path, env: &Env) -> bool {
    let mut check = command(program, env);
    check.args(["sandbox", "-c", "sandbox_mode=\"read-only\"", "--", "true"]);
    ask::briefly(check, PATIENCE).is_ok_and(|answer| answer.exit == Some(0))
}

pub fn fit(job: &Fitting) -> Result<Fitted> {
    // A JSON string or list is TOML too.
    let hook = format!("type=\"command\",command={},timeout={HOOK_SECONDS}", json!(job.hook));
    let mut settings = vec![
        format!("hooks.SessionStart=[{{hooks=[{{{hook}}}]}}]"),
        format!("hooks.PreToolUse=[{{matcher=\"*\",hooks=[{{{hook},onFailure=\"block\"}}]}}]"),
    ];
    settings.push(trust(job, &settings)?);
    let (mut own_paths, text) = (Vec::new(), |path: &Path| path.to_string_lossy().into_owned());
    let mode = match (job.confiner, job.access) {
        (Confiner::Codex, Access::Read) => "read-only",
        (Confiner::Codex, Access::Write) => {
            // A file among these breaks the sandbox, and it has a /dev of its own.
            let folders =
                job.writable.iter().filter(|path| path.is_dir() && !path.starts_with("/dev"));
            let folders: Vec<String> = folders.map(|path| text(path)).collect();
            settings.push(format!("sandbox_workspace_write.writable_roots={}", json!(folders)));
            "workspace-write"
        }
        _ => {
            settings.push(format!("sqlite_home={}", json!(text(job.temp))));
            let inside = |name: &str| Some(super::home(job.env)?.join(name));
            let folders = ["sessions", "thread-writer-locks"].into_iter().filter_map(inside);
            own_paths.extend(folders.inspect(|folder| drop(files::make_private_dir(folder))));
            own_paths.extend(["auth.json", "installation_id"].into_iter().filter_map(inside));
            "danger-full-access"
        }
    };
    let settings = settings.iter().flat_map(|setting| ["-c", setting]);
    // Every option must come before `resume`, which forgets those of the first run.
    let resume = job.launch.resumes.iter().flat_map(|thread| ["resume", thread]);
    let args = settings
        .chain(["--enable", "hooks", "--sandbox", mode])
        .chain(resume)
        .chain(["-"])
        .map(str::to_owned)
        .collect();
    Ok(Fitted { args, set: Vec::new(), own_paths })
}

/// Codex skips a hook without a word, unless it is given the hash that it computes for it.
fn trust(job: &Fitting, hooks: &[String]) -> Result<String> {
    let refuse = |why: String| {
        Code::NoGuard
            .because(format!("codex would not take the guard's hooks: {why}"))
            .hint("npm install -g @openai/codex")
    };
    let settings = [hooks, &["features.hooks=true".to_owned()]].concat();
    let listed = app_server::call(
        command(job.launch.argv.program().as_ref(), job.env),
        &settings,
        ("hooks/list", json!({})),
        PATIENCE,
    )
    .map_err(refuse)?;
    let ours = listed["data"][0]["hooks"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|hook| hook["command"] == job.hook);
    let entry = |hook: &Value| {
        Some(format!(
            "{}={{trusted_hash={}}}",
            json!(hook["key"].as_str()?),
            json!(hook["currentHash"].as_str()?)
        ))
    };
    match ours.filter_map(entry).collect::<Vec<_>>() {
        entries if entries.len() == hooks.len() => {
            Ok(format!("hooks.state={{{}}}", entries.join(",")))
        }
        _ => Err(refuse("it does not list them".to_owned())),
    }
}
