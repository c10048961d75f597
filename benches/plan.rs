//! A plan of 40 tasks that each sleep 2 s, against the best schedule that five slots allow.
//!
//! Run with `cargo bench --bench plan`.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use measure::{median, milliseconds};
use support::{World, write};

const BEST: f64 = 40.0 * 2.0 / 5.0;

/// Four layers of ten, each task after two of the layer before.
fn task(n: usize) -> (String, String, String) {
    let after =
        n.checked_sub(10).map(|it| format!("after: [t{it}, t{}]", it / 10 * 10 + (it + 1) % 10));
    (format!("t{n}"), format!("sleep 2; echo {n} > t{n}"), after.unwrap_or_default())
}

fn seconds(_round: usize) -> f64 {
    let world = World::new();
    (0..200).for_each(|n| write(&world.repo.join(format!("src/{}/{n}", n % 10)), &n.to_string()));
    world.git("add -A");
    world.git("commit -qm Files");
    world.set("wip.max_writers", "5");
    world.set("sandbox.mode", "auto");
    world.write_plan(&Vec::from_iter((0..40).map(task)));
    milliseconds(&mut world.plan_command(&["--land"]), 0) / 1000.0
}

fn main() {
    let took = median((0..3).map(seconds).collect());
    println!("{took:.2} s, against {BEST} s at best: {:.2} times", took / BEST);
}
