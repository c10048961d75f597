//! Each kind of bad input gets one clear message with the next step, the right exit code, and nothing half made.

use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use serde_json::json;

use crate::support::*;

#[track_caller]
fn refused(world: &World, command: &mut Command, exit: i32, code: &str, hint: &str) {
    let error = command.arg("--json").ran().exits(exit).json()["error"].clone();
    assert_eq!(text(&error["code"]), code, "{error}");
    assert!(text(&error["hint"]).contains(hint), "{error}");
    for made in [world.home.join("ledger"), world.home.join("jobs"), world.root.join("shop.desks")]
    {
        assert!(!made.exists(), "{}", made.display());
    }
}

fn go(world: &World) -> Command {
    world.go_command("tea", "touch tea", &[])
}

#[test]
fn no_repository_no_commits_and_no_identity() {
    let world = World::without_commits();
    refused(&world, go(&world).current_dir(&world.root), 2, "no_repository", "git init");
    refused(&world, &mut go(&world), 2, "no_commits", "git commit");
    refused(
        &world,
        &mut world.lanelog(&["run", "Look", "--engine", "sh"]),
        2,
        "no_commits",
        "git commit",
    );
    world.commit("README.md", "");
    write(&world.root.join(".gitconfig"), "[user]\nuseConfigOnly = true\n");
    refused(&world, &mut go(&world), 2, "no_identity", "git config --global user.name");
}

#[test]
fn no_engine_installed_or_signed_in() {
    let world = World::new();
    let go = |flags: &[&str]| world.lanelog(&[&["go", "Add tea"], flags].concat());
    refused(&world, &mut go(&[]), 3, "no_engine", "lanelog demo");
    world.script("claude", "exit 1");
    refused(&world, &mut go(&["--engine", "claude"]), 3, "no_engine", "claude auth login");
    refused(&world, &mut go(&["--engine", "aider"]), 2, "usage", "engines.aider.command");
    world.run(&["config", "set", "engines.aider.command", "no-such-program"]).ok();
    refused(&world, &mut go(&["--engine", "aider"]), 3, "no_engine", "install it");
}

#[test]
fn a_brief_that_is_not_text() {
    let world = World::new();
    let go = || world.lanelog(&["go", "--engine", "sh"]);
    refused(&world, &mut go(), 2, "bad_brief", "lanelog go");
    refused(&world, go().arg(" \n"), 2, "bad_brief", "say what to do");
    refused(&world, go().arg(std::ffi::OsStr::from_bytes(b"caf\xe9")), 2, "bad_brief", "UTF-8");
    refused(&world, go().args(["--brief", "missing.md"]), 2, "bad_brief", "takes a file");
    refused(&world, go().args(["--brief", "/dev/zero"]), 2, "bad_brief", "in a file");
}

#[test]
fn broken_config() {
    let world = World::new();
    refused(
        &world,
        go(&world).env("LANELOG_CONFIG", "missing.json"),
        2,
        "bad_config",
        "LANELOG_CONFIG",
    );
    world.configure(json!({"laand": {}}));
    refused(&world, &mut go(&world), 2, "bad_config", "`land`");
    write(&world.home.join("config.json"), "{");
    refused(&world, &mut go(&world), 2, "bad_config", "JSON");
}

#[test]
fn flags_that_cannot_work() {
    let world = World::new();
    refused(&world, go(&world).args(["--gate", "echo 'open"]), 2, "usage", "quote");
    refused(&world, go(&world).args(["--gate", "no-such-program"]), 2, "no_program", "install it");
    refused(&world, go(&world).args(["--base", "no-such-ref"]), 2, "usage", "--base");
    refused(&world, go(&world).arg("--lnad"), 2, "usage", "--land");
    refused(&world, &mut world.go_command("../x", "true", &[]), 2, "usage", "--help");
    refused(&world, &mut world.lanelog(&["status", "nothing"]), 2, "not_found", "lanelog board");
    world.git("branch lanelog");
    refused(&world, &mut go(&world), 2, "bad_config", "git branch -m");
    world.git("branch -m lanelog lanelog/tea");
    refused(&world, &mut go(&world), 3, "name_taken", "--name");
}

#[test]
fn a_desk_that_cannot_be_checked_out_is_undone() {
    let world = World::new();
    world.commit(".gitattributes", "*.md filter=vault\n");
    world.git("config filter.vault.clean cat");
    world.git("config filter.vault.smudge false");
    world.git("config filter.vault.required true");
    go(&world).ran().exits(5).says("vault");
    assert_eq!(
        (world.git("branch"), world.git("worktree list").lines().count()),
        ("* main".into(), 1)
    );
    assert_eq!(
        (&world.json(&["board"])["tasks"], world.root.join("shop.desks").exists()),
        (&json!([]), false)
    );
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let world = World::new();
    let script = r#"printf '\033[2J\302\233x\n'; touch "$(printf 'a\033b')"; printf '\033]0;x\007' >&2; exit 1"#;
    let go = world
        .run(&[
            "go",
            &format!("Tea \u{1b}[31m\u{202e}\ndo: {script}"),
            "--name",
            "tea",
            "--engine",
            "sh",
        ])
        .exits(5);
    let mut printed = go.stdout + &go.stderr;
    for args in [
        &["board"][..],
        &["log"],
        &["logs", "tea"],
        &["result", "tea"],
        &["diff", "tea", "--stat"],
        &["status", "\u{1b}"],
    ] {
        for ran in [world.run(args), world.lanelog(args).arg("--json").ran()] {
            printed += &(ran.stdout + &ran.stderr);
        }
    }
    assert!(
        printed.contains(r"\u{1b}[2J")
            && !printed.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
        "{printed:?}"
    );
}
