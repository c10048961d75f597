//! Codex's usage: from its app server, or from a rollout file.

use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::{app_server, rollout};
use crate::engines::reading::{self, Parsed, field};
use crate::events::{EngineName, Hold, Overage, Percent, Reading, Source, Window};

use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::files;
use crate::policy::config;
use crate::policy::usage::Failure;

pub fn poll(
    codex: Command,
    config: &config::Codex,
    patience: Duration,
) -> Result<Reading, Failure> {
    let result = app_server::call(
        codex,
        &config.exec_config,
        ("account/rateLimits/read", Value::Null),
        patience,
    );
    let result = result.map_err(|why| reading::no_answer(EngineName::CODEX, why))?;
    parse(&result, Timestamp::now()).map_err(|why| reading::unreadable(EngineName::CODEX, why))
}

pub fn parse(result: &Value, at: Timestamp) -> Parsed<Reading> {
    let main = &result["rateLimits"];
    let mut reading = snapshot(main, at, Source::AppServer)?;
    let others = result["rateLimitsByLimitId"].as_object().into_iter().flatten();
    for (_, other) in others.filter(|(id, _)| main["limitId"].as_str().unwrap_or(MAIN_LIMIT) != *id)
    {
        reading.windows.extend(windows(other)?);
    }
    let barred = (result["ordinaryUsageAllowed"] == false).then_some(Hold::LimitReached);
    Ok(Reading {
        windows: reading::require_some(reading.windows)?,
        hold: reading.hold.or(barred),
        ..reading
    })
}

const MAIN_LIMIT: &str = "codex";

/// The app server spells its keys one way, and a rollout another.
fn snapshot(limits: &Value, at: Timestamp, source: Source) -> Parsed<Reading> {
    let (windows, credits) = (reading::require_some(windows(limits)?)?, &limits["credits"]);
    let spill = match field(credits, &["hasCredits", "has_credits"]).and_then(Value::as_bool) {
        Some(false) if credits["unlimited"] != true => Overage::Impossible,
        Some(_) if windows.iter().any(|window| window.pct == Percent::FULL) => Overage::Happening,
        Some(_) => Overage::Possible,
        None => Overage::Unknown,
    };
    let is_capped = field(limits, &["spendControlReached", "spend_control_reached"])
        .is_some_and(|it| *it != false);
    let reached = field(limits, &["rateLimitReachedType", "rate_limit_reached_type"])
        .map(|_| Hold::LimitReached);
    Ok(Reading {
        at,
        source,
        windows,
        spill,
        hold: is_capped.then_some(Hold::SpendCapped).or(reached),
    })
}

/// A window is known by its length, never by the slot that it is in.
fn windows(limits: &Value) -> Parsed<Vec<Window>> {
    let scope = field(limits, &["limitId", "limit_id"])
        .and_then(Value::as_str)
        .filter(|id| *id != MAIN_LIMIT);
    let window = |slot: &str| {
        let window = field(limits, &[slot])?;
        let (span, recognised) = match field(window, &["windowDurationMins", "window_minutes"])
            .and_then(Value::as_u64)
        {
            Some(299..=301) => (Window::SESSION.to_owned(), true),
            Some(10_079..=10_081) => (Window::WEEK.to_owned(), true),
            Some(minutes) => (format!("{minutes}m"), false),
            None => (slot.to_owned(), false),
        };
        let name = scope.map_or(span.clone(), |scope| format!("{span}-{scope}"));
        let used = field(window, &["usedPercent", "used_percent"]).and_then(Value::as_f64);
        Some(reading::window(&name, recognised, used, field(window, &["resetsAt", "resets_at"])))
    };
    let is_slot = |(slot, value): &(&String, &Value)| {
        ["primary", "secondary"].contains(&slot.as_str())
            || field(value, &["usedPercent", "used_percent"]).is_some()
    };
    limits
        .as_object()
        .into_iter()
        .flatten()
        .filter(is_slot)
        .filter_map(|(slot, _)| window(slot))
        .collect()
}

/// None for a line that is no `token_count`, or that says nothing of any window.
pub fn in_rollout_line(line: &Value, source: Source) -> Option<Parsed<Reading>> {
    let payload = line.get("payload").filter(|payload| payload["type"] == "token_count")?;
    let Some(limits) = payload.get("rate_limits") else {
        return Some(Err("it has no `rate_limits`".to_owned()));
    };
    let is_blank = limits.is_null()
        || (limits.get("primary").is_some_and(Value::is_null) && limits["secondary"].is_null());
    let at = reading::time(&line["timestamp"]).ok_or_else(|| "its rollout has no time".to_owned());
    (!is_blank).then(|| snapshot(limits, at?, source))
}

/// The newest reading that any session of this login has left on disk.
pub fn from_rollouts(env: &Env) -> Option<Reading> {
    const END_BYTES: usize = 1 << 20;
    let last_in = |path: std::path::PathBuf| {
        let end = files::tail(&path, END_BYTES);
        let lines = end.lines().rev().filter(|line| line.contains("\"rate_limits\""));
        lines
            .filter_map(|line| in_rollout_line(&serde_json::from_str(line).ok()?, Source::Rollout))
            .next()?
            .ok()
    };
    rollout::lately_written(env).into_iter().filter_map(last_in).max_by_key(|reading| reading.at)
}
