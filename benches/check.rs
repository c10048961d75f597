//! `check` of 20,000 changed files against 200 lanes, beside `git diff --name-status`.
//!
//! Run with `cargo bench --bench check`.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::fmt::Write;

use measure::{median, milliseconds};
use support::{Runs, World, write};

const LANES: usize = 200;
const FILES: usize = 20_000;
const ROUNDS: usize = 31;

fn lane_file() -> String {
    let lane = |n| {
        format!(
            "  f{n}:\n    allow: [api/f{n}/**, web/f{n}/**, 'tests/f{n}/*.py']\n    deny: [api/f{n}/legacy/**]\n"
        )
    };
    format!(
        "lanes:\n{}shared:\n  locks: {{mode: open, paths: '**/*.lock'}}\n",
        (0..LANES).map(lane).collect::<String>()
    )
}

/// Makes a branch that changes `FILES` files, spread over `lanes` lanes.
fn branch(world: &World, name: &str, lanes: usize) {
    let mut stream = String::new();
    for (branch, from) in
        [(format!("{name}-base"), "main".to_owned()), (name.to_owned(), format!("{name}-base"))]
    {
        let blob = format!("blob\nmark :1\ndata <<END\n{branch}\nEND\n");
        let header = format!(
            "commit refs/heads/{branch}\ncommitter B <b@example.com> 0 +0000\ndata 0\nfrom refs/heads/{from}\n"
        );
        stream += &(blob + &header);
        for n in 0..FILES {
            writeln!(
                stream,
                "M 100644 :1 {}/f{}/module{}/file{n}.py",
                ["api", "web"][n / LANES % 2],
                n % lanes,
                n / 2_000
            )
            .unwrap();
        }
    }
    write(&world.root.join("stream"), &stream);
    let stream = std::fs::File::open(world.root.join("stream")).unwrap();
    world.command("git").args(["fast-import", "--quiet"]).stdin(stream).ran().ok();
}

fn main() {
    let world = World::new();
    world.commit("lanes.yaml", &lane_file());
    for (name, lanes, exit) in [("all-in-lane", 1, 0), ("nearly-all-astray", LANES, 2)] {
        branch(&world, name, lanes);
        let base = format!("{name}-base");
        let mut git = world.command("git");
        git.args(["diff", "--name-status", &format!("{base}...{name}")]);
        let mut check = world.lanelog(&["check", "--lane", "f0", "--base", &base, "--head", name]);
        let (git, check) = (0..ROUNDS)
            .map(|_| (milliseconds(&mut git, 0), milliseconds(&mut check, exit)))
            .unzip();
        let (git, check) = (median(git), median(check));
        println!(
            "{name}: git diff {git:.1} ms, lanelog check {check:.1} ms, ratio {:.2}",
            check / git
        );
    }
}
