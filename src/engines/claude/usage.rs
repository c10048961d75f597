//! Claude's usage: asked for, in a job's stream, or handed to us.

use std::fs::File;
use std::io::BufReader;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::engines::reading::{self, Parsed, field};
use crate::events::{EngineName, Overage, Reading, Source, Window};
use crate::platform::ask::{self, Stdin};
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::policy::usage::{Failure, Fault};

const QUESTION: &str =
    "{\"type\":\"control_request\",\"request_id\":\"1\",\"request\":{\"subtype\":\"get_usage\"}}\n";

/// No model is called.
pub fn poll(mut claude: Command, env: &Env, patience: Duration) -> Result<Reading, Failure> {
    claude.args([
        "-p",
        "--input-format",
        "stream-json",
        "--output-format",
        "stream-json",
        "--verbose",
    ]);
    claude.args(["--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"]);
    let is_reply = |line: &[u8]| {
        serde_json::from_slice::<Value>(line).ok().filter(|it| it["type"] == "control_response")
    };
    let reply = ask::converse(claude, (QUESTION, Stdin::Closed), patience, is_reply);
    let reply = reply.map_err(|why| reading::no_answer(EngineName::CLAUDE, why))?;
    if let Some(error) = reply["response"]["error"].as_str() {
        return Err(reading::no_answer(EngineName::CLAUDE, error));
    }
    if reply.pointer("/response/response/rate_limits").is_some_and(Value::is_null) {
        let failure = reading::unreadable(EngineName::CLAUDE, "it reports no usage".to_owned());
        return Err(Failure { fault: Fault::Withheld, ..failure });
    }
    let now = Timestamp::now();
    let reading =
        parse(&reply, fetched_at(env).map_or(now, |at| at.min(now))).and_then(|reading| {
            match [Window::SESSION, Window::WEEK]
                .into_iter()
                .find(|name| reading.window(name).is_none())
            {
                Some(name) => Err(format!("it reports no {name} window")),
                None => Ok(Reading { source: Source::GetUsage, ..reading }),
            }
        });
    reading.map_err(|why| reading::unreadable(EngineName::CLAUDE, why))
}

/// The CLI may answer from a cache of its own, and notes only here how old that is.
fn fetched_at(env: &Env) -> Option<Timestamp> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct State {
        cached_usage_utilization: Cached,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Cached {
        fetched_at_ms: i64,
    }
    let file =
        File::open(env.path("CLAUDE_CONFIG_DIR").or(env.home())?.join(".claude.json")).ok()?;
    let state: State = serde_json::from_reader(BufReader::new(file)).ok()?;
    Timestamp::from_unix_millis(state.cached_usage_utilization.fetched_at_ms)
}

/// Takes a `get_usage` reply or any layer of it, the status line's input, or a list of windows.
pub fn parse(json: &Value, at: Timestamp) -> Parsed<Reading> {
    let inner = ["response", "response", "rate_limits", "plan"]
        .iter()
        .fold(json, |json, key| json.get(key).unwrap_or(json));
    // A status line's input has percentages of other things.
    let is_status_line =
        json.get("transcript_path").is_some() || json.get("context_window").is_some();
    let windows_in = inner.as_object().filter(|_| !(is_status_line && std::ptr::eq(inner, json)));
    let named: Vec<(&str, &Value)> = match (inner["windows"].as_array(), windows_in) {
        (Some(list), _) => list
            .iter()
            .map(|it| {
                (field(it, &["name", "label"]).and_then(Value::as_str).unwrap_or("unnamed"), it)
            })
            .collect(),
        (None, Some(map)) => map
            .iter()
            .map(|(name, value)| (name.as_str(), value))
            .filter(|(name, _)| *name != "extra_usage")
            .collect(),
        (None, None) => return Err("it reports no usage".to_owned()),
    };
    let enabled = ["/extra_usage/is_enabled", "/extraUsage/enabled", "/extra_usage_enabled"];
    let spill = match enabled.iter().find_map(|path| inner.pointer(path)?.as_bool()) {
        Some(true) => Overage::Possible,
        Some(false) => Overage::Impossible,
        None => Overage::Unknown,
    };
    let source = if is_status_line { Source::Statusline } else { Source::Recorded };
    Ok(Reading { at, source, windows: windows(named, Some)?, spill, hold: None })
}

/// `scale` turns what the window says into a percentage.
fn windows(named: Vec<(&str, &Value)>, scale: impl Fn(f64) -> Option<f64>) -> Parsed<Vec<Window>> {
    let mut windows = Vec::new();
    for (name, value) in named.into_iter().filter(|(_, value)| !value.is_null()) {
        let (short, used) = (
            short_name(name),
            field(value, &["utilization", "used_percentage", "percentUsed", "pct"]),
        );
        if short.is_some() || used.is_some() {
            let (used, resets_at) = (
                used.and_then(Value::as_f64).and_then(&scale),
                field(value, &["resets_at", "resetsAt"]),
            );
            windows.push(reading::window(
                short.as_deref().unwrap_or(name),
                short.is_some(),
                used,
                resets_at,
            )?);
        }
    }
    reading::require_some(windows)
}

fn short_name(name: &str) -> Option<String> {
    let name = name.to_lowercase().replace([' ', '_'], "-");
    let spans = [
        ("five-hour", Window::SESSION),
        ("5-hour", Window::SESSION),
        ("5h", Window::SESSION),
        ("seven-day", Window::WEEK),
        ("weekly", Window::WEEK),
        ("7d", Window::WEEK),
    ];
    let short = |(long, short): &(&str, &str)| {
        Some(format!(
            "{short}{}",
            name.strip_prefix(long).filter(|rest| rest.is_empty() || rest.starts_with('-'))?
        ))
    };
    spans.iter().find_map(short)
}

/// From a `rate_limit_event`. None for a passing 429, which names no window.
pub fn live(event: &Value) -> Option<Parsed<Reading>> {
    let info = &event["rate_limit_info"];
    let spill = match (info["isUsingOverage"].as_bool(), info["overageStatus"].as_str()) {
        (Some(true), _) => Overage::Happening,
        (_, Some("rejected")) => Overage::Impossible,
        (_, Some(_)) => Overage::Possible,
        (_, None) => Overage::Unknown,
    };
    let name = info["rateLimitType"].as_str().unwrap_or("unnamed");
    let named = match info["unifiedWindows"].as_object() {
        Some(all) => all.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        None if spill == Overage::Happening || info.get("utilization").is_some() => {
            vec![(name, info)]
        }
        None if info["status"] == "rejected" => return None,
        None => Vec::new(),
    };
    // In paid usage a window can stand above its limit.
    let scale =
        |used: f64| Some(if info["status"] == "rejected" { used.min(1.0) } else { used } * 100.0);
    let at = reading::time(&event["written_at"]).unwrap_or_else(Timestamp::now);
    // Paid usage says by itself that a window is full.
    let full = json!({"utilization": 100, "resetsAt": info["resetsAt"].as_u64()});
    let read = windows(named, scale).or_else(|why| {
        if spill == Overage::Happening { windows(vec![(name, &full)], Some) } else { Err(why) }
    });
    Some(read.map(|windows| Reading { at, source: Source::Job, windows, spill, hold: None }))
}
