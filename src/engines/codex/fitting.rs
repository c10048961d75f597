//! The guard's hooks for Codex, and the settings of its sandbox.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::app_server;

use crate::engines::fitting::{Fitted, HOOK_SECONDS, LaunchOptions};
use crate::error::{Code, Result};
use crate::events::{Access, Confiner};
use crate::platform::ask;
use crate::platform::env::Env;
use crate::platform::paths::real_so_far;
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

pub fn fit(job: &LaunchOptions) -> Result<Fitted> {
    // A JSON string or list is TOML too.
    let hook = format!("type=\"command\",command={},timeout={HOOK_SECONDS}", json!(job.hook));
    let mut settings = vec![
        format!("hooks.SessionStart=[{{hooks=[{{{hook}}}]}}]"),
        format!("hooks.PreToolUse=[{{matcher=\"*\",hooks=[{{{hook},onFailure=\"block\"}}]}}]"),
    ];
    settings.push(trust(job, &settings)?);
    // Codex and its hooks run outside its sandbox, so only its commands may be pointed at the desk.
    for (name, value) in job.at_desk.iter() {
        let name = name.to_string_lossy();
        let is_bare_key = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_bare_key && job.env.get(&name).unwrap_or_default() != value {
            let value = json!(value.to_string_lossy());
            settings.push(format!("shell_environment_policy.set.{name}={value}"));
        }
    }
    let mode = match (job.confiner, job.access) {
        (Confiner::Codex, Access::Read) => "read-only",
        (Confiner::Codex, Access::Write) => {
            settings
                .push(format!("sandbox_workspace_write.writable_roots={}", writable_roots(job)));
            "workspace-write"
        }
        _ => "danger-full-access",
    };
    // Its home is closed under our sandbox, and under its own if that home lies in a private folder.
    let home = super::home(job.env).map(|home| real_so_far(&home));
    let home = home.filter(|home| {
        job.confiner != Confiner::Codex || job.rules.private.iter().any(|it| home.starts_with(it))
    });
    let mut own_paths = Vec::new();
    if let Some(home) = home {
        settings.push(format!("sqlite_home={}", json!(job.temp.to_string_lossy())));
        let helpers = (job.confiner == Confiner::Codex).then_some("tmp");
        for folder in ["sessions", "thread-writer-locks"].into_iter().chain(helpers) {
            let _ = files::make_private_dir(&home.join(folder));
            own_paths.push(home.join(folder));
        }
        own_paths.extend(["auth.json", "installation_id"].map(|name| home.join(name)));
    }
    let settings = settings.iter().flat_map(|setting| ["-c", setting]);
    // Every option must come before `resume`, which forgets those of the first run.
    let resume = job.launch.resumes.iter().flat_map(|thread| ["resume", thread]);
    let args = settings
        .chain(["--enable", "hooks", "--sandbox", mode])
        .chain(resume)
        .chain(["-"])
        .map(str::to_owned)
        .collect();
    Ok(Fitted { args, env: job.env.clone(), own_paths })
}

/// A file among these breaks its sandbox, and it has a `/dev` of its own.
fn writable_roots(job: &LaunchOptions) -> Value {
    let open = job.rules.writable.iter().chain(&job.rules.private);
    let folders = open.filter(|path| path.is_dir() && !path.starts_with("/dev"));
    folders.map(|path| path.to_string_lossy()).collect()
}

/// Codex skips a hook without a word, unless it is given the hash that it computes for it.
fn trust(job: &LaunchOptions, hooks: &[String]) -> Result<String> {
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
