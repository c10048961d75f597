//! What a process costs while it waits, and while its engine floods it. It reads `/proc`, so Linux only.
//!
//! Run with `cargo bench --bench idle`.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::thread::sleep;
use std::time::Duration;

use support::{Runs, World, eventually, read, text};

const IDLE: Duration = Duration::from_secs(30);

fn megabytes(pid: u64, field: &str) -> f64 {
    let status = read(format!("/proc/{pid}/status")) + &read(format!("/proc/{pid}/smaps_rollup"));
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>().unwrap() / 1024.0
}

/// Of all its threads.
fn cpu_milliseconds(pid: u64) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let nanoseconds = |stat: String| stat.split(' ').next().unwrap().parse::<f64>().unwrap();
    threads.map(|thread| nanoseconds(read(thread.unwrap().path().join("schedstat")))).sum::<f64>()
        / 1e6
}

/// Returns the job's id and its supervisor's pid.
fn start(world: &World, script: &str) -> (String, u64) {
    let job = world.json(&["run", &format!("do: {script}"), "--engine", "sh", "--bg"]);
    let queued = world.events("job.queued").pop().unwrap();
    (text(&job["job"]).to_owned(), queued["supervisor"]["pid"].as_u64().unwrap())
}

fn idle(world: &World) {
    let ((first, supervising), (second, queued)) =
        (start(world, "hold idle"), start(world, "true"));
    let wait = world.lanelog(&["wait", &first, &second]).spawn().unwrap();
    let all =
        [("supervising", supervising), ("queued", queued), ("lanelog wait", wait.id().into())];
    sleep(Duration::from_secs(5));
    let before = all.map(|(_, pid)| cpu_milliseconds(pid));
    sleep(IDLE);
    for ((name, pid), before) in all.into_iter().zip(before) {
        let cpu = (cpu_milliseconds(pid) - before) / IDLE.as_millis() as f64 * 100.0;
        let [resident, own, peak] = ["VmRSS:", "RssAnon:", "VmHWM:"].map(|it| megabytes(pid, it));
        println!(
            "{name}: {resident:.1} MB resident, {own:.1} MB its own, {peak:.1} MB at its peak; {cpu:.3}% of a core"
        );
    }
    world.release("idle");
    wait.ran().ok();
}

fn flood(world: &World, name: &str, source: &str) {
    let step = |n, bytes| format!("{source} | head -c {bytes}; hold {name}{n};");
    let (job, pid) = start(world, &(step(1, 50_000_000) + &step(2, 950_000_000)));
    let events = world.home.join("jobs").join(&job).join("events.jsonl");
    let peaks = [(1, 49_000_000), (2, 999_000_000)].map(|(n, bytes)| {
        world.held(&format!("{name}{n}"));
        eventually("the output", || events.metadata().unwrap().len() >= bytes);
        sleep(Duration::from_secs(2));
        let peak = megabytes(pid, "VmHWM:");
        world.release(&format!("{name}{n}"));
        peak
    });
    println!(
        "{name}: a peak of {:.1} MB after 50 MB of output, and {:.1} MB after 1 GB",
        peaks[0], peaks[1]
    );
    world.run(&["wait", &job]).ok();
}

fn main() {
    let world = World::new();
    world.set("engines.sh.max_parallel", "1");
    idle(&world);
    flood(&world, "short-lines", "yes $(printf %0200d 0)");
    flood(&world, "one-line", r"tr '\0' x < /dev/zero");
}
