//! Work that checks files out, beside the git commands that do the same.

use std::ops::Range;

use crate::measure::{Step, alone, compare, format_time, git_calls, median, race, row, sync_disk};
use crate::support::{World, write};

/// Makes a repository with 2,000 files of 1 to 20 KiB.
fn shop() -> World {
    shop_of(2_000, 150..3_000)
}

/// Makes a repository with ten files in each folder, each of some number of `words_in_a_file`, packed as after a clone.
fn shop_of(files: usize, words_in_a_file: Range<usize>) -> World {
    let world = World::beside_peers();
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..500).map(|_| (0..random.usize(2..10)).map(|_| random.lowercase()).collect()).collect();
    for n in 0..files {
        let text: Vec<&str> = (0..random.usize(words_in_a_file.clone()))
            .map(|_| &*words[random.usize(..500)])
            .collect();
        write(
            &world.repo.join(format!("src/f{}/m{}/file{n}.py", n % 20, n % (files / 10))),
            &text.join(" "),
        );
    }
    world.git("add -A");
    // Git would otherwise start packing in the background, and refuse the next command.
    world.git("-c gc.auto=0 -c maintenance.auto=false commit -qm Fill");
    world.git("gc -q");
    world
}

fn after_sync(command: std::process::Command) -> Step {
    sync_disk();
    command.into()
}

pub fn spawn() {
    let world = shop();
    world.clone_for_lanekeeper(
        &(0..30).map(|n| format!("- {{name: d{n}, allow: [src/d{n}/**]}}\n")).collect::<String>(),
    );
    let [ours, git, theirs] = race(
        21,
        [
            &mut |n| {
                after_sync(world.lanelog(&["spawn", "--name", &format!("d{n}"), "--task", "Work"]))
            },
            &mut |n| {
                after_sync(
                    world.program("git", &["worktree", "add", "-q", &format!("../plain/p{n}")]),
                )
            },
            &mut |n| {
                after_sync(world.lanekeeper(&[
                    "spawn",
                    "--name",
                    &format!("d{n}"),
                    "--lane",
                    &format!("d{n}"),
                    "--task",
                    "Work",
                ]))
            },
        ],
    );
    compare("`spawn`, 2,000 files", ours, "`git worktree add`", git);
    compare("", ours, "Lanekeeper", theirs);
}

pub fn go() {
    go_in(&shop(), "2,000", 21);
}

pub fn go_large() {
    go_in(&shop_of(100_000, 20..300), "100,000", 3);
}

fn go_in(world: &World, files: &str, rounds: usize) {
    const BY_HAND: &str = r#"git worktree add -q "../$0" && cd "../$0" && ../claude < ../brief.md &&
        git add -A && git commit -qm Work && env true && cd ../shop &&
        git merge -q --ff-only "$0" && git worktree remove "../$0" && git branch -qd "$0""#;
    let [ours, git] = race(
        rounds,
        [
            &mut |n| {
                after_sync(world.lanelog(&[
                    "go",
                    "Change the file",
                    "--name",
                    &format!("d{n}"),
                    "--land",
                ]))
            },
            &mut |n| after_sync(world.program("sh", &["-c", BY_HAND, &format!("p{n}")])),
        ],
    );
    compare(&format!("`go --land`, {files} files"), ours, "bare git", git);
}

/// Times `wt doctor` and `conflicts` on twenty desks, each with a commit and an edit to files of its own.
pub fn worktrees() {
    let world = shop();
    for name in (0..20).map(|n| format!("d{n}")) {
        world.spawn(&name, &[]);
        world.commit_in(&world.desk(&name), &name, "done");
        write(&world.desk(&name).join(&name), "more");
    }
    // Git reads every file that is no older than its index, until the index is written again.
    std::thread::sleep(std::time::Duration::from_secs(1));
    for n in 0..20 {
        world.git_in(&world.desk(&format!("d{n}")), "status");
    }
    sync_disk();
    let words = ["wt", "doctor"];
    let mut git = |_| {
        world
            .program("sh", &["-c", "for it in ../shop.desks/*; do git -C $it status --short; done"])
            .into()
    };
    let [ours, theirs, git] = race(
        11,
        [&mut |_| world.lanelog(&words).into(), &mut |_| world.twinlane(&words).into(), &mut git],
    );
    compare("`wt doctor`, 20 desks", ours, "twinlane", theirs);
    compare("", ours, "`git status` in each", git);
    let merges = git_calls(world.lanelog(&["conflicts"]), "merge-tree");
    let [conflicts] = race(11, [&mut |_| world.lanelog(&["conflicts"]).into()]);
    alone("`conflicts`, 20 desks that share no path", &format!("{merges} merges, in {conflicts}"));
}

/// Times a plan of four layers of ten tasks, with five slots and 200 files. Each task sleeps for 2 s, and
/// waits for two tasks of the layer before.
pub fn plan() {
    const BEST: f64 = 40.0 * 2000.0 / 5.0;
    let task = |n: usize| {
        let after = n
            .checked_sub(10)
            .map(|above| format!("after: [t{above}, t{}]", above / 10 * 10 + (above + 1) % 10));
        (format!("t{n}"), format!("sleep 2; echo {n} > t{n}"), after.unwrap_or_default())
    };
    let round = |_| {
        let world = World::new();
        for n in 0..200 {
            write(&world.repo.join(format!("src/{}/{n}", n % 10)), &n.to_string());
        }
        world.git("add -A");
        world.git("commit -qm Files");
        // The engine's default cap of four would leave one of the five writer slots empty.
        world.set("engines.sh.max_parallel", "5");
        world.write_plan(&Vec::from_iter((0..40).map(task)));
        after_sync(world.plan_command(&["--land"])).time()
    };
    let took = median((0..3).map(round).collect());
    row(
        "`plan run --land`, 40 tasks",
        &format_time(took),
        &format!("the best schedule {}", format_time(BEST)),
        took / BEST,
    );
}
