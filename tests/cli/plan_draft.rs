//! `plan draft`, with a command engine that prints the replies that a test has written for it.

use serde_json::json;

use crate::plan::with_lanes;
use crate::support::*;

const SOUND: &str = "Here it is.
```yaml
tasks:
  cards: {brief: \"Add cards\\ndo: touch x-cards\", lane: x, done: [A card has a code]}
  redeem: {brief: \"Redeem cards\\ndo: cp x-cards y-redeem\", lane: y, after: cards}
  list: {brief: \"List cards\\ndo: touch z-list\", allow: z-list}
```";

/// The engine `drafter` keeps its brief as `out/brief-N`, runs `first`, and prints the reply of that number.
fn with_drafter(first: &str, replies: &[&str]) -> World {
    let world = with_lanes("x y z");
    for (number, reply) in (1..).zip(replies) {
        write(&world.out(&format!("reply-{number}")), reply);
    }
    let body = format!(
        "n=$(($(ls ~/out/ | grep -c brief) + 1)); cat > ~/out/brief-$n\n{first}\ncat ~/out/reply-$n"
    );
    world.set("engines.drafter.command", &format!("sh {}", world.script("drafter", &body)));
    world
}

fn draft(world: &World, goal: &str) -> std::process::Command {
    world.lanelog(&["plan", "draft", goal, "--out", "../plan.yaml", "--engine", "drafter"])
}

#[test]
fn a_draft_is_corrected_written_revised_and_run_only_by_the_user() {
    let mistaken = SOUND.replace("lane: y, after: cards", "lane: x, gate: 'true'");
    let revised = SOUND.replace("  list:", "  # list:");
    let world = with_drafter("touch stray 2>/dev/null", &[&mistaken, SOUND, &revised]);
    insta::assert_snapshot!("drafted", world.transcript(&draft(&world, "Add gift cards").ran()));
    let first = read(world.out("brief-1"));
    assert!(
        ["Add gift cards", "The lane `y`: `y*`", "README.md"].iter().all(|it| first.contains(it))
    );
    let second = read(world.out("brief-2"));
    assert!(second.contains("holds no commands") && second.contains("would collide"), "{second}");
    assert_eq!(world.git("status --porcelain"), "");
    assert_eq!(world.json(&["board"])["tasks"], json!([]));

    let file = world.root.join("plan.yaml");
    let edited = read(&file).replace("\ntasks:", "\ndefaults: {engine: sh}\ntasks:");
    write(&file, &edited);
    let revision = draft(&world, "Drop the list").arg("--json").ran().ok().json();
    assert!(read(world.out("brief-3")).contains("defaults: {engine: sh}"));
    assert_eq!(read(text(&revision["replaced"])), edited);
    assert_eq!(revision["longest_chain"], json!(["cards", "redeem"]));
    assert!(world.events("desk.opened").is_empty());
    world.run_plan(&["--land"]).ok().says("2 landed");
}

#[test]
fn a_draft_goes_back_twice_at_most_and_no_other_file_is_replaced() {
    let cycle = "tasks: {a: {brief: A, after: b}, b: {brief: B, after: a}}";
    let world = with_drafter("", &["No idea.", cycle, cycle, "Cards or vouchers?"]);
    draft(&world, "Add gift cards").ran().exits(5).says("in a cycle: a -> b -> a");
    assert_eq!(world.events("job.queued").len(), 3);
    draft(&world, "Add gift cards").ran().exits(4).says("Cards or vouchers?");
    assert!(!world.root.join("plan.yaml").exists());
    for out in ["lanes.yaml", "README.md", "no/plan.yaml", "."] {
        world.run(&["plan", "draft", "Go", "--out", out, "--engine", "drafter"]).exits(2);
    }
    assert_eq!(world.events("job.queued").len(), 4);
}

#[test]
fn a_drafting_job_asks_through_the_inbox_and_replaces_no_edit_made_meanwhile() {
    let ask = format!("'{}' ask 'Do cards expire?' > ~/out/answer", env!("CARGO_BIN_EXE_lanelog"));
    let world = with_drafter(&ask, &[SOUND]);
    let drafting = draft(&world, "Add gift cards").spawn().unwrap();
    assert_eq!(world.question_of("draft-plan")["item"], "draft-plan:H1");
    for command in [
        &["go", "--name", "draft-plan"][..],
        &["cleanup", "draft-plan"],
        &["say", "draft-plan", "Hi"],
    ] {
        world.run(command).exits(4).says("is being drafted");
    }
    write(&world.root.join("plan.yaml"), "tasks: [Mine]");
    world.run(&["inbox", "answer", "draft-plan:H1", "Never"]).ok();
    drafting.ran().exits(3).says("has changed since the job began").says("the draft is kept as");
    assert_eq!(read(world.root.join("plan.yaml")), "tasks: [Mine]");
    assert_eq!(read(world.out("answer")), "Never\n");
    assert_eq!(world.json(&["board"])["tasks"], json!([]));
}
