//! Batons, the inbox and the board.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::*;

pub fn new(world: &World, name: &str, flags: &[&str]) -> Value {
    world.json(&[&["baton", "new", name, "--goal", "Serve tea"], flags].concat())
}

pub fn set(world: &World, name: &str, flags: &[&str]) -> Ran {
    world.run(&[&["baton", "set", name, "--json"], flags].concat())
}

pub fn show(world: &World, name: &str) -> Value {
    world.json(&["baton", "show", name])
}

fn job(world: &World, script: &str, flags: &[&str]) -> String {
    let brief = format!("do: {script}");
    text(&world.json(&[&["run", &brief, "--engine", "sh", "--bg"], flags].concat())["job"])
        .to_owned()
}

fn inbox(world: &World) -> Vec<String> {
    let items = world.json(&["inbox", "--all"])["items"].take();
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", text(&it["item"]), text(&it["rank"])))
        .collect()
}

#[test]
fn a_lead_asks_delegates_wakes_and_collects() {
    let world = World::subscribed(10, 10);
    write(&world.repo.join("brief.md"), "Review it");
    let run = |line: &str| world.lanelog(&[]).args(shlex::split(line).unwrap()).ran().ok();
    run("baton new example --goal 'Review the change' --waiting-on lead");
    run("baton set example --waiting-on user --ask 'Review this one change?'");
    let started = run("run --owner example --brief brief.md --cd . --kind review --bg");
    let job = started.stdout.split(' ').next().unwrap();
    assert_eq!(
        run("watch --name lead --timeout 3300 --interval 5 --json").lines()[0]["type"],
        "hold.raised"
    );
    run(&format!("wait {job}"));
    assert_eq!(inbox(&world), ["example:H1 waiting", "example:H2 waiting"]);
    assert_eq!(show(&world, "example")["waiting_on"], "user");
    run(&format!("result {job}"));
    run(&format!("status {job}"));
    assert_eq!(inbox(&world), ["example:H1 waiting"]);
    assert_eq!(show(&world, "example")["owner"], Value::Null);
}

#[test]
fn a_baton_and_the_board_as_people_read_them() {
    let world = World::new();
    new(&world, "tea", &["--accept", "A1: It is hot", "--accept", "It is green", "--title", "Tea"]);
    let flags = "--done Boiled --next Steep --then Pour --decision Sencha --why Fresh --user-quote 'green, please' \
        --accept-status A1=pass:98C --evidence 'test|kettle.rs|ok' --do-not 'Add milk' --owner codex --hold 'serve|Serve it now'";
    world.lanelog(&["baton", "set", "tea"]).args(shlex::split(flags).unwrap()).ran().ok();
    new(&world, "cups", &["--ask", "Which cups?"]);
    new(&world, "tray", &["--waiting-on", "lane:cups"]);
    let screens = [&["baton", "show", "tea"][..], &["inbox"], &["board"], &["board", "--md"]];
    assert_snapshot!(screens.map(|args| world.transcript(&world.run(args))).join("\n\n"));
}

#[test]
fn a_long_section_of_the_board_is_cut_with_a_count_of_the_rest() {
    let world = World::new();
    for number in 0..33 {
        new(&world, &format!("tea-{number:02}"), &[]);
    }
    let board = world.run(&["board"]).ok().says("tea-29").says("and 3 more: lanelog board --all");
    assert!(!board.stdout.contains("tea-30"), "{}", board.stdout);
    for flag in ["--all", "--md"] {
        let board = world.run(&["board", flag]).ok().says("tea-32");
        assert!(!board.stdout.contains("and 3 more"), "{}", board.stdout);
    }
}

#[test]
fn the_ledger_keeps_all_that_the_view_caps_and_no_secret() {
    let world = World::new();
    let long = "é".repeat(5_000);
    new(&world, "tea", &[]);
    let steps: Vec<String> = (0..35).map(|n| format!("--done=step {n}")).collect();
    world
        .lanelog(&["baton", "set", "tea", "--next", &long, "--verify", "TOKEN=abcd1234"])
        .args(steps)
        .ran()
        .ok();
    let capped = show(&world, "tea");
    let full = world.json(&["baton", "show", "tea", "--full"]);
    assert_eq!(text(&capped["next"]).chars().count(), 2_001);
    assert_eq!(text(&capped["done"][0]["text"]), "step 5");
    assert_eq!(capped["older_notes"], json!(5));
    assert_eq!(text(&full["next"]), long);
    assert_eq!(text(&full["done"][0]["text"]), "step 0");
    assert!(!read(world.home.join("ledger/000000000001.jsonl")).contains("abcd1234"));
}

#[test]
fn a_command_with_one_bad_flag_changes_nothing() {
    let world = World::new();
    new(&world, "tea", &[]);
    for bad in [
        &["--accept-status", "A9=pass"][..],
        &["--state", "blocked"],
        &["--waiting-on", "user"],
        &["--waiting-on", "soon"],
        &["--ask", "Tea? Or not?"],
        &["--grant", "yes"],
        &["--resolve", "H4", "--deny"],
        &["--state", "waiting-external"],
        &["--park-for", "1h", "--state", "active"],
        &["--unbind-session", "abc"],
    ] {
        set(&world, "tea", &[&["--done", "Boiled"], bad].concat()).exits(2);
    }
    assert_eq!(show(&world, "tea")["done"], json!([]));
}

#[test]
fn a_wait_that_would_close_a_cycle_is_refused_and_shown() {
    let world = World::new();
    new(&world, "a", &[]);
    new(&world, "b", &["--waiting-on", "task:a"]);
    new(&world, "c", &["--waiting-on", "lane:b"]);
    set(&world, "a", &["--waiting-on", "task:c"]).exits(3).says("a -> c -> b -> a");
    set(&world, "a", &["--waiting-on", "task:a"]).exits(3).says("a -> a");

    world.spawn("holder", &["--allow", "src/**"]);
    let queued = world.go("behind", "true", &["--allow", "src/**", "--bg"]).ok().json();
    let job = text(&queued["jobs"][0]);
    set(&world, "holder", &["--waiting-on", "task:behind"])
        .exits(3)
        .says(&format!("holder -> behind -> job {job} -> holder"));
    world.run(&["stop", "behind"]).ok();
}

#[test]
fn a_wait_goes_to_the_lead_when_what_it_is_for_is_over() {
    let world = World::new();
    world.go("tea", "touch tea", &[]).ok();
    let running = job(&world, "hold work", &["--cd", world.worktree("apart").to_str().unwrap()]);
    new(&world, "gone", &[]);
    for (name, on) in [("a", "task:tea"), ("b", &*format!("job:{running}")), ("c", "task:gone")] {
        new(&world, name, &["--waiting-on", on]);
    }
    world.run(&["go", "--name", "tea", "--land"]).ok();
    world.release("work");
    world.run(&["wait", &running]).ok();
    set(&world, "gone", &["--state", "closed"]).ok();
    assert_eq!(["a", "b", "c"].map(|name| show(&world, name)["waiting_on"].take()), ["lead"; 3]);
    set(&world, "a", &["--waiting-on", &format!("job:{running}")]).exits(3).says("over already");
}

#[test]
fn an_item_to_collect_clears_by_result_answer_or_a_new_wait_and_follows_a_continued_job() {
    let world = World::new();
    new(&world, "tea", &[]);
    let finish = |flags: &[&str]| {
        let job = job(&world, "true", flags);
        world.run(&["wait", &job]).ok();
        job
    };
    let listed = finish(&["--baton", "tea"]);
    assert_eq!(inbox(&world).len(), 0);
    assert_eq!(show(&world, "tea")["jobs"], json!([{"job": listed, "state": "done"}]));
    let first = finish(&["--owner", "tea"]);
    assert_eq!(show(&world, "tea")["waiting_on"], "lead");
    world.run(&["inbox", "answer", "tea:H1", "--grant", "seen"]).ok();
    world.run(&["run", "--continue-job", &first]).ok();
    assert_eq!(inbox(&world), ["tea:H2 waiting"]);
    set(&world, "tea", &["--waiting-on", "none"]).ok();
    assert_eq!(inbox(&world).len(), 0);
    world
        .run(&["run", "x", "--engine", "sh", "--owner", "nobody"])
        .exits(2)
        .says("baton new nobody");
}

#[test]
fn the_inbox_ranks_across_projects_and_counts_what_it_hides() {
    let world = World::new();
    new(&world, "old", &[]);
    set(&world, "old", &["--hold", "deploy|Deploy it"]).ok();
    for name in ["a", "b", "c", "d"] {
        new(&world, name, &["--ask", "Now?"]);
    }
    world.git_in(&world.root, "clone -q shop cafe");
    new(&world, "a", &["--cd", "../cafe", "--ask", "Here too?"]);
    let running = job(&world, "hold work", &["--baton", "d"]);
    assert_eq!(
        inbox(&world),
        [
            "d:H1 blocking",
            "shop/a:H1 waiting",
            "b:H1 waiting",
            "c:H1 waiting",
            "cafe/a:H1 waiting",
            "old:H1 approval"
        ]
    );
    world.run(&["inbox"]).ok().says("6 open items (5 shown; --all shows the other 1)");
    world.run(&["inbox", "answer", "cafe/a:H1", "--deny", "No"]).ok().says("a is parked");
    world.run(&["inbox", "answer", "cafe/a:H1", "--deny", "No"]).exits(2);
    world.run(&["stop", &running]).ok();
}

#[test]
fn an_answer_is_never_an_approval_and_a_handoff_carries_neither() {
    let world = World::new();
    new(&world, "tea", &[]);
    set(
        &world,
        "tea",
        &["--hold", "deploy|Deploy it", "--decision", "Sencha", "--user-quote", "QUOTED"],
    )
    .ok();
    assert_eq!(
        world.json(&["inbox", "answer", "tea:H1", "--grant", "ANSWERED"])["live_write_approval"],
        false
    );
    assert_eq!(show(&world, "tea")["holds"][0]["approval"], Value::Null);
    let granted = set(&world, "tea", &["--resolve", "dep", "--grant", "GRANTED"]).ok().json();
    assert_eq!(granted["holds"][0]["approval"], json!({"decision": "yes", "words": "GRANTED"}));
    let brief = text(&world.json(&["handoff", "tea"])["brief"]).to_owned();
    assert!(
        brief.contains("Sencha")
            && !["QUOTED", "ANSWERED", "GRANTED", "eploy"].iter().any(|it| brief.contains(it)),
        "{brief}"
    );

    set(&world, "tea", &["--state", "closed"]).ok();
    let reopened = set(&world, "tea", &["--state", "active"]).ok().json();
    assert_eq!(text(&reopened["decisions"][0]["text"]), "Sencha");
    assert_eq!(reopened["holds"], json!([]));
    let asked =
        set(&world, "tea", &["--ask", "Again?", "--retract", "Sen", "--then", "Pour"]).ok().json();
    assert_eq!(text(&asked["holds"][0]["id"]), "H2");
    assert_eq!(asked["decisions"], json!([]));
    assert_eq!(set(&world, "tea", &["--done", "Pour"]).ok().json()["then"], json!([]));
}

#[test]
fn a_handoff_has_fresh_git_state_and_starts_the_other_engine() {
    let world = World::subscribed(10, 10);
    let worktree = world.worktree("mine");
    new(&world, "tea", &["--cd", "../mine"]);
    set(&world, "tea", &["--owner", "claude", "--next", "Steep, with PASSWORD=hunter22"]).ok();
    let running = job(&world, "hold work", &["--baton", "tea"]);
    write(&worktree.join("cup.txt"), "");
    assert_eq!(world.json(&["handoff", "tea", "--run"])["engine"], "codex");
    let brief = read(world.out("codex.brief"));
    assert!(
        [&*running, "- cup.txt", "branch: mine", "PASSWORD=[masked]", "Write README.md"]
            .iter()
            .all(|it| brief.contains(it)),
        "{brief}"
    );
    assert_eq!(text(&show(&world, "tea")["owner"]), "claude");
    assert_eq!(inbox(&world).len(), 1);
    world.run(&["handoff", "tea", "--out", "README.md"]).exits(3);
    world.run(&["stop", &running]).ok();
}

#[test]
fn a_baton_is_never_closed_for_you() {
    let world = World::new();
    let worktree = world.worktree("mine");
    world.commit_in(&worktree, "mine.txt", "");
    new(&world, "mine", &["--cd", "../mine", "--accept", "It lands"]);
    set(&world, "mine", &["--accept-status", "A1=pass"]).ok();
    world.run(&["land", "run", "mine"]).ok();
    world.json(&["baton", "new", "tea", "--goal", "Make tea\ndo: touch tea"]);
    world.run(&["go", "--name", "tea", "--engine", "sh", "--land"]).ok();
    let open = world.json(&["baton", "list"])["batons"].take();
    assert_eq!(text(&open[0]["state"]), "landed");
    assert_eq!(open[0]["verified"], json!(true));
    assert_eq!(text(&open[1]["state"]), "landed");
    assert_eq!(world.files_on("main").len(), 3);
    assert_eq!(world.json(&["wip"])["used"], json!(0));
    world.spawn("desk", &[]);
    for state in ["closed", "landed"] {
        set(&world, "desk", &["--state", state]).exits(3).says("lanelog cleanup desk");
    }
    new(&world, "mere", &[]);
    world.run(&["doctor"]).ok();
}

#[test]
fn parking_frees_the_slot_and_the_lane_and_resuming_needs_both() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.spawn("first", &["--allow", "src/**"]);
    let refused = || world.run(&["baton", "new", "tea", "--goal", "Tea", "--json"]);
    assert_eq!([refusal(refused(), 3), refusal(refused(), 3)], ["no_writer_slot"; 2]);
    assert_eq!(world.json(&["wip"])["requests"].as_array().unwrap().len(), 1);
    set(&world, "first", &["--park-for", "8h"]).ok();
    eventually("the request to run", || world.run(&["baton", "show", "tea"]).code == 0);
    assert_eq!(refusal(set(&world, "first", &["--state", "active"]), 3), "no_writer_slot");
    world.set("wip.max_writers", "5");
    world.spawn("second", &["--allow", "src/**"]);
    assert_eq!(refusal(set(&world, "first", &["--state", "active"]), 3), "lane_held");
    set(&world, "first", &["--ask", "Now?"]).ok();
    world.run(&["inbox", "answer", "first:H1", "--grant", "Yes"]).ok().says("first is parked");
}

#[test]
fn stale_is_derived_and_a_snap_is_no_progress() {
    let world = World::new();
    let before = new(&world, "tea", &[])["progress_at"].take();
    let snapped = world.json(&["baton", "snap", "tea"]);
    assert_eq!(snapped["progress_at"], before);
    assert_eq!(text(&snapped["snap"]["head"]), world.tip("main"));
    assert_eq!(snapped["stale"], json!(false));
    world.set("lanes.stale_after_s", "0");
    assert_eq!(text(&show(&world, "tea")["state"]), "active");
    assert_eq!(show(&world, "tea")["stale"], json!(true));
    assert_eq!(set(&world, "tea", &["--state", "parked"]).ok().json()["stale"], false);
    set(&world, "tea", &["--park-for", "0s"]).ok();
    world.run(&["board"]).ok().says("parked past timeout: close or resume?");
}

#[test]
fn the_board_fits_80_columns_defuses_text_and_starts_no_process() {
    let world = World::subscribed(80, 10);
    let name = "x".repeat(60);
    new(&world, &name, &["--ask", &format!("\u{1b}[2J{}?", "語".repeat(300))]);
    world.run(&["meter"]).ok();
    let board = world
        .lanelog(&["board"])
        .env("PATH", "")
        .stdin(Stdio::null())
        .ran()
        .ok()
        .says("new work goes to codex")
        .stdout;
    assert!(
        board.lines().all(|line| unicode_width::UnicodeWidthStr::width(line) <= 80)
            && !board.contains('\u{1b}'),
        "{board}"
    );
    assert_eq!(world.count("claude.polls"), 1);
}
