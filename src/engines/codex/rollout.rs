//! Codex's session file, the only place that names the model and says why a turn failed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Usage;
use crate::engines::Ending;
use crate::engines::observed::{Observed, lenient, parse};
use crate::events::{EndReason, Tokens};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::folders;
use crate::platform::lines::{Line, Lines};

#[derive(Deserialize)]
struct Entry {
    r#type: String,
    payload: Payload,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    r#type: Option<String>,
    model: Option<String>,
    #[serde(deserialize_with = "lenient")]
    info: Option<Info>,
    #[serde(deserialize_with = "lenient")]
    rate_limits: Option<Windows>,
    #[serde(deserialize_with = "lenient")]
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Info {
    total_token_usage: Usage,
}

#[derive(Deserialize)]
struct Windows {
    primary: Option<Window>,
    secondary: Option<Window>,
}

#[derive(Deserialize)]
struct Window {
    used_percent: f64,
    resets_at: Option<i64>,
}

#[derive(Deserialize)]
struct Failure {
    codex_error_info: Cause,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Cause {
    Named(String),
    WithStatus(BTreeMap<String, Status>),
    Other(IgnoredAny),
}

#[derive(Deserialize)]
struct Status {
    http_status_code: Option<u16>,
}

/// Adds what the rollout knows. Without one, a failure stays a plain failure.
pub fn add_rollout(observed: &mut Observed, env: &Env) {
    let path = observed.session.as_ref().and_then(|thread| rollout_of(thread, env));
    let Some(file) = path.and_then(|path| File::open(path).ok()) else { return };
    let (mut lines, streamed) = (Lines::new(file, limits::ENGINE_LINE_BYTES), observed.clone());
    // A resumed thread has earlier turns in the same file, and counts its tokens on from theirs.
    let (mut total, mut earlier) = (None, Tokens::default());
    while let Ok(Some(line)) = lines.read() {
        if let Line::Whole(line) = line
            && let Some(entry) = parse(line)
        {
            let entry: Entry = entry;
            total = entry.payload.info.as_ref().map(|info| info.total_token_usage.into()).or(total);
            if entry.payload.r#type.as_deref() == Some("task_started") {
                (*observed, earlier) = (streamed.clone(), total.unwrap_or_default());
            }
            apply(entry, observed);
        }
    }
    observed.tokens = observed.tokens.map(|tokens| tokens.minus(earlier));
}

pub fn rollout_of(thread: &str, env: &Env) -> Option<PathBuf> {
    let suffix = format!("-{thread}.jsonl");
    all(env).find(|path| path.to_string_lossy().ends_with(&suffix))
}

/// The few that were written to last, among the latest sessions.
pub fn lately_written(env: &Env) -> Vec<PathBuf> {
    let mut latest: Vec<PathBuf> = all(env).take(200).collect();
    latest.sort_by_cached_key(|path| {
        std::cmp::Reverse(fs::metadata(path).and_then(|it| it.modified()).ok())
    });
    latest.truncate(5);
    latest
}

/// Looks through `sessions/YYYY/MM/DD`, latest first.
pub fn all(env: &Env) -> impl Iterator<Item = PathBuf> {
    let inside = |folder: PathBuf| {
        let mut paths: Vec<PathBuf> = folders::entries(&folder).collect();
        paths.sort_unstable();
        paths.into_iter().rev()
    };
    let sessions = super::home(env).map(|home| home.join("sessions"));
    sessions.into_iter().flat_map(inside).flat_map(inside).flat_map(inside).flat_map(inside)
}

fn apply(Entry { r#type, payload }: Entry, observed: &mut Observed) {
    match payload.r#type.as_deref().unwrap_or(&r#type) {
        "turn_context" | "token_usage_record" => {
            observed.model = payload.model.or(observed.model.take())
        }
        "token_count" => {
            observed.tokens =
                payload.info.map(|info| info.total_token_usage.into()).or(observed.tokens);
            if let Some(windows) = payload.rate_limits {
                let spent = windows
                    .primary
                    .into_iter()
                    .chain(windows.secondary)
                    .filter(|window| window.used_percent >= 100.0);
                observed.resets_at = spent.filter_map(|window| window.resets_at).max();
            }
        }
        "task_complete" if observed.ending != Some(Ending::Done) => {
            let ending =
                payload.error.map(|error| ending(&error.codex_error_info, observed.resets_at));
            observed.ending = ending.or(observed.ending.take());
        }
        _ => {}
    }
}

fn ending(cause: &Cause, resets_at: Option<i64>) -> Ending {
    let (name, status) = match cause {
        Cause::Named(name) => (name.as_str(), None),
        Cause::WithStatus(causes) => {
            ("", causes.values().find_map(|status| status.http_status_code))
        }
        Cause::Other(_) => ("", None),
    };
    Ending::Failed(match (name, status) {
        ("usage_limit_exceeded", _) => {
            return Ending::Limit { resets_at: resets_at.and_then(Timestamp::from_unix_seconds) };
        }
        ("unauthorized", _) | (_, Some(401)) => EndReason::LoginRefused,
        (_, Some(429)) => EndReason::Throttled,
        ("server_overloaded" | "internal_server_error", _) | (_, Some(500..)) => {
            EndReason::Overloaded
        }
        _ => EndReason::EngineError,
    })
}
