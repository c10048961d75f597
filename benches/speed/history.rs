//! What a long history costs.

use std::fs;

use crate::fill_home::{Extent, fill};
use crate::measure::{compare, race, row, sync_disk};
use crate::peers::run_words;
use crate::support::World;

const LONG: u32 = 100_000;

/// Times commands after 100,000 jobs, beside the same commands after 10.
pub fn flat() {
    let homes = [LONG, 10].map(|count| {
        let world = World::beside_peers();
        world.worktree("fix");
        let jobs = fill(&world.home, count, Extent::Home).unwrap();
        (world, jobs)
    });
    sync_disk();
    for line in ["board", "status OLDEST", "status NEWEST", "run"] {
        let step = |side: usize| {
            let (world, jobs) = &homes[side];
            let line = line
                .replace("OLDEST", jobs[0].as_str())
                .replace("NEWEST", jobs[jobs.len() - 1].as_str());
            let words = if line == "run" {
                run_words("../fix").to_vec()
            } else {
                line.split(' ').collect()
            };
            world.lanelog(&words).into()
        };
        let [long, short] = race(101, [&mut |_| step(0), &mut |_| step(1)]);
        let share = (long.milliseconds / short.milliseconds).max(long.megabytes / short.megabytes);
        row(
            &format!("`{line}`, after 100,000 jobs"),
            &long.to_string(),
            &format!("after 10: {short}"),
            share,
        );
    }
}

/// Times `audit verify` on a million records, which is 250,000 jobs of four records each.
pub fn verify() {
    let world = World::new();
    fill(&world.root.join("long"), 250_000, Extent::Ledger).unwrap();
    let ledger = world.root.join("long/ledger");
    let mut segments: Vec<_> =
        fs::read_dir(&ledger).unwrap().map(|entry| entry.unwrap().path()).collect();
    segments.retain(|path| path.extension().is_some_and(|it| it == "jsonl"));
    sync_disk();
    let mut jq = |_| {
        let mut jq = world.program("jq", &["empty"]);
        jq.args(&segments);
        jq.into()
    };
    let words = ["audit", "verify", "--ledger", ledger.to_str().unwrap()];
    let [ours, jq] = race(3, [&mut |_| world.lanelog(&words).into(), &mut jq]);
    compare("`audit verify`, a million records", ours, "`jq empty`", jq);
}
