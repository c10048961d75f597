//! What many tasks at once cost. This reads `/proc`.

use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::prctl::set_child_subreaper;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::wait;
use serde_json::json;

use crate::idle::{cpu_milliseconds, proportional_megabytes};
use crate::measure::{alone, format_time, median, row, sync_disk};
use crate::support::{Runs, World, read, write};

const WAITING: usize = 200;
const IDLE: Duration = Duration::from_secs(60);

/// Makes a repository of 200 files, with a gate that passes at once.
fn small_shop() -> World {
    let world = World::new();
    for n in 0..200 {
        write(&world.repo.join(format!("src/{}/{n}", n % 10)), &n.to_string());
    }
    world.git("add -A");
    world.git("commit -qm Files");
    world.set("land.gate", "true");
    world
}

/// Returns the CPU time, in milliseconds, of all the processes that this one has collected, and of theirs.
fn collected_cpu() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1000.0
}

/// Runs `work`, waits for every process that it has started, detached or not, and returns their CPU time.
fn cpu_of(work: impl FnOnce()) -> f64 {
    set_child_subreaper(true).unwrap();
    let before = collected_cpu();
    work();
    while wait().is_ok() {}
    set_child_subreaper(false).unwrap();
    collected_cpu() - before
}

/// Returns every lanelog process of the world's home.
fn processes(world: &World) -> Vec<u64> {
    let mut pids = world.processes_running("drive");
    pids.extend(world.processes_running("supervise"));
    pids.into_iter().map(u64::from).collect()
}

/// Returns the CPU time of the processes, and of those that they have collected.
fn cpu_so_far(pids: &[u64]) -> f64 {
    const TICK_MILLISECONDS: f64 = 10.0;
    let of_children = |pid: u64| {
        let stat = read(format!("/proc/{pid}/stat"));
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
        fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    };
    pids.iter().map(|pid| cpu_milliseconds(*pid) + of_children(*pid) * TICK_MILLISECONDS).sum()
}

/// Measures 200 tasks that wait for a busy engine, and one that meanwhile lands on another engine.
pub fn waiting() {
    let [crowded, empty] = [small_shop(), small_shop()];
    crowded
        .set("engines.busy", &json!({"command": ["sleep", "3600"], "max_parallel": 1}).to_string());
    for n in 0..=WAITING {
        crowded
            .run(&["go", "Wait", "--name", &format!("w{n}"), "--engine", "busy", "--land", "--bg"])
            .ok();
    }
    sleep(Duration::from_secs(5));
    let pids = processes(&crowded);
    let before = cpu_so_far(&pids);
    sleep(IDLE);
    let share = (cpu_so_far(&pids) - before) / IDLE.as_millis() as f64;
    let megabytes: f64 = pids.iter().map(|pid| proportional_megabytes(*pid)).sum();
    alone(
        "200 waiting tasks and the running one, idle",
        &format!(
            "{:.2}% of a core in all, {:.2} MB each",
            share * 100.0,
            megabytes / WAITING as f64
        ),
    );

    let land_one = |world: &World, waiters: &[u64], n: usize| {
        let before = cpu_so_far(waiters);
        let own =
            cpu_of(|| drop(world.go(&format!("t{n}"), &format!("touch t{n}"), &["--land"]).ok()));
        own + cpu_so_far(waiters) - before
    };
    let rounds: Vec<_> =
        (0..21).map(|n| (land_one(&crowded, &pids, n), land_one(&empty, &[], n))).collect();
    let ours = median(rounds.iter().map(|round| round.0).collect());
    let usual = median(rounds.iter().map(|round| round.1).collect());
    let beside = format!("with none: {}", format_time(usual));
    row(
        "CPU of one `go --land`, with 200 tasks waiting",
        &format_time(ours),
        &beside,
        ours / usual,
    );
    for n in (0..=WAITING).rev() {
        crowded.run(&["stop", &format!("w{n}")]).ok();
    }
}

/// Prints the CPU time for each task among `many`, beside that among `few`. `land_all` lands that many in a world.
fn compare_per_task(work: &str, many: usize, few: usize, land_all: fn(&World, usize)) {
    let per_task = |count: usize| {
        let world = small_shop();
        sync_disk();
        let cpu = cpu_of(|| land_all(&world, count));
        assert_eq!(world.events("task.landed").len(), count);
        cpu / count as f64
    };
    let usual = median((0..3).map(|_| per_task(few)).collect());
    let ours = per_task(many);
    row(work, &format_time(ours), &format!("among {few}: {}", format_time(usual)), ours / usual);
}

/// Each task changes one of the repository's own files, so that the tree is no larger at the end of a long run.
fn script(n: usize) -> String {
    format!("echo change {n} >> src/{}/{}", n % 10, n % 200)
}

pub fn burst() {
    compare_per_task("CPU for each of a burst of 200 `go --bg --land`", 200, 10, |world, count| {
        let start = |n| world.go_command(&format!("t{n}"), &script(n), &["--land", "--bg"]).spawn();
        let commands: Vec<_> = (0..count).map(start).collect();
        for command in commands {
            command.unwrap().ran().ok();
        }
    });
}

pub fn long_plan() {
    compare_per_task("CPU for each task of a plan of 1,000", 1_000, 100, |world, count| {
        world.write_plan(&Vec::from_iter(
            (0..count).map(|n| (format!("t{n}"), script(n), String::new())),
        ));
        world.run_plan(&["--land"]).ok();
    });
}

/// Times 40 tasks whose gate takes ten seconds, and fails for two of them. Each of those goes back to its worker
/// once, in vain, so there are 42 commits to judge. The five writer slots allow five such runs at once.
pub fn slow_gate() {
    const BEST: f64 = 9.0 * 10_000.0;
    let world = small_shop();
    world.set_gate("sleep 10; ! test -e red");
    sync_disk();
    let start = Instant::now();
    cpu_of(|| {
        for n in 0..40 {
            let script = if n == 12 || n == 27 { "date +%N >> red".to_owned() } else { script(n) };
            world.go(&format!("t{n}"), &script, &["--land", "--bg"]).ok();
        }
    });
    let took = start.elapsed().as_secs_f64() * 1000.0;
    assert_eq!(world.events("task.landed").len(), 38);
    let ours = format!("{}, {} gate runs", format_time(took), world.events("gate.started").len());
    let beside = format!("the best schedule {}", format_time(BEST));
    row("40 `go --bg --land` with a 10-second gate, two of them red", &ours, &beside, took / BEST);
}
