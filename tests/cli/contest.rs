//! Tests best-of runs, from the first job to the pick.

use serde_json::{Value, json};

use crate::support::*;

const BOTH: &str =
    "Add tea\nclaude: echo green > tea.txt\ncodex: echo black > tea.txt; touch extra";

fn each<'a>(comparison: &'a Value, pointer: &str) -> Vec<&'a Value> {
    comparison["contestants"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.pointer(pointer).unwrap_or(&Value::Null))
        .collect()
}

#[test]
fn nothing_is_picked_for_you_and_a_pick_lands_and_saves_the_rest() {
    let world = World::subscribed(1, 1);
    let go = [
        "go",
        BOTH,
        "--name",
        "tea",
        "--best-of",
        "claude,codex",
        "--gate",
        "grep -q black tea.txt",
        "--land",
    ];
    let ran = world.run(&go);
    insta::assert_snapshot!(world.transcript(&Ran { stderr: String::new(), ..ran }));
    assert_eq!(each(&world.json(&["compare", "tea"]), "/test/verdict"), ["failed", "passed"]);
    assert_eq!(world.files_on("main"), ["README.md"]);
    world.run(&["land", "enqueue", "tea-codex"]).exits(3).says("lanelog compare tea");
    world.run(&["compare", "tea", "--pick", "gemini"]).exits(2).says("pick one of claude, codex");

    let picked = world.json(&["compare", "tea", "--pick", "codex"]);
    assert_eq!((text(&picked["task"]), text(&picked["state"])), ("tea", "landed"));
    assert_eq!(read(world.repo.join("tea.txt")), "black\n");
    assert_eq!(world.json(&["board"])["tasks"], json!([]));
    world.run(&["restore", "tea-claude"]).ok();
    assert_eq!(read(world.desk("tea-claude").join("tea.txt")), "green\n");
}

#[test]
fn contestants_share_a_lane_and_take_a_writer_slot_only_while_they_run() {
    let world = World::new();
    world.commit("lanes.yaml", "lanes:\n  tea: {allow: [tea/]}\n");
    world.set("wip.max_writers", "2");
    let brief = r#"do: mkdir tea; touch tea/cup; hold "$(basename "$PWD")""#;
    world
        .run(&["go", brief, "--name", "tea", "--lane", "tea", "--best-of", "sh,sh,sh", "--bg"])
        .ok();
    world.held("tea-sh");
    world.held("tea-sh-2");
    let running = world.run(&["compare", "tea", "--json"]).exits(4).json();
    assert_eq!(
        each(&running, "/wait_reason"),
        [&Value::Null, &Value::Null, &json!("writer capacity")]
    );
    assert_eq!(world.events("lane.claimed").len(), 1);

    for name in ["tea-sh", "tea-sh-2", "tea-sh-3"] {
        world.release(name);
    }
    let job = text(&world.json(&["compare", "tea", "--wait"])["jobs"][2]).to_owned();
    assert_eq!(world.json(&["wip"])["used"], 0);
    assert_eq!(refusal(world.spawn_command("rival", &["--lane", "tea"]).ran(), 3), "lane_held");
    assert_eq!(world.json(&["compare", "--pick", &job])["state"], "review");
    world.spawn_command("rival", &["--lane", "tea"]).ran().exits(3);
}

#[test]
fn discard_clears_only_the_empty_desks_and_prune_saves_the_rest() {
    let world = World::subscribed(1, 1);
    world
        .run(&["run", "claude: touch tea", "--name", "tea", "--write", "--best-of", "claude,codex"])
        .ok();
    world.run(&["compare", "tea", "--wait", "--test"]).exits(2).says("config set test");
    world.set("test", "test -e tea");
    assert_eq!(
        each(&world.json(&["compare", "tea", "--test"]), "/test/verdict"),
        [&json!("passed"), &Value::Null]
    );
    world.run(&["compare", "tea", "--discard"]).ok().says("would be cleared");
    assert!(world.desk("tea-codex").exists());
    world.run(&["compare", "tea", "--discard", "--yes"]).ok().says("kept: it has changes");
    assert!(world.desk("tea-claude").exists() && !world.desk("tea-codex").exists());
    world.run(&["wt", "prune", "--group", "tea", "--discard-unmerged", "--apply"]).ok();
    assert_eq!(world.json(&["board"])["tasks"], json!([]));
    world.run(&["restore", "tea-claude"]).ok();
}

#[test]
fn readers_need_no_desks_and_a_contest_that_cannot_start_whole_makes_nothing() {
    let world = World::subscribed(1, 100);
    for (list, exit) in [
        ("claude,codex", 3),
        ("claude", 2),
        ("sh,sh,sh,sh", 2),
        ("sh,auto", 2),
        ("sh,claude@high", 2),
    ] {
        world.run(&["go", "Add tea", "--best-of", list]).exits(exit);
    }
    world
        .run(&["run", "Look", "--best-of", "claude,sh", "--dry-run"])
        .ok()
        .says("would start 2 jobs");
    world.assert_nothing_is_left();
    world.run(&["run", "do: echo Hello", "--name", "look", "--best-of", "claude,sh"]).ok();
    assert_eq!(each(&world.json(&["compare", "look", "--wait"]), "/state"), ["done", "done"]);
    world.run(&["cleanup", "look"]).ok();
    world.assert_nothing_is_left();
}

#[test]
fn a_test_is_not_the_gate_and_a_second_job_counts() {
    let world = World::new();
    world.set("test", "true");
    world
        .run(&["go", "do: exit 1", "--name", "tea", "--best-of", "sh,sh", "--gate", "test -e tea"])
        .exits(5);
    world.run(&["go", "--name", "tea-sh", "do: touch tea"]).ok();
    world.run(&["wait", "tea"]).ok().says("1 of 2");
    world.run(&["compare", "tea", "--test"]).ok();
    world.run(&["land", "card", "tea-sh"]).ok().says("not yet run").says("lanelog compare");
}
