//! Tests the `meter`, `route` and `usage` commands.

use serde_json::{Value, json};

use crate::support::*;

fn meter(world: &World, engine: &str, flags: &[&str]) -> Value {
    world.json(&[&["meter"], flags].concat())[engine].take()
}

#[test]
fn the_meter_shows_every_window_and_marks_the_binding_one() {
    let world = World::subscribed(0, 86);
    let window =
        |pct, hours: u64| json!({"utilization": pct, "resets_at": in_seconds(hours * 3_600 + 45)});
    let limits = json!({
        "five_hour": window(12, 2), "seven_day": window(34, 84), "seven_day_opus": window(77, 84),
        "moon_cycle": window(5, 200), "extra_usage": {"is_enabled": false},
    });
    world.set_limits("claude", limits);
    let shown = |args: &[&str]| {
        let times =
            regex_lite::Regex::new(r"resets in (\d+[dhm] ?)+ *|\d{4}-\d\d-\d\d [\d:]+Z").unwrap();
        times.replace_all(&world.transcript(&world.run(args)), "[when] ").into_owned()
    };
    insta::assert_snapshot!(
        "meter_and_route",
        [&["meter"][..], &["route", "sweep"], &["route", "code", "--engine", "codex"]]
            .map(shown)
            .join("\n\n")
    );
    assert_eq!([world.count("claude.jobs"), world.count("codex.jobs")], [0, 0]);
    assert!(!world.home.join("ledger").exists());
    world.run(&["board"]).ok().says("7d-opus 77%*").says("5h 86%*");
    assert_eq!(world.count("claude.polls"), 1);
}

#[test]
fn route_gives_each_kind_its_setup_and_each_refusal_its_blockers() {
    let world = World::subscribed(10, 10);
    let route = world.json(&["route", "code"]);
    assert_eq!(
        json!([route["engine"], route["model"], route["effort"]]),
        json!(["claude", "opus", "high"])
    );
    let route = world.json(&["route", "sweep"]);
    assert_eq!(
        json!([route["engine"], route["tier"], route["effort"]]),
        json!(["codex", "luna", "low"])
    );

    world.set("thresholds.stop_pct", "10");
    let route = world.run(&["route", "code", "--json"]).exits(3).json();
    let blocker = &route["blockers"][1];
    assert_eq!(
        json!([route["engine"], blocker["engine"], blocker["window"], blocker["pct"]]),
        json!([null, "codex", "5h", 10.0])
    );
    assert_eq!(refusal(world.run(&["go", "Add tea", "--json"]), 3), "no_room");
    assert!(!world.home.join("ledger").exists());
    world.run(&["run", "Look", "--urgent"]).ok();
}

#[test]
fn twenty_commands_cause_one_read_and_both_engines_are_asked_at_once() {
    let world = World::subscribed(10, 10);
    for engine in ["claude", "codex"] {
        let answer = read(world.root.join(format!("{engine}.poll")));
        world.on_poll(engine, &format!("hold {engine}; {answer}"));
    }
    world.set("meter.timeout_s", "120");
    let all: Vec<_> = (0..20).map(|_| world.lanelog(&["route", "code"]).spawn().unwrap()).collect();
    world.held("claude");
    world.held("codex");
    world.release("claude");
    world.release("codex");

    for route in all {
        route.ran().ok();
    }
    assert_eq!([world.count("claude.polls"), world.count("codex.polls")], [1, 1]);
    world.run(&["meter", "--refresh"]).ok();
    assert_eq!(world.count("claude.polls"), 2);
}

#[test]
fn a_meter_that_fails_is_retried_once_and_then_left_alone() {
    let world = World::subscribed(10, 100);
    meter(&world, "claude", &[]);
    world.on_poll("claude", "exit 1");
    meter(&world, "claude", &["--fresh"]);
    for _ in 0..20 {
        let meter = meter(&world, "claude", &[]);
        assert_eq!(
            json!([meter["status"], meter["max_pct"], meter["windows"][0]["pct"]]),
            json!(["unknown", null, 10.0])
        );
    }
    world.run(&["meter"]).ok().says("last reading: get-usage");
    world.run(&["run", "Look"]).ok().says("stale-ok");
    assert_eq!(world.count("claude.polls"), 3);
    assert_eq!(world.events("attempt.started")[0]["basis"]["stale_ok"], true);
}

#[test]
fn an_engine_whose_reading_makes_no_sense_is_unknown_and_starts_nothing() {
    let with = |five_hour| json!({"five_hour": five_hour, "seven_day": {"utilization": 1}, "extra_usage": {"is_enabled": false}});
    for (limits, why) in [
        (json!(null), "reports no usage"),
        (with(json!(null)), "no 5h window"),
        (with(json!({"used": 5})), "no percentage"),
        (with(json!({"utilization": 250})), "from 0 to 100"),
        (with(json!({"utilization": 5, "resets_at": "2020-01-01T00:00:00Z"})), "in the past"),
    ] {
        let world = World::subscribed(0, 100);
        world.set_limits("claude", limits);
        world.run(&["meter"]).ok().says("claude  unknown").says(why).says("fix");
        world.run(&["run", "Look", "--urgent"]).exits(3).says(why);
        assert_eq!(world.count("claude.jobs"), 0);
    }
}

#[test]
fn a_cli_that_hangs_is_ended_and_the_other_one_takes_the_work() {
    let world = World::subscribed(0, 0);
    meter(&world, "codex", &[]);
    world.set("meter.timeout_s", "2");
    world.on_poll("claude", "hold poll");
    let account = ("CLAUDE_CONFIG_DIR", world.root.join("second-account"));
    let job = world.lanelog(&["run", "Look", "--json"]).envs([account]).ran().ok().json();
    assert_eq!(job["engine"], "codex");
    assert!(text(&job["route"]).starts_with("claude unknown"), "{job}");
    assert!(!is_alive(world.held("poll")));
    assert_eq!(meter(&world, "claude", &[])["status"], "ok", "each login has a meter of its own");
}

#[test]
fn a_login_that_is_not_the_subscription_works_only_once_it_is_declared_unmetered() {
    let world = World::subscribed(0, 0);
    world.run(&["meter"]).ok();
    write(&world.root.join("claude.login"), r#"{"auth_method": "claude.ai"}"#);
    write(&world.root.join("codex.login"), "Logged in using Amazon Bedrock");
    assert_eq!(
        world.run(&["run", "Look"]).exits(3).stderr.matches("does not recognise").count(),
        2
    );
    write(
        &world.root.join("claude.login"),
        r#"{"authMethod": "api_key", "apiKeySource": "apiKeyHelper"}"#,
    );
    write(&world.root.join("codex.login"), "Logged in using an API key");
    world
        .run(&["run", "Look"])
        .exits(3)
        .says("claude would use `apiKeyHelper`")
        .says("codex would use an API key");
    world.set("codex.unmetered", "true");
    world.run(&["run", "Look"]).ok().says("codex is declared unmetered");
    assert_eq!([world.count("claude.jobs"), world.count("codex.polls")], [0, 1]);
}

#[test]
fn a_status_line_reading_is_taken_without_a_call() {
    let world = World::subscribed(0, 0);
    let line = |pct| {
        json!({"transcript_path": "/t", "rate_limits": {"five_hour": {"used_percentage": pct}}})
            .to_string()
    };
    let taken = meter(&world, "claude", &["--record-claude", &line(90)]);
    assert_eq!(json!([taken["status"], taken["source"]]), json!(["stop", "statusline"]));
    let no_limits = r#"{"transcript_path": "/t", "context_window": {"used_percentage": 3}}"#;
    for bad in [&line(900), no_limits, "{}", "{", "@nowhere.json"] {
        world.run(&["meter", "--record-claude", bad]).exits(2).says("nothing was recorded");
    }
    assert_eq!(meter(&world, "claude", &["--dry-run"])["max_pct"], 90.0);
    assert_eq!(world.count("claude.polls"), 0);
}

#[test]
fn a_rollout_stands_in_when_codex_does_not_answer() {
    let world = World::subscribed(0, 0);
    world.on_poll("codex", "exit 1");
    let now = lanelog::platform::clock::Timestamp::now();
    let rollout = |limits| {
        let line =
            json!({"timestamp": now, "payload": {"type": "token_count", "rate_limits": limits}});
        let path = format!(".codex/sessions/{}/rollout-1-a.jsonl", now.day().replace('-', "/"));
        write(&world.root.join(path), &format!("{line}\n"));
    };
    rollout(json!(null));
    assert_eq!(meter(&world, "codex", &["--fresh"])["status"], "unknown");
    rollout(json!({"primary": {"used_percent": 40, "window_minutes": 10_080}, "secondary": null}));
    assert_eq!(meter(&world, "codex", &["--fresh", "--no-rollout"])["status"], "unknown");
    let read = meter(&world, "codex", &["--fresh"]);
    assert_eq!(
        json!([read["source"], read["max_pct"], read["windows"][0]["label"]]),
        json!(["rollout", 40.0, "weekly"])
    );
    assert_eq!(meter(&world, "codex", &["--fresh", "--no-rollout"])["status"], "unknown");
}

#[test]
fn a_lanes_harness_is_a_preference() {
    let world = World::subscribed(10, 10);
    world.commit(
        "lanes.yaml",
        "version: 1\nlanes:\n  tea:\n    allow: [tea*]\n    harness: codex-cli\n",
    );
    let go = |name: &str| {
        let brief = format!("Add\nclaude: touch {name}\ncodex: touch {name}");
        world.json(&["go", &brief, "--name", name, "--lane", "tea", "--land"])["engine"].take()
    };
    assert_eq!(go("tea"), "codex");
    world.set_usage("codex", 90, in_seconds(3_600), false);
    meter(&world, "codex", &["--fresh"]);
    assert_eq!(go("teapot"), "claude");
}

#[test]
fn codex_gets_its_settings_and_must_be_new_enough() {
    let world = World::subscribed(100, 0);
    world.set("codex.exec_config", r#"["model_verbosity=low"]"#);
    world.set("codex.min_cli_version", "0.177.3");
    world.run(&["run", "Look"]).ok();
    assert!(read(world.out("codex.jobs")).contains("-c model_verbosity=low"));
    world.run(&["config", "set", "codex.exec_config", r#"["sandbox_mode=x"]"#]).exits(2);

    world.set("codex.min_cli_version", "0.200.0");
    world.run(&["run", "Look"]).exits(3).says("codex is version 0.177.3");
    world.set("codex.allow_older_env_bin", "true");
    world.run(&["run", "Look"]).ok();
}

#[test]
fn an_adapter_runs_in_the_place_of_codex() {
    let world = World::subscribed(100, 0);
    let body = r#"echo "$@ $LANELOG_CODEX_ADAPTER_STRICT_CREDITS" > "$HOME/out/arguments"
        brief=$2; while [ "$1" != --out ]; do shift; done; cd "$2"
        eval "$(sed -n 's/^do: //p' "$brief")""#;
    let adapter = world.script("adapter", body);
    let run = |script: &str| {
        let mut run =
            world.lanelog(&["run", &format!("Look\ndo: {script}"), "--engine", "codex", "--json"]);
        run.env("LANELOG_CODEX_RUN", &adapter).ran()
    };
    let job = run("touch events.jsonl result.txt; echo Adapted. > last-message.md").ok().json();
    assert_eq!(job["message"], "Adapted.");
    let arguments = read(world.out("arguments"));
    assert!(arguments.contains("--tier sol-high") && arguments.ends_with(" 1\n"), "{arguments}");
    run("true").exits(5).says("must write events.jsonl");
    run("exit 6").exits(6);
    assert_eq!(world.count("codex.jobs"), 0);
}

#[test]
fn usage_adds_up_tokens_and_labels_its_estimates() {
    let world = World::subscribed(10, 10);
    world.run(&["usage"]).ok().says("No attempt");
    world.run(&["go", "Add tea\nclaude: touch tea; usage 14", "--name", "tea"]).ok();
    world.run(&["go", "Add jam\ncodex: touch jam", "--name", "jam", "--engine", "codex"]).ok();
    insta::assert_snapshot!("usage", world.transcript(&world.run(&["usage"])));

    let by_engine = world.json(&["usage", "--by", "engine", "--since", "1h"]);
    let claude = &by_engine["rows"][0];
    assert_eq!(
        json!([claude["key"], claude["tokens"]["input"], by_engine["total"]["tokens"]["output"]]),
        json!(["claude", 100, 27])
    );
    assert_eq!(
        claude["windows"][0],
        json!({"engine": "claude", "window": "5h", "pct": 4.0, "estimate": true})
    );
    assert_eq!(world.json(&["usage", "--by", "lane"])["rows"][0]["jobs"], 2);
    assert_eq!(world.json(&["usage", "--since", "2999-01-01"])["rows"], json!([]));
    world.run(&["usage", "--since", "lately"]).exits(2);
}
