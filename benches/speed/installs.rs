//! Desks and gates of the projects that `benches/projects` writes, beside the same work by hand.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{alone, compare, race, sync_disk};
use crate::support::{Runs, World, read, write};

struct Project {
    name: &'static str,
    install: &'static str,
    gate: &'static str,
    source: &'static str,
}

const NPM: Project = Project {
    name: "npm",
    install: "npm ci --prefer-offline --no-audit --no-fund",
    gate: "npm test",
    source: "shop.ts",
};
const PNPM: Project = Project {
    name: "pnpm",
    install: "pnpm install --frozen-lockfile --prefer-offline",
    gate: "pnpm test",
    source: "shop.ts",
};
const UV: Project = Project {
    name: "uv",
    install: "uv sync --frozen --offline",
    gate: "uv run --offline pytest",
    source: "src/shop/__init__.py",
};
const CARGO: Project = Project {
    name: "cargo",
    install: "cargo fetch --locked",
    gate: "cargo test",
    source: "src/lib.rs",
};

fn from_env(name: &str) -> PathBuf {
    std::env::var_os(name).unwrap_or_else(|| panic!("use benches/run")).into()
}

/// Gives a command the tools, and their warm caches.
fn with_tools(mut command: Command) -> Command {
    let projects = from_env("PROJECTS");
    let tools = [
        projects.join("tools/bin"),
        projects.join("tools/node_modules/.bin"),
        from_env("RUST_BIN"),
    ];
    let system = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
    command.env("PATH", std::env::join_paths(tools.iter().chain(&system)).unwrap());
    for (name, cache) in [
        ("npm_config_cache", "npm"),
        ("npm_config_store_dir", "pnpm"),
        ("UV_CACHE_DIR", "uv"),
        ("CARGO_HOME", "cargo"),
    ] {
        command.env(name, projects.join("caches").join(cache));
    }
    command
}

fn by_hand(world: &World, checkout: &Path, line: &str) -> Command {
    let mut command = with_tools(world.program("sh", &["-c", line]));
    command.current_dir(checkout);
    command
}

/// Makes the world of a user who has cloned the project, installed it and run its tests.
fn shop(project: &Project) -> World {
    let world = World::new();
    let original = from_env("PROJECTS").join(project.name);
    world.git(&format!("--work-tree '{}' add -A", original.display()));
    world.git("commit -qm Fill");
    world.git("reset -q --hard");
    by_hand(&world, &world.repo, &format!("{} && {}", project.install, project.gate)).ran().ok();
    world
}

pub fn desks() {
    for project in [NPM, PNPM, UV] {
        let world = shop(&project);
        let [ours, theirs] = race(
            7,
            [
                &mut |round| {
                    if round > 1 {
                        world.run(&["cleanup", &format!("d{}", round - 1)]).ok();
                    }
                    sync_disk();
                    with_tools(world.spawn_command(&format!("d{round}"), &[])).into()
                },
                &mut |round| {
                    let checkout = world.worktree(&format!("p{round}"));
                    sync_disk();
                    by_hand(&world, &checkout, project.install).into()
                },
            ],
        );
        let work = format!("A second desk, {}", project.name);
        compare(&work, ours, "its warm install", theirs);
    }

    let world = shop(&CARGO);
    let build_at = |desk: &str| {
        with_tools(world.spawn_command(desk, &[])).ran().ok();
        with_tools(world.lanelog(&["exec", desk, "--", "cargo", "test"])).ran().ok().stderr
    };
    build_at("first");
    let output = build_at("second");
    let is_a_dependency =
        |line: &&str| line.contains("Compiling") && !line.contains("Compiling shop");
    let compiled = output.lines().filter(is_a_dependency).count();
    alone("A second desk, cargo", &format!("{compiled} dependencies compiled"));
}

pub fn confined() {
    let world = shop(&NPM);
    with_tools(world.spawn_command("tea", &[])).ran().ok();
    let brief = format!("Install\ndo: {}", NPM.install);
    let job = ["run", &brief, "--engine", "sh", "--write", "--on", "tea"];
    let [ours, theirs] = race(
        7,
        [
            &mut |_| {
                sync_disk();
                with_tools(world.lanelog(&job)).into()
            },
            &mut |_| {
                sync_disk();
                by_hand(&world, &world.repo, NPM.install).into()
            },
        ],
    );
    compare("A whole job that runs `npm ci`", ours, "unconfined", theirs);
}

pub fn gates() {
    for project in [NPM, PNPM, UV, CARGO] {
        let world = shop(&project);
        let original = read(world.repo.join(project.source));
        let changed = |round: usize| format!("{}+{round}\n", original.trim_end());
        with_tools(world.go_command("tea", "touch tea", &["--gate", project.gate])).ran().ok();
        let [ours, theirs] = race(
            11,
            [
                &mut |round| {
                    world.commit_in(&world.desk("tea"), project.source, &changed(round));
                    sync_disk();
                    with_tools(world.lanelog(&["go", "--name", "tea"])).into()
                },
                &mut |round| {
                    write(&world.repo.join(project.source), &changed(round));
                    sync_disk();
                    by_hand(&world, &world.repo, project.gate).into()
                },
            ],
        );
        assert_eq!(world.events("gate.started").len(), 14, "each round must run the gate once");
        let work = format!("The gate on a one-line change, {}", project.name);
        compare(&work, ours, "by hand", theirs);
    }
}
