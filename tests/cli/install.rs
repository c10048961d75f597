use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::*;

const ALL: [&str; 5] = ["install", "--hook", "--precompact", "--lane-state", "--statusline"];

#[test]
fn it_previews_backs_up_repeats_and_undoes() {
    let world = World::new();
    let theirs = json!({"model": "opus", "statusLine": {"type": "command", "command": "echo \"it's mine\""},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}});
    let path = world.root.join(".claude/settings.json");
    let before = format!("{theirs:#}\n");
    write(&path, &before);
    world.run(&ALL).ok().says("+    \"PreCompact\"").says("--yes");
    world.run(&["install", "--check"]).exits(5);
    assert_eq!(read(&path), before);

    let done = world.json(&[&ALL[..], &["--yes"]].concat());
    assert_eq!(read(text(&done["changes"][0]["backup"])), before);
    assert_eq!(world.json(&[&ALL[..], &["--yes"]].concat())["changes"], json!([]));
    world.run(&["install", "--check"]).ok();
    let now: Value = serde_json::from_str(&read(&path)).unwrap();
    assert_eq!(
        world.command("sh").args(["-c", text(&now["statusLine"]["command"])]).ran().ok().stdout,
        "it's mine\n"
    );

    world.run(&["install", "--unhook", "--yes"]).ok();
    assert_eq!(read(&path), before);
}

#[test]
fn settings_that_are_invalid_or_a_link_are_left_as_they_are() {
    let world = World::new();
    let real = world.root.join("real.json");
    let link = world.root.join("link.json");
    write(&real, "{\"model\": ");
    symlink(&real, &link).unwrap();
    for (file, why) in [("../real.json", "line 1"), ("../link.json", "symbolic link")] {
        world
            .run(&["install", "--settings", file, "--hook", "--skill", "../skill", "--yes"])
            .exits(3)
            .says(why);
    }
    assert_eq!(
        (read(&link), link.is_symlink(), world.root.join("skill").exists()),
        ("{\"model\": ".to_owned(), true, false)
    );
}

#[test]
fn an_alias_runs_lanelog_and_replaces_nothing_unasked() {
    let world = World::new();
    let taken = world.root.join(".local/bin/tw");
    write(&taken, "mine");
    world.run(&["install", "--alias", "ll,tw", "--yes"]).exits(3).says("--replace");
    let done = world.json(&["install", "--alias", "ll,tw", "--yes", "--replace"]);
    assert_eq!(read(text(&done["changes"][1]["backup"])), "mine");
    world.command(&taken).arg("--version").ran().ok().says("lanelog");
    assert!(!world.root.join(".claude").exists());
}

#[test]
fn every_flag_in_the_skill_exists() {
    let world = World::new();
    world.run(&["install", "--skill", "../skill", "--yes"]).ok();
    let skill = fs::read_to_string(world.root.join("skill/SKILL.md")).unwrap();
    let commands = regex_lite::Regex::new(r"(?m)(?:`|^)lanelog ([^`\n]+)").unwrap();
    for line in commands.captures_iter(&skill) {
        let words = shlex::split(&line[1]).unwrap();
        let verbs = words.iter().take_while(|word| word.chars().all(|c| c.is_ascii_lowercase()));
        let help = world.lanelog(&["help"]).args(verbs).ran().ok().stdout;
        assert!(
            words.iter().filter(|word| word.starts_with("--")).all(|flag| help.contains(flag)),
            "{words:?}"
        );
    }
    assert!(commands.captures_iter(&skill).count() > 10);
}
