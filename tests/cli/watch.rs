//! `watch`: what wakes it, and that no event is missed.

use std::io::{BufRead, BufReader};

use nix::sys::signal::Signal;

use crate::jobs::start;
use crate::support::*;
use crate::{baton, sessions};

fn news(world: &World, name: &str) -> Vec<String> {
    let events = world.run(&["watch", "--name", name, "--timeout", "0", "--json"]).ok().lines();
    events.iter().map(|event| text(&event["type"]).to_owned()).collect()
}

#[test]
fn the_ledger_wakes_it_and_not_the_interval() {
    let world = World::new();
    let job = start(&world, "hold work", &[]);
    let watch = world
        .lanelog(&["watch", "--interval", "86400", "--timeout", "86400", "--json"])
        .spawn()
        .unwrap();
    eventually("the cursor", || world.home.join("cursors/lead.json").exists());
    world.release("work");
    let pid = u64::from(watch.id());
    eventually("watch to wake", || !is_alive(pid));
    let event = watch.ran().ok().json();
    assert_eq!(text(&event["type"]), "job.ended");
    assert_eq!(text(&event["job"]), job);
    assert_eq!(text(&event["state"]), "done");
}

#[test]
fn each_name_has_its_own_cursor_and_a_new_one_gets_what_is_pending() {
    let world = World::new();
    assert_eq!(news(&world, "early"), ["timeout"]);
    world.go("first", "touch first", &[]).ok();
    assert_eq!(news(&world, "early"), ["job.ended", "driver.finished"]);
    world.go("landed", "touch a", &["--land"]).ok();
    let read = start(&world, "true", &[]);
    let unread = start(&world, "true", &[]);
    world.run(&["wait", &read, &unread]).ok();
    world.run(&["result", &read]).ok();
    assert_eq!(
        news(&world, "early"),
        ["job.ended", "landing.completed", "driver.finished", "job.ended", "job.ended"]
    );
    assert_eq!(news(&world, "early"), ["timeout"]);
    assert_eq!(news(&world, "late"), ["driver.finished", "job.ended"]);
}

#[test]
fn an_event_that_could_not_be_printed_is_delivered_again() {
    let world = World::new();
    world.go("tea", "touch tea", &[]).ok();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(world.lanelog(&["watch"]).stdout(writer).ran().ok().stderr, "");
    assert_eq!(news(&world, "lead"), ["driver.finished"]);
}

#[test]
fn it_records_a_death_that_it_notices() {
    let world = World::new();
    let job = start(&world, "hold work", &[]);
    let pids =
        [world.json(&["status", &job])["supervisor_pid"].as_u64().unwrap(), world.held("work")];
    let mut watch = world
        .lanelog(&["watch", "--follow", "--interval", "0.1", "--timeout", "120", "--json"])
        .spawn()
        .unwrap();
    for pid in pids {
        signal(pid, Signal::SIGKILL);
    }
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    // `watch` may look between the two kills.
    let line = lines.find(|line| !line.contains("job.orphaned")).unwrap();
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(line.contains(r#""state":"lost""#), "{line}");
}

#[test]
fn a_question_and_a_wait_on_the_lead_wake_it_and_other_notes_do_not() {
    let world = World::new();
    assert_eq!(news(&world, "early"), ["timeout"]);
    baton::new(&world, "tea", &["--waiting-on", "lead"]);
    baton::set(&world, "tea", &["--ask", "Green?", "--done", "Boiled"]).ok();
    assert_eq!(news(&world, "early"), ["baton.wait_set", "hold.raised"]);
    assert_eq!(news(&world, "late"), ["hold.raised"]);
    write(&world.home.join("cursors/late.json"), "{\"seq\": 9");
    world.run(&["watch", "--name", "late"]).ok().says("damaged").says("Green?");
    let all = world.run(&["watch", "--all", "--from", "1", "--json"]).ok().stdout;
    assert_eq!(all, world.run(&["log", "--json"]).stdout);
    assert!(!world.home.join("cursors/lead.json").exists());
}

#[test]
fn each_crossing_is_told_once_and_again_after_a_reset() {
    let world = World::subscribed(0, 0);
    let at = |pct, reset| {
        world.set_usage("codex", pct, reset, false);
        world.run(&["meter", "--fresh"]).ok();
        news(&world, "lead").concat()
    };
    let now = in_seconds(3_600);
    let next = in_seconds(18_000);
    assert_eq!(
        [at(79, now), at(80, now), at(84, now), at(85, now), at(85, next)],
        ["timeout", "meter.crossed", "timeout", "meter.crossed", "meter.crossed"]
    );
    sessions::claude_session(&world, &world.repo);
    world.set("context.window_tokens.claude", "200");
    baton::new(&world, "tea", &["--session", sessions::CLAUDE]);
    let crossed = world.json(&["watch", "--timeout", "0"]);
    assert_eq!(text(&crossed["type"]), "context.crossed");
    assert_eq!(text(&crossed["task"]), "tea");
    assert!(crossed["seq"].is_null());
    assert_eq!(news(&world, "lead").concat(), "timeout".to_owned());
    assert_eq!(world.count("codex.polls"), 5);
}

#[test]
fn killed_at_any_point_it_loses_nothing() {
    let world = World::new();
    let mut printed = String::new();
    let mut dice = fastrand::Rng::with_seed(8);
    baton::new(&world, "tea", &[]);
    let started = std::time::Instant::now();
    news(&world, "lead");
    let usual = started.elapsed();
    for n in 0..60 {
        baton::set(&world, "tea", &["--ask", &format!("Cup {n}?")]).ok();
        let mut watch = world.lanelog(&["watch", "--follow"]).spawn().unwrap();
        std::thread::sleep(usual.mul_f64(1.5 * dice.f64()));
        watch.kill().unwrap();
        printed += &watch.ran().stdout;
    }
    printed += &world.run(&["watch", "--timeout", "0"]).ok().stdout;
    assert!((0..60).all(|n| printed.contains(&format!("Cup {n}?"))), "{printed}");
}
