//! Codex, as `codex exec --json`. What its stream leaves out is read from its `rollout` file.

pub mod adapter;
mod app_server;
pub mod desktop;
pub mod fitting;
pub mod rollout;
pub mod usage;

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use rollout::{add_rollout, rollout_of};

use super::observed::{Activity, Observed, lenient};
use super::{Assignment, Dialect, Ending, Launch, ModelOptions, argv, names};
use crate::error::Result;
use crate::events::{EndReason, EngineName, Kind, Tokens};
use crate::platform::env::Env;
use crate::policy::config;

/// The last two reach a login that is kept in the desktop's keyring.
pub fn let_through(config: &config::Codex) -> Vec<String> {
    names(&["CODEX_HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"], &config.env)
}

pub fn setup(kind: Kind, chosen: &ModelOptions, config: &config::Codex) -> ModelOptions {
    let tier = chosen.tier.as_ref().or(config.tier_by_kind.get(&kind));
    ModelOptions {
        model: chosen.model.as_ref().or_else(|| config.models.get(tier?)).cloned(),
        effort: chosen.effort.as_ref().or_else(|| config.efforts.get(tier?)).cloned(),
        tier: tier.cloned(),
        ..chosen.portable()
    }
}

pub fn launch(
    program: &Path,
    job: &Assignment,
    config: &config::Codex,
    env: &Env,
) -> Result<Launch> {
    let ModelOptions { model, effort, .. } = setup(job.kind, job.tuning, config);
    let worktree = job.worktree.to_string_lossy();
    // A JSON string is a TOML string too.
    let setting = |key: &str, value: &str| format!("{key}={}", serde_json::Value::from(value));
    let mut settings = vec![
        setting("approval_policy", "never"),
        // A login shell would lose the caller's PATH.
        "allow_login_shell=false".to_owned(),
        "sandbox_workspace_write.exclude_slash_tmp=true".to_owned(),
        format!("sandbox_workspace_write.network_access={}", config.network),
    ];
    settings.extend(effort.as_ref().map(|effort| setting("model_reasoning_effort", effort)));
    settings.extend(login_store(env).map(|store| setting(LOGIN_STORE, store)));

    settings.extend(config.exec_config.iter().cloned());
    // Without the user's config no repository is trusted, so its hooks and servers stay off.
    let mut args = vec!["exec", "--json", "--ignore-user-config", "--ignore-rules"];
    args.extend(model.iter().flat_map(|model| ["-m", model]));
    args.extend(settings.iter().flat_map(|setting| ["-c", setting]));
    args.extend([
        "--disable",
        "unified_exec_tty",
        "--disable",
        "plugins",
        "--disable",
        "apps",
        "-C",
        &worktree,
    ]);
    Ok(Launch {
        dialect: Dialect::Codex,
        argv: argv(program, args)?,
        let_through: Some(let_through(config)),
        set: [].into(),
        model,
        effort,
        adapter: false,
        resumes: job.tuning.session_on(EngineName::CODEX),
        timeout_s: job.tuning.timeout_s.unwrap_or(config.timeout_s.get()),
        slots: config.max_parallel.get(),
    })
}

pub fn home(env: &Env) -> Option<PathBuf> {
    env.path("CODEX_HOME").or_else(|| Some(env.home()?.join(".codex")))
}

const LOGIN_STORE: &str = "cli_auth_credentials_store";

/// The one setting of the user's that a job needs: without it a keyring login is not found.
fn login_store(env: &Env) -> Option<&'static str> {
    let config = fs::read_to_string(home(env)?.join("config.toml")).ok()?;
    let value = config
        .lines()
        .find_map(|line| line.trim_start().strip_prefix(LOGIN_STORE))?
        .split('#')
        .next()?;
    ["keyring", "auto"].into_iter().find(|store| value.contains(store))
}

#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum Event {
    #[serde(rename = "thread.started")]
    ThreadStarted { thread_id: String },
    #[serde(rename = "item.started")]
    ItemStarted { item: Item },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: Item },
    #[serde(rename = "turn.completed")]
    TurnCompleted {
        #[serde(default, deserialize_with = "lenient")]
        usage: Option<Usage>,
    },
    #[serde(rename = "turn.failed")]
    TurnFailed {
        #[serde(default, deserialize_with = "lenient")]
        error: Option<Complaint>,
    },
    /// Also carries retries and warnings, so it is no ending.
    #[serde(rename = "error")]
    Error(Complaint),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item {
    AgentMessage {
        text: String,
    },
    CommandExecution {
        command: String,
        exit_code: Option<i32>,
    },
    FileChange {
        changes: Vec<Change>,
    },
    Error(Complaint),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Change {
    path: String,
}

#[derive(Deserialize)]
pub struct Complaint {
    message: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Usage {
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        let cached = usage.cached_input_tokens;
        Self {
            input: usage.input_tokens.saturating_sub(cached),
            cached,
            output: usage.output_tokens,
        }
    }
}

pub fn decode(event: Event, observed: &mut Observed) -> Vec<Activity> {
    match event {
        Event::ThreadStarted { thread_id } => observed.session = Some(thread_id),
        Event::ItemStarted { item: Item::CommandExecution { command, .. } } => {
            return vec![Activity::Ran(unwrapped(command))];
        }
        Event::ItemCompleted { item } => return completed(item, observed),
        Event::TurnCompleted { usage } => {
            (observed.ending, observed.tokens) = (Some(Ending::Done), usage.map(Into::into))
        }
        Event::TurnFailed { error } => {
            observed.ending = Some(Ending::Failed(EndReason::EngineError));
            observed.complaint = error.map(|error| error.message);
        }
        Event::Error(error) => return vec![Activity::Trouble(error.message)],
        Event::ItemStarted { .. } | Event::Other => {}
    }
    Vec::new()
}

fn completed(item: Item, observed: &mut Observed) -> Vec<Activity> {
    match item {
        Item::AgentMessage { text } => {
            vec![Activity::Said(observed.last_message.insert(text).clone())]
        }
        Item::FileChange { changes } => {
            changes.into_iter().map(|change| Activity::Edited(change.path)).collect()
        }
        Item::CommandExecution { exit_code: Some(code @ 1..), .. } => {
            vec![Activity::Trouble(format!("Exit code {code}"))]
        }
        Item::Error(error) => vec![Activity::Trouble(error.message)],
        Item::CommandExecution { .. } | Item::Other => Vec::new(),
    }
}

/// `/bin/bash -lc 'make test'` reads better as `make test`.
fn unwrapped(command: String) -> String {
    match shlex::split(&command).as_deref() {
        Some([_, option, inner]) if option == "-lc" || option == "-c" => inner.clone(),
        _ => command,
    }
}
