//! `lanelog undo`, and landings that a person has taken off the target.

use serde_json::{Value, json};

use crate::support::*;

fn with_a_landed_task(flags: &[&str]) -> World {
    let world = World::new();
    world.commit(".gitignore", "dev.db\n");
    world.set_gate("test ! -e needs-a || test -e a.txt");
    let work = "echo a > a.txt; echo a >> README.md; echo rows > dev.db";
    world.go("a", work, &[&["--land"], flags].concat()).ok();
    world
}

#[test]
fn undo_lands_a_gated_revert_and_reopens_the_task_with_all_that_it_had() {
    for flags in [&[][..], &["--keep"]] {
        let world = with_a_landed_task(flags);
        let landed = world.tip("main");
        world.commit("b.txt", "b\n");
        world.run(&["undo", "a", "--reason", "It was too early"]).ok();

        assert_eq!(world.files_on("main"), [".gitignore", "README.md", "b.txt"]);
        let message =
            format!("Revert \"Work on a\"\n\nIt was too early\n\nThis reverts commit {landed}.");
        assert_eq!(world.git("log -1 --format=%B"), message);
        assert_eq!(world.events("task.landed")[1]["proof"], "gated");
        for (file, text) in [("a.txt", "a\n"), ("b.txt", "b\n"), ("dev.db", "rows\n")] {
            assert_eq!(read(world.desk("a").join(file)), text);
        }
        assert!(!world.desk("undo-a").exists());
        world.run(&["undo", "a"]).exits(3);

        let reverted = world.tip("main");
        world.go("a", "echo better > a.txt", &["--land"]).ok();
        assert_eq!(
            world.git(&format!("log --format=%s {reverted}..main")),
            "Work on a",
            "{flags:?}"
        );
        assert_eq!(read(world.repo.join("a.txt")), "better\n");
        let first_job = &world.events("job.queued")[0]["job"];
        world.run(&["blame", "README.md:2"]).ok().says(text(first_job));
        assert_eq!(read(world.repo.join("README.md")), "shop\na\n");

        world.run(&["undo", "a"]).ok();
        assert_eq!(read(world.repo.join("README.md")), "shop\n");
    }
}

#[test]
fn a_revert_that_fails_the_gate_lands_nothing_and_can_be_mended() {
    let world = with_a_landed_task(&[]);
    world.commit("needs-a", "");
    let before = world.tip("main");
    world.run(&["undo", "a"]).exits(5).says("lanelog undo a");
    assert_eq!(world.tip("main"), before);
    assert!(!world.desk("a").exists());

    world.go("undo-a", "rm needs-a", &["--land"]).ok();
    world.run(&["undo", "a"]).ok();
    assert_eq!(read(world.desk("a").join("a.txt")), "a\n");
}

#[test]
fn a_revert_that_conflicts_is_resolved_like_any_task() {
    let world = with_a_landed_task(&[]);
    world.commit("README.md", "shop\na, and more\n");
    world.run(&["undo", "a"]).exits(5).says("conflicts with main in README.md");
    world.go("undo-a", "if grep -q '<<<' README.md; then printf 'shop\\nmore\\n' > README.md; else touch note; fi", &["--land"]).ok();
    world.run(&["undo", "a"]).ok();
    assert_eq!(read(world.repo.join("README.md")), "shop\nmore\n");
    assert_eq!(read(world.desk("a").join("README.md")), "shop\na, and more\n");
}

#[test]
fn work_from_a_persons_own_worktree_is_reopened_at_a_desk_and_their_branch_stays() {
    let world = World::new();
    let mine = world.worktree("mine");
    world.commit_in(&mine, "a.txt", "a\n");
    world.run(&["land", "enqueue", "fix", "--worktree", "../mine"]).ok();
    world.run(&["land", "run"]).ok();
    let tip = world.tip("mine");
    world.run(&["undo", "fix"]).ok();
    assert_eq!(world.files_on("main"), ["README.md"]);
    assert_eq!(world.tip("mine"), tip);
    assert_eq!(read(world.desk("fix").join("a.txt")), "a\n");
}

#[test]
fn a_task_that_has_not_landed_cannot_be_undone() {
    let world = World::new();
    world.go("a", "echo a > a.txt", &[]).ok();
    world.run(&["undo", "a"]).exits(3).says("a has no landing to undo");
}

fn taken_off(world: &World) -> Value {
    world.json(&["board"])["landed"][0]["taken_off"].clone()
}

#[test]
fn the_board_notices_a_landing_that_a_person_has_taken_off_and_undo_reopens_it() {
    for takes_it_off in
        ["reset -q --hard HEAD~2", "rebase -q --onto HEAD~2 HEAD~", "revert --no-edit HEAD~"]
    {
        let world = with_a_landed_task(&[]);
        world.commit("b.txt", "b\n");
        assert_eq!(taken_off(&world), json!(false));
        world.git(takes_it_off);
        assert_eq!(taken_off(&world), json!(true), "{takes_it_off}");
        world.run(&["board"]).ok().says("a was taken off main; to open it again: lanelog undo a");

        world.run(&["status", "a"]).says("taken off main").says("lanelog undo a");
        world.run(&["go", "--name", "a", "--land"]).exits(3).says("lanelog undo a");

        let before = world.tip("main");
        world.run(&["undo", "a"]).ok();
        assert_eq!(world.tip("main"), before);
        assert!(!world.run(&["board"]).ok().stdout.contains("lanelog undo"));
        world.run(&["land", "run", "a"]).ok();
        assert_eq!(read(world.repo.join("a.txt")), "a\n");
    }
}

#[test]
fn a_landing_that_a_person_has_only_reworded_is_still_there() {
    let world = with_a_landed_task(&[]);
    world.git("commit -q --amend -m Better");
    assert_eq!(taken_off(&world), json!(false));
}

#[test]
fn a_task_is_not_reopened_while_its_revert_waits_to_land() {
    let world = with_a_landed_task(&[]);
    write(&world.repo.join("a.txt"), "mine\n");
    world.run(&["undo", "a"]).exits(4).says("once the revert has landed");
    assert!(!world.desk("a").exists());
    world.git("restore a.txt");
    eventually("the revert", || world.events("task.closed").len() == 2);
    world.run(&["undo", "a"]).ok();
    assert_eq!(read(world.desk("a").join("a.txt")), "a\n");
}

#[test]
fn a_name_means_this_projects_task_and_never_undoes_anothers() {
    let world = with_a_landed_task(&[]);
    world.git_in(&world.root, "clone -q shop other");
    let other = world.root.join("other");
    world.lanelog(&["spawn", "--name", "b"]).current_dir(&other).ran().ok();
    world.lanelog(&["undo", "a"]).current_dir(&other).ran().exits(2).says("name it as shop/a");

    world.lanelog(&["spawn", "--name", "a"]).current_dir(&other).ran().ok();
    world.run(&["restore", "a"]).ok();
    assert_eq!(read(world.desk("a").join("dev.db")), "rows\n");
}

#[test]
fn a_revert_passes_the_gate_that_its_task_was_given() {
    let world = World::new();
    world.go("a", "touch a.txt", &["--land", "--gate", "test -e a.txt"]).ok();
    world.run(&["undo", "a"]).exits(5).says("lanelog go --name undo-a --gate COMMAND --land");
    assert_eq!(world.files_on("main"), ["README.md", "a.txt"]);
    world.run(&["go", "--name", "undo-a", "--gate", "true", "--land"]).ok();
    assert_eq!(world.files_on("main"), ["README.md"]);
}

#[test]
fn a_bare_name_moves_no_branch_of_another_repository() {
    let world = World::new();
    world.go("open", "touch open", &[]).ok();
    world.go("done", "touch done", &["--land"]).ok();
    let before = world.tip("main");
    world.git_in(&world.root, "clone -q shop other");
    let other = world.root.join("other");
    let elsewhere =
        |line: &str| world.lanelog(&Vec::from_iter(line.split(' '))).current_dir(&other).ran();
    for line in [
        "land run open",
        "land enqueue open",
        "say open more",
        "undo done",
        "cleanup open --force",
        "exec open -- touch stray",
        "restart open",
        "restore done",
        "resume open --yes",
        "attach open",
        "comment open open:1 Why",
    ] {
        elsewhere(line).exits(2).says("name it as shop/");
    }
    elsewhere("status open").ok().says("ready for review");

    world.go_command("open", "touch mine", &["--land"]).current_dir(&other).ran().ok();
    assert_eq!(elsewhere("status open --json").json()["outcome"], "landed");
    elsewhere("land run open").exits(2).says("no longer open");
    assert_eq!(world.tip("main"), before);
    elsewhere("land run shop/open").ok();
    world.run(&["cleanup", "open"]).ok();
    let nowhere = world.lanelog(&["status", "open"]).current_dir(&world.root).ran();
    nowhere.exits(2).says("name one: other/open, shop/open");
}
