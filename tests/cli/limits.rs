//! Tests what happens at a usage limit: failover, waiting for a reset, and the money guard.

use serde_json::{Value, json};

use crate::support::*;

/// Describes a job's attempts, as in `claude limit_hit, codex done`.
fn attempts(world: &World, job: &Value) -> String {
    let attempts = world.run(&["status", text(job), "--json"]).json()["attempts"].take();
    let each = attempts
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", text(&it["engine"]), text(&it["state"])));
    each.collect::<Vec<_>>().join(", ")
}

#[test]
fn the_other_engine_carries_on_once_with_the_brief_and_the_changes() {
    let world = World::subscribed(10, 10);
    // The limit is followed by 10 KB of other output.
    let brief =
        "Add tea\nclaude: echo assam > half; limit 'yes {} | head -n 4000'\ncodex: cp half whole";
    let go = world.run(&["go", brief, "--land", "--json"]).ok().says("codex carries on").json();
    assert_eq!(attempts(&world, &go["jobs"][0]), "claude limit_hit, codex done");
    assert_eq!(world.files_on("main"), ["README.md", "half", "whole"]);
    let told = read(world.out("codex.brief"));
    assert!(told.contains("Add tea") && told.contains("+assam"), "{told}");

    world.run(&["meter", "--fresh"]).ok().says("claude  out  hit its limit");
    assert_eq!(world.json(&["run", "Look"])["engine"], "codex");
    world.run(&["meter", "--clear", "claude"]).ok();
    assert_eq!(world.json(&["run", "Look"])["engine"], "claude");
    assert_eq!(world.json(&["audit", "verify"])["ok"], true);
}

#[test]
fn there_is_no_failover_to_an_engine_without_room_from_a_forced_one_or_a_third_time() {
    for (codex, flags, expected) in [
        (90, &[][..], "claude limit_hit"),
        (10, &["--engine", "claude"], "claude limit_hit"),
        (10, &["--no-failover"], "claude limit_hit"),
        (10, &[], "claude limit_hit, codex limit_hit"),
    ] {
        let world = World::subscribed(10, codex);
        let brief = "Add tea\nclaude: touch half; limit\ncodex: limit";
        let go = world
            .lanelog(&["go", brief, "--name", "tea", "--json"])
            .args(flags)
            .ran()
            .exits(6)
            .json();
        assert_eq!(attempts(&world, &go["jobs"][0]), expected);
        assert_eq!(world.files_on("lanelog/tea"), ["README.md", "half"]);
    }
}

#[test]
fn a_job_waits_for_the_reset_and_starts_once_on_a_new_reading() {
    let world = World::subscribed(100, 100);
    let answer = |pct, reset| {
        world.set_usage("codex", pct, reset, false);
        read(world.root.join("codex.poll"))
    };
    // The engine's first answer is that it is full, until a moment that is three seconds away.
    let full = answer(100, 1);
    let empty = answer(0, in_seconds(9_000));
    let full = full.replace("\"resetsAt\":1}", "\"resetsAt\":'$(($(date +%s) + 3))'}");
    world.on_poll("codex", &format!("if mkdir \"$HOME/out/asked\"; then {full}; else {empty}; fi"));
    let job =
        world.run(&["run", "Look", "--wait-for-reset", "--json"]).ok().says("waits until").json();
    assert_eq!(attempts(&world, &job["job"]), "codex done");
    assert_eq!(world.events("attempt.started")[0]["basis"]["reading"]["windows"][0]["pct"], 0.0);
    assert_eq!([world.count("codex.polls"), world.count("codex.jobs")], [2, 1]);
}

#[test]
fn a_job_that_waits_says_until_when_and_can_be_stopped() {
    let world = World::subscribed(100, 100);
    world
        .run(&["go", "Add tea", "--bg"])
        .exits(3)
        .says("--wait-for-reset queues it until codex resets");
    let go = world.json(&["go", "Add tea", "--bg", "--wait-for-reset"]);
    let job = world.run(&["status", text(&go["jobs"][0]), "--json"]).json();
    assert_eq!(
        json!([job["state"], job["wait_until"]]),
        json!(["queued", world.json(&["meter"])["codex"]["next_reset"]])
    );
    world.run(&["board"]).ok().says("engine stop: waiting until");
    assert_eq!(world.json(&["stop", "add-tea"])["outcome"], "stopped");
    assert_eq!(world.count("claude.jobs") + world.count("codex.jobs"), 0);
}

#[test]
fn the_guard_stops_a_worker_short_of_paid_usage_and_that_counts_as_a_limit() {
    let renamed = r#"say '{"type":"rate_limit_event","rate_limit_info":{"renamed":1}}'"#;
    for live in ["usage 97 allowed", "usage 250 allowed", renamed] {
        let world = World::subscribed(0, 10);
        world.set_usage("claude", 60, in_seconds(7_200), true);
        world.set("claude.extra_usage_allowed", "guarded");
        let brief =
            format!("Add tea\nclaude: touch half; {live}; hold worker\ncodex: cp half whole");
        let go = world.run(&["go", &brief, "--land", "--json"]).ok().says("money guard").json();
        assert_eq!(attempts(&world, &go["jobs"][0]), "claude limit_hit, codex done", "{live}");
        assert_eq!(world.events("attempt.ended")[0]["reason"], "money_guard");
        assert_eq!(world.files_on("main"), ["README.md", "half", "whole"]);
    }
}

#[test]
fn extra_usage_is_refused_until_the_config_allows_it_and_then_warned_of() {
    let world = World::subscribed(0, 100);
    world.set_usage("claude", 60, in_seconds(7_200), true);
    world.run(&["run", "Look"]).exits(3).says("claude.extra_usage_allowed guarded");
    world.set("claude.extra_usage_allowed", "true");
    world
        .run(&["run", "Look\nclaude: usage 100 allowed; sleep 1.2"])
        .ok()
        .says("charges may apply");
}

#[test]
fn past_a_reserve_running_work_finishes_and_nothing_new_starts() {
    let world = World::subscribed(10, 100);
    world.set("thresholds.stop_pct", "70");
    world.set("claude.max_parallel", "1");
    let first = world.json(&["run", "Look\nclaude: hold first; usage 71", "--bg"]);
    world.held("first");
    let second = world.json(&["run", "Look again", "--bg"]);
    world.release("first");
    world.run(&["wait", text(&first["job"])]).ok();
    world.run(&["wait", text(&second["job"])]).exits(3).says("claude stop (71% in 5h)");
    assert_eq!(world.count("claude.jobs"), 1);
}

#[test]
fn a_worker_that_turns_out_to_use_an_api_key_is_stopped() {
    let world = World::subscribed(10, 10);
    let init = r#"{"type":"system","subtype":"init","apiKeySource":"apiKeyHelper"}"#;
    world
        .run(&["run", &format!("Look\nclaude: say '{init}'; hold worker")])
        .exits(3)
        .says("began to use an API key");
    assert_eq!(world.count("codex.jobs"), 0);
}

#[test]
fn a_key_in_a_copied_env_file_is_named_and_never_exported() {
    let world = World::subscribed(10, 10);
    world.commit(".gitignore", ".env\n");
    world.commit(".worktreeinclude", ".env\n");
    write(&world.repo.join(".env"), "ANTHROPIC_API_KEY=dummy-key\n");
    let go = world.run(&["go", "Add tea\nclaude: env > seen"]).ok().says("ANTHROPIC_API_KEY");
    let seen = read(world.desk("add-tea").join("seen"))
        + &world.run(&["log", "--json"]).stdout
        + &go.stderr;
    assert!(!seen.contains("dummy-key"));
}

#[test]
fn a_refused_login_pauses_the_queue_until_there_is_a_new_one() {
    let world = World::subscribed(10, 10);
    world.set("claude.max_parallel", "1");
    let start = |script: &str| {
        world.json(&["run", &format!("Look\nclaude: {script}"), "--engine", "claude", "--bg"])["job"].take()
    };
    let refused =
        r#"hold first; say '{"type":"result","is_error":true,"api_error_status":401}'; exit 1"#;
    let first = start(refused);
    let rest = [start("true"), start("true")];
    world.held("first");
    write(&world.root.join("claude.login"), "");
    world.release("first");
    assert_eq!(
        world.run(&["wait", text(&first), "--json"]).exits(5).json()["reason"],
        "login_refused"
    );
    eventually("both to wait", || world.events("job.deferred").len() == 2);
    assert_eq!(world.count("claude.jobs"), 1);

    write(&world.root.join("claude.login"), r#"{"authMethod": "claude.ai"}"#);
    world.run(&["meter", "--fresh"]).ok();

    for job in &rest {
        world.run(&["wait", text(job)]).ok();
    }
}

#[test]
fn a_queued_job_spends_only_if_it_still_may_and_no_other_engine_has_room() {
    for (codex, allowed, expected) in
        [(10, "true", "codex done"), (100, "false", ""), (100, "true", "claude done")]
    {
        let world = World::subscribed(0, codex);
        world.set_usage("claude", 10, in_seconds(7_200), true);
        world.set("claude.extra_usage_allowed", "true");
        world.set("claude.max_parallel", "1");
        let paid = r#"say '{"type":"rate_limit_event","rate_limit_info":{"isUsingOverage":true}}'"#;
        let first = world.json(&["run", &format!("Look\nclaude: hold first; {paid}"), "--bg"]);
        world.held("first");
        let second = world.json(&["run", "Look again", "--bg"]);
        world.set("claude.extra_usage_allowed", allowed);
        world.release("first");
        world.run(&["wait", text(&first["job"])]).ok().says("finished in paid usage");
        world.run(&["wait", text(&second["job"])]);
        assert_eq!(attempts(&world, &second["job"]), expected);
    }
}

#[test]
fn a_refused_login_is_remembered_without_the_cache() {
    let world = World::subscribed(10, 10);
    let refused = r#"say '{"type":"result","is_error":true,"api_error_status":401}'; exit 1"#;
    world.run(&["run", &format!("Look\nclaude: {refused}"), "--engine", "claude"]).exits(5);
    std::fs::remove_dir_all(world.home.join("cache")).unwrap();

    assert_eq!(world.events("engine.login_refused").len(), 1);
    world.run(&["meter", "--dry-run"]).says("had its login refused");
}
