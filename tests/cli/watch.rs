use std::io::{BufRead, BufReader};

use nix::sys::signal::Signal;

use crate::jobs::start;
use crate::support::*;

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
    assert_eq!(
        (text(&event["type"]), text(&event["job"]), text(&event["state"])),
        ("job.ended", &*job, "done")
    );
}

#[test]
fn each_name_has_its_own_cursor_and_a_new_one_gets_what_is_pending() {
    let world = World::new();
    assert_eq!(news(&world, "early"), ["timeout"]);
    world.go("first", "touch first", &[]).ok();
    assert_eq!(news(&world, "early"), ["driver.finished"]);
    world.go("landed", "touch a", &["--land"]).ok();
    let (read, unread) = (start(&world, "true", &[]), start(&world, "true", &[]));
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
    pids.into_iter().for_each(|pid| signal(pid, Signal::SIGKILL));
    let line = BufReader::new(watch.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(line.contains(r#""state":"lost""#), "{line}");
}
