//! `spawn` beside plain `git worktree add`, in a repository of 2,000 files.
//!
//! Run with `cargo bench --bench spawn`. `BENCH_REPO` names a real repository to clone instead.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;

use measure::{median, milliseconds};
use support::{Runs, World, write};

const FILES: usize = 2_000;
const ROUNDS: usize = 31;

/// Text of 1 to 20 KiB in 200 folders, packed as after a clone.
fn fill(world: &World) {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..500).map(|_| (0..random.usize(2..10)).map(|_| random.lowercase()).collect()).collect();
    for n in 0..FILES {
        let text: Vec<&str> =
            (0..random.usize(150..3_000)).map(|_| &*words[random.usize(..500)]).collect();
        write(
            &world.repo.join(format!("src/f{}/m{}/file{n}.py", n % 20, n % 200)),
            &text.join(" "),
        );
    }
    world.git("add -A");
    world.git("commit -qm Fill");
    world.git("gc -q");
}

/// Each starts with nothing waiting to be written, so that neither pays for the other's files.
fn time(world: &World, command: &mut Command) -> f64 {
    world.command("sync").ran().ok();
    milliseconds(command, 0)
}

fn main() {
    let mut world = World::new();
    match std::env::var_os("BENCH_REPO") {
        Some(source) => {
            world.repo = world.root.join("clone");
            world
                .command("git")
                .current_dir(&world.root)
                .args(["clone", "-q"])
                .arg(source)
                .arg("clone")
                .ran()
                .ok();
        }
        None => fill(&world),
    }
    let round = |n| {
        let name = format!("d{n}");
        let git = time(
            &world,
            world.command("git").args(["worktree", "add", "-q", &format!("../plain/{name}")]),
        );
        (
            git,
            time(
                &world,
                &mut world.lanelog(&["spawn", "--name", &name, "--task", &format!("Task {n}")]),
            ),
        )
    };
    let (git, spawn) = (0..ROUNDS).map(round).unzip();
    let (files, git, spawn) = (world.files_on("HEAD").len(), median(git), median(spawn));
    println!(
        "{files} files: git worktree add {git:.1} ms, lanelog spawn {spawn:.1} ms, ratio {:.2}",
        spawn / git
    );
}
