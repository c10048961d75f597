//! Processes, locks and the ledger through the real binary, on any system. No shell is needed, and only
//! the tests named `with_git` need git.
//!
//! This program is also its own child: [`role`] runs one of its ignored tests.

#![allow(clippy::unwrap_used, clippy::panic)]

mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use lanelog::platform::clock::Deadline;
use lanelog::platform::lock::{self, Lock};
use lanelog::platform::process::{Liveness, Process};
use lanelog::platform::tree::{End, OrphanProcesses, Tree};
use lanelog::platform::{ask, child, occupants, paths, signals};
use serde_json::json;
use support::{Runs, World, eventually, read, write};

const DIR: &str = "PORTABLE_DIR";

/// Makes a command that runs one function of [`roles`] in a new process.
fn role(name: &str, dir: &Path) -> Command {
    let mut command = child::command(std::env::current_exe().unwrap());
    command
        .args(["--ignored", "--exact", &format!("roles::{name}")])
        .env(DIR, dir)
        .stdout(Stdio::null());
    command
}

/// Waits until a role has written down its process, and returns that process.
fn wait_for_role(dir: &Path, name: &str) -> Process {
    eventually(name, || dir.join(name).exists());
    serde_json::from_str(&read(dir.join(name))).unwrap()
}

fn wait_for_death(process: &Process) {
    eventually("a death", || process.liveness() == Liveness::Dead);
}

mod roles {
    use super::*;

    fn dir() -> PathBuf {
        std::env::var_os(DIR).unwrap().into()
    }

    fn introduce(name: &str) {
        let me = serde_json::to_vec(&Process::current().unwrap()).unwrap();
        lanelog::platform::files::replace(&dir().join(name), &me).unwrap();
    }

    fn own_tree(command: Command) -> (End, Liveness) {
        let tree =
            Tree::spawn(command, &Process::current().unwrap(), Box::new(std::io::sink()), None);
        let finished = tree.unwrap().finish(Deadline::NEVER);
        (finished.end, finished.tree)
    }

    #[test]
    #[ignore = "a role"]
    fn sleeper() {
        let _lock = Lock::acquire(&dir().join("lock"), Duration::from_secs(60)).unwrap();
        introduce("sleeper");
        eventually("the end of the test", || !dir().join("sleeper").exists());
    }

    #[test]
    #[ignore = "a role"]
    fn deserter() {
        child::detach(role("sleeper", &dir()), &dir().join("log")).unwrap();
        wait_for_role(&dir(), "sleeper");
        std::process::exit(7);
    }

    #[test]
    #[ignore = "a role"]
    fn owner_of_a_deserter() {
        assert_eq!(own_tree(role("deserter", &dir())), (End::Exited(7), Liveness::Dead));
    }

    #[test]
    #[ignore = "a role"]
    fn owner_of_a_sleeper() {
        signals::catch_interrupts();
        introduce("owner");
        assert_eq!(own_tree(role("sleeper", &dir())), (End::Interrupted, Liveness::Dead));
    }

    /// A tree's job object lets nothing out, like that of a desktop app.
    #[test]
    #[ignore = "a role"]
    fn owner_of_a_background_run() {
        let mut run = child::command(env!("CARGO_BIN_EXE_lanelog"));
        run.args(["run", "--bg", "--brief", "absent.md"])
            .env("LANELOG_HOME", dir())
            .current_dir(dir());
        let refused = 3;
        let no_brief = 2;
        assert_eq!(own_tree(run).0, End::Exited(if cfg!(windows) { refused } else { no_brief }));
    }

    #[test]
    #[ignore = "a role"]
    fn appender() {
        use lanelog::commands::{Store, projects};
        use lanelog::events::ledger::Ledger;
        use lanelog::events::{Actor, ProjectId, Role};
        let actor = Actor { role: Role::Lead, pid: std::process::id() };
        let writer = (actor, Duration::from_secs(120));
        let ledger = Ledger::at(dir().join("ledger"));
        let mut store = Store::open(ledger, dir().join("cache/snapshot"), Some(writer)).unwrap();
        for _ in 0..25 {
            let id = ProjectId::random();
            let root = dir().join(id.to_string());
            let place = lanelog::projections::Project { git_dir: root.join(".git"), root };
            store.transact(|state| projects::register(state, &id, &place)).unwrap();
        }
    }
}

fn scratch() -> (tempfile::TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = paths::real(dir.path()).unwrap();
    (dir, path)
}

#[test]
fn a_tree_ends_with_a_child_that_detached_itself() {
    let (_kept, dir) = scratch();
    assert!(role("owner_of_a_deserter", &dir).status().unwrap().success());
    assert_eq!(wait_for_role(&dir, "sleeper").liveness(), Liveness::Dead);
}

#[test]
fn an_owner_that_is_asked_to_end_ends_its_tree_first() {
    let (_kept, dir) = scratch();
    let mut owner = role("owner_of_a_sleeper", &dir).spawn().unwrap();
    let sleeper = wait_for_role(&dir, "sleeper");
    wait_for_role(&dir, "owner").terminate();
    assert!(owner.wait().unwrap().success());
    assert_eq!(sleeper.liveness(), Liveness::Dead);
}

#[test]
fn the_tree_of_a_killed_owner_dies_with_it_or_is_found() {
    let (_kept, dir) = scratch();
    let mut child = role("owner_of_a_sleeper", &dir).spawn().unwrap();
    let owner = wait_for_role(&dir, "owner");
    let sleeper = wait_for_role(&dir, "sleeper");
    child.kill().unwrap();
    child.wait().unwrap();
    if cfg!(unix) {
        assert_eq!(OrphanProcesses(&owner).liveness(), Liveness::Alive);
        assert_eq!(OrphanProcesses(&owner).end(), Liveness::Dead);
    }
    wait_for_death(&sleeper);
    assert_eq!(owner.liveness(), Liveness::Dead);
    assert_eq!(OrphanProcesses(&owner).liveness(), Liveness::Dead);
}

#[test]
fn a_detached_process_outlives_its_parent_and_its_lock_ends_with_it() {
    let (_kept, dir) = scratch();
    // Reading to the end would hang if the pipe had reached the sleeper.
    assert_eq!(
        role("deserter", &dir).stdout(Stdio::piped()).output().unwrap().status.code(),
        Some(7)
    );
    let sleeper = wait_for_role(&dir, "sleeper");
    let lock = dir.join("lock");
    assert!(sleeper.liveness() == Liveness::Alive && lock::is_held(&lock));
    sleeper.terminate();
    wait_for_death(&sleeper);
    Lock::acquire(&lock, Duration::from_secs(60)).unwrap();
}

#[test]
fn a_process_is_found_by_its_folder_and_environment() {
    let (_kept, dir) = scratch();
    let mut child = role("sleeper", &dir).current_dir(&dir).env("GUEST", "1").spawn().unwrap();
    let sleeper = wait_for_role(&dir, "sleeper");
    assert_eq!(occupants::of(&dir).into_iter().map(|it| it.process).collect::<Vec<_>>(), [sleeper]);
    assert!(!occupants::end_marked(&dir, "GUEST=2") && occupants::end_marked(&dir, "GUEST=1"));
    assert!(!child.wait().unwrap().success());
}

#[test]
fn a_question_that_takes_too_long_is_ended() {
    let (_kept, dir) = scratch();
    let why = ask::briefly(role("sleeper", &dir), Duration::from_millis(500)).err().unwrap();
    assert_eq!(why.kind(), std::io::ErrorKind::TimedOut);
    Lock::acquire(&dir.join("lock"), Duration::from_secs(60)).unwrap();
}

#[test]
fn background_work_is_refused_where_it_could_not_outlive_its_caller() {
    let (_kept, dir) = scratch();
    assert!(role("owner_of_a_background_run", &dir).status().unwrap().success());
}

#[test]
fn many_writers_make_one_chain_while_it_is_read() {
    let (_kept, dir) = scratch();
    let writers: Vec<_> = (0..4)
        .map(|_| {
            role("appender", &dir).stdout(File::create(dir.join("log")).unwrap()).spawn().unwrap()
        })
        .collect();
    let verify = || {
        let mut command = child::command(env!("CARGO_BIN_EXE_lanelog"));
        command.args(["audit", "verify", "--json"]).env("LANELOG_HOME", &dir).current_dir(&dir);
        command.ran().ok().json()["records"].clone()
    };
    verify();
    for mut writer in writers {
        assert!(writer.wait().unwrap().success(), "{}", read(dir.join("log")));
    }
    assert_eq!(verify(), 101);
}

#[test]
fn the_guard_judges_this_systems_paths() {
    let (_kept, dir) = scratch();
    let desk = dir.join("desk");
    let fence = dir.join("fence.json");
    fs::create_dir(&desk).unwrap();
    let settings =
        json!({"deny_commands": [], "deny_text": [], "self_aliases": [], "allow_subagents": false});
    let frozen = json!({"log": dir.join("log"), "boundary": null, "fence": {
        "worktree": desk, "access": "write", "confinement": lanelog::events::Confinement::none("a test"), "temp": dir.join("tmp"),
        "writable": [], "neighbours": [], "variables": {}, "own_ports": [], "other_ports": [], "settings": settings}});
    write(&fence, &frozen.to_string());
    let exit = |tool: &str, input: serde_json::Value| {
        write(
            &dir.join("call"),
            &json!({"cwd": desk, "tool_name": tool, "tool_input": input}).to_string(),
        );
        let mut guard = child::command(env!("CARGO_BIN_EXE_lanelog"));
        guard.args(["guard", "--fence"]).arg(&fence).env("LANELOG_HOME", &dir);
        guard.stdin(File::open(dir.join("call")).unwrap()).ran().code
    };
    for (path, expected) in
        [(desk.join("a"), 0), (dir.join("a"), 2), (desk.join("../a"), 2), (desk.join(".git"), 2)]
    {
        assert_eq!(exit("Write", json!({"file_path": path})), expected, "{path:?}");
        // The shell is given the path as Git Bash spells it.
        let spelled = path.to_str().unwrap().replace('\\', "/");
        let spelled = spelled
            .split_once(':')
            .map_or(spelled.clone(), |(drive, rest)| format!("/{drive}{rest}"));
        assert_eq!(
            exit("Bash", json!({"command": format!("echo 1 > '{spelled}'")})),
            expected,
            "{spelled}"
        );
    }
    assert_eq!(exit("Bash", json!({"command": "cd src && rm -rf build 2>/dev/null"})), 0);
    assert_eq!(
        exit("Bash", json!({"command": "rm -rf $(cat list)"})),
        2,
        "with no sandbox it is strict"
    );
}

#[test]
fn with_git_the_demo_lands_its_plan() {
    assert_eq!(World::new().json(&["demo"])["ok"], true);
}

#[test]
fn with_git_a_desk_is_saved_and_restored() {
    let world = World::new();
    world.spawn("coupon", &[]);
    write(&world.desk("coupon").join("notes/draft.txt"), "unfinished");
    world.run(&["cleanup", "coupon"]).exits(3);
    world.run(&["cleanup", "coupon", "--force"]).ok();
    world.run(&["restore", "coupon"]).ok();
    assert_eq!(read(world.desk("coupon").join("notes/draft.txt")), "unfinished");
}
