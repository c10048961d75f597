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
    world.run(&["diff", "far"]).says("no desk yet");
    world.run(&["why", "far"]).ok().says("Waited in line for sh");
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
    // A shutdown sends SIGTERM.
    for (name, cause) in dead.into_iter().zip([Signal::SIGKILL, Signal::SIGKILL, Signal::SIGTERM]) {
        signal(driver_of(&world, name), cause);
    }
    world.release("first");
    eventually("its work", || world.desk("alive").join("alive").exists());
    world.run(&["repair"]).ok();
    world.run(&["wait", "dead1", "dead2", "dead3", "alive"]).ok();
}

fn limit_desks(world: &World, most: usize) {
    write(&world.repo.join(".lanelog/config.yaml"), &format!("defaults: {{max_agents: {most}}}\n"));
    world.git("add -f .lanelog");
    world.git("commit -qm Limit");
}

#[test]
fn a_task_waits_for_a_desk_and_stays_on_the_board_if_that_cannot_be_made() {
    let world = crowded();
    limit_desks(&world, 4);
    world.go("far", "touch far", &["--bg"]).ok();
    world.release("first");
    world.run(&["wait", "first", "near1", "near2", "near3"]).ok();
    world.run(&["status", "far"]).says("all of the 4 desks");
    world.go("late", "touch late", &["--bg"]).ok();

    world.run(&["stop", "late"]).ok();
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

#[test]
fn sleepers_take_no_desks_from_a_plan_and_notice_a_higher_limit() {
    let world = crowded();
    limit_desks(&world, 5);
    for name in ["far1", "far2"] {
        world.go(name, &format!("touch {name}"), &["--bg"]).ok();
    }
    world.write_plan(&[("planned", "touch planned", "")]);
    world.run_plan(&["--bg"]).ok();
    eventually("the plan's desk", || has_desk(&world, "planned"));
    world.release("first");
    world.run(&["wait", "first", "near1", "near2", "near3", "plan"]).ok();
    world.run(&["status", "far1"]).says("all of the 5 desks");

    limit_desks(&world, 9);
    // The sleepers run this every half minute.
    world.run(&["check-line"]).ok();
    world.run(&["wait", "far1", "far2"]).ok();
}

#[test]
fn a_plan_does_not_keep_an_older_task_from_its_turn() {
    let world = crowded();
    world.go("mine", "hold mine", &["--bg"]).ok();
    // Each plan keeps jobs waiting, all of them younger than the task.
    for plan in ["one", "two", "three"] {
        let tasks = (0..3).map(|n| format!("  {plan}{n}: {{brief: 'do: touch {plan}{n}'}}\n"));
        let text = format!("defaults: {{engine: sh}}\ntasks:\n{}", String::from_iter(tasks));
        write(&world.root.join(format!("{plan}.yaml")), &text);
        world.run(&["plan", "run", &format!("../{plan}.yaml"), "--bg"]).ok();
        eventually("a job of the plan", || {
            world.tasks_of("job.queued").contains(&format!("{plan}0"))
        });
    }
    assert!(!has_desk(&world, "mine"));
    world.run(&["stop", "near3"]).ok();
    eventually("its desk", || has_desk(&world, "mine"));
    for name in ["plan-one", "plan-two", "plan-three", "mine", "near2", "near1", "first"] {
        world.run(&["stop", name]).ok();
    }
}

#[test]
fn a_slow_install_is_not_overtaken_in_its_lane() {
    let world = crowded();
    world.commit("lanes.yaml", "unowned: allow\nlanes:\n  a: {allow: [a/]}\n");
    let setup = world.script("setup", "case $PWD in */slow) hold install ;; esac");
    world.set("wt.setup_command", &json!(["sh", setup]).to_string());
    for name in ["slow", "quick"] {
        let script = format!("mkdir -p a; echo {name} >> a/order");
        world.go(name, &script, &["--bg", "--land", "--lane", "a"]).ok();
    }
    world.release("first");
    world.held("install");
    world.run(&["wait", "first", "near1", "near2", "near3"]).ok();
    assert!(!has_desk(&world, "quick"));
    world.release("install");
    world.run(&["wait", "slow", "quick"]).ok();
    assert_eq!(world.git("show main:a/order"), "slow\nquick");
}

#[test]
fn a_task_that_waits_for_a_lane_leaves_its_slot_to_the_fix_of_the_holder() {
    let world = World::new();
    world.commit("lanes.yaml", "lanes:\n  a: {allow: [a/]}\n");
    world.set("wip.max_writers", "1");
    world.set_gate(
        "if [ -e a/own ] && [ -e moved ] && [ ! -e a/fix ]; then hold landing; false; fi",
    );
    let script = "hold first; mkdir -p a; if [ -e a/own ]; then touch a/fix; fi; touch a/own";
    world.go("first", script, &["--bg", "--land", "--lane", "a"]).ok();
    world.held("first");
    world.commit("moved", "moved");
    world.release("first");
    world.held("landing");

    world.write_plan(&[("second", "mkdir -p a; touch a/second", "")]);
    world.run_plan(&["--bg", "--land"]).ok();
    eventually("its wait", || world.tasks_of("driver.slot_released") == ["second"]);
    world.release("landing");
    world.run(&["wait", "first", "plan"]).ok();
    assert!(world.files_on("main").contains(&"a/second".to_owned()));
}

#[test]
fn work_in_a_lane_that_is_in_use_waits_for_it_and_lands_whole() {
    let world = World::new();
    world.commit("lanes.yaml", "lanes:\n  a: {allow: [a/]}\n  b: {allow: [b/]}\n");
    world
        .go("holder", "hold holder; mkdir a; touch a/one", &["--bg", "--land", "--lane", "a"])
        .ok();
    world.held("holder");
    world.go("both", "mkdir a b; touch a/two b/two", &["--bg", "--land"]).ok();
    eventually("its wait", || world.tasks_of("driver.slot_released") == ["both"]);
    world.release("holder");
    world.run(&["wait", "holder", "both"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "a/one", "a/two", "b/two", "lanes.yaml"]);
    assert_eq!(world.tasks_of("job.queued"), ["holder", "both"]);
}

#[test]
fn work_in_a_lane_that_only_a_person_can_free_waits_for_no_other_task_and_is_kept() {
    let world = World::new();
    world.commit(
        "lanes.yaml",
        "lanes:\n  a: {allow: [a/]}\n  b: {allow: [b/]}\n  c: {allow: [c/]}\n",
    );
    world.go("holder", "mkdir a; touch a/one", &["--lane", "a"]).ok();
    world.go("busy", "hold busy; mkdir c; touch c/one", &["--bg", "--lane", "c"]).ok();
    world.held("busy");
    world.go("both", "mkdir a b; touch a/two b/two", &["--land"]).exits(3);
    world.run(&["status", "both"]).says("once the task that holds the lane has landed");

    world.go("both", "true", &["--land"]).exits(3);
    let status = world.run(&["status", "both", "--json"]).json();
    let brief = read(world.home.join(format!("jobs/{}/brief.md", text(&status["jobs"][1]))));
    assert!(brief.contains("Keep the changes") && !brief.contains("Undo"), "{brief}");
    world.release("busy");
    world.run(&["wait", "busy"]).ok();
}
