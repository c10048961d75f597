//! A guard call beside `lanelog --version`, with the policy of a real job.
//!
//! Run with `cargo bench --bench guard`.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::File;

use measure::{median, milliseconds};
use serde_json::json;
use support::{World, text, write};

const ROUNDS: usize = 501;

fn main() {
    let world = World::new();
    let lanes: String =
        (0..20).map(|n| format!("  f{n}: {{allow: [api/f{n}/, web/f{n}/]}}\n")).collect();
    world.commit("lanes.yaml", &format!("lanes:\n{lanes}"));
    let go = world.go("tea", "hold worker", &["--lane", "f1", "--bg"]).ok().json();
    world.held("worker");
    let fence = world.home.join(format!("jobs/{}/fence.json", text(&go["jobs"][0])));
    let script = "cd web && for f in src/*.js; do node --check \"$f\"; done && npm test 2>&1 | tee \"$TMPDIR/log\" | tail -20";
    for (name, tool, input, exit) in [
        ("a plain command", "Bash", json!({"command": "cargo test --workspace"}), 0),
        ("a loop and a pipeline", "Bash", json!({"command": script}), 0),
        ("a denial", "Bash", json!({"command": "git push origin main"}), 2),
        (
            "an edit, with 20 lanes",
            "Edit",
            json!({"file_path": world.desk("tea").join("api/f1/a.py")}),
            0,
        ),
    ] {
        let call = world.root.join("call.json");
        write(&call, &json!({"tool_name": tool, "tool_input": input}).to_string());
        let round = |_| {
            let mut guard = world.lanelog(&["guard", "--fence", fence.to_str().unwrap()]);
            (
                milliseconds(&mut world.lanelog(&["--version"]), 0),
                milliseconds(guard.stdin(File::open(&call).unwrap()), exit),
            )
        };
        let (version, guard) = (0..ROUNDS).map(round).unzip();
        let (version, guard) = (median(version), median(guard));
        println!(
            "{name}: --version {version:.2} ms, guard {guard:.2} ms, ratio {:.2}",
            guard / version
        );
    }
    world.run(&["stop", "tea"]).ok();
}
