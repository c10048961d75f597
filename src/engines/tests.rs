//! Decodes recordings of the real CLIs.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::claude::Claude;
use super::codex::Codex;
use super::process::Monitor;
use super::reading::Parsed;
use super::*;
use crate::events::{EndReason, Reading, Source, Tokens, Window};
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::paths;

fn recording(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/recordings/{name}.jsonl"))
}

fn decode(engine: &dyn Engine, path: &Path) -> (Observed, Vec<Activity>) {
    let mut activities = Vec::new();
    let mut keep = |activity| {
        activities.push(activity);
        Ok(())
    };
    let observed = engine.stream(path).finish(&mut keep).unwrap();
    (observed, activities)
}

fn report(engine: &dyn Engine, stream: &str, exit_code: i32, env: &Env) -> Report {
    let output = OutputFiles {
        events: recording(stream),
        stderr: PathBuf::new(),
        last_message: PathBuf::new(),
        superseded_message: PathBuf::new(),
    };
    engine.report(&EndedRun {
        launch: None,
        output: &output,
        started_at: Timestamp::now(),
        exit_code: Some(exit_code),
        env,
    })
}

/// Judges a Codex stream, with `rollout` stored where the CLI would have put it.
fn codex(stream: &str, exit_code: i32, rollout: Option<&str>) -> Report {
    let home = tempfile::tempdir().unwrap();
    if let Some(rollout) = rollout {
        let thread = Codex.stream(&recording(stream)).conversation_id().unwrap();
        let day = home.path().join("sessions/2026/12/25");
        fs::create_dir_all(&day).unwrap();
        fs::copy(recording(rollout), day.join(format!("rollout-0-{thread}.jsonl"))).unwrap();
    }
    let env = [("CODEX_HOME".into(), home.path().into())].into_iter().collect();
    report(&Codex, stream, exit_code, &env)
}

#[test]
fn claude_endings_are_judged_by_field() {
    for (name, exit, ending) in [
        ("success", 0, Ending::Done),
        ("success", 1, Ending::Failed(EndReason::EngineError)),
        ("overload-recovered", 0, Ending::Done),
        ("paid-overage", 0, Ending::Done),
        (
            "usage-limit",
            1,
            Ending::Limit { resets_at: Timestamp::from_unix_seconds(1_798_183_721) },
        ),
        ("throttle-not-a-limit", 1, Ending::Failed(EndReason::Throttled)),
        ("overload-failed", 1, Ending::Failed(EndReason::Overloaded)),
        ("auth-failure", 1, Ending::Failed(EndReason::LoginRefused)),
        ("not-logged-in", 1, Ending::Failed(EndReason::LoginRefused)),
        ("interrupted", 0, Ending::Failed(EndReason::EngineError)),
    ] {
        let report = report(&Claude, &format!("claude/{name}"), exit, &Env::default());
        assert_eq!(report.ending, ending, "{name}");
        assert_eq!(report.observed.bad_lines, 0, "{name}");
    }
}

#[test]
fn claude_shows_its_work_model_and_tokens() {
    let (observed, activities) = decode(&Claude, &recording("claude/success"));
    let edit = || Activity::Edited("/srv/app/wt/hello.txt".into());
    assert_eq!(
        activities,
        [edit(), edit(), Activity::Ran("cat hello.txt".into()), Activity::Said("Done.".into())]
    );
    assert_eq!(observed.model.as_deref(), Some("claude-opus-5-6"));
    assert_eq!(observed.tokens, Some(Tokens { input: 400, cached: 160, output: 80 }));
}

#[test]
fn codex_shows_its_work_and_its_rollout_names_the_model() {
    let (observed, activities) = decode(&Codex, &recording("codex/success"));
    let edit = Activity::Edited("/srv/app/wt/hello.txt".into());
    assert_eq!(
        activities,
        [edit, Activity::Ran("cat hello.txt".into()), Activity::Said("Done.".into())]
    );
    assert_eq!(observed.tokens, Some(Tokens { input: 300, cached: 120, output: 60 }));
    assert_eq!(
        codex("codex/success", 0, Some("codex/rollout")).observed.model.as_deref(),
        Some("gpt-6.2-sol")
    );
}

#[test]
fn a_codex_limit_is_read_from_the_rollout_and_never_from_prose() {
    let limit = Ending::Limit { resets_at: Timestamp::from_unix_seconds(1_798_183_781) };
    assert_eq!(codex("codex/usage-limit", 1, Some("codex/rollout-usage-limit")).ending, limit);
    assert_eq!(codex("codex/usage-limit", 1, None).ending, Ending::Failed(EndReason::EngineError));
    assert_eq!(codex("codex/overload-recovered", 0, None).ending, Ending::Done);
}

#[test]
fn garbage_is_counted_and_costs_no_event() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let garbage = [&b"\xff\0\n[]\n{\"type\":7}\n"[..], &b"[".repeat(10_000), b"\n"].concat();
    let events = fs::read(recording("claude/success")).unwrap();
    fs::write(&file, [&garbage, events.trim_ascii_end()].concat()).unwrap();
    let (observed, _) = decode(&Claude, file.path());
    assert_eq!((observed.bad_lines, observed.ending), (4, Some(Ending::Done)));
}

#[test]
fn the_instructions_that_a_cli_skips_are_added_once_and_never_from_outside() {
    let outer = tempfile::tempdir().unwrap();
    let worktree = paths::real(outer.path()).unwrap().join("worktree");
    fs::create_dir(&worktree).unwrap();
    let missed = || claude::INSTRUCTIONS.missed(&worktree, "".as_ref());
    fs::write(worktree.join("AGENTS.md"), "rules").unwrap();
    for (claude, expected) in
        [("other", Some("rules")), ("rules", None), ("See\n@AGENTS.md\n", None)]
    {
        fs::write(worktree.join("CLAUDE.md"), claude).unwrap();
        assert_eq!(missed().as_deref(), expected);
    }
    #[cfg(unix)]
    {
        fs::remove_file(worktree.join("CLAUDE.md")).unwrap();
        fs::rename(worktree.join("AGENTS.md"), outer.path().join("private")).unwrap();
        std::os::unix::fs::symlink("../private", worktree.join("AGENTS.md")).unwrap();
        assert_eq!(missed(), None);
    }
}

fn last_line(name: &str) -> Value {
    let text = fs::read_to_string(recording(name)).unwrap();
    serde_json::from_str(text.lines().next_back().unwrap()).unwrap()
}

/// Sums up a reading in one line, or returns why it could not be read.
fn gist(reading: Parsed<Reading>) -> String {
    let describe = |window: &Window| {
        format!("{} {}{}", window.name, window.pct, if window.recognised { "" } else { "?" })
    };
    match reading {
        Ok(reading) => {
            let windows: Vec<String> = reading.windows.iter().map(describe).collect();
            format!("{} {:?}", windows.join(" "), reading.spill)
        }
        Err(why) => why,
    }
}

#[test]
fn claude_readings_come_from_its_reply_its_status_line_and_its_stream() {
    let parse = |json: &Value| gist(claude::usage::parse(json, Timestamp::now()));
    assert_eq!(parse(&last_line("claude/get-usage")), "5h 12% 7d 34% Possible");
    let status_line = fs::read(recording("claude/statusline").with_extension("json")).unwrap();
    assert_eq!(parse(&serde_json::from_slice(&status_line).unwrap()), "5h 12% 7d 34% Unknown");

    let live = |name| {
        let events = claude::usage::StreamMonitor::new(&recording(name)).catch_up();
        let described = events.into_iter().filter_map(|event| match event {
            EngineEvent::Usage(reading) => Some(gist(Ok(reading))),
            EngineEvent::UnreadableUsage(text) | EngineEvent::UsesApiKey(text) => Some(text),
            _ => None,
        });
        described.collect::<Vec<_>>()
    };
    assert_eq!(live("claude/paid-overage"), ["5h 95% 7d 34% Possible", "5h 100% 7d 34% Happening"]);
    assert_eq!(live("claude/throttle-not-a-limit"), [""; 0]);
    let bare = json!({"rate_limit_info": {"rateLimitType": "five_hour", "isUsingOverage": true}});
    assert_eq!(gist(claude::usage::in_rate_limit_event(&bare).unwrap()), "5h 100% Happening");
}

#[test]
fn a_claude_field_that_is_not_as_expected_is_never_a_zero() {
    for (limits, expected) in [
        (json!(null), "it reports no usage"),
        (json!({}), "it reports no usage window"),
        (json!({"five_hour": {"utilization": null}}), "its 5h window has no percentage"),
        (json!({"five_hour": {"utilisation": 5}}), "its 5h window has no percentage"),
        (json!({"five_hour": {"utilization": "5"}}), "its 5h window has no percentage"),
        (
            json!({"seven_day": {"utilization": -1}}),
            "in its 7d window, -1 is not a percentage from 0 to 100",
        ),
        (
            json!({"five_hour": {"utilization": 5, "resets_at": "soon"}}),
            "the reset time of its 5h window is not a time",
        ),
        (
            json!({"seven_day_opus": {"utilization": 9}, "seven_day_sonnet": null, "lunar": {"utilization": 99}}),
            "7d-opus 9% lunar 99%? Unknown",
        ),
    ] {
        let reply = json!({"rate_limits": limits});
        assert_eq!(gist(claude::usage::parse(&reply, Timestamp::now())), expected);
    }
}

#[test]
fn a_codex_window_is_known_by_its_length() {
    let parse = |json: &Value| gist(codex::usage::parse(json, Timestamp::now()));
    assert_eq!(
        parse(&last_line("codex/app-server-rate-limits")["result"]),
        "5h 15% 7d 34% Impossible"
    );
    for (primary, expected) in [
        (json!({"usedPercent": 40, "windowDurationMins": 10_080}), "7d 40% Unknown"),
        (json!({"usedPercent": 40, "windowDurationMins": 43_200}), "43200m 40%? Unknown"),
        (
            json!({"usedPercent": 101, "windowDurationMins": 300}),
            "in its 5h window, 101 is not a percentage from 0 to 100",
        ),
        (json!({"percent": 4, "windowDurationMins": 300}), "its 5h window has no percentage"),
        (json!(null), "it reports no usage window"),
    ] {
        assert_eq!(
            parse(&json!({"rateLimits": {"primary": primary, "secondary": null}})),
            expected
        );
    }
    let moved = json!({"primary": null, "first": {"usedPercent": 100, "windowDurationMins": 300}});
    assert_eq!(parse(&json!({"rateLimits": moved})), "5h 100% Unknown");
    let renamed = json!({"payload": {"type": "token_count", "rateLimits": {}}});
    assert!(codex::usage::in_rollout_line(&renamed, Source::Job).unwrap().is_err());
    let blank = json!({"payload": {"type": "token_count", "rate_limits": null}});
    assert_eq!(codex::usage::in_rollout_line(&blank, Source::Rollout), None);
}
