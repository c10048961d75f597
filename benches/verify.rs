//! `audit verify --ledger` on a million records, beside `jq empty` on the same files.
//!
//! Run with `cargo bench --bench verify`. It needs `jq`, GNU `time`, and 1 GB in the temporary folder.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use lanelog::events::{Digest, Record};
use lanelog::limits::SEGMENT_BYTES;
use measure::median;
use support::{Runs, World, read, text};

const ROUNDS: usize = 3;

fn main() {
    let world = World::new();
    world.commit("lanes.yaml", "lanes:\n  drinks: {allow: [tea]}\n");
    world.go("tea", "touch tea", &["--lane", "drinks", "--gate", "true", "--land"]).ok();
    for records in [100_000, 1_000_000] {
        let dir = world.root.join(records.to_string());
        let segments = fill(&world, &dir, records);
        let round = |_| {
            let ours = timed(
                world
                    .command("time")
                    .args(FORMAT)
                    .arg(env!("CARGO_BIN_EXE_lanelog"))
                    .args(["audit", "verify", "--ledger"])
                    .arg(&dir),
            );
            (
                ours,
                timed(world.command("time").args(FORMAT).args(["jq", "empty"]).args(&segments)).0,
            )
        };
        let (ours, jq): (Vec<_>, _) = (0..ROUNDS).map(round).unzip();
        let [wall, cpu, memory] =
            [|it: &(f64, f64, f64)| it.0, |it: &(f64, f64, f64)| it.1, |it: &(f64, f64, f64)| it.2]
                .map(|part| median(ours.iter().map(part).collect()));
        let (jq, megabytes) = (
            median(jq),
            segments.iter().map(|it| it.metadata().unwrap().len()).sum::<u64>() / 1_000_000,
        );
        println!(
            "{records} records, {megabytes} MB: verify {wall:.2} s ({cpu:.2} s of CPU, {memory:.1} MB), jq {jq:.2} s, {:.1} times as fast",
            jq / wall
        );
    }
}

const FORMAT: [&str; 2] = ["-f", "%e %U %S %M"];

/// Seconds, seconds of CPU, and peak memory in MB.
fn timed(command: &mut Command) -> (f64, f64, f64) {
    let figures: Vec<f64> =
        command.ran().ok().stderr.split_whitespace().map(|it| it.parse().unwrap()).collect();
    (figures[0], figures[1] + figures[2], figures[3] / 1000.0)
}

/// Repeats the records of the world's one real task, each time with new ids.
fn fill(world: &World, dir: &Path, records: u64) -> Vec<PathBuf> {
    let (stored, job) =
        (read(world.home.join("ledger/000000000001.jsonl")), world.events("job.queued").remove(0));
    let lines: Vec<&str> = stored
        .lines()
        .map(|line| {
            line.split_once(r#","events":"#).unwrap().1.rsplit_once(r#","hash":"#).unwrap().0
        })
        .collect();
    let (start, cycle) =
        lines.split_at(lines.iter().position(|it| it.contains("task.opened")).unwrap());
    let renamed = |n: u64| {
        let names = [
            (text(&job["task_id"]), format!("{n:016x}")),
            (text(&job["job"]), format!("20261225-101533-sh-{n:x}")),
            ("agent-001", format!("agent-{n:03}")),
        ];
        cycle.iter().map(move |events| {
            names.iter().fold((*events).to_owned(), |events, (old, new)| events.replace(old, new))
        })
    };
    let first = Record::open(stored.lines().next().unwrap().as_bytes()).unwrap();
    let (mut segments, mut file, mut room, mut prev) = (Vec::new(), None, 0, Digest::ZERO);
    fs::create_dir(dir).unwrap();
    for (seq, events) in
        (1..=records).zip(start.iter().map(|it| (*it).to_owned()).chain((1..).flat_map(renamed)))
    {
        if room == 0 {
            segments.push(dir.join(format!("{seq:012}.jsonl")));
            (file, room) = (
                Some(BufWriter::new(File::create(segments.last().unwrap()).unwrap())),
                SEGMENT_BYTES,
            );
        }
        let (record, line) =
            Record::seal(seq, first.at, first.by, prev, serde_json::from_str(&events).unwrap())
                .unwrap();
        file.as_mut().unwrap().write_all(&line).unwrap();
        (room, prev) = (room.saturating_sub(line.len() as u64), record.hash);
    }
    segments
}
