//! What a run of the gate proves, and what it may not change.

use crate::support::*;

#[test]
fn the_flag_adds_to_the_projects_gate_and_stays_with_the_task() {
    let world = World::new();
    world.set_gate("test -f project");
    world.go("a", "touch own", &["--gate", "test -f own", "--fix", "0"]).exits(5);
    world.go("b", "touch project", &["--gate", "test -f own", "--fix", "0"]).exits(5);
    world.run(&["land", "run", "b"]).exits(5).says("`test -f own` exited with 1");
    assert_eq!(world.files_on("main").len(), 1);
}

#[test]
fn a_pass_counts_only_for_the_commands_that_passed() {
    let world = World::new();
    world.go("tea", "touch tea", &["--gate", "true"]).ok();
    world.set_gate("exit 1");
    world.run(&["land", "run", "tea"]).exits(5);
}

#[test]
fn placeholders_and_variables_reach_the_gate_as_single_words() {
    let world = World::new();
    let gate =
        world.script("gate", r#"printf '%s\n' "$@" "$LANELOG_LAND_HEAD" > "$HOME/out/seen""#);
    world
        .run(&[
            "config",
            "set",
            "land.gate",
            &format!("sh {gate} 'x {{slug}}' {{target}} {{worktree}}"),
        ])
        .ok();
    world.go("tea", "touch tea", &[]).ok();
    let checkout = world.root.join("shop.gates/1/shop");
    let expected = format!("x tea\nmain\n{}\n{}\n", checkout.display(), world.tip("lanelog/tea"));
    assert_eq!(read(world.out("seen")), expected);
}

#[test]
fn a_file_that_would_not_land_cannot_make_the_gate_pass() {
    let world = World::new();
    world.set_gate("test -f helper || test $(ls | wc -l) = 1");
    let mine = world.worktree("mine");
    world.commit_in(&mine, "feature", "");
    write(&mine.join("helper"), "untracked");
    world
        .run(&["land", "enqueue", "mine", "--worktree", "../mine"])
        .ok()
        .says("not committed: helper");
    world.run(&["land", "run"]).exits(5);
    assert_eq!(read(mine.join("helper")), "untracked");

    // A file that only this user's own ignore rules hide does not count either.
    write(&world.root.join(".config/git/ignore"), "helper\n");
    world.go("tea", "touch tea helper", &["--land", "--fix", "0"]).exits(5);
    assert_eq!(world.files_on("main").len(), 1);
    assert!(!world.git("worktree list").contains(".gate-"));
}

#[test]
fn a_gate_that_changes_the_tree_passes_nothing() {
    let world = World::new();
    world.set_gate("echo x >> README.md");
    let go = world.go("tea", "touch tea", &["--land", "--fix", "0"]);
    go.exits(5).says("changed tracked files: README.md");
    assert_eq!(world.files_on("main").len(), 1);
}

#[test]
fn a_gate_that_moves_head_passes_nothing() {
    let world = World::new();
    // Only an unconfined gate can commit.
    world.set("sandbox.mode", "off");
    world.set_gate("git commit -q --allow-empty -m x");
    world.go("tea", "touch tea", &["--land", "--fix", "0"]).exits(5).says("moved HEAD");
    assert_eq!(world.files_on("main").len(), 1);
}

#[test]
fn litter_goes_to_the_evidence_and_is_never_committed() {
    let world = World::new();
    world.set_gate("mkdir -p out && echo report > out/report; test -f second");
    world
        .go("tea", "test -f first && touch second; touch first", &["--land"])
        .ok()
        .says("out/ appeared during a check");
    assert_eq!(world.files_on("main"), ["README.md", "first", "second"]);
    let task = &world.events("task.opened")[0]["task_id"];
    assert_eq!(
        read(world.home.join("tasks").join(text(task)).join("gate-1/litter/out/report")),
        "report\n"
    );
}

#[test]
fn a_hung_gate_is_ended() {
    let world = World::new();
    world.set_gate("hold gate");
    world.run(&["config", "set", "land.gate_timeout_s", "2"]).ok();
    world.go("tea", "touch tea", &["--land", "--fix", "0"]).exits(5).says("gate_timeout_s");
    assert!(!is_alive(world.held("gate")));
}

#[test]
fn require_gate_refuses_before_any_work() {
    let world = World::new();
    world.run(&["config", "set", "land.require_gate", "true"]).ok();
    world.go("tea", "touch tea", &[]).exits(3).says("gate_required");
}

#[test]
fn a_gates_edit_is_saved_and_undone_so_that_no_fix_commits_it() {
    let world = World::new();
    world.set_gate("grep -q gate README.md || echo gate >> README.md");
    world.go("tea", "touch tea", &["--land"]).exits(5);
    assert_eq!(world.git("show lanelog/tea:README.md"), "shop");
    let task = world.home.join("tasks").join(text(&world.events("task.opened")[0]["task_id"]));
    assert_eq!(read(task.join("gate-1/changed/README.md")), "shop\ngate\n");
}
