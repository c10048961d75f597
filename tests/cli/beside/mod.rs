//! Landing while a person works in the same repository.

mod cut_off;
mod dropped;

use std::process::{Child, Stdio};

use nix::sys::signal::Signal;

use crate::support::*;

/// Leaves `name` ready for review, with a worker that ran `script`.
fn ready(world: &World, name: &str, script: &str) {
    world.go(name, script, &[]).ok();
}

fn has_landed(world: &World, file: &str) -> bool {
    world.files_on("main").iter().any(|landed| landed == file)
}

/// Makes git stop at `hold NAME` whenever it writes a `*.slow` file in the main checkout.
fn hold_slow_files(world: &World, name: &str) {
    let filter =
        world.script("smudge", &format!("case $PWD/$1 in */shop/*.slow) hold {name};; esac\ncat"));
    world.git(&format!("config filter.slow.smudge '{filter} %f'"));
    // Git writes files that have a filter one at a time, in the order of their names. Those in `many` are
    // spared it, which would only take time.
    write(&world.repo.join(".git/info/attributes"), "* filter=slow\nmany/* -filter\n");
}

fn start_git(world: &World, args: &[&str]) -> Child {
    world.command("git").args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_until_turned_away(world: &World) {
    eventually("the first attempt", || !world.events("landing.aborted").is_empty());
}

#[test]
fn a_branch_that_is_being_checked_out_does_not_move() {
    let world = World::new();
    world.git("switch -q -c release");
    world.commit("big.slow", "big\n");
    world.git("switch -q main");
    world.git("merge -q --ff-only release");
    world.git("rm -q big.slow");
    world.git("commit -q -m Remove");
    ready(&world, "a", "echo a > a.txt");
    let release = world.tip("release");
    hold_slow_files(&world, "switching");

    let switch = start_git(&world, &["checkout", "release"]);
    world.held("switching");
    let landing = world.lanelog(&["land", "run", "a"]).spawn().unwrap();
    wait_until_turned_away(&world);
    world.release("switching");
    switch.ran().ok();
    landing.ran().ok();

    assert!(has_landed(&world, "a.txt"));
    assert_eq!(world.tip("release"), release);
    assert_eq!(world.git("status --porcelain --branch"), "## release");
}

#[test]
fn a_checkout_that_is_switching_to_the_target_follows_it() {
    let world = World::new();
    world.git("branch old");
    world.commit("big.slow", "big\n");
    ready(&world, "a", "echo a > a.txt");
    world.git("switch -q old");
    hold_slow_files(&world, "switching");

    let switch = start_git(&world, &["checkout", "main"]);
    world.held("switching");
    let landing = world.lanelog(&["land", "run", "a"]).spawn().unwrap();
    wait_until_turned_away(&world);
    world.release("switching");
    switch.ran().ok();
    landing.ran().ok();

    assert_eq!(read(world.repo.join("a.txt")), "a\n");
    assert_eq!(world.git("status --porcelain --branch"), "## main");
}

#[test]
fn an_open_editor_is_waited_out_and_its_commit_succeeds() {
    // Only the first of these holds the lock on the index while the editor is open.
    for commit in [&["commit", "-a"][..], &["commit"]] {
        let world = World::new();
        let editor = world.script("editor", "hold editing\necho Mine > \"$1\"");
        world.git(&format!("config core.editor {editor}"));
        write(&world.repo.join("README.md"), "mine\n");
        world.git("add README.md");
        let person = start_git(&world, commit);
        world.held("editing");

        let go = world.go_command("a", "echo a > a.txt", &["--land"]).spawn().unwrap();
        wait_until_turned_away(&world);
        world.release("editing");
        person.ran().ok();
        go.ran().ok();
        assert_eq!(world.git("log --format=%s -2"), "Work on a\nMine");
        assert_eq!(world.git("status --porcelain"), "");
    }
}

#[test]
fn an_editor_that_stays_open_is_named_and_the_work_lands_once_it_closes() {
    let world = World::new();
    let editor = world.script("editor", "hold editing\necho Mine > \"$1\"");
    world.git(&format!("config core.editor {editor}"));
    write(&world.repo.join("README.md"), "mine\n");
    let person = start_git(&world, &["commit", "-a"]);
    world.held("editing");
    world.go("a", "echo a > a.txt", &["--land"]).exits(4).says("`git commit` is running");
    assert_eq!(world.events("landing.aborted").len(), 1);
    world.release("editing");
    person.ran().ok();
    eventually("the landing", || has_landed(&world, "a.txt"));
}

#[test]
fn an_editor_on_another_branch_holds_nothing_up() {
    let world = World::new();
    world.git("switch -q -c topic");
    let editor = world.script("editor", "hold editing\necho Mine > \"$1\"");
    world.git(&format!("config core.editor {editor}"));
    write(&world.repo.join("README.md"), "mine\n");
    let person = start_git(&world, &["commit", "-a"]);
    world.held("editing");
    world.go("a", "echo a > a.txt", &["--land"]).ok();
    world.release("editing");
    person.ran().ok();
    assert_eq!(world.files_on("topic"), ["README.md"]);
}

#[test]
fn an_edit_holds_up_only_the_entry_that_it_touches_and_that_lands_once_the_edit_is_gone() {
    let world = World::new();
    write(&world.repo.join("README.md"), "mine\n");
    let blocked = world.go("a", "echo a >> README.md", &["--land"]).exits(4);
    blocked.says("it would overwrite your changes to README.md");
    world.go("b", "echo b > b.txt", &["--land"]).ok();
    assert_eq!(read(world.repo.join("README.md")), "mine\n");
    assert_eq!(world.events("landing.postponed").len(), 1);

    world.git("restore README.md");
    eventually("the desk to be cleared", || {
        world.json(&["board"])["tasks"] == serde_json::json!([])
    });
    assert_eq!(read(world.repo.join("README.md")), "shop\na\n");
    world.assert_nothing_is_left();
}

#[test]
fn land_run_passes_a_blocked_entry_and_a_named_task_may_pass_it_too() {
    let world = World::new();
    ready(&world, "a", "echo a >> README.md");
    for name in ["b", "c"] {
        ready(&world, name, &format!("echo x > {name}.txt"));
    }
    for name in ["a", "b"] {
        world.run(&["land", "enqueue", name]).ok();
    }
    write(&world.repo.join("README.md"), "mine\n");
    world.run(&["land", "run", "--all"]).exits(3).says("1 landed, 0 bounced, 1 left");
    world.run(&["land", "run", "c"]).ok();
    assert!(has_landed(&world, "b.txt") && has_landed(&world, "c.txt"));
}

#[test]
fn a_plan_goes_on_once_its_blocked_task_has_landed() {
    let world = World::new();
    let plan = world.root.join("plan.yaml");
    let tasks = "tasks:
  a: {engine: sh, brief: \"First\\ndo: echo a >> README.md\"}
  b: {engine: sh, after: [a], brief: \"Second\\ndo: echo b > b.txt\"}\n";
    write(&plan, tasks);
    write(&world.repo.join("README.md"), "mine\n");
    world.run(&["plan", "run", plan.to_str().unwrap(), "--land"]).exits(4);
    world.git("restore README.md");
    eventually("the second task to land", || has_landed(&world, "b.txt"));
    eventually("the plan to end", || world.json(&["board"])["plans"] == serde_json::json!([]));
}

#[test]
fn repair_restarts_a_queue_that_nothing_would_resume() {
    let world = World::new();
    write(&world.repo.join("README.md"), "mine\n");
    world.go("a", "echo a >> README.md", &["--land"]).exits(4);
    world.run(&["doctor"]).ok();
    for pid in world.processes_running("retry") {
        signal(pid, Signal::SIGKILL);
    }
    world.run(&["doctor"]).exits(5).says("nothing is waiting to resume the land queue");
    world.run(&["repair"]).ok();
    world.git("restore README.md");
    eventually_holds(world.repo.join("README.md"), "shop\na\n");
}

#[test]
fn a_suspended_integrator_does_not_stop_the_queue() {
    let world = World::new();
    ready(&world, "a", "echo a > a.txt");
    world.set_gate("[ -e b.txt ] || hold gate");
    let suspended = world.lanelog(&["land", "run", "a"]).spawn().unwrap();
    world.held("gate");
    signal(suspended.id(), Signal::SIGSTOP);
    world.release("gate");
    world.go("b", "echo b > b.txt", &["--land"]).ok();
    suspended.ran().ok();
    assert!(has_landed(&world, "a.txt"));
}

#[test]
fn an_edit_that_is_saved_while_git_writes_the_files_is_kept() {
    let world = World::new();
    for file in ["in-place.txt", "renamed.txt"] {
        world.commit(file, "1\n2\n3\n");
    }
    // These are newer than the edited files, and more than a process may have open by default.
    for number in 0..1100 {
        write(&world.repo.join(format!("many/{number}")), "");
    }
    world.git("add many");
    world.git("commit -qm 'Add many'");
    let work =
        "echo a > a.slow; for f in in-place.txt renamed.txt new.txt many/*; do echo 4 >> $f; done";
    ready(&world, "a", work);
    hold_slow_files(&world, "writing");
    // The filter goes on for a moment after the person has saved.
    world.script("smudge", "case $PWD/$1 in */shop/*.slow) hold writing; sleep 1;; esac\ncat");
    let landing = world.lanelog(&["land", "run", "a"]).spawn().unwrap();
    world.held("writing");
    let mine = "0\n1\n2\n3\n";
    for file in ["in-place.txt", "draft", "new.txt"] {
        write(&world.repo.join(file), mine);
    }
    std::fs::rename(world.repo.join("draft"), world.repo.join("renamed.txt")).unwrap();
    world.release("writing");
    landing.ran().exits(3).says("it would overwrite your changes");
    for file in ["in-place.txt", "renamed.txt", "new.txt"] {
        assert_eq!(read(world.repo.join(file)), mine);
    }
    assert_eq!(world.git("status --porcelain"), " M in-place.txt\n M renamed.txt\n?? new.txt");
}

#[test]
fn a_rebase_does_not_overwrite_a_desks_ignored_file() {
    let world = World::new();
    world.commit(".gitignore", "local.cfg\n");
    ready(&world, "a", "echo a > a.txt; echo mine > local.cfg");
    write(&world.repo.join("local.cfg"), "theirs\n");
    world.git("add --force local.cfg");
    world.git("commit -q -m Track");
    world.run(&["land", "run", "a"]).ok();
    assert_eq!(read(world.desk("a").join("local.cfg")), "mine\n");
}
