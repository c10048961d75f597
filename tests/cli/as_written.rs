//! Tickets, lane files and configs as people write them, and the way on for work that has strayed.

use serde_json::json;

use crate::support::*;

const LANES: &str = "lanes:
  app: {allow: src/, deny: ['*.pem', secret/]}
  ci: {allow: pyproject.toml}
";

fn with_lanes() -> World {
    let world = World::new();
    world.commit("src/a.py", "");
    world.commit("lanes.yml", LANES);
    world
}

/// Returns the printed command that has `mark` in it.
fn command_with(ran: &Ran, mark: &str) -> String {
    let line = ran.stdout.lines().find(|line| line.contains(mark));
    let line = line.unwrap_or_else(|| panic!("no `{mark}` in {ran:?}"));
    line[line.find("lanelog ").unwrap()..].to_owned()
}

fn run_printed(world: &World, command: &str) -> Ran {
    let words = shlex::split(command).unwrap();
    world.run(&words[1..].iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn a_ticket_gives_its_boundary_or_says_why_not() {
    let world = World::new();
    world.commit("src/a.py", "");
    world.commit(".lanelog/config.yml", "intake: {folder: tickets}\n");
    world.git("remote add origin git@example.com:acme/shop.git");
    let ticket = |number, text| write(&world.repo.join(format!("tickets/{number}.md")), text);
    ticket(1, "Paths: [a](https://example.com/acme/shop/blob/main/src/a.py#L2)\r");
    ticket(2, "Make it fast. Blocked by: #1");
    ticket(3, "Paths: the usual ones");
    assert_eq!(world.json(&["spawn", "--ticket", "1"])["allow"], json!(["src/a.py"]));
    for command in [["go", "--ticket", "3"], ["divide", "--plan", "../plan.yaml"]] {
        world.run(&command).exits(2).says("no path can be read in \"the usual ones\"");
    }
    ticket(3, "Fix src/a.py please");
    world
        .run(&["divide", "--plan", "../plan.yaml"])
        .ok()
        .says("ticket 2 names no lane and no paths");
    world.run(&["spawn", "--ticket", "2"]).ok().says("may change any file");

    write(&world.repo.join(".lanelog/config.yml"), "divide: {advisor: gpt}\n");
    world.run(&["divide"]).exits(2).says("is gpt, and there is no such engine");
}

#[test]
fn a_pattern_that_cannot_match_is_never_taken_in_silence() {
    let world = with_lanes();
    for (pattern, cause) in [("src web", "with a space in it"), ("~/src", "outside the repository")]
    {
        world.go("tea", "true", &["--allow", pattern]).exits(2).says(cause);
        write(
            &world.root.join("plan.yaml"),
            &format!("tasks: {{a: {{brief: A, engine: sh, allow: {pattern}}}}}"),
        );
        world.run_plan(&[]).exits(2).says(cause);
    }
    world.commit("lanes.yml", "lanes: {app: {allow: src web}}\n");
    world.run(&["lanes", "lint"]).says("with a space in it");
    world.run(&["check", "--lane", "app"]).says("with a space in it");
    world.run(&["init", "--generic", "--no-trial"]).ok();
    assert!(!world.repo.join("lanes.yaml").exists());
}

#[test]
fn each_view_of_stray_work_gives_the_command_that_widens_its_task() {
    let world = with_lanes();
    let flags = ["--lane", "app", "--fix", "0"];
    let go = world.go_command("deps", "touch src/b.py pyproject.toml", &flags).ran().exits(3);
    let widen = "lanelog go --name deps --lane app --lane ci";
    let comment = "   # lets it change pyproject.toml";
    for ran in [go, world.run(&["inbox"]), world.run(&["validate", "deps"])] {
        assert_eq!(command_with(&ran, "lets it change"), format!("{widen}{comment}"));
    }
    let command = command_with(&world.run(&["land", "run", "deps"]).exits(3), "lets it change");
    assert_eq!(command, format!("{widen} --land{comment}"));
    run_printed(&world, &command).ok();
    assert!(world.repo.join("pyproject.toml").exists() && world.repo.join("src/b.py").exists());
    assert_eq!(world.events("job.queued").len(), 1);
}

#[test]
fn a_desk_that_a_person_works_at_is_widened_with_no_worker() {
    let world = with_lanes();
    world.spawn("deps", &["--lane", "app", "--task", "Pin them"]);
    world.commit_in(&world.desk("deps"), "pyproject.toml", "");
    world.run(&["land", "enqueue", "deps"]).ok();
    let command = command_with(&world.run(&["land", "run", "--all"]).exits(3), "lets it change");
    run_printed(&world, &command).ok();
    assert!(world.repo.join("pyproject.toml").exists() && world.events("job.queued").is_empty());
}

#[test]
fn a_task_of_a_plan_is_widened_past_its_allow_and_the_plan_goes_on() {
    let world = World::new();
    world.write_plan(&[
        ("a", "touch a.py \"it's \\$x, b\"", "allow: '*.py', fix: 0"),
        ("b", "touch b", "after: a"),
    ]);
    let command = command_with(&world.run_plan(&["--land"]), "lets it change");
    assert!(command.starts_with("lanelog go --name a --allow '*.py' --allow "), "{command}");
    assert_eq!(command_with(&world.run(&["inbox"]), "lets it change"), command);
    // The plan takes the widened task on from review, and must not narrow it again.
    run_printed(&world, &command.replace(" --land", "")).ok();
    world.run_plan(&["--land"]).ok();
    assert_eq!(world.plan_states(), "a landed, b landed");
}

#[test]
fn a_path_with_no_owner_takes_a_permit_and_a_denied_one_gets_no_command() {
    let world = with_lanes();
    let flags = ["--lane", "app", "--land", "--fix", "0"];
    let go = world.go_command("notes", "touch 1 2 3 4 5 6", &flags).ran().exits(3);
    assert!(!go.stdout.contains("lets it change"), "{go:?}");
    run_printed(&world, &command_with(&go, "--permit")).ok();

    let script = "mkdir src/secret; touch src/secret/k.pem";
    let go = world.go_command("key", script, &flags).ran().exits(3).says("app denies `*.pem`");
    assert!(!go.stdout.contains("lets it change") && !go.stdout.contains("--permit"), "{go:?}");
}

#[test]
fn the_land_card_shows_the_acceptance_items_that_nobody_has_checked() {
    let world = World::new();
    world.spawn("tea", &[]);
    world
        .run(&["baton", "set", "tea", "--accept", "A1: It is hot", "--accept", "A2: It is wet"])
        .ok();
    world.run(&["baton", "set", "tea", "--accept-status", "A2=pass"]).ok();
    let card = world.run(&["land", "card", "tea"]).ok().says("A1: It is hot (not run)");
    assert!(!card.stdout.contains("A2"), "{card:?}");
}
