//! Timing a process, for every benchmark.

use std::process::{Command, Stdio};
use std::time::Instant;

pub fn milliseconds(command: &mut Command, exit: i32) -> f64 {
    let start = Instant::now();
    assert_eq!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().code(),
        Some(exit)
    );
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
