//! What an agent calls all day, beside twinlane.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{Step, alone, compare, format_time, git_calls, median, race, row};
use crate::peers::run_words;
use crate::support::{Runs, World, text, write};

type Tool = fn(&World, &[&str]) -> Command;
const TOOLS: [Tool; 2] = [World::lanelog, World::twinlane];

/// Times lanelog against twinlane. `step` is given a tool, its index in [`TOOLS`], and the round.
fn race_twinlane(work: &str, rounds: usize, step: impl Fn(Tool, usize, usize) -> Step) {
    let [ours, theirs] =
        race(rounds, [&mut |n| step(TOOLS[0], 0, n), &mut |n| step(TOOLS[1], 1, n)]);
    compare(work, ours, "twinlane", theirs);
}

/// Times the commands that only read. Each tool has ten finished jobs and a baton.
pub fn reads() {
    let world = World::beside_peers();
    world.worktree("fix");
    let jobs = [(TOOLS[0], "job"), (TOOLS[1], "id")].map(|(tool, field)| {
        tool(&world, &["baton", "new", "tea", "--goal", "Serve tea"]).ran().ok();
        let jobs: Vec<_> =
            (0..10).map(|_| tool(&world, &run_words("../fix")).ran().ok().json()).collect();
        text(&jobs[9][field]).to_owned()
    });
    let mut calls = 0;
    for line in ["board", "jobs", "status JOB", "route code"] {
        let command = |tool: Tool, side: usize| {
            tool(&world, &Vec::from_iter(line.replace("JOB", &jobs[side]).split(' ')))
        };
        race_twinlane(&format!("`{line}`"), 31, |tool, side, _| command(tool, side).into());
        calls += git_calls(command(TOOLS[0], 0), "");
    }
    let [start, floor] = race(
        101,
        [&mut |_| world.lanelog(&["--version"]).into(), &mut |_| {
            world.program("git", &["--version"]).into()
        }],
    );
    compare("Start-up alone: `--version`", start, "`git --version`", floor);
    alone("The four reads together", &format!("{calls} git processes"));
    race_twinlane("`baton set`", 31, |tool, _, n| {
        tool(&world, &["baton", "set", "tea", "--next", &format!("Cup {n}")]).into()
    });
}

/// Times the guard with the frozen policy of a real job, which has 20 lanes.
pub fn guard() {
    let world = World::beside_peers();
    let lanes: String = (0..20)
        .map(|n| format!("  f{n}: {{allow: [api/f{n}/, web/f{n}/, tea.txt{n}]}}\n"))
        .collect();
    world.commit("lanes.yaml", &format!("lanes:\n{lanes}"));
    let go = world
        .run(&["go", "Tea", "--name", "tea", "--lane", "f1", "--fix", "0", "--json"])
        .exits(3)
        .json();
    let fence = world.home.join(format!("jobs/{}/fence.json", text(&go["jobs"][0])));
    let desk = world.desk("tea");
    let script =
        "cd web && for f in src/*.js; do node --check \"$f\"; done && npm test 2>&1 | tail -20";
    for (name, tool, input) in [
        ("a shell loop", "Bash", json!({"command": script})),
        ("an edit", "Edit", json!({"file_path": desk.join("api/f1/a.py")})),
    ] {
        let call = world.root.join("call.json");
        write(&call, &json!({"hook_event_name": "PreToolUse", "cwd": desk, "tool_name": tool, "tool_input": input}).to_string());
        let asked = |command| Step { command, stdin: Some(call.clone()), exit: 0 };
        let mut twinlane = |_| {
            let mut guard = world.twinlane(&["guard"]);
            guard
                .env("TWINLANE_ENGINE_JOB", "job")
                .env("TWINLANE_ENGINE_PROFILE", "code")
                .env("TWINLANE_ENGINE_CWD", &desk);
            asked(guard)
        };
        let mut lanelog = |_| asked(world.lanelog(&["guard", "--fence", fence.to_str().unwrap()]));
        let [ours, theirs] = race(101, [&mut lanelog, &mut twinlane]);
        compare(&format!("The guard, on {name}"), ours, "twinlane", theirs);
        let [ours, floor] =
            race(301, [&mut lanelog, &mut |_| world.lanelog(&["--version"]).into()]);
        compare("", ours, "`lanelog --version`", floor);
    }
}

pub fn run() {
    let world = World::beside_peers();
    world.worktree("fix");
    race_twinlane("`run --write`, instant engine", 21, |tool, _, _| {
        tool(&world, &run_words("../fix")).into()
    });
}

/// Times the landing of a branch that has one commit on the target's tip.
pub fn land() {
    let world = World::beside_peers();
    race_twinlane("`land run`, trivial gate", 21, |tool, side, n| {
        let name = format!("fix-{side}-{n}");
        let worktree = world.worktree(&name);
        world.commit_in(&worktree, &name, "fixed");
        tool(&world, &["land", "enqueue", &name, "--worktree", worktree.to_str().unwrap()])
            .ran()
            .ok();
        tool(&world, &["land", "run"]).into()
    });
}

/// Times how long a sleeping `watch` takes to report a baton, from the start of the command that hands it over.
pub fn watch() {
    let world = World::beside_peers();
    let mut random = fastrand::Rng::with_seed(1);
    let mut wake = |tool: Tool, name: &str| {
        tool(&world, &["baton", "new", name, "--goal", "Serve tea"]).ran().ok();
        let mut watch = tool(&world, &["watch", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
        // The pause is random, so that the change falls at any point of twinlane's five-second cycle.
        std::thread::sleep(Duration::from_millis(random.u64(500..5500)));
        let start = Instant::now();
        let mut line = String::new();
        let setter = tool(&world, &["baton", "set", name, "--waiting-on", "lead"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        BufReader::new(watch.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let took = start.elapsed().as_secs_f64() * 1000.0;
        assert!(
            watch.wait().unwrap().success() && setter.ran().code == 0 && line.contains(name),
            "{line}"
        );
        took
    };
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for round in 0..9 {
        ours.push(wake(World::lanelog, &format!("tea{round}")));
        theirs.push(wake(World::twinlane, &format!("tea{round}")));
    }
    let ours = median(ours);
    let theirs = median(theirs);
    row(
        "`watch` wakes",
        &format_time(ours),
        &format!("twinlane {}", format_time(theirs)),
        ours / theirs,
    );
}

/// Times a message from the start of `say` until a running engine has read it.
pub fn say() {
    // The engine reports each line on a named pipe, and acknowledges it as Claude does.
    const LISTEN: &str = r#"while read -r line; do echo heard; echo "${line%\}},\"isReplay\":true}" >&3; done 3>&1 > "$HOME/out/heard""#;
    let world = World::subscribed(10, 10);
    let pipe = world.out("heard");
    world.command("mkfifo").arg(&pipe).ran().ok();
    world.run(&["baton", "new", "notes", "--goal", "Serve tea"]).ok();
    let brief = format!("Tea\nclaude: {LISTEN}");
    world.run(&["go", &brief, "--name", "tea", "--engine", "claude", "--bg"]).ok();
    let mut heard = BufReader::new(File::open(pipe).unwrap()).lines();

    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for round in 0..31 {
        let text = format!("Cup {round}");
        std::thread::sleep(Duration::from_millis(200));
        let start = Instant::now();
        let say = world.lanelog(&["say", "tea", &text]).spawn().unwrap();
        heard.next().unwrap().unwrap();
        ours.push(start.elapsed().as_secs_f64() * 1000.0);
        say.ran().ok();
        std::thread::sleep(Duration::from_millis(200));
        theirs.push(Step::from(world.lanelog(&["baton", "set", "notes", "--next", &text])).time());
    }
    world.run(&["stop", "tea"]).ok();
    let ours = median(ours);
    let theirs = median(theirs);
    row(
        "`say`, until the engine has read it",
        &format_time(ours),
        &format!("`baton set` {}", format_time(theirs)),
        ours / theirs,
    );
}
