use serde_json::json;

use crate::support::*;

#[test]
fn project_keys_are_set_for_the_current_project_from_any_of_its_worktrees() {
    let world = World::new();
    world.worktree("mine");
    world.run(&["-C", "../mine", "config", "set", "land.gate", "make check"]).ok();
    world.run(&["config", "set", "land.gate_timeout_s", "60", "--global"]).ok();
    let land = |dir| world.json(&["config", "show", "land", "-C", dir])["config"].clone();
    assert_eq!(
        (&land(".")["gate"], &land(".")["gate_timeout_s"]),
        (&json!(["make", "check"]), &json!(60))
    );
    assert_eq!(land("..")["gate"], json!(null));
    world.run(&["config", "set", "land.gate", "null"]).ok();
    assert!(!read(world.home.join("config.json")).contains("projects"));
}

#[test]
fn a_mistake_changes_nothing_and_set_can_mend_one() {
    let world = World::new();
    let before = read(world.home.join("config.json"));
    world.run(&["config", "set", "land.gaet", "make"]).exits(2).says("`land.gate`");
    assert_eq!(read(world.home.join("config.json")), before);
    world.configure(json!({"claude": {"max_parallel": "two"}}));
    world.run(&["config", "set", "claude.max_parallel", "2"]).ok();
}

#[test]
fn a_project_is_found_however_its_path_is_spelled() {
    let world = World::new();
    std::os::unix::fs::symlink("shop", world.root.join("link")).unwrap();
    for path in [
        "~/shop".to_owned(),
        format!("{}/", world.repo.display()),
        format!("{}/link", world.root.display()),
    ] {
        world.configure(json!({"projects": {path: {"land": {"target": "next"}}}}));
        assert_eq!(world.json(&["config", "show", "land.target"])["config"], "next");
    }
}

#[test]
fn a_repository_that_moves_stays_one_project_and_never_silently_loses_its_gate() {
    let world = World::new();
    world.set_gate("true");
    world.go("one", "touch one", &["--land"]).ok();
    let moved = world.root.join("moved");
    std::fs::rename(&world.repo, &moved).unwrap();
    let go = || world.go_command("two", "touch two", &["--land"]).current_dir(&moved).ran();
    go().exits(2).says("has moved");
    let config = world.home.join("config.json");
    write(&config, &read(&config).replace("/shop", "/moved"));
    go().ok().says(", gated");
    let landings = world.lanelog(&["land", "log", "--json"]).current_dir(&moved).ran().ok().json();
    assert_eq!(landings["landings"].as_array().unwrap().len(), 2);
}

#[test]
fn with_no_engine_named_the_first_that_is_signed_in_is_taken() {
    let world = World::subscribed(10, 10);
    world.script("claude", "exit 1");
    assert_eq!(world.json(&["run", "Look"])["engine"], "codex");
    world.run(&["config", "set", "routing.intel.primary", "sh"]).ok();
    assert_eq!(world.json(&["run", "Look"])["engine"], "sh");
}
