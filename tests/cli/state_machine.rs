//! A task's rules live in the ledger: they hold across a change of config, a late commit and a crash.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

/// The engine `critic` takes the reviews, by running `body`.
fn with_critic(body: &str) -> World {
    let world = World::new();
    world.set("engines.critic.command", &format!("sh {}", world.script("critic", body)));
    world.set("routing.review.primary", "critic");
    world
}

fn crash_at(world: &World, point: &str) {
    write(&world.root.join("crash").join(point), "");
}

#[test]
fn a_go_that_began_under_an_older_gate_lands_other_work_by_the_new_one() {
    let world = World::new();
    world.set("land.gate", "true");
    world.go("red", "touch broken", &[]).ok();
    let green = world.go_command("green", "hold green; touch tea", &["--land"]).spawn().unwrap();
    world.held("green");

    world.set("land.gate", "test ! -e broken");
    world.run(&["land", "enqueue", "red"]).ok();
    world.release("green");

    green.ran().ok();
    assert_eq!(world.files_on("main"), ["README.md", "tea"]);
    assert_eq!(world.json(&["land", "status"])["queue"], json!([]));
    assert_eq!(world.run(&["status", "red", "--json"]).json()["outcome"], "gate_failed");
}

#[test]
fn an_entry_that_was_queued_under_a_gate_does_not_land_without_one() {
    let world = World::new();
    world.set("land.gate", "true");
    world.go("tea", "touch tea", &[]).ok();
    world.run(&["land", "enqueue", "tea"]).ok();
    world.set("land.gate", "null");

    world.run(&["land", "run"]).exits(5).says("lanelog land run tea");
    assert_eq!(world.files_on("main"), ["README.md"]);
    world.run(&["land", "run", "tea"]).ok();
}

#[test]
fn a_commit_made_during_the_review_is_reviewed_before_it_lands() {
    let world = with_critic(
        "if grep -q poison; then echo VERDICT: BLOCK; else hold review; echo VERDICT: PASS; fi",
    );
    let go = world
        .go_command("tea", "touch tea", &["--review", "--land", "--fix", "0"])
        .spawn()
        .unwrap();
    world.held("review");
    world.commit_in(&world.desk("tea"), "late", "poison\n");
    world.release("review");

    go.ran().exits(5);
    assert_eq!(world.events("review.requested")[1]["commit"], world.tip("lanelog/tea"));
    assert_eq!(world.files_on("main"), ["README.md"]);
}

#[test]
fn the_fix_allowance_survives_the_death_of_the_driver() {
    let world = World::new();
    world.set("land.gate", "test ! -e broken");
    let script = "if test -e broken; then hold fix; fi; echo $$ >> broken";
    let go = world.go_command("tea", script, &["--land", "--fix", "1"]).spawn().unwrap();
    world.held("fix");
    signal(go.id(), Signal::SIGKILL);
    go.ran();

    world.run(&["repair"]).ok();
    world.release("fix");
    world.run(&["wait", "tea"]).exits(5);
    assert_eq!(world.events("job.queued").len(), 2);
}

#[test]
fn a_crash_before_the_conflict_is_checked_out_wastes_no_job() {
    let world = World::new();
    let script =
        "if grep -q coffee README.md; then echo both > README.md; else echo tea > README.md; fi";
    world.go("tea", script, &[]).ok();
    world.commit("README.md", "coffee\n");
    crash_at(&world, "after conflict.opened");
    world.run(&["go", "--name", "tea", "--land"]).exits(-1);

    world.run(&["repair"]).ok();
    world.run(&["wait", "tea"]).ok();
    assert_eq!(read(world.repo.join("README.md")), "both\n");
    assert_eq!(world.events("job.queued").len(), 2);
}

#[test]
fn a_crash_at_either_end_of_a_review_wastes_no_job() {
    for point in ["before review.requested", "after review.requested", "before review.finished"] {
        let world = with_critic("echo VERDICT: PASS");
        crash_at(&world, point);
        world.go_command("tea", "touch tea", &["--review", "--land"]).ran().exits(-1);

        world.run(&["repair"]).ok();
        world.run(&["wait", "tea"]).ok();
        assert_eq!(world.events("job.queued").len(), 2, "{point}");
    }
}

#[test]
fn whoever_lands_the_work_of_a_dead_driver_clears_its_desk() {
    let world = World::new();
    crash_at(&world, "after landing.enqueued");
    world.go_command("tea", "touch tea", &["--land"]).ran().exits(-1);

    world.run(&["land", "run"]).ok();
    world.assert_nothing_is_left();
}

#[test]
fn repair_clears_the_desk_if_that_process_dies_too() {
    let world = World::new();
    crash_at(&world, "after landing.enqueued");
    world.go_command("tea", "touch tea", &["--land"]).ran().exits(-1);
    crash_at(&world, "after task.landed");
    world.run(&["land", "run"]).exits(-1);

    world.run(&["repair"]).ok().says("tea has landed");
    world.run(&["wait", "tea"]).ok();
    world.assert_nothing_is_left();
}

fn with_capability_gate(rating: &str) -> World {
    let world = World::new();
    let card = json!({"seat": "JR1", "capabilities": {"migrations": rating}});
    world.commit("lanes.yaml", "lanes:\n  a: {allow: a/}\n");
    world.commit(
        ".lanelog/config.yaml",
        "capability_gates:\n  migrations: {paths: a/migrations/}\n",
    );
    world.commit(".lanelog/capabilities/JR1.json", &card.to_string());
    world
}

const MIGRATE: &str = "mkdir -p a/migrations; touch a/migrations/1.sql";

#[test]
fn work_that_no_seat_may_do_is_held_for_a_person() {
    let world = with_capability_gate("unavailable");
    let go = world.go("tea", MIGRATE, &["--land"]).exits(3).json();
    assert_eq!(go["outcome"], "held");
    assert_eq!(go["held"], json!(["a/migrations/1.sql"]));
    world.run(&["land", "run", "tea"]).exits(3);
    world.run(&["land", "run", "tea", "--permit", "a/migrations", "--reason", "I read it"]).ok();
}

#[test]
fn work_that_some_seat_may_do_lands_with_no_seat_named() {
    with_capability_gate("native").go("tea", MIGRATE, &["--land"]).ok();
}

#[test]
fn paths_that_another_task_holds_are_closed_even_with_no_policy() {
    let world = World::new();
    world.go("first", "mkdir a; touch a/first", &["--allow", "a/**"]).ok();

    let go = world.go("second", "mkdir a; touch a/new", &["--land", "--fix", "0"]);
    go.exits(3).says("the task first holds `a/**`");
    world.run(&["land", "run", "second"]).exits(3);
    world.go("elsewhere", "touch b", &["--land"]).ok();

    world.run(&["land", "run", "first"]).ok();
    world.run(&["land", "run", "second"]).ok();
}

#[test]
fn a_debug_trace_shows_steps_programs_and_records() {
    let world = World::new();
    let go = world.go_command("tea", "touch tea", &["--land"]).env("LANELOG_LOG", "debug").ran();
    go.ok()
        .says("the next step of tea is Enqueue")
        .says("merge-base")
        .says(r#""type":"task.landed""#);
}

#[test]
fn repair_lands_nothing_that_was_committed_after_the_entry() {
    let world = World::new();
    crash_at(&world, "after landing.enqueued");
    world.go_command("tea", "touch tea", &["--land"]).ran().exits(-1);
    world.commit_in(&world.desk("tea"), "experiment", "not for main\n");
    world.run(&["land", "run"]).ok();

    world.run(&["repair"]).ok().says("Nothing needs repair");
    assert!(world.desk("tea").join("experiment").exists());
    assert_eq!(world.files_on("main"), ["README.md", "tea"]);
}

#[test]
fn feedback_reaches_a_worker_after_a_person_has_resolved_the_conflict() {
    let world = World::new();
    world.go("tea", "grep -q '<<<<' README.md || echo tea > README.md", &[]).ok();
    world.commit("README.md", "coffee\n");
    world.run(&["go", "--name", "tea", "--land"]).exits(5);
    world.git_in(&world.desk("tea"), "reset -q --hard main");
    world.commit_in(&world.desk("tea"), "README.md", "both\n");

    world.go("tea", "touch cup", &["--land"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "cup"]);
}

#[test]
fn a_fix_that_could_not_start_does_not_overwrite_a_persons_own() {
    let world = World::new();
    let engine = world.script("vanishing", "hold work; echo bad > tea");
    world.set("engines.sh.command", &engine);
    let go =
        world.go_command("tea", "", &["--gate", "grep -q good tea", "--land"]).spawn().unwrap();
    world.held("work");
    std::fs::remove_file(engine).unwrap();
    world.release("work");
    go.ran().exits(3);

    world.commit_in(&world.desk("tea"), "tea", "good\n");
    world.run(&["go", "--name", "tea", "--land"]).ok();
    assert_eq!(world.events("job.queued").len(), 1);
}

#[test]
fn work_waits_in_the_queue_while_the_config_cannot_be_read() {
    let world = World::new();
    let config = world.home.join("config.json");
    let sound = read(&config);
    let go = world.go_command("tea", "hold work; touch tea", &["--land"]).spawn().unwrap();
    world.held("work");
    write(&config, "{,}");
    world.release("work");
    go.ran().exits(4).says("bad config");

    write(&config, &sound);
    world.run(&["land", "run"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "tea"]);
}

#[test]
fn land_run_fix_sends_a_worker_even_if_a_dead_driver_used_every_round() {
    let world = World::new();
    let script = "if test -e clash; then rm clash; elif test -e broken; then rm broken; else touch tea broken; fi";
    world.set_gate("test ! -e broken && ! { test -e clash && test -e tea; }");
    crash_at(&world, "after landing.enqueued");
    world.go_command("tea", script, &["--land"]).ran().exits(-1);
    world.commit("clash", "");

    world.run(&["land", "run", "--fix"]).exits(5);
    world.run(&["wait", "tea"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "tea"]);
}

#[test]
fn a_target_that_is_renamed_under_a_task_is_named_with_the_way_back() {
    let world = World::new();
    let go = world.go_command("tea", "hold work; touch tea", &["--land"]).spawn().unwrap();
    world.held("work");
    world.git("branch -m main trunk");
    world.release("work");
    go.ran().exits(2).says("git reflog");
}
