//! Codex's command line, and the hooks and sandbox settings that it gets when an attempt starts.
//!
//! Each `-c` setting is TOML. A JSON string or list is valid TOML too, so `json!` does the quoting.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::usage::RolloutMonitor;
use super::{INSTRUCTIONS, PROGRAM, app_server, home, let_through};
use crate::engines::api::{Sandbox, Session, Setup, Start};
use crate::engines::launch::{Assignment, HOOK_TIMEOUT_S, Launch, ModelOptions, command_line};
use crate::engines::probe::outside_repository;
use crate::engines::process::{Invocation, Sinks};
use crate::error::{Code, Result};
use crate::events::{Access, Confiner, Kind};
use crate::platform::env::Env;
use crate::platform::paths::real_so_far;
use crate::platform::sandbox::Rules;
use crate::platform::{ask, files};
use crate::policy::config;
use crate::policy::sandbox::SandboxTarget;

/// How long Codex gets to answer a question before an attempt starts.
const PATIENCE: Duration = Duration::from_secs(60);
const LOGIN_STORE: &str = "cli_auth_credentials_store";

pub fn choose_model(kind: Kind, chosen: &ModelOptions, config: &config::Codex) -> ModelOptions {
    let tier = chosen.tier.as_ref().or(config.tier_by_kind.get(&kind));
    ModelOptions {
        model: chosen.model.as_ref().or_else(|| config.models.get(tier?)).cloned(),
        effort: chosen.effort.as_ref().or_else(|| config.efforts.get(tier?)).cloned(),
        tier: tier.cloned(),
        ..chosen.portable()
    }
}

pub fn plan(program: &Path, job: &Assignment, setup: &Setup) -> Result<Launch> {
    let config = &setup.config.codex;
    let ModelOptions { model, effort, .. } = choose_model(job.kind, job.options, config);
    let worktree = job.worktree.to_string_lossy();
    let mut settings = vec![
        "approval_policy=\"never\"".to_owned(),
        // A login shell would lose the caller's PATH.
        "allow_login_shell=false".to_owned(),
        "sandbox_workspace_write.exclude_slash_tmp=true".to_owned(),
        network_setting(config.network),
    ];
    if let Some(effort) = &effort {
        settings.push(format!("model_reasoning_effort={}", json!(effort)));
    }
    if let Some(store) = login_store(setup.env) {
        settings.push(format!("{LOGIN_STORE}={}", json!(store)));
    }
    settings.extend(config.exec_config.iter().cloned());

    // Without the user's config no repository is trusted, so a repository's hooks and servers stay off.
    let mut args = vec!["exec", "--json", "--ignore-user-config", "--ignore-rules"];
    if let Some(model) = &model {
        args.extend(["-m", model]);
    }
    for setting in &settings {
        args.extend(["-c", setting]);
    }
    for feature in ["unified_exec_tty", "plugins", "apps"] {
        args.extend(["--disable", feature]);
    }
    args.extend(["-C", &worktree]);
    Ok(Launch {
        argv: command_line(program, args)?,
        let_through: Some(let_through(setup.config)),
        set: BTreeMap::new(),
        model,
        effort,
        timeout_s: job.options.timeout_s.unwrap_or(config.timeout_s.get()),
        slots: config.max_parallel.get(),
        adapter: false,
        resumes: job.options.conversation_on(setup.name),
    })
}

fn network_setting(is_allowed: bool) -> String {
    format!("sandbox_workspace_write.network_access={is_allowed}")
}

/// Returns where the user's config keeps the login, unless that is the usual file. A job ignores the
/// user's config, and would not find a login in the keyring without this setting.
fn login_store(env: &Env) -> Option<&'static str> {
    let config = fs::read_to_string(home(env)?.join("config.toml")).ok()?;
    let rest = config.lines().find_map(|line| line.trim_start().strip_prefix(LOGIN_STORE))?;
    let value = rest.split('#').next()?;
    ["keyring", "auto"].into_iter().find(|store| value.contains(store))
}

/// Tries Codex's own sandbox. Where that is broken, every command of a job would fail while the job
/// still reported success.
pub fn sandbox_target(launch: &Launch, env: &Env) -> Result<SandboxTarget> {
    let mut trial = outside_repository(launch.argv.program().as_ref(), env);
    trial.args(["sandbox", "-c", "sandbox_mode=\"read-only\"", "--", "true"]);
    if ask::briefly(trial, PATIENCE).is_ok_and(|answer| answer.exit == Some(0)) {
        return Ok(SandboxTarget::SelfConfined);
    }
    if launch.argv.args().contains(&network_setting(false)) {
        return Err(Code::NoSandbox
            .because("`codex.network` is false, and Codex's sandbox, which enforces that, does not work here")
            .hint("run `codex sandbox -- true` to see why"));
    }
    Ok(SandboxTarget::Weakened("Codex's own sandbox does not work here"))
}

pub fn start(start: &Start, sandbox: &mut dyn Sandbox) -> Result<Box<dyn Session>> {
    let prompt = INSTRUCTIONS.write_prompt(start)?;
    let mut settings = hook_settings(start)?;
    settings.extend(desk_variable_settings(start));
    let mode = match (sandbox.confiner(), start.access) {
        (Confiner::Engine, Access::Read) => "read-only",
        (Confiner::Engine, Access::Write) => {
            let roots = writable_roots(sandbox.rules());
            settings.push(format!("sandbox_workspace_write.writable_roots={roots}"));
            "workspace-write"
        }
        _ => "danger-full-access",
    };
    if let Some(home) = closed_home(start.env, sandbox) {
        settings.push(format!("sqlite_home={}", json!(sandbox.temp().to_string_lossy())));
        open_parts_of_home(&home, sandbox);
    }

    let mut args = Vec::new();
    for setting in &settings {
        args.extend(["-c", setting]);
    }
    args.extend(["--enable", "hooks", "--sandbox", mode]);
    // Every option must come before `resume`, which forgets those of the first run.
    if let Some(thread) = &start.launch.resumes {
        args.extend(["resume", thread]);
    }
    args.push("-");
    let monitor = RolloutMonitor::new(&start.output.events, start.started_at, start.env);
    let invocation = Invocation {
        more_args: args.into_iter().map(str::to_owned).collect(),
        env: start.env.clone(),
        prompt,
        sinks: Sinks::for_events(start.output)?,
        monitor: Some(Box::new(monitor)),
    };
    invocation.spawn(start, sandbox)
}

/// Returns the settings that make Codex run the guard.
fn hook_settings(start: &Start) -> Result<Vec<String>> {
    let command = json!(start.guard_command);
    let hook = format!("type=\"command\",command={command},timeout={HOOK_TIMEOUT_S}");
    let mut settings = vec![
        format!("hooks.SessionStart=[{{hooks=[{{{hook}}}]}}]"),
        format!("hooks.PreToolUse=[{{matcher=\"*\",hooks=[{{{hook},onFailure=\"block\"}}]}}]"),
    ];
    let trust = trust_setting(start, &settings).map_err(|why| {
        Code::NoGuard
            .because(format!("codex would not take the guard's hooks: {why}"))
            .hint(PROGRAM.install_command())
    })?;
    settings.push(trust);
    Ok(settings)
}

/// Returns the setting that marks the hooks as trusted. Codex silently skips a hook unless it is given
/// the hash that it computes for that hook, so it is asked for the hashes first.
fn trust_setting(start: &Start, hooks: &[String]) -> std::result::Result<String, String> {
    let codex = outside_repository(start.launch.argv.program().as_ref(), start.env);
    let settings = [hooks, &["features.hooks=true".to_owned()]].concat();
    let listed = app_server::call(codex, &settings, "hooks/list", json!({}), PATIENCE)?;
    let mut entries = Vec::new();
    for hook in listed["data"][0]["hooks"].as_array().into_iter().flatten() {
        let key = &hook["key"];
        let hash = &hook["currentHash"];
        if hook["command"] == start.guard_command && key.is_string() && hash.is_string() {
            entries.push(format!("{key}={{trusted_hash={hash}}}"));
        }
    }
    if entries.len() != hooks.len() {
        return Err("it does not list them".to_owned());
    }
    Ok(format!("hooks.state={{{}}}", entries.join(",")))
}

/// Returns the settings that point the worker's commands at the desk. Codex itself and its hooks run
/// outside its sandbox, so they must not get these variables.
fn desk_variable_settings(start: &Start) -> Vec<String> {
    let mut settings = Vec::new();
    for (name, value) in start.desk_env.iter() {
        let name = name.to_string_lossy();
        let is_bare_key = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_bare_key && start.env.get(&name).unwrap_or_default() != value {
            let value = json!(value.to_string_lossy());
            settings.push(format!("shell_environment_policy.set.{name}={value}"));
        }
    }
    settings
}

/// Lists the folders that Codex's sandbox is to open. A file in the list would break that sandbox,
/// which also has a `/dev` of its own.
fn writable_roots(rules: &Rules) -> Value {
    let open = rules.writable.iter().chain(&rules.private);
    let folders = open.filter(|path| path.is_dir() && !path.starts_with("/dev"));
    folders.map(|path| path.to_string_lossy()).collect()
}

/// Returns Codex's home if Codex cannot write it. That is so under lanelog's sandbox, and under its own
/// if the home lies in a private folder.
fn closed_home(env: &Env, sandbox: &dyn Sandbox) -> Option<PathBuf> {
    let home = real_so_far(&home(env)?);
    let is_closed = sandbox.confiner() != Confiner::Engine
        || sandbox.rules().private.iter().any(|folder| home.starts_with(folder));
    is_closed.then_some(home)
}

/// Lets Codex write the few things in its home that it cannot work without.
fn open_parts_of_home(home: &Path, sandbox: &mut dyn Sandbox) {
    let mut paths = vec![home.join("sessions"), home.join("thread-writer-locks")];
    if sandbox.confiner() == Confiner::Engine {
        // Codex keeps the helper programs of its sandbox here.
        paths.push(home.join("tmp"));
    }
    for folder in &paths {
        // If a folder cannot be made, Codex says so itself when it needs that folder.
        let _ = files::make_private_dir(folder);
    }
    paths.extend([home.join("auth.json"), home.join("installation_id")]);
    sandbox.allow(&paths);
}
