//! Tests carrying on with jobs that have ended, archiving them, and the patrol that notices them.

use serde_json::{Value, json};

use crate::jobs::{run, start};
use crate::load::start_writer;
use crate::stalls::{lose, orphan};
use crate::support::*;

const TWICE: &str = "test -e half || { touch half; hold worker; }; touch whole";

#[test]
fn resume_lists_first_and_then_continues_each_lost_job_once_where_it_was() {
    let world = World::new();
    let job = start_writer(&world, "mine", TWICE);
    world.held("worker");
    world.run(&["resume", &job, "--yes"]).exits(3).says("may still be at work");
    lose(&world, &job, "worker");
    world.run(&["resume"]).ok().says(&job).says("supervisor");
    world.run(&["resume", "--yes"]).exits(2);
    assert_eq!(world.json(&["resume", "--since", "2999-01-01"])["jobs"], json!([]));
    assert_eq!(world.events("job.queued").len(), 1);

    let resumed = world.json(&["resume", "--all-lost", "--yes"]);
    world.run(&["wait", text(&resumed["jobs"][0]["resumed_as"])]).ok();
    assert_eq!(world.files_on("mine"), ["README.md", "half", "whole"]);
    world.run(&["resume", &job, "--yes"]).exits(3).says("has continued it already");
    world.run(&["resume"]).ok().says("No job is lost.");
}

#[test]
fn a_resumed_task_goes_on_to_its_gate_and_lands() {
    let world = World::new();
    let go = world
        .go("tea", TWICE, &["--bg", "--land", "--fix", "0", "--gate", "test -e whole"])
        .ok()
        .json();
    lose(&world, text(&go["jobs"][0]), "worker");
    world.run(&["wait", "tea"]).exits(5);
    world.run(&["resume", "tea", "--yes"]).ok();
    world.run(&["wait", "tea"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "half", "whole"]);
}

#[test]
fn continue_job_adds_to_the_brief_and_is_refused_while_the_job_may_be_alive() {
    let world = World::new();
    let job = start_writer(&world, "mine", "touch one; hold worker");
    world.held("worker");
    orphan(&world, &job);
    world.run(&["run", "--continue-job", &job]).exits(3).says("may still be at work");
    world.run(&["stop", &job]).ok();
    world.run(&["run", "--continue-job", &job, "do: touch two"]).ok();
    assert_eq!(world.files_on("mine"), ["README.md", "one", "two"]);
    world.run(&["run", "--resume", "no-such-session", "Go on"]).exits(2).says("has no session");
}

#[test]
fn archiving_previews_first_deletes_nothing_and_ids_still_resolve() {
    let world = World::new();
    let [seen, unread] = ["echo Seen", "true"]
        .map(|script| text(&run(&world, script, &[]).ran().ok().json()["job"]).to_owned());
    world.run(&["result", &seen]).ok();
    assert_eq!(world.json(&["jobs", "archive"])["candidates"], json!([]));
    let archive = ["jobs", "archive", "--older-than", "0"];
    world.run(&archive).ok().says("would archive 1 job").says("its result is unread");
    assert!(world.home.join("jobs").join(&seen).is_dir());

    let live = start(&world, "hold live", &[]);
    world.lanelog(&archive).arg("--apply").ran().exits(3).says(&live);
    world.run(&["stop", &live]).ok();
    world.lanelog(&archive).arg("--apply").ran().ok().says("archived 1 job");
    assert!(
        !world.home.join("jobs").join(&seen).exists()
            && world.home.join("jobs").join(&unread).exists()
    );
    assert_eq!(world.json(&["result", &seen])["message"], "Seen");
    world.run(&["logs", &seen]).ok().says("Seen");
    world.run(&["audit", "verify"]).ok();
    world.run(&["doctor"]).ok();
}

fn ids(pass: &Value) -> Vec<&str> {
    pass["findings"].as_array().unwrap().iter().map(|it| text(&it["id"])).collect()
}

#[test]
fn patrol_tells_each_finding_once_and_then_hourly_and_starts_no_process() {
    let world = World::subscribed(1, 1);
    let job = start_writer(&world, "mine", TWICE);
    world.held("worker");
    orphan(&world, &job);
    world.script("git", r#"echo >> "$HOME/out/git.calls""#);
    let patrol = |flag| world.lanelog(&["patrol", flag]).env("PATH", &world.root).ran().ok();
    assert_eq!(ids(&patrol("--json").json()), [format!("job_orphaned:{job}")]);
    assert_eq!(patrol("--quiet").stdout, "");

    let memory = world.home.join("patrol.json");
    let mut noted: Value = serde_json::from_str(&read(&memory)).unwrap();
    noted["findings"][format!("job_orphaned:{job}")]["told_at"] = "2020-01-01T00:00:00.000Z".into();
    write(&memory, &noted.to_string());
    patrol("--quiet").says("reminder");
    assert_eq!(patrol("--quiet").stdout, "");
    assert_eq!(["git.calls", "claude.polls", "codex.polls"].map(|it| world.count(it)), [0; 3]);

    world.release("worker");
    eventually("its end", || world.run(&["status", &job, "--json"]).json()["state"] == "lost");
    let pass = patrol("--json").json();
    assert_eq!(ids(&pass), [format!("custody_stale:{job}"), format!("job_lost:{job}")]);
    assert_eq!(pass["cleared"], json!([format!("job_orphaned:{job}")]));
    assert_eq!(world.events("job.ended").len(), 0);
    assert_eq!(ids(&world.json(&["patrol", "--fix"])), [format!("job_lost:{job}")]);
}

#[test]
fn evidence_that_is_incomplete_clears_no_finding() {
    let world = World::new();
    world.set("patrol.person_wait_s", "0");
    world.go("tea", "touch tea", &[]).ok();
    assert_eq!(ids(&world.json(&["patrol"])), ["waiting_on_person:shop/tea"]);
    write(&world.home.join("config.json"), "{");
    let pass = world.json(&["patrol"]);
    assert_eq!(ids(&pass), ["patrol_error:home", "waiting_on_person:shop/tea"]);
    assert_eq!((&pass["cleared"], &pass["findings"][1]["stale"]), (&json!([]), &json!(true)));
}

#[test]
fn patrol_sees_requests_spent_engines_and_silent_jobs() {
    let world = World::subscribed(100, 1);
    world.run(&["meter"]);
    world.set("wip.max_writers", "1");
    world.set("wip.autopump", "false");
    world.spawn("tea", &[]);
    world.spawn_command("cake", &[]).ran().exits(3);
    world.run(&["patrol"]).ok().says("queue_waiting").says("engine_blocked  claude");
    world.run(&["cleanup", "tea"]).ok();
    world.run(&["patrol"]).ok().says("queue_ready");
    world.run(&["patrol", "--fix"]).ok().says("ran `spawn --name cake");

    world.set("watchdog.stall_s", "2");
    world.set("watchdog.enabled", "false");
    let job = start(&world, "hold silent", &[]);
    eventually("the silence", || {
        world.run(&["patrol"]).stdout.contains(&format!("job_long  {job}"))
    });
    world.run(&["stop", &job]).ok();
}

#[test]
fn a_job_that_only_read_can_be_continued_as_a_writer_but_not_in_the_main_checkout() {
    let world = World::new();
    world.worktree("mine");
    for (folder, exit) in [("../mine", 0), (".", 3)] {
        let job = run(&world, "true", &["--cd", folder]).ran().ok().json();
        world
            .run(&["run", "--continue-job", text(&job["job"]), "--write", "do: touch fix"])
            .exits(exit);
        assert_eq!(world.repo.join(folder).join("fix").exists(), exit == 0);
    }
}
