//! How soon a sleeping `watch` has printed a question, from the start of the command that asks it.
//!
//! Run with `cargo bench --bench watch`.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use measure::median;
use support::{Runs, World};

const ROUNDS: usize = 51;

fn main() {
    let world = World::new();
    world.run(&["baton", "new", "tea", "--goal", "Serve tea"]).ok();
    let round = |n| {
        let mut watch = world.lanelog(&["watch", "--json"]).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(500));
        let (start, mut line) = (Instant::now(), String::new());
        let asker =
            world.lanelog(&["baton", "set", "tea", "--ask", &format!("Cup {n}?")]).spawn().unwrap();
        BufReader::new(watch.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let printed = start.elapsed();
        assert!(watch.wait().unwrap().success() && line.contains(&format!("Cup {n}?")));
        let exited = start.elapsed();
        asker.ran().ok();
        (printed.as_secs_f64() * 1000.0, exited.as_secs_f64() * 1000.0)
    };
    let (printed, exited) = (0..ROUNDS).map(round).unzip();
    println!("printed after {:.1} ms, exited after {:.1} ms", median(printed), median(exited));
}
