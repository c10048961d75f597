//! Fifty cycles of three desks made at once, worked at, judged and cleared. It exits 1 on any failure.
//!
//! Run with `cargo bench --bench reliability`.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::process::ExitCode;
use std::time::Instant;

use serde_json::Value;
use support::{Runs, World, text, write};

const CYCLES: usize = 50;
const LANES: [&str; 3] = ["api", "web", "jobs"];

#[derive(Default)]
struct Tally {
    ids: BTreeSet<String>,
    collisions: usize,
    port_races: usize,
    caught: usize,
    false_alarms: usize,
    leaks: usize,
}

/// Counts the values that are equal to an earlier one.
fn repeats(values: Vec<String>) -> usize {
    values.len() - BTreeSet::from_iter(&values).len()
}

impl Tally {
    fn open(&mut self, world: &World) {
        let spawning =
            LANES.map(|lane| world.spawn_command(lane, &["--lane", lane]).spawn().unwrap());
        let desks = spawning.map(|child| child.ran().ok().json());
        let all = |field: &str| {
            desks.iter().map(|desk| text(&desk[field]).to_owned()).collect::<Vec<_>>()
        };
        self.collisions += repeats(all("worktree")) + repeats(all("branch"));
        self.collisions += all("id").into_iter().filter(|id| !self.ids.insert(id.clone())).count();
        // Each port must be there for a server to take, all at once.
        let ports = desks
            .iter()
            .flat_map(|desk| desk["ports"].as_object().unwrap().values())
            .filter_map(Value::as_u64);
        let servers: Vec<_> =
            ports.map(|port| TcpListener::bind(format!("127.0.0.1:{port}"))).collect();
        self.port_races += 2 * LANES.len() - servers.iter().flatten().count();
    }

    /// Has each desk work in its lane and one stray into its neighbour's, and then validates them all.
    fn judge(&mut self, world: &World, cycle: usize) {
        let stray = LANES[cycle % 3];
        let neighbour = LANES[(cycle + 1) % 3];
        for lane in LANES {
            write(&world.desk(lane).join(lane).join("work"), "done");
        }
        write(&world.desk(stray).join(neighbour).join("stray"), "oops");
        for lane in LANES {
            let verdict = world.run(&["validate", lane, "--json"]);
            let is_named = verdict.code == 2
                && verdict.json()["violations"][0]["path"] == format!("{neighbour}/stray");
            self.caught += usize::from(lane == stray && is_named);
            self.false_alarms += usize::from(lane != stray && verdict.code != 0);
        }
    }

    fn clear(&mut self, world: &World) {
        let clearing =
            LANES.map(|lane| world.lanelog(&["cleanup", lane, "--force"]).spawn().unwrap());
        for child in clearing {
            child.ran().ok();
        }
        self.leaks += world.git("worktree list").lines().count() - 1
            + world.git("branch --list lanelog/*").lines().count()
            + LANES.iter().filter(|lane| world.desk(lane).exists()).count()
            + usize::from(!world.run(&["doctor"]).ok().stdout.contains("held by desks: 0"));
    }
}

fn main() -> ExitCode {
    let world = World::new();
    let mut tally = Tally::default();
    let start = Instant::now();
    let lanes = LANES.map(|lane| format!("  {lane}: {{allow: {lane}/}}\n")).concat();
    world.commit("lanes.yaml", &format!("lanes:\n{lanes}"));
    for cycle in 0..CYCLES {
        tally.open(&world);
        tally.judge(&world, cycle);
        tally.clear(&world);
    }
    let Tally { ids, collisions, port_races, caught, false_alarms, leaks } = tally;
    println!(
        "{CYCLES} cycles and {} desks in {:.1} s: {collisions} collisions, {port_races} port races, \
         {caught} of {CYCLES} injected violations caught, {false_alarms} false alarms, {leaks} leaks",
        ids.len(),
        start.elapsed().as_secs_f64()
    );
    let has_failed = collisions + port_races + false_alarms + leaks > 0 || caught < CYCLES;
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
