//! Tests single jobs: their evidence, their environment, their queue, and how they are stopped.

use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

pub fn run(world: &World, script: &str, flags: &[&str]) -> std::process::Command {
    let mut command =
        world.lanelog(&["run", &format!("Look\ndo: {script}"), "--engine", "sh", "--json"]);
    command.args(flags);
    command
}

pub fn start(world: &World, script: &str, flags: &[&str]) -> String {
    text(&run(world, script, flags).arg("--bg").ran().ok().json()["job"]).to_owned()
}

fn receipt(job: &Value) -> Value {
    serde_json::from_str(&read(text(&job["receipt_path"]))).unwrap()
}

#[test]
fn a_job_leaves_its_evidence() {
    let world = World::new();
    let job =
        run(&world, "echo First; echo careful > /dev/stderr; printf Last", &[]).ran().ok().json();
    assert_eq!(
        (text(&job["state"]), text(&job["engine"]), &job["exit_code"]),
        ("done", "sh", &json!(0))
    );
    let folder = Path::new(text(&job["evidence"]));
    assert_eq!(read(folder.join("last-message.md")), "First\nLast");
    assert!(read(folder.join("result.txt")).contains("state: done\n"));
    assert!(read(folder.join("events.jsonl")).contains(r#"{"type":"stderr","text":"careful"}"#));
    let fragment = text(&job["job"]).rsplit_once("-sh").unwrap().1;
    world.run(&["logs", &format!("sh{fragment}")]).ok().says("First\n").says("! careful\n");
    assert_eq!(world.json(&["result", text(&job["job"])])["message"], "First\nLast");
    assert_eq!(world.json(&["jobs"])["jobs"][0]["collected"], true);
}

#[test]
fn the_brief_is_text_from_an_argument_a_file_or_stdin() {
    let world = World::new();
    world.run(&["config", "set", "engines.cat.command", "cat - {brief}"]).ok();
    let brief = "$(touch owned) `x` {slug} 'é'\n";
    write(&world.repo.join("brief.md"), brief);
    for source in [&[brief][..], &["--brief", "brief.md"], &["-"], &["--brief", "-"]] {
        let stdin = std::fs::File::open(world.repo.join("brief.md")).unwrap();
        let job = world
            .lanelog(&["run", "--engine", "cat", "--json"])
            .args(source)
            .stdin(stdin)
            .ran()
            .ok()
            .json();
        assert_eq!(text(&job["message"]), brief.repeat(2).trim_end());
    }
}

#[test]
fn the_worker_sees_only_what_is_allowed_and_no_value_is_stored() {
    let world = World::new();
    world.run(&["config", "set", "engines.sh.env", "WANTED"]).ok();
    let secrets = [
        ("ANTHROPIC_API_KEY", "dummy-value"),
        ("CLAUDE_CODE_USE_BEDROCK", "dummy-value"),
        ("WANTED", "yes"),
    ];
    let job = run(&world, "env", &[])
        .envs(secrets)
        .ran()
        .ok()
        .says("WANTED=yes")
        .says("LANELOG_JOB=2")
        .json();
    let stripped = receipt(&job)["env_stripped"].to_string();
    assert!(
        stripped.contains("ANTHROPIC_API_KEY")
            && stripped.contains("BEDROCK")
            && !stripped.contains("WANTED")
    );
    world.command("grep").args(["-r", "dummy-value"]).arg(&world.home).ran().exits(1);
}

#[test]
fn writing_needs_a_linked_worktree_and_each_has_one_writer() {
    let world = World::new();
    run(&world, "touch x", &["--write"]).ran().exits(3).says("not_linked");
    world.worktree("mine");
    let first = start(&world, "hold first", &["--write", "--cd", "../mine"]);
    run(&world, "true", &["--write", "--cd", "../mine"])
        .ran()
        .exits(3)
        .says(&format!("lanelog wait {first}"));
    run(&world, "true", &["--cd", "../mine"]).ran().ok();
    world.release("first");
    world.run(&["wait", &first]).ok();
    run(&world, "true", &["--write", "--cd", "../mine"]).ran().ok();
}

#[test]
fn the_receipt_lists_what_the_job_changed_and_commit_commits_it() {
    let world = World::new();
    let mine = world.worktree("mine");
    write(&mine.join("earlier"), "");
    let job = run(
        &world,
        r"touch new $(printf 'odd\377'); rm README.md",
        &["--write", "--cd", "../mine"],
    )
    .ran()
    .ok()
    .json();
    assert_eq!(
        (&receipt(&job)["files_changed"], &job["commit"]),
        (&json!(["README.md", "new", "odd\\xff"]), &Value::Null)
    );
    let job = run(&world, "true", &["--write", "--commit", "--cd", "../mine"]).ran().ok().json();
    assert_eq!(
        (text(&job["commit"]), world.git_in(&mine, "status --porcelain")),
        (&*world.tip("mine"), "".into())
    );
}

#[test]
fn a_read_only_job_that_writes_has_failed() {
    let world = World::new();
    // The sandbox would stop the write. This is the check that is left where there is none.
    world.set("sandbox.mode", "off");
    assert_eq!(run(&world, "touch x", &[]).ran().exits(5).json()["reason"], "read_only_violation");
}

#[test]
fn a_job_on_a_desk_belongs_to_its_task() {
    let world = World::new();
    world.go("tea", "touch tea", &[]).ok();
    assert_eq!(run(&world, "test -f tea", &["--on", "tea"]).ran().ok().json()["task"], "tea");
}

#[test]
fn jobs_wait_for_a_slot_in_order_with_reviews_first() {
    let world = World::new();
    world.run(&["config", "set", "engines.sh.max_parallel", "1"]).ok();
    let note = |name: &str| format!(r#"echo {name} >> "$HOME/out/order""#);
    start(&world, "hold first", &[]);
    world.held("first");
    let [a, dropped, b] = ["a", "dropped", "b"].map(|name| start(&world, &note(name), &[]));
    start(&world, &note("review"), &["--kind", "review"]);
    let waiting = world.json(&["status", &a]);
    assert_eq!((text(&waiting["state"]), &waiting["position"]), ("queued", &json!(2)));
    assert_eq!(world.json(&["stop", &dropped])["state"], "stopped");
    world.release("first");
    world.run(&["wait", &a, &b]).ok();
    assert_eq!(read(world.out("order")), "review\na\nb\n");
}

#[test]
fn wait_exits_as_the_work_did() {
    let world = World::new();
    let slow = start(&world, "hold slow", &[]);
    let spent = start(&world, "exit 6", &[]);
    assert_eq!(
        world.run(&["wait", &slow, &spent, "--any", "--json"]).exits(6).json()["job"],
        json!(spent)
    );
    world.run(&["wait", &slow, &spent, "--timeout", "0"]).exits(4);
    world.run(&["result", &slow]).exits(4);
    world.release("slow");
    world.run(&["wait", &slow, &spent]).exits(6);
}

#[test]
fn stop_ends_the_whole_tree_even_what_forked_away_and_ignores_sigterm() {
    let world = World::new();
    let stubborn = world.script("out/stubborn", "trap '' TERM; hold stubborn");
    let job = start(
        &world,
        &format!("(setsid env -i HOME=\"$HOME\" PATH=\"$PATH\" sh {stubborn} &); hold worker"),
        &[],
    );
    let pids = [world.held("stubborn"), world.held("worker")];
    assert_eq!(world.json(&["stop", &job])["state"], "stopped");
    assert!(!pids.into_iter().any(is_alive));
}

#[test]
fn a_server_left_behind_ends_with_the_job() {
    let world = World::new();
    let server = world.script("out/server", "hold server");
    run(
        &world,
        &format!(
            r#"setsid sh {server} & until test -e "$HOME/out/server.held"; do sleep 0.01; done"#
        ),
        &[],
    )
    .ran()
    .ok();
    assert!(!is_alive(world.held("server")));
}

#[test]
fn ctrl_c_or_a_closed_terminal_stops_a_foreground_job_and_keeps_its_work() {
    let world = World::new();
    let go =
        world.go_command("tea", "touch half; hold work", &["--land", "--json"]).spawn().unwrap();
    let worker = world.held("work");
    signal(go.id(), Signal::SIGINT);
    assert_eq!(go.ran().exits(5).json()["outcome"], "stopped");
    assert_eq!((is_alive(worker), world.files_on("lanelog/tea").len()), (false, 2));

    // Under `nohup` a child would inherit an ignored SIGHUP. It does not inherit a caught one.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, std::sync::Arc::new(false.into()))
        .unwrap();
    let job = run(&world, "hold job", &[]).spawn().unwrap();
    world.held("job");
    signal(job.id(), Signal::SIGHUP);
    assert_eq!(job.ran().exits(5).json()["state"], "stopped");
}

#[test]
fn stopping_a_task_at_its_gate_lands_nothing() {
    let world = World::new();
    world.set_gate("hold gate");
    world.go("tea", "touch tea", &["--bg", "--land"]).ok();
    let gate = world.held("gate");
    write(&world.home.join("config.json"), "{ in mid-edit");
    assert_eq!(world.json(&["stop", "tea"])["outcome"], "stopped");
    assert_eq!((is_alive(gate), world.files_on("main").len()), (false, 1));
}

#[test]
fn logs_follow_a_task_through_all_of_its_jobs() {
    let world = World::new();
    world
        .go("tea", "hold work; echo x >> n; echo try $(wc -l < n)", &["--bg", "--gate", "false"])
        .ok();
    let logs = world.lanelog(&["logs", "-f", "tea"]).spawn().unwrap();
    world.release("work");
    logs.ran().ok().says("try 1\n").says("try 2\n");
}

#[test]
fn garbage_and_a_line_of_100_mb_never_end_the_supervisor() {
    let world = World::new();
    let flood = r"printf '\377\0{{[\n'; head -c 100000000 /dev/zero | tr '\0' x; echo";
    let result = r#"{"type":"result","is_error":false,"result":"Done."}"#;
    world.script("claude", &format!("test $1 = auth && exit; {flood}; echo '{result}'"));
    world.set("claude.unmetered", "true");
    let job = world.json(&["run", "Look", "--engine", "claude"]);
    assert_eq!((text(&job["message"]), &receipt(&job)["bad_lines"]), ("Done.", &json!(2)));
    assert_eq!(run(&world, flood, &[]).ran().ok().json()["message_cut"], true);
}

#[test]
fn a_job_can_read_the_records_but_not_change_them() {
    let lanelog = env!("CARGO_BIN_EXE_lanelog");
    let script = format!(
        "{lanelog} jobs && {lanelog} stop $LANELOG_JOB; echo stop $?; {lanelog} config set land.gate true; echo set $?"
    );
    // Only with the sandbox off does the missing cache show that lanelog never tried to write it.
    for mode in ["auto", "off"] {
        let world = World::new();
        world.set("sandbox.mode", mode);
        run(&world, &script, &[]).ran().ok().says("running").says("stop 3").says("set 3");
        assert!(!world.home.join("cache").exists(), "{mode}");
    }
}

#[test]
fn big_output_is_stored_once_and_read_whole() {
    let world = World::new();
    let job = world.json(&["run", "do: seq 2000000; seq 200000 >&2", "--engine", "sh"]);
    let id = text(&job["job"]);
    let folder = world.home.join("jobs").join(id);
    let size = |name: &str| folder.join(name).metadata().unwrap().len();
    assert_eq!(size("last-message.md"), 14_888_896);
    assert!(size("events.jsonl") < 2_000_000, "{}", size("events.jsonl"));
    world.run(&["logs", id, "--tail", "300000"]).ok().says("1999999");
}
