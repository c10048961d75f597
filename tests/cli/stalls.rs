//! Tests workers that fall silent, supervisors that die, and processes that cannot be seen.

use std::time::Duration;

use lanelog::commands::Store;
use lanelog::events::ledger::Ledger;
use lanelog::events::{Actor, Event, Role};
use lanelog::platform::process::{Liveness, Process};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::jobs::{run, start};
use crate::load::start_writer;
use crate::support::*;

fn supervisor(world: &World, job: &str) -> u64 {
    let mut events = [world.events("job.queued"), world.events("job.revived")].concat();
    events.retain(|it| it["job"] == job);
    events.last().unwrap()["supervisor"]["pid"].as_u64().unwrap()
}

fn kill(pid: u64) {
    signal(pid, Signal::SIGKILL);
    eventually("it to die", || !is_alive(pid));
}

pub fn orphan(world: &World, job: &str) {
    kill(supervisor(world, job));
}

/// Kills the supervisor, and then the worker that holds at `name`.
pub fn lose(world: &World, job: &str, name: &str) {
    let worker = world.held(name);
    orphan(world, job);
    kill(worker);
    eventually("it to be lost", || status(world, job)["state"] == "lost");
}

fn status(world: &World, job: &str) -> Value {
    world.run(&["status", job, "--json"]).json()
}

/// Records what only a reboot, a container or an unkillable process would bring about.
fn forge(world: &World, event: Event) {
    let writer = Some((Actor { role: Role::Lead, pid: 1 }, Duration::from_secs(60)));
    let mut store =
        Store::open(Ledger::at(world.home.join("ledger")), world.root.join("snapshot"), writer)
            .unwrap();
    store.transact(|_| Ok(vec![event])).unwrap();
}

/// Makes a lost job with an edit. Its supervisor is on record as this process, altered by `change`.
fn job_of_a_stranger(world: &World, change: fn(Process) -> Process) -> String {
    let job = start_writer(world, "mine", "touch edit; hold worker");
    lose(world, &job, "worker");
    let supervisor = change(Process::of(std::process::id()).unwrap());
    forge(world, Event::JobRevived { job: job.parse().unwrap(), supervisor });
    job
}

#[test]
fn a_stalled_tree_is_ended_and_the_job_tried_once_more_with_its_edits() {
    let world = World::new();
    world.set("watchdog.stall_s", "2");
    let script = "test -e half && exit 0; touch half; trap '' TERM; setsid sh -c 'echo $$ > ~/out/stray; exec sleep 600' & hold first";
    let job = start_writer(&world, "mine", script);
    let first = world.held("first");
    world.run(&["wait", &job]).ok();
    assert!(!is_alive(first) && !is_alive(read(world.out("stray")).trim().parse().unwrap()));
    assert_eq!((world.events("job.stalled").len(), world.events("attempt.started").len()), (1, 2));
    assert_eq!(world.files_on("mine"), ["README.md", "half"]);
}

#[test]
fn a_review_that_stalls_twice_has_no_verdict_and_no_third_attempt() {
    let world = World::new();
    world.set("watchdog.stall_s", "1");
    let job = run(&world, "echo 'VERDICT: PASS'; hold silent", &["--kind", "review"])
        .ran()
        .exits(5)
        .json();
    assert_eq!((text(&job["state"]), text(&job["reason"])), ("failed", "stalled"));
    assert!(!job["message"].to_string().contains("PASS"), "{job}");
    assert_eq!(world.events("attempt.started").len(), 2);
}

#[test]
fn watch_tells_of_an_orphan_and_then_of_its_loss_with_the_work_saved() {
    let world = World::new();
    let job = start_writer(&world, "mine", "touch edit; hold worker");
    world.held("worker");
    let log = world.root.join("watched");
    let mut watch = world
        .lanelog(&["watch", "--follow", "--json"])
        .stdout(std::fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    orphan(&world, &job);
    eventually("the orphan", || read(&log).contains("job.orphaned"));
    assert_eq!(
        (text(&status(&world, &job)["state"]), &world.json(&["wip"])["used"]),
        ("orphaned", &json!(1))
    );
    world.release("worker");
    eventually("the ending", || read(&log).contains("supervisor_died"));
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(read(text(&status(&world, &job)["receipt_path"])).contains(r#""lost""#));
    assert_eq!((world.files_on("mine").len(), &world.json(&["wip"])["used"]), (2, &json!(0)));
}

#[test]
fn a_queued_job_whose_supervisor_died_gets_another_and_keeps_its_place() {
    let world = World::new();
    world.set("engines.sh.max_parallel", "1");
    world.set("wip.autopump", "true");
    let jobs = ["hold first", "true", "true"].map(|script| start(&world, script, &[]));
    world.held("first");
    orphan(&world, &jobs[1]);
    world.run(&["wip", "pump"]).ok();
    assert_eq!(world.events("job.revived").len(), 1);
    world.release("first");
    world.lanelog(&["wait"]).args(&jobs).ran().ok();
    assert_eq!(
        world.events("attempt.started").iter().map(|it| text(&it["job"])).collect::<Vec<_>>(),
        jobs
    );
}

#[test]
fn after_a_reboot_a_job_is_lost_and_whoever_has_its_pid_is_left_alone() {
    type Change = fn(Process) -> Process;
    let changes: [(Change, &str); 2] = [
        (|it| Process { boot: "earlier".into(), ..it }, "rebooted"),
        (|it| Process { start: it.start - 1, ..it }, "supervisor_died"),
    ];
    for (change, reason) in changes {
        let world = World::new();
        let job = job_of_a_stranger(&world, change);
        world.run(&["repair"]).ok();
        assert_eq!(
            (text(&status(&world, &job)["state"]), text(&status(&world, &job)["reason"])),
            ("lost", reason)
        );
        assert_eq!((world.files_on("mine").len(), &world.json(&["wip"])["used"]), (2, &json!(0)));
    }
}

#[test]
fn what_cannot_be_judged_keeps_its_custody_until_a_person_says_that_it_is_gone() {
    for is_unkillable in [false, true] {
        let world = World::new();
        let job = match is_unkillable {
            false => job_of_a_stranger(&world, |it| Process { namespace: it.namespace + 1, ..it }),
            true => job_of_a_stranger(&world, |it| Process { start: it.start - 1, ..it }),
        };
        if is_unkillable {
            forge(&world, Event::TreeUnresolved { job: job.parse().unwrap() });
        }
        world.run(&["repair"]);
        assert_eq!(status(&world, &job)["state"], "unknown");
        world.run(&["patrol", "--fix"]).ok().says(if is_unkillable {
            "custody_unresolved"
        } else {
            "job_unknown"
        });
        run(&world, "true", &["--write", "--cd", "../mine"]).ran().exits(3);
        world.run(&["stop", &job]).exits(4).says("--tree-gone");
        world.run(&["stop", &job, "--tree-gone"]).ok();
        assert_eq!((world.files_on("mine").len(), &world.json(&["wip"])["used"]), (2, &json!(0)));
    }
}

#[test]
fn a_job_whose_worktree_is_deleted_fails_and_frees_its_slot() {
    let world = World::new();
    let job = start_writer(&world, "mine", "hold worker");
    world.held("worker");
    std::fs::remove_dir_all(world.root.join("mine")).unwrap();
    world.release("worker");
    world.run(&["wait", &job]).exits(5);
    assert_eq!(
        (text(&status(&world, &job)["reason"]), &world.json(&["wip"])["used"]),
        ("worktree_gone", &json!(0))
    );
}

#[test]
fn a_job_whose_output_cannot_be_written_ends_and_keeps_its_edits() {
    let world = World::new();
    world.worktree("mine");
    // A limit on the size of files stands in for a full disk.
    let mut limited = world.command("sh");
    limited.args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 2000; exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_lanelog"),
    ]);
    let ran = limited
        .args(
            run(&world, "touch edit; yes", &["--write", "--commit", "--cd", "../mine"]).get_args(),
        )
        .ran();
    assert_eq!(ran.exits(5).json()["state"], "failed");
    assert_eq!((world.files_on("mine").len(), &world.json(&["wip"])["used"]), (2, &json!(0)));
}

#[test]
fn after_a_hundred_supervisors_are_killed_every_job_has_one_ending_and_its_edits() {
    let world = World::new();
    let script = r#"echo "$LANELOG_JOB" > edit; basename "$PWD" >> "$HOME/out/edited"; sleep 0.1"#;
    let mut jobs = Vec::new();
    let mut kills = 0;
    while kills < 100 {
        let hold = format!("batch{}", jobs.len());
        let submit = |n| {
            let worktree = world.worktree(&format!("w{n}"));
            run(&world, &format!("hold {hold}; {script}"), &["--write", "--commit", "--bg", "--cd"])
                .arg(worktree)
                .spawn()
                .unwrap()
        };
        let batch: Vec<_> = (jobs.len()..jobs.len() + 10).map(submit).collect();

        for child in batch {
            child.ran().ok();
        }
        let batch = world.events("job.queued").split_off(jobs.len());
        world.release(&hold);
        for queued in batch {
            let job = text(&queued["job"]);
            let supervisor = queued["supervisor"].clone();
            let supervisor: Process = serde_json::from_value(supervisor).unwrap();
            // An id ends in random hex digits.
            std::thread::sleep(Duration::from_millis(
                u64::from_str_radix(&job[job.len() - 2..], 16).unwrap() / 4,
            ));
            if supervisor.liveness() == Liveness::Alive {
                let pid = nix::unistd::Pid::from_raw(supervisor.pid.try_into().unwrap());
                kills += usize::from(nix::sys::signal::kill(pid, Signal::SIGKILL).is_ok());
            }
            jobs.push(job.to_owned());
        }
    }
    eventually("every ending", || {
        world.run(&["repair"]);
        world.events("job.ended").len() >= jobs.len()
    });
    let mut ended: Vec<String> =
        world.events("job.ended").iter().map(|it| text(&it["job"]).to_owned()).collect();
    ended.sort();
    jobs.sort();
    assert_eq!(ended, jobs);
    let edited = read(world.out("edited"));
    assert!(edited.lines().count() > 0);
    for name in edited.lines() {
        assert_eq!(world.files_on(name), ["README.md", "edit"], "{name}");
    }
    assert_eq!(world.json(&["wip"])["used"], 0);
    world.run(&["audit", "verify"]).ok();
}

#[test]
fn a_driver_that_cannot_be_seen_is_freed_by_a_person_s_word() {
    let world = World::new();
    world.go("tea", "touch tea", &[]).ok();
    let started = world.events("driver.started").remove(0);
    let me = Process::of(std::process::id()).unwrap();
    let task = text(&started["task_id"]).parse().unwrap();
    let order = serde_json::from_value(started["order"].clone()).unwrap();
    forge(
        &world,
        Event::DriverStarted {
            task,
            order,
            process: Process { namespace: me.namespace + 1, ..me },
        },
    );
    world.run(&["status", "tea"]).says("out of sight");
    world.run(&["patrol"]).ok().says("lanelog stop shop/tea --tree-gone");
    world.run(&["stop", "tea"]).exits(4);
    world.run(&["stop", "tea", "--tree-gone"]).ok();
    world.run(&["go", "--name", "tea", "--land"]).ok();
}
