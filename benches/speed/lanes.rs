//! Judging and learning lanes, beside the git command that each must read.

use std::fmt::Write;

use crate::measure::{Step, compare, race};
use crate::support::World;

const LANES: usize = 200;
const COMMITTER: &str = "committer B <b@example.com> 0 +0000\ndata 0";

fn patterns(n: usize) -> String {
    format!("allow: [api/f{n}/**, web/f{n}/**, 'tests/f{n}/*.py'], deny: [api/f{n}/legacy/**]")
}

/// Returns a `git fast-import` stream for a base, and a branch that changes 20,000 files in `lanes` lanes.
fn branches(name: &str, lanes: usize) -> String {
    let mut stream = String::new();
    let base = format!("{name}-base");
    for (branch, from) in [(&*base, "main"), (name, &base)] {
        writeln!(stream, "blob\nmark :1\ndata <<END\n{branch}\nEND").unwrap();
        writeln!(stream, "commit refs/heads/{branch}\n{COMMITTER}\nfrom refs/heads/{from}")
            .unwrap();
        for n in 0..20_000 {
            let side = ["api", "web"][n / LANES % 2];
            let lane = n % lanes;
            let module = n / 2_000;
            writeln!(stream, "M 100644 :1 {side}/f{lane}/module{module}/file{n}.py").unwrap();
        }
    }
    stream
}

pub fn check() {
    let world = World::new();
    // Each case has a branch, the number of lanes that it touches, and the exit code of `check`.
    let cases = [("inside", 1, 0), ("astray", LANES, 2)];
    let lanes: String = (0..LANES).map(|n| format!("  f{n}: {{{}}}\n", patterns(n))).collect();
    world.commit(
        "lanes.yaml",
        &format!("lanes:\n{lanes}shared:\n  locks: {{mode: open, paths: '**/*.lock'}}\n"),
    );
    for (name, lanes, _) in cases {
        world.import(&branches(name, lanes));
    }
    world.clone_for_lanekeeper(
        &(0..LANES).map(|n| format!("- {{name: f{n}, {}}}\n", patterns(n))).collect::<String>(),
    );
    world.git_in(
        &world.root.join("keeper"),
        "fetch -q --update-head-ok origin refs/heads/*:refs/heads/*",
    );
    for (name, _, exit) in cases {
        let base = format!("{name}-base");
        let words = ["check", "--lane", "f0", "--base", &base, "--head", name];
        let judging = |command| Step { command, stdin: None, exit };
        let mut git = |_| {
            world.program("git", &["diff", "--name-status", &format!("{base}...{name}")]).into()
        };
        let [ours, git, theirs] = race(
            11,
            [&mut |_| judging(world.lanelog(&words)), &mut git, &mut |_| {
                judging(world.lanekeeper(&words))
            }],
        );
        compare(&format!("`check`, 200 lanes, 20,000 files {name}"), ours, "`git diff`", git);
        compare("", ours, "Lanekeeper", theirs);
    }
}

/// Times `init` on 5,000 files in 50 features, and 2,000 commits of which one in five touches two features.
pub fn init() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut stream = String::new();
    let path = |feature: usize, file: usize| {
        format!("{}/f{feature}/m{}/file{file}.py", ["api", "web"][file % 2], file % 5)
    };
    for n in 0..2_000 {
        let from = if n == 0 { "\nfrom refs/heads/main^0" } else { "" };
        writeln!(
            stream,
            "blob\nmark :1\ndata <<END\n{n}\nEND\ncommit refs/heads/main\n{COMMITTER}{from}"
        )
        .unwrap();
        let own = random.usize(..50);
        let other = (n % 5 == 0).then(|| random.usize(..50));
        let touched: Vec<String> = match n {
            0 => (0..5_000).map(|file| path(file / 100, file % 100)).collect(),
            _ => [own; 4]
                .into_iter()
                .chain(other)
                .map(|feature| path(feature, random.usize(..100)))
                .collect(),
        };
        for path in touched {
            writeln!(stream, "M 100644 :1 {path}").unwrap();
        }
    }
    world.import(&stream);
    world.git("reset -q --hard");
    let log = ["log", "--no-merges", "--no-renames", "--name-only", "--max-count=2000"];
    let [ours, git] = race(
        11,
        [&mut |_| world.lanelog(&["init", "--dry-run"]).into(), &mut |_| {
            world.program("git", &log).into()
        }],
    );
    compare("`init`, 5,000 files", ours, "`git log --name-only`", git);
}

/// Times a task in one of 2,000 lanes whose patterns can match at any depth, beside one in 200 such lanes.
pub fn many() {
    let worlds = [2_000, 200].map(|count| {
        let world = World::new();
        let lane = |n| format!("  l{n}: {{allow: ['d{n}/**/*.x', '**/t{n}_*']}}\n");
        world.commit("lanes.yaml", &format!("lanes:\n{}", String::from_iter((0..count).map(lane))));
        world
    });
    let go = |side: usize, n| {
        let script = format!("mkdir -p d1; echo {n} > d1/a.x");
        let flags = ["--lane", "l1", "--gate", "true", "--land"];
        worlds[side].go_command(&format!("t{n}"), &script, &flags).into()
    };
    let [many, few] = race(11, [&mut |n| go(0, n), &mut |n| go(1, n)]);
    compare("`go --land`, 2,000 lanes of `**` patterns", many, "with 200:", few);
}
