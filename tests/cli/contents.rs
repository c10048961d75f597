//! A commit holds the work and nothing else, and what it leaves out is not lost.

use std::fs;

use serde_json::json;

use crate::support::*;

/// Writes something in the shape of a private key to its standard output.
const KEY: &str =
    r"printf -- '-----BEGIN %s-----\n%064d\n-----END %s-----\n' 'PRIVATE KEY' 0 'PRIVATE KEY'";

fn permit(world: &World, task: &str, path: &str) -> Ran {
    world.run(&["land", "run", task, "--permit", path, "--reason", "Meant"])
}

#[test]
fn what_is_no_part_of_the_work_is_named_and_stays_at_the_desk() {
    let world = World::new();
    let work = format!(
        "touch tea .env.example; echo A=1 > .env.local; {KEY} > deploy.pem; ln -s /usr/bin/env python; cp /bin/true shop.test; \
         mkdir -p venv/bin .pnpm-store/v10; touch venv/pyvenv.cfg venv/bin/pip .pnpm-store/v10/index"
    );
    let go = world.go("tea", &work, &["--land"]).ok().json();
    assert_eq!(world.files_on("main"), [".env.example", "README.md", "tea"]);
    let mut left_out: Vec<(&str, &str)> = go["left_out"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (text(&it["path"]), text(&it["reason"])))
        .collect();
    left_out.sort_unstable();
    let expected = [
        (".env.local", "env_file"),
        (".pnpm-store", "package_store"),
        ("deploy.pem", "private_key"),
        ("python", "machine_only"),
        ("shop.test", "machine_only"),
        ("venv", "virtualenv"),
    ];
    assert_eq!(left_out, expected);
    assert_eq!(read(world.desk("tea").join(".env.local")), "A=1\n");
    world.run(&["cleanup", "tea"]).exits(3);

    permit(&world, "tea", "deploy.pem").ok();
    assert_eq!(world.files_on("main"), [".env.example", "README.md", "deploy.pem", "tea"]);
}

#[test]
fn a_cache_does_not_keep_the_desk() {
    let world = World::new();
    world.go("tea", "mkdir __pycache__; touch tea __pycache__/a.pyc", &["--land"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "tea"]);
    world.assert_nothing_is_left();
}

#[test]
fn what_only_the_setup_command_changed_is_not_committed() {
    let world = World::new();
    world.set("wt.setup_command", "echo local > settings.ini; echo local > edited.ini");
    world.go("tea", "touch tea; echo more >> edited.ini", &[]).ok();
    assert_eq!(world.files_on("lanelog/tea"), ["README.md", "edited.ini", "tea"]);
}

#[test]
fn a_file_too_large_to_push_holds_the_work_and_never_enters_git() {
    let world = World::new();
    let go = world.go("tea", "touch tea; truncate -s 200M dump.bin", &["--land"]).exits(3).json();
    assert_eq!(go["outcome"], json!("held"));
    assert_eq!(go["held"], json!(["dump.bin"]));
    assert_eq!(world.files_on("lanelog/tea"), ["README.md", "tea"]);
    world.run(&["land", "run", "tea"]).exits(3).says("dump.bin");

    fs::remove_file(world.desk("tea").join("dump.bin")).unwrap();
    world.run(&["land", "run", "tea"]).ok();
}

#[test]
fn a_key_in_a_source_file_holds_the_work() {
    let world = World::new();
    world
        .go("tea", &format!("touch tea; {KEY} >> README.md"), &["--land"])
        .exits(3)
        .says("README.md");
    assert_eq!(world.git("show lanelog/tea:README.md"), "shop");
    permit(&world, "tea", "README.md").ok();
    assert!(world.git("show main:README.md").contains("PRIVATE KEY"));
}

#[test]
fn hundreds_of_new_files_are_held_but_may_be_moved() {
    let world = World::new();
    let go = world.go("tea", "mkdir made; cd made; seq 300 | xargs touch", &["--land"]).exits(3);
    assert_eq!(go.says("it adds 300 files").json()["held"], json!(["made"]));
    permit(&world, "tea", "made").ok();
    world.go("move", "mv made moved", &["--land"]).ok();
}

#[test]
fn an_edit_inside_a_submodule_is_held_and_kept() {
    let world = World::new();
    world.git_in(&world.root, "init -q -b main lib");
    world.commit_in(&world.root.join("lib"), "code", "old\n");
    world.git("-c protocol.file.allow=always submodule add -q ../lib lib");
    world.git("commit -qm Submodule");
    let go = world.go("tea", "touch tea; echo new > lib/code", &["--land"]).exits(3);
    assert_eq!(go.says("inside the submodule lib").json()["held"], json!(["lib"]));
    permit(&world, "tea", "lib").ok();
    assert!(world.files_on("main").contains(&"tea".to_owned()));
    assert_eq!(read(world.desk("tea").join("lib/code")), "new\n");
}

#[test]
fn a_new_file_outside_a_sparse_checkout_is_committed() {
    let world = World::new();
    world.commit("app/main", "");
    world.commit("docs/old.md", "");
    world.git("sparse-checkout set app");
    world.set_gate("test -f docs/old.md");
    world.go("tea", "mkdir -p docs; touch docs/new.md", &["--land"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "app/main", "docs/new.md", "docs/old.md"]);
    world.assert_nothing_is_left();
}

#[test]
fn a_permit_for_a_folder_lets_no_secret_in() {
    let world = World::new();
    let work = "mkdir web; cd web; seq 300 | xargs touch; echo A=1 > .env.local";
    world.go("tea", work, &["--land"]).exits(3);
    permit(&world, "tea", "web").ok();
    assert_eq!(world.files_on("main").len(), 301);
    assert!(world.desk("tea").join("web/.env.local").exists());
}

#[test]
fn a_tracked_key_or_env_file_may_be_moved() {
    let world = World::new();
    world.commit(".env.test", "A=1\n");
    world.commit("old.pem", &world.command("sh").args(["-c", KEY]).ran().ok().stdout);
    let work = "mkdir web; mv .env.test web; echo B=2 >> web/.env.test; mv old.pem new.pem";
    world.go("tea", work, &["--land"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "new.pem", "web/.env.test"]);
}

#[test]
fn a_fixture_that_looks_like_a_cache_can_be_permitted() {
    let world = World::new();
    let go = world.go("tea", "mkdir demo.egg-info; touch tea demo.egg-info/PKG-INFO", &[]);
    go.ok().says("lanelog land run tea --permit PATH");
    permit(&world, "tea", "demo.egg-info").ok();
    assert_eq!(world.files_on("main"), ["README.md", "demo.egg-info/PKG-INFO", "tea"]);
}
