//! Tasks that are far from their turn: they have no desk, and their drivers sleep.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

/// Has one task hold the only slot, and three wait for it at their desks. Any further task is far from its turn.
fn crowded() -> World {
    let world = World::new();
    world.set("engines.sh.max_parallel", "1");
    world.go("first", "hold first; touch first", &["--bg"]).ok();
    world.held("first");
    for name in ["near1", "near2", "near3"] {
        world.go(name, &format!("touch {name}"), &["--bg"]).ok();
    }
    world
}

fn has_desk(world: &World, name: &str) -> bool {
    world.desk(name).exists()
}

fn driver_of(world: &World, name: &str) -> u64 {
    let opened = world.events("task.opened").into_iter().find(|it| it["task"] == name).unwrap();
    let mut handovers = world.events("driver.handed_over").into_iter();
    handovers.rfind(|it| it["task"] == opened["task"]).unwrap()["process"]["pid"].as_u64().unwrap()
}

#[test]
fn a_task_far_back_gets_its_desk_in_its_turn_with_all_that_it_was_given() {
    let world = crowded();
    let old = world.tip("main");
    world.commit("later", "later");
    world.set("engines.sh.env", r#"["FLAVOUR"]"#);
    let mut far = world.go_command("far", "echo $FLAVOUR > far", &["--bg", "--land", "--json"]);
    let far = far.env("FLAVOUR", "mint").ran().ok().json();
    assert_eq!(
        (&far["state"], &far["worktree"], &far["jobs"]),
        (&json!("queued"), &json!(null), &json!([]))
    );
    world.go("based", "ls > based", &["--bg", "--base", &old]).ok();
    world.go("dropped", "touch dropped", &["--bg"]).ok();
    world.run(&["board"]).ok().says("queued 6").says("3 more tasks in line");
    world.run(&["wip"]).ok().says("slots full (#5)");
    world.run(&["exec", "far", "--", "true"]).says("no desk");
    world.run(&["say", "based", "do: ls > told"]).ok();
    assert_eq!(world.processes_running("await-turn").len(), 3);

    world.run(&["stop", "dropped"]).ok();
    assert_eq!(world.run(&["status", "dropped", "--json"]).json()["outcome"], "stopped");
    let last = world.go_command("last", "touch last", &[]).spawn().unwrap();
    eventually("its place", || world.events("task.queued").iter().any(|it| it["task"] == "last"));
    assert!(!["far", "based", "dropped", "last"].iter().any(|name| has_desk(&world, name)));

    world.release("first");
    last.ran().ok();
    world.run(&["wait", "far", "based"]).ok();
    assert_eq!(world.git("show main:far"), "mint");
    assert_eq!(read(world.desk("based").join("told")), "README.md\ntold\n");
    assert!(!has_desk(&world, "dropped"));
    world.run(&["go", "--name", "dropped"]).ok();
    assert!(world.desk("dropped").join("dropped").exists());
}

#[test]
fn a_task_that_need_not_wait_passes_those_that_sleep() {
    let world = crowded();
    world.go("far", "touch far", &["--bg"]).ok();
    world.set("engines.other.command", "touch other");
    world.run(&["go", "Other", "--engine", "other", "--land"]).ok();
    assert!(!has_desk(&world, "far"));
    world.release("first");
    world.run(&["wait", "far"]).ok();
}

#[test]
fn dead_sleepers_hold_up_nobody_and_repair_carries_on_with_them() {
    let world = crowded();
    let dead = ["dead1", "dead2", "dead3"];
    for name in dead.into_iter().chain(["alive"]) {
        world.go(name, &format!("touch {name}"), &["--bg"]).ok();
    }
    for name in dead {
        signal(driver_of(&world, name), Signal::SIGKILL);
    }
    world.release("first");
    eventually("its work", || world.desk("alive").join("alive").exists());
    world.run(&["repair"]).ok();
    world.run(&["wait", "dead1", "dead2", "dead3", "alive"]).ok();
}

#[test]
fn a_task_waits_for_a_desk_and_stays_on_the_board_if_that_cannot_be_made() {
    let world = crowded();
    write(&world.repo.join(".lanelog/config.yaml"), "defaults: {max_agents: 4}\n");
    world.git("add -f .lanelog");
    world.git("commit -qm Limit");
    world.go("far", "touch far", &["--bg"]).ok();
    world.release("first");
    world.run(&["wait", "first", "near1", "near2", "near3"]).ok();
    world.run(&["status", "far"]).says("all of the 4 desks");

    world.set("wt.setup_command", "false");
    world.run(&["cleanup", "first", "--force"]).ok();
    assert_ne!(world.run(&["wait", "far"]).code, 0);
    world.run(&["inbox"]).ok().says("far");
    world.set("wt.setup_command", "true");
    world.run(&["go", "--name", "far"]).ok();
    assert!(world.desk("far").join("far").exists());
}

#[test]
fn the_next_task_starts_while_the_one_before_is_gated_for_its_landing() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.set_gate("if [ -e first ] && [ -e moved ]; then hold landing; fi");
    world.go("first", "hold first; touch first", &["--bg", "--land"]).ok();
    world.held("first");
    world.go("second", "hold second; touch second", &["--bg", "--land"]).ok();
    world.commit("moved", "moved");
    world.release("first");
    world.held("landing");
    world.held("second");
    world.release("landing");
    world.release("second");
    world.run(&["wait", "first", "second"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "first", "moved", "second"]);
}
