//! What a process costs while it waits, and while its engine floods it with output. This reads `/proc`.

use std::thread::sleep;
use std::time::Duration;

use crate::measure::{alone, race, row};
use crate::peers::run_words;
use crate::support::{Runs, World, eventually, read, text, write};

const IDLE: Duration = Duration::from_secs(30);

/// Returns the number in a line such as `PPid: 1` of one of a process's files.
fn proc_field(pid: u64, file: &str, field: &str) -> u64 {
    let text = read(format!("/proc/{pid}/{file}"));
    let value = text.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.split_whitespace().next().unwrap().parse().unwrap()
}

/// Returns the proportional set size, in which each shared page is divided among the processes that map it.
pub fn proportional_megabytes(pid: u64) -> f64 {
    proc_field(pid, "smaps_rollup", "Pss:") as f64 / 1024.0
}

/// Returns the largest resident set size so far. The kernel keeps no peak of the proportional size.
fn peak_megabytes(pid: u64) -> f64 {
    proc_field(pid, "status", "VmHWM:") as f64 / 1024.0
}

/// Returns the CPU time that all the threads of a process have used.
pub fn cpu_milliseconds(pid: u64) -> f64 {
    let mut nanoseconds = 0.0;
    for thread in std::fs::read_dir(format!("/proc/{pid}/task")).unwrap() {
        let stat = read(thread.unwrap().path().join("schedstat"));
        nanoseconds += stat.split(' ').next().unwrap().parse::<f64>().unwrap();
    }
    nanoseconds / 1e6
}

/// Starts a job that runs `script`, and returns the job's id and its supervisor's pid.
fn start(world: &World, script: &str) -> (String, u64) {
    let job = world.json(&["run", &format!("do: {script}"), "--engine", "sh", "--bg"]);
    let queued = world.events("job.queued").pop().unwrap();
    (text(&job["job"]).to_owned(), queued["supervisor"]["pid"].as_u64().unwrap())
}

pub fn idle() {
    let peers = World::beside_peers();
    let world = World::new();
    peers.worktree("fix");
    write(&peers.root.join("brief.md"), "Wait idle\n");
    let job = peers.twinlane(&run_words("../fix")).arg("--bg").ran().ok().json();
    let runner = proc_field(peers.held("idle"), "status", "PPid:");

    world.set("engines.sh.max_parallel", "1");
    let (first, supervising) = start(&world, "hold idle");
    let (second, queued) = start(&world, "true");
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
        let ours = proportional_megabytes(pid);
        let theirs = proportional_megabytes(runner);
        row(
            name,
            &format!("{ours:.1} MB, {cpu:.2}% of a core"),
            &format!("twinlane's runner {theirs:.0} MB"),
            ours / theirs,
        );
    }
    world.release("idle");
    peers.release("idle");
    wait.ran().ok();
    peers.twinlane(&["wait", text(&job["id"])]).ran().ok();
}

pub fn flood() {
    let world = World::new();
    flood_with(&world, "lines", "yes $(printf %0200d 0)");
    flood_with(&world, "one-line", r"tr '\0' x < /dev/zero");
}

/// Compares a supervisor's peak memory after 1 GB of the command `source`'s output with its peak after 50 MB.
fn flood_with(world: &World, name: &str, source: &str) {
    let step = |n, bytes| format!("{source} | head -c {bytes}; hold {name}{n};");
    let (job, pid) = start(world, &(step(1, 50_000_000) + &step(2, 950_000_000)));
    let output = world.home.join("jobs").join(&job).join("last-message.md");
    let peaks = [(1, 49_000_000), (2, 999_000_000)].map(|(n, bytes)| {
        world.held(&format!("{name}{n}"));
        eventually("the output", || output.metadata().unwrap().len() >= bytes);
        sleep(Duration::from_secs(2));
        let peak = peak_megabytes(pid);
        world.release(&format!("{name}{n}"));
        peak
    });
    row(
        &format!("A supervisor's peak, after 1 GB of output in {}", name.replace('-', " ")),
        &format!("{:.1} MB", peaks[1]),
        &format!("after 50 MB: {:.1} MB", peaks[0]),
        peaks[1] / peaks[0],
    );
    world.run(&["wait", &job]).ok();
    let files = std::fs::read_dir(output.parent().unwrap()).unwrap();
    let stored: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    let [tail] = race(11, [&mut |_| world.lanelog(&["logs", &job, "--tail", "2"]).into()]);
    alone("", &format!("{:.3} GB stored; `logs --tail 2` {tail}", stored as f64 / 1e9));
}
