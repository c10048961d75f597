//! A desk's command and its lifecycle: `status`, `logs`, `exec`, `open`, `stop` and `restart`.

use nix::sys::signal::Signal;

use crate::support::*;

fn state(world: &World, name: &str) -> String {
    text(&world.json(&["status", name])["state"]).to_owned()
}

#[test]
fn a_command_runs_stops_with_its_whole_tree_and_runs_again() {
    let world = World::new();
    let script = world.script(
        "serve",
        r#"echo "on $PORT for $MINE"; setsid sh -c '. "$HOME/hold"; hold child' & hold serve"#,
    );
    world.script("hold", "");
    let port = world
        .spawn_command("a", &["--command", &script])
        .env("MINE", "me")
        .ran()
        .ok()
        .json()["ports"]["backend"]
        .to_string();
    let server = world.held("serve");
    let child = world.held("child");
    assert_eq!(state(&world, "a"), "running");
    world.run(&["cleanup", "a"]).exits(3).says("lanelog stop a");

    assert_eq!(world.json(&["stop", "agent-001"])["state"], "stopped");
    assert!(!is_alive(server) && !is_alive(child));
    assert_eq!(world.run(&["logs", "a", "--tail", "1"]).ok().stdout.lines().count(), 1);
    world.run(&["logs", "a"]).ok().says(&format!("on {port} for me"));

    world.release("serve");
    world.run(&["restart", "a"]).ok();
    world.run(&["wait", "a"]).ok();
    assert_eq!(state(&world, "a"), "completed");
    assert_eq!(world.events("job.ended").len(), 2);
    world.run(&["validate", "a"]).ok();
    assert_eq!(state(&world, "a"), "review");
    world.run(&["restart", "a", "--command", "exit 1"]).ok();
    world.run(&["wait", "a"]).exits(5);
    assert_eq!(state(&world, "a"), "failed");
}

#[test]
fn a_desk_is_starting_while_it_is_made_and_in_repair_while_a_worker_mends_it() {
    let world = World::new();
    world.set("wt.setup_command", &format!("sh {}", world.script("setup", "hold setup")));
    let go = world
        .go_command(
            "tea",
            "test ! -e tea || { hold fix; touch fixed; }; touch tea",
            &["--gate", "test -e fixed"],
        )
        .spawn()
        .unwrap();
    world.held("setup");
    assert_eq!(state(&world, "agent-001"), "starting");
    world.release("setup");
    world.held("fix");
    assert_eq!(state(&world, "agent-001"), "repair");
    assert_eq!(state(&world, "tea"), "running");
    world.release("fix");
    go.ran().ok();
    assert_eq!(world.json(&["status"])["desks"][0]["state"], "review");
}

#[test]
fn a_command_whose_processes_were_killed_shows_as_failed_at_once() {
    let world = World::new();
    let job =
        world.spawn("a", &["--command", &world.script("serve", "hold serve")])["jobs"][0].clone();
    let pids = [
        world.held("serve"),
        world.json(&["status", text(&job)])["supervisor_pid"].as_u64().unwrap(),
    ];
    for pid in pids.iter().rev() {
        signal(*pid, Signal::SIGKILL);
    }
    eventually("the job to read as lost", || state(&world, text(&job)) == "lost");
    assert_eq!(state(&world, "a"), "failed");
    world.run(&["wt", "doctor"]).ok().says("--fix frees its claim");
    world.run(&["wt", "doctor", "--fix"]).ok();
    world.run(&["doctor"]).ok();
}

#[test]
fn deleting_the_folder_under_a_job_loses_the_job_ends_it_and_frees_the_port() {
    let world = World::new();
    let job =
        world.spawn("a", &["--command", &world.script("serve", "hold serve")])["jobs"][0].clone();
    let server = world.held("serve");
    std::fs::remove_dir_all(world.desk("a")).unwrap();
    assert_eq!(world.run(&["wait", text(&job), "--json"]).exits(5).json()["state"], "lost");
    eventually("the desk to be retired", || world.events("desk.removed").len() == 1);
    assert!(!is_alive(server));
    world.assert_nothing_is_left();
}

#[test]
fn exec_gives_its_commands_exit_code_and_stop_ends_it() {
    let world = World::new();
    world.spawn("a", &[]);
    assert_eq!(
        world.run(&["exec", "a", "--", "sh", "-c", "pwd; exit 7"]).exits(7).stdout.trim_end(),
        world.desk("a").to_str().unwrap()
    );
    world
        .run(&["exec", "a", "--", "no-such-program"])
        .exits(2)
        .says("cannot run `no-such-program`");
    let guest =
        world.lanelog(&["exec", "a", "--", &world.script("serve", "hold serve")]).spawn().unwrap();
    world.held("serve");
    world.run(&["cleanup", "a"]).exits(3).says("is running at the desk");
    world.run(&["stop", "a"]).ok();
    guest.ran().exits(-1);
    world.run(&["cleanup", "a"]).ok();
}

#[test]
fn open_runs_the_editor_of_the_main_checkouts_policy() {
    let world = World::new();
    world.commit(".lanelog/config.yaml", "editor: {command: echo, args: [editing]}");
    let opened = format!("editing {}", world.desk("a").display());
    world.run(&["spawn", "--name", "a", "--open"]).ok().says(&opened);
    write(&world.desk("a").join(".lanelog/config.yaml"), "editor: {command: 'false'}");
    world.run(&["open", "a", "-C", "../shop.desks/a"]).ok().says(&opened);
    write(&world.repo.join(".lanelog/config.yaml"), "editor: {command: no-such-editor}");
    world.run(&["open", "a"]).exits(2).says("is not installed");
}

#[test]
fn go_sends_a_worker_to_an_untouched_desk_and_only_lands_one_that_was_worked_at() {
    let world = World::new();
    for name in ["a", "b"] {
        world.spawn(name, &["--task", &format!("Add {name}\ndo: touch by-worker-{name}")]);
    }
    world.commit_in(&world.desk("b"), "by-hand", "");
    for name in ["a", "b"] {
        world.run(&["go", "--name", name, "--engine", "sh", "--land"]).ok();
    }
    assert_eq!(world.files_on("main"), ["README.md", "by-hand", "by-worker-a"]);
}
