//! Writer slots, the host's load, and why a job waits.

use serde_json::{Value, json};

use crate::jobs::start;
use crate::support::*;

pub fn start_writer(world: &World, name: &str, script: &str) -> String {
    world.worktree(name);
    start(world, script, &["--write", "--commit", "--cd", &format!("../{name}")])
}

fn waits_for(world: &World, job: &str, reason: &str) -> Value {
    let status = || world.run(&["status", job, "--json"]).json();
    eventually(reason, || status()["wait_reason"] == reason);
    status()
}

#[test]
fn a_hundred_writers_against_a_cap_of_five_each_run_once_in_order() {
    let world = World::new();
    world.set("wip.max_writers", "5");
    // The engine's own cap is four by default, and would be reached first.
    world.set("engines.sh.max_parallel", "100");
    let script = r#"echo + >> "$HOME/out/log"; hold all; echo - >> "$HOME/out/log"; echo "$LANELOG_JOB" >> "$HOME/out/ran""#;
    let names: Vec<String> = (0..100).map(|n| format!("../w{n}")).collect();
    for name in &names {
        world.worktree(&name[3..]);
    }
    let submit = |name: &String| {
        crate::jobs::run(&world, script, &["--write", "--bg", "--cd", name]).spawn().unwrap()
    };
    let submitting: Vec<_> = names.iter().map(submit).collect();
    for child in submitting {
        child.ran().ok();
    }
    eventually("five to start", || world.count("log") == 5);
    let wip = world.json(&["wip"]);
    assert_eq!(wip["used"], 5);
    assert_eq!(wip["queue"][94]["position"], 95);

    world.release("all");
    let order =
        |kind| world.events(kind).iter().map(|it| text(&it["job"]).to_owned()).collect::<Vec<_>>();
    let mut queued = order("job.queued");
    world.lanelog(&["wait"]).args(&queued).ran().ok();
    assert_eq!(order("attempt.started"), queued);
    let mut ran: Vec<String> = read(world.out("ran")).lines().map(str::to_owned).collect();
    ran.sort();
    queued.sort();
    assert_eq!(ran.len(), 100);
    assert_eq!(ran, queued);
    let log = read(world.out("log"));
    let at_once = log.lines().scan(0, |now, line| {
        *now += if line == "+" { 1 } else { -1 };
        Some(*now)
    });
    assert_eq!(at_once.max(), Some(5));
}

#[test]
fn a_reader_takes_no_writer_slot_and_a_task_never_waits_for_its_own() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.spawn("tea", &[]);
    let other = start_writer(&world, "other", "true");
    assert_eq!(waits_for(&world, &other, "writer capacity")["position"], 1);
    world.run(&["board"]).ok().says("writer capacity");
    crate::jobs::run(&world, "true", &[]).ran().ok();
    crate::jobs::run(&world, "true", &["--write", "--on", "tea"]).ran().ok();
    world.run(&["cleanup", "tea"]).ok();
    world.run(&["wait", &other]).ok();
}

#[test]
fn a_driven_task_keeps_its_slot_between_jobs_and_frees_it_in_review() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.set_gate("hold gate");
    world.go("tea", "touch tea", &["--bg"]).ok();
    world.held("gate");
    let other = start_writer(&world, "other", "true");
    waits_for(&world, &other, "writer capacity");
    world.release("gate");
    world.run(&["wait", "tea", &other]).ok();
    assert_eq!(world.json(&["wip"])["used"], 0);
}

#[test]
fn at_capacity_spawn_leaves_one_request_which_runs_when_a_slot_is_free() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.spawn("tea", &[]);
    for _ in 0..2 {
        let ran =
            world.spawn_command("cake", &["--task", "it's $HOME"]).ran().says("request 1 in line");
        assert_eq!(refusal(ran, 3), "no_writer_slot");
    }
    assert!(!world.desk("cake").exists());
    assert_eq!(world.json(&["wip"])["requests"].as_array().unwrap().len(), 1);
    world.run(&["cleanup", "tea"]).ok();
    eventually("the request to run", || {
        !world.events("desk.opened").iter().all(|it| it["task"] == "tea")
    });
    assert_eq!(world.sourced(&world.desk("cake").join(".lane"), "TASK"), "it's $HOME");
    assert_eq!(world.json(&["wip"])["requests"], json!([]));
}

#[test]
fn without_autopump_requests_wait_for_next_or_pump() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.set("wip.autopump", "false");
    world.spawn("tea", &[]);
    world.spawn_command("cake", &[]).ran().exits(3);
    world.spawn_command("bun", &["--base", "main"]).ran().exits(3);
    world.run(&["wip", "next"]).exits(3).says("spawn --name cake");
    world.run(&["wip", "pump"]).ok().says("writer capacity");
    world.run(&["wip", "next", "--force"]).ok().says("spawn --name cake");
    world.run(&["cleanup", "tea"]).ok();
    world.run(&["wip", "pump", "--dry-run"]).ok().says("would run `spawn --name bun");
    assert!(!world.desk("bun").exists());
    world.run(&["wip", "pump"]).ok().says("ran `spawn --name bun");
    assert!(world.desk("bun").exists() && !world.desk("cake").exists());
}

/// Returns a world with one writer slot, which `tea` holds, and in which nothing pumps by itself.
fn full_world() -> World {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.set("wip.autopump", "false");
    world.spawn("tea", &[]);
    world
}

#[test]
fn a_request_outlives_the_pump_that_claimed_it_and_makes_one_desk() {
    for point in ["after request.claimed", "after desk.requested", "after desk.opened"] {
        let world = full_world();
        // With no name, a second run would not be refused, and would make a second desk.
        world.run(&["spawn", "--task", "Cake"]).exits(3);
        world.set("wip.max_writers", "3");
        let armed = world.root.join("crash").join(point);
        write(&armed, "");
        world.run(&["wip", "pump"]);
        assert!(!armed.exists(), "{point} was not reached");

        assert_eq!(world.json(&["wip"])["requests"][0]["held"], Value::Null, "{point}");
        world.run(&["wip", "pump"]).ok();
        assert_eq!(world.events("desk.opened").len(), 2, "{point}");
        assert!(world.desk("cake").exists(), "{point}");
        assert_eq!(world.json(&["wip"])["requests"], json!([]), "{point}");
    }
}

#[test]
fn a_live_pump_keeps_its_request_from_another() {
    let world = full_world();
    world.run(&["spawn", "--task", "Cake"]).exits(3);
    world.set("wip.max_writers", "3");
    world.set("wt.setup_command", &format!("sh {}", world.script("setup", "hold setup")));
    let first = world.lanelog(&["wip", "pump"]).spawn().unwrap();
    world.held("setup");
    world.run(&["wip"]).ok().says("has claimed it");
    world.run(&["wip", "pump"]).ok().says("Nothing is ready");
    world.release("setup");
    first.ran().ok().says("ran `spawn --task Cake`");
    assert_eq!(world.events("desk.requested").len(), 2);
}

#[test]
fn a_request_that_fails_is_left_for_a_person_and_holds_up_no_other() {
    let world = full_world();
    world.spawn_command("cake", &[]).ran().exits(3);
    world.spawn_command("bun", &[]).ran().exits(3);
    world.spawn_command("jam", &[]).ran().exits(3);
    world.git("branch lanelog/cake");
    world.set("wip.max_writers", "2");
    let rehearsed = world.json(&["wip", "pump", "--dry-run"]);
    assert_eq!(rehearsed["requests"], json!([{"request": "spawn --name cake", "failure": null}]));

    let pumped = world.run(&["wip", "pump", "--json"]).exits(5).json();
    assert!(text(&pumped["requests"][0]["failure"]).contains("exists already"));
    assert_eq!(pumped["requests"][1], json!({"request": "spawn --name bun", "failure": null}));
    assert!(text(&pumped["held"]).starts_with("writer capacity"));

    world.set("wip.max_writers", "3");
    world.run(&["patrol", "--fix"]).ok().says("ran `spawn --name jam`").says("it failed");
}

#[test]
fn a_request_waits_for_an_overloaded_host() {
    let world = full_world();
    world.spawn_command("cake", &[]).ran().exits(3);
    world.set("wip.max_writers", "2");
    world.set("hostload.min_parallel", "1");
    // No machine has this much free.
    world.set("hostload.ram_free_soft_mb", "2000000000");
    world.set("hostload.ram_free_hard_mb", "1000000000");
    world.set("hostload.enabled", "true");
    world.run(&["wip", "pump"]).ok().says("requests wait for host busy");
    world.set("hostload.enabled", "false");
    world.run(&["wip", "pump"]).ok().says("ran `spawn --name cake`");
}

#[test]
fn a_busy_host_holds_jobs_back_but_never_below_the_least_and_refuses_none() {
    let world = World::new();
    // No machine has this much free.
    world.set("hostload.ram_free_soft_mb", "2000000000");
    world.set("hostload.ram_free_hard_mb", "1000000000");
    world.set("hostload.enabled", "true");
    let jobs = ["a", "b", "c"].map(|name| start(&world, &format!("hold {name}"), &[]));
    world.held("a");
    world.held("b");
    assert!(
        text(&waits_for(&world, &jobs[2], "host busy")["waiting"]).contains("MB of memory free")
    );
    world.set("hostload.enabled", "false");
    world.held("c");
    for name in ["a", "b", "c"] {
        world.release(name);
    }
    world.lanelog(&["wait"]).args(&jobs).ran().ok();
}

#[test]
fn a_job_says_that_it_waits_for_the_ledger_s_lock() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.spawn("tea", &[]);
    let job = start_writer(&world, "other", "true");
    waits_for(&world, &job, "writer capacity");
    let lock = std::fs::File::open(world.home.join("ledger/lock")).unwrap();
    lock.lock().unwrap();
    world.set("wip.max_writers", "2");
    waits_for(&world, &job, "ledger lock");
    drop(lock);
    world.run(&["wait", &job]).ok();
}

#[test]
fn raising_the_cap_runs_a_request_and_patrol_sees_a_slot_held_by_a_deleted_desk() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.spawn("tea", &[]);
    world.spawn_command("cake", &[]).ran().exits(3);
    std::fs::remove_dir_all(world.desk("tea")).unwrap();
    world.run(&["patrol"]).ok().says("lanelog repair shop/tea");
    world.set("wip.max_writers", "2");
    eventually("the request to run", || world.events("desk.opened").len() == 2);
}
