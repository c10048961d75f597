//! Claude Code, as `claude -p` with a JSON stream.

pub mod fitting;
pub mod usage;

use std::path::Path;

use serde::Deserialize;

use super::observed::{Activity, Observed, lenient};
use super::{Assignment, Dialect, Ending, Launch, ModelOptions, argv, names};
use crate::error::Result;
use crate::events::{Access, EndReason, EngineName, Kind, Tokens};
use crate::platform::clock::Timestamp;
use crate::policy::config;

/// `CLAUDE_CODE_OAUTH_TOKEN` is a subscription login, and the CLI hides it from commands.
pub fn let_through(config: &config::Claude) -> Vec<String> {
    names(&["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"], &config.env)
}

pub fn setup(kind: Kind, chosen: &ModelOptions, config: &config::Claude) -> ModelOptions {
    let usual = if config.fast_kinds.contains(&kind) {
        &config.models.fast
    } else {
        &config.models.default
    };
    let effort = chosen.effort.as_ref().or(config.effort_by_kind.get(&kind)).cloned();
    ModelOptions {
        model: Some(chosen.model.as_ref().unwrap_or(usual).clone()),
        effort,
        ..chosen.portable()
    }
}

pub fn launch(program: &Path, job: &Assignment, whole: &config::Config) -> Result<Launch> {
    let config = &whole.claude;
    let ModelOptions { model, effort, .. } = setup(job.kind, job.tuning, config);
    let max_turns = job
        .tuning
        .max_turns
        .unwrap_or(config.max_turns_by_profile.get(job.access).get())
        .to_string();
    let worktree = job.worktree.to_string_lossy();

    let mut args =
        vec!["-p", "--output-format", "stream-json", "--verbose", "--max-turns", &max_turns];
    args.extend(model.iter().flat_map(|model| ["--model", model]));
    args.extend(effort.iter().flat_map(|effort| ["--effort", effort]));
    // A repository's settings could add hooks, start servers or swap the login for an API key.
    // Ignoring them drops CLAUDE.md too; `--add-dir` and the variable below bring that back.
    args.extend(["--setting-sources", "", "--strict-mcp-config", "--add-dir", &worktree]);
    // A fork, since the original may be in a folder that the job cannot write, or open in a terminal.
    let resumes = job.tuning.session_on(EngineName::CLAUDE);
    args.extend(resumes.iter().flat_map(|session| ["--resume", session, "--fork-session"]));
    args.extend(config.deny.iter().flat_map(|rule| ["--disallowedTools", rule]));
    let (mode, tools) = match job.access {
        Access::Read => (&["dontAsk"][..], "Read,Grep,Glob,Bash"),
        Access::Write => {
            (&["acceptEdits", "--allowedTools", "Bash"][..], "Read,Grep,Glob,Edit,Write,Bash")
        }
    };
    let tools = format!("{tools}{}", if whole.guard.allow_subagents { ",Agent" } else { "" });
    args.extend(["--tools", &tools, "--permission-prompts", "none", "--permission-mode"]);
    args.extend(mode);
    Ok(Launch {
        dialect: Dialect::Claude,
        argv: argv(program, args)?,
        let_through: Some(let_through(config)),
        set: [("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD".to_owned(), "1".to_owned())].into(),
        model,
        effort,
        adapter: false,
        resumes,
        timeout_s: job
            .tuning
            .timeout_s
            .unwrap_or(config.timeout_s_by_profile.get(job.access).get()),
        slots: config.max_parallel.get(),
    })
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    System(System),
    Assistant(Turn),
    User(Turn),
    Result(Closing),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum System {
    Init {
        session_id: Option<String>,
        model: Option<String>,
    },
    ApiRetry {
        attempt: Option<u32>,
        error: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Turn {
    #[serde(default, deserialize_with = "lenient")]
    message: Message,
    #[serde(default)]
    is_api_error_message: bool,
    #[serde(default, deserialize_with = "lenient")]
    api_error_params: Option<ErrorParams>,
}

#[derive(Default, Deserialize)]
struct Message {
    model: Option<String>,
    content: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        #[serde(default, deserialize_with = "lenient")]
        input: Input,
    },
    ToolResult {
        #[serde(default)]
        is_error: bool,
        #[serde(default, deserialize_with = "lenient")]
        content: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
struct Input {
    command: Option<String>,
    file_path: Option<String>,
    pattern: Option<String>,
}

#[derive(Deserialize)]
struct ErrorParams {
    rate_limit_info: Reset,
}

#[derive(Deserialize)]
struct Reset {
    #[serde(rename = "resetsAt")]
    resets_at: i64,
}

/// Its `subtype` says `success` after an API error too, so that is not read.
#[derive(Deserialize)]
pub struct Closing {
    is_error: bool,
    terminal_reason: Option<String>,
    api_error: Option<String>,
    api_error_status: Option<u16>,
    result: Option<String>,
    #[serde(default, deserialize_with = "lenient")]
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

pub fn decode(event: Event, observed: &mut Observed) -> Vec<Activity> {
    match event {
        Event::System(System::Init { session_id, model }) => {
            (observed.session, observed.model) = (session_id, model)
        }
        Event::System(System::ApiRetry { attempt, error }) => {
            let (attempt, error) =
                (attempt.unwrap_or(1), error.unwrap_or_else(|| "API error".to_owned()));
            return vec![Activity::Trouble(format!("{error}; retry {attempt}"))];
        }
        Event::Assistant(turn) => return assistant(turn, observed),
        Event::User(turn) => {
            return turn.message.content.into_iter().filter_map(failed_call).collect();
        }
        Event::Result(closing) => close(closing, observed),
        Event::System(System::Other) | Event::Other => {}
    }
    Vec::new()
}

fn assistant(turn: Turn, observed: &mut Observed) -> Vec<Activity> {
    observed.resets_at =
        turn.api_error_params.map(|params| params.rate_limit_info.resets_at).or(observed.resets_at);
    if !turn.is_api_error_message {
        observed.model = turn.message.model.or(observed.model.take());
    }
    let activity = |block| match block {
        Block::Text { text } if turn.is_api_error_message => Some(Activity::Trouble(text)),
        Block::Text { text } => Some(Activity::Said(observed.last_message.insert(text).clone())),
        Block::ToolUse { name, input } => {
            Some(match (name.as_str(), input.command, input.file_path) {
                ("Bash", Some(command), _) => Activity::Ran(command),
                ("Edit" | "Write", _, Some(path)) => Activity::Edited(path),
                (_, _, path) => Activity::Looked(path.or(input.pattern).unwrap_or(name)),
            })
        }
        _ => None,
    };
    turn.message.content.into_iter().filter_map(activity).collect()
}

fn failed_call(block: Block) -> Option<Activity> {
    match block {
        Block::ToolResult { is_error: true, content } => {
            Some(Activity::Trouble(content.lines().next()?.to_owned()))
        }
        _ => None,
    }
}

/// A background command can bring a second result. The last one decides, and the tokens add up.
fn close(closing: Closing, observed: &mut Observed) {
    let ending = match (
        closing.terminal_reason.as_deref(),
        closing.api_error.as_deref(),
        closing.api_error_status,
    ) {
        (None | Some("completed"), ..) if !closing.is_error => Ending::Done,
        (_, Some("usage_limit_reached"), _) => {
            Ending::Limit { resets_at: observed.resets_at.and_then(Timestamp::from_unix_seconds) }
        }
        (_, Some("no_credential"), _) | (.., Some(401)) => Ending::Failed(EndReason::LoginRefused),
        (.., Some(429)) => Ending::Failed(EndReason::Throttled),
        (.., Some(500..)) => Ending::Failed(EndReason::Overloaded),
        (Some("max_turns"), ..) => Ending::Failed(EndReason::MaxTurns),
        _ => Ending::Failed(EndReason::EngineError),
    };
    if ending == Ending::Done {
        observed.last_message = closing.result.or(observed.last_message.take());
    } else {
        observed.complaint = closing.result.or(closing.terminal_reason);
    }
    observed.ending = Some(ending);
    if let Some(usage) = closing.usage {
        let input = usage.input_tokens.saturating_add(usage.cache_creation_input_tokens);
        let more =
            Tokens { input, cached: usage.cache_read_input_tokens, output: usage.output_tokens };
        observed.tokens = Some(observed.tokens.unwrap_or_default().plus(more));
    }
}
