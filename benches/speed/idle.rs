//! What a process costs while it waits, and while its engine floods it. It reads `/proc`.

use std::thread::sleep;
use std::time::Duration;

use crate::measure::{Target, row};
use crate::peers::run_words;
use crate::support::{Runs, World, eventually, read, text, write};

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

fn parent(pid: u64) -> u64 {
    read(format!("/proc/{pid}/status"))
        .lines()
        .find_map(|it| it.strip_prefix("PPid:"))
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

pub fn idle() {
    let (peers, world) = (World::beside_peers(), World::new());
    peers.worktree("fix");
    write(&peers.root.join("brief.md"), "Wait idle\n");
    let job = peers.twinlane(&run_words("../fix")).arg("--bg").ran().ok().json();
    let runner = parent(peers.held("idle"));

    world.set("engines.sh.max_parallel", "1");
    let ((first, supervising), (second, queued)) =
        (start(&world, "hold idle"), start(&world, "true"));
    let wait = world.lanelog(&["wait", &first, &second]).spawn().unwrap();
    let all = [
        ("A supervisor, its engine running", supervising),
        ("A supervisor, its job queued", queued),
        ("`wait`", wait.id().into()),
    ];
    sleep(Duration::from_secs(5));
    let before = all.map(|(_, pid)| cpu_milliseconds(pid));
    sleep(IDLE);
    for ((name, pid), before) in all.into_iter().zip(before) {
        let cpu = (cpu_milliseconds(pid) - before) / IDLE.as_millis() as f64 * 100.0;
        let (ours, theirs) = (megabytes(pid, "VmRSS:"), megabytes(runner, "VmRSS:"));
        let cells = (
            format!("{ours:.1} MB, {cpu:.2}% of a core"),
            format!("twinlane's runner {theirs:.0} MB"),
        );
        row(name, cells, ours / theirs, Target::Within(0.25));
    }
    [&world, &peers].iter().for_each(|it| it.release("idle"));
    wait.ran().ok();
    peers.twinlane(&["wait", text(&job["id"])]).ran().ok();
}

pub fn flood() {
    let world = World::new();
    pour(&world, "lines", "yes $(printf %0200d 0)");
    pour(&world, "one-line", r"tr '\0' x < /dev/zero");
}

fn pour(world: &World, name: &str, source: &str) {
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
    let cells = (format!("{:.1} MB", peaks[1]), format!("after 50 MB: {:.1} MB", peaks[0]));
    row(
        &format!("A supervisor's peak, after 1 GB of output in {}", name.replace('-', " ")),
        cells,
        peaks[1] / peaks[0],
        Target::Within(1.1),
    );
    world.run(&["wait", &job]).ok();
}
