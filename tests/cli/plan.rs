//! Plans: order, lanes, stacks, and running one again.

use serde_json::json;

use crate::support::*;

pub fn with_lanes(lanes: &str) -> World {
    let world = World::new();
    let lanes: String = lanes.split(' ').map(|it| format!("  {it}: {{allow: {it}*}}\n")).collect();
    world.commit(
        "lanes.yaml",
        &format!("lanes:\n{lanes}shared:\n  notes: {{mode: open, paths: notes}}\n"),
    );
    world
}

#[test]
fn a_plan_is_shown_run_and_never_redone_and_an_edit_adds_its_new_tasks() {
    let world = with_lanes("x y");
    let mut tasks = vec![
        ("docs", "touch x-docs", "lane: x"),
        ("schema", "touch x-schema", "lane: x"),
        ("cart", "cp x-schema y-cart", "lane: y, after: schema"),
    ];
    world.write_plan(&tasks);
    let show = |flags: &[&str]| {
        world.transcript(&world.run(&[&["plan", "show", "../plan.yaml"], flags].concat()))
    };
    insta::assert_snapshot!("forecast", show(&[]) + "\n" + &show(&["--mermaid"]));
    assert!(!world.home.join("ledger").exists());
    insta::assert_snapshot!("landed", world.transcript(&world.run_plan(&["--land"])));
    world.assert_nothing_is_left();

    world.run_plan(&["--land"]).ok();
    tasks.push(("late", "cp y-cart y-late", "after: cart"));
    tasks[0].1 = "touch x-other";
    world.write_plan(&tasks);
    world.run_plan(&["--land"]).ok().says("new work needs a new task");
    assert_eq!(
        (world.events("job.queued").len(), world.files_on("main")[2..].join(" ")),
        (4, "x-docs x-schema y-cart y-late".into())
    );
    assert_eq!(world.json(&["board"])["plans"], json!([]));
}

#[test]
fn the_longest_chain_goes_first_within_max_parallel() {
    let world = World::new();
    let script =
        |key| format!("mkdir $HOME/out/busy && echo {key} >> order && rmdir $HOME/out/busy");
    let tasks = [("x", ""), ("c", "after: b"), ("b", "after: a"), ("a", ""), ("y", "")];
    world.write_plan(
        &tasks.map(|(key, rest)| (key.to_owned(), script(key), format!("fix: 0, {rest}"))),
    );
    world.run_plan(&["--land", "--max-parallel", "1"]).ok();
    assert!(read(world.repo.join("order")).starts_with("a\nb\nx\n"));
}

#[test]
fn a_task_that_waits_holds_up_no_other() {
    let world = with_lanes("x y");
    world.set("wip.max_writers", "2");
    world.write_plan(&[
        ("a", "hold a; touch xa", "lane: x"),
        ("b", "touch xb", "lane: x"),
        ("c", "touch xc", "after: b"),
        ("d", "touch yd", "lane: y"),
    ]);
    world.spawn("mine", &["--lane", "x"]);
    world.run_plan(&["--land"]).exits(4).says("to land or park mine, which holds lane x");
    assert_eq!(world.plan_states(), "a waits_on_you, b waits_on_you, c waiting, d landed");
    world.run(&["cleanup", "mine"]).ok();
    world.release("a");
    world.run_plan(&["--land"]).ok();
}

#[test]
fn a_failure_blocks_only_its_dependants_and_is_retried_only_when_asked() {
    let world = World::new();
    world.set_gate("test ! -e red");
    let mut tasks = [
        ("bad", "touch red", "fix: 0"),
        ("next", "touch n", "after: bad"),
        ("last", "touch l", "after: next"),
        ("fine", "touch f", ""),
    ];
    world.write_plan(&tasks);
    insta::assert_snapshot!("failed", world.transcript(&world.run_plan(&["--land"])));
    tasks[0].1 = "mv red green";
    world.write_plan(&tasks);
    world.run_plan(&["--land"]).exits(5);
    assert_eq!(world.events("job.queued").len(), 2);
    world.run(&["board"]).ok().says("1 of 4 tasks failed");
    let done = world.run_plan(&["--land", "--retry", "--json"]).ok().json();
    assert_eq!((&done["summary"]["landed"], &done["usage"]["jobs"]), (&json!(4), &json!(5)));
}

fn diamond() -> World {
    let world = with_lanes("x y z");
    world.write_plan(&[
        ("base", "echo 1 > x", "lane: x"),
        ("left", "echo 2 > x", "lane: x, after: base"),
        ("right", "cp x y", "lane: y, after: base"),
        ("top", "cat x y > z", "lane: z, after: [base, left, right]"),
    ]);
    world.run_plan(&[]).ok().says("4 in review");
    world
}

#[test]
fn without_land_tasks_are_stacked_judged_on_their_own_changes_and_land_later_in_order() {
    let (world, files) = (diamond(), |it: serde_json::Value| it["files"].as_array().unwrap().len());
    assert_eq!(
        (world.files_on("main").len(), read(world.desk("top").join("z"))),
        (2, "2\n1\n".into())
    );
    assert_eq!(files(world.json(&["diff", "top"])), 1);
    assert_eq!(files(world.json(&["land", "card", "top"])), 1);
    world.run(&["validate", "top"]).ok();
    world.run(&["land", "run", "left"]).exits(3).says("stacked on base");
    world.run(&["go", "--name", "top", "--land"]).exits(3);
    world.run(&["pr", "top"]).exits(3).says("stacked on");
    world.run(&["status", "left"]).ok().says("stacked  on base");

    // The lane passes back down the stack for this, and the target moves under all of them.
    world.go("base", "echo more > x2", &[]).ok();
    world.commit("notes", "moved\n");
    world.run(&["land", "run", "base"]).ok();
    world.run_plan(&["--land"]).ok();
    assert_eq!(
        (read(world.repo.join("z")), read(world.repo.join("x2"))),
        ("2\n1\n".into(), "more\n".into())
    );
    assert_eq!(
        (world.git("rev-list --merges main"), world.git("rev-list --count main")),
        ("".into(), "7".into())
    );
}

#[test]
fn a_stack_lands_as_one_batch_and_not_past_a_task_that_bounces() {
    let world = diamond();
    let enqueue =
        |names: &[&str]| names.iter().for_each(|it| drop(world.run(&["land", "enqueue", it]).ok()));
    enqueue(&["base", "left", "right", "top"]);
    world.set_gate("test ! -e y");
    world.run(&["land", "run", "--all"]).says("stacked on right");
    assert_eq!(world.tasks_of("task.landed"), ["base", "left"]);
    world.set_gate("true");
    enqueue(&["right", "top"]);
    world.run(&["land", "run", "--all"]).ok();
    assert_eq!(world.git("rev-list --count main"), "6");
}

#[test]
fn a_lane_held_in_review_waits_on_you_and_dependencies_that_conflict_fail_their_task() {
    let world = with_lanes("x y");
    world.write_plan(&[("a", "touch xa", "lane: x"), ("b", "touch xb", "lane: x")]);
    insta::assert_snapshot!("waits_on_you", world.transcript(&world.run_plan(&[])));
    world.run_plan(&["--land"]).ok();

    world.write_plan(&[
        ("c", "echo c > notes", "lane: x"),
        ("d", "echo d > notes", "lane: y"),
        ("e", "touch e", "after: [c, d]"),
    ]);
    world.run_plan(&[]).exits(5).says("conflicts with its other dependencies, in notes");
}

#[test]
fn nothing_starts_if_the_file_has_a_mistake_a_name_is_taken_or_an_engine_is_absent() {
    let world = World::new();
    world.spawn("mine", &[]);
    world.git("branch lanelog/old");
    for (key, rest, exit, why) in [
        ("a", "after: a", 2, "plan.yaml:4:"),
        ("mine", "", 3, "another open task"),
        ("old", "", 3, "exists already"),
        ("plan", "", 3, "the plan itself"),
        ("a", "engine: codex", 3, "a: no engine is ready"),
    ] {
        world.write_plan(&[("fine", "touch f", ""), (key, "touch a", rest)]);
        world.run_plan(&[]).exits(exit).says(why);
    }
    world.run(&["plan", "run", "/dev/zero"]).exits(2);
    world.run(&["plan", "show", "nothing"]).exits(2);
    world.run(&["plan", "stop"]).exits(2);
    assert_eq!(world.tasks_of("task.opened"), ["mine"]);
}

#[test]
fn a_plan_waits_for_room_for_a_desk() {
    let world = World::new();
    world.commit(".lanelog/config.yaml", "defaults: {max_agents: 1}\n");
    world.write_plan(&[("a", "touch a", ""), ("b", "touch b", ""), ("c", "touch c", "")]);
    world.run_plan(&[]).exits(4).says("land or clean up");
    world.run_plan(&["--land"]).ok();
}

#[test]
fn divide_writes_a_plan_whose_edges_and_briefs_are_the_tickets() {
    let world = with_lanes("x y");
    world.commit(".lanelog/config.yaml", "intake: {folder: tickets}\n");
    world.set("routing.code.primary", "sh");
    world.commit(
        "tickets/1.md",
        "# One: {a}\n\n## Lane\nx\n\n## How\n\t\u{1b}odd\ndo: touch x1\nNot blocked by #2.",
    );
    world.commit(
        "tickets/2.md",
        "# Two\n\nBlocked by #3, #1 and #9.\n\n## Paths\ny2.txt\n\n## How\ndo: cat x1 x3 > y2.txt",
    );
    world.commit("tickets/3.md", "# Three\n\n**Depends on:**\n- #1\n\ndo: cp x1 x3");
    world.run(&["divide", "--plan", "../plan.yaml"]).ok().says("3 tasks in 3 steps");
    insta::assert_snapshot!("from_tickets", read(world.root.join("plan.yaml")));
    world.run_plan(&["--land"]).ok();

    write(&world.root.join("plan.yaml"), "# mine\n");
    world.run(&["divide", "--plan", "../plan.yaml"]).exits(3).says("--force");
    world.run(&["divide", "--plan", "../plan.yaml", "--force"]).ok().says("3 landed");
}

#[test]
fn a_task_that_is_discarded_blocks_its_stack_until_it_is_restored() {
    let world = diamond();
    world.run(&["cleanup", "base", "--force"]).ok();
    world.run(&["land", "run", "left"]).exits(3).says("lanelog restore base");
    assert_eq!(world.plan_states(), "base failed, left blocked, right blocked, top blocked");
    world.run(&["restore", "base"]).ok();
    world.run_plan(&["--land"]).ok().says("4 landed");
    assert_eq!(world.events("job.queued").len(), 4);
}

#[test]
fn tasks_with_no_lane_take_turns_at_one_that_both_touch() {
    let world = with_lanes("x y");
    world.set_gate("test ! -e xa -o -e xb || hold gate");
    world.write_plan(&[("a", "touch xa", ""), ("b", "hold b; touch xb yb", "")]);
    world.run_plan(&["--land", "--bg", "--name", "Sprint 3"]).ok();
    world.held("gate");
    world.release("b");
    eventually("b's verdict", || world.events("task.validated").len() > 1);
    world.release("gate");
    world.run(&["wait", "plan-sprint-3"]).ok();
    assert_eq!(
        (world.files_on("main")[2..].join(" "), world.events("job.queued").len()),
        ("xa xb yb".into(), 2)
    );
    world.run(&["plan", "show", "../plan.yaml"]).ok().says("plan-sprint-3  landed");

    world.write_plan(&[("c", "touch xc", ""), ("d", "touch xd", "")]);
    world.run_plan(&[]).exits(4).says("holds lane x");
    world.run_plan(&["--land"]).ok();
}
