//! Tests a plan that runs on both CLIs at once.

use nix::sys::signal::Signal::SIGKILL;
use serde_json::json;

use crate::rig::Rig;
use crate::support::*;

/// With this script, the tasks `a` and `b` conflict, and `c` fails its first gate.
const WORK: &str = r#"task=$(basename "$PWD")
if [ -e "$task" ]; then rm -f red; sed -i '/^[<=>]/d' notes; exit; fi
case $task in a|b) echo "$task" >> notes ;; c) touch red ;; esac
touch "$task"
"#;

#[test]
fn a_plan_lands_through_a_conflict_a_limit_a_red_gate_and_a_kill() {
    let work = json!({"shell": "sh work.sh"});
    let done = json!({"say": "Done."});
    let jobs = |count| json!({"steps": Vec::from_iter([&work, &done].repeat(count))});
    let claude = json!({"steps": [work, done, {"error": "usage_limit"}]});
    let rig = Rig::with(&[("claude", claude), ("codex", jobs(5))]);
    let world = &rig.world;
    world.commit("work.sh", WORK);
    world.commit("notes", "");
    world.set_gate("test ! -e red && ! grep -q '^[<=>]' notes");
    let tasks =
        "tasks:\n  a: {brief: A}\n  b: {brief: B, engine: codex}\n  c: {brief: C, after: [a, b]}\n";
    write(&world.root.join("plan.yaml"), tasks);

    let runner = world.plan_command(&["--land"]).spawn().unwrap();
    eventually("both to start", || world.events("job.admitted").len() >= 2);
    signal(runner.id(), SIGKILL);
    runner.ran().exits(-1);
    world.run_plan(&["--land"]).ok().says("3 landed");
    assert_eq!(world.files_on("main").join(" "), "README.md a b c notes work.sh");
    assert_eq!(
        (world.tasks_of("task.landed").len(), read(world.repo.join("notes")).lines().count()),
        (3, 2)
    );
    assert!(["engine.spent", "conflict.resolved"].iter().all(|it| world.events(it).len() == 1));
    assert!(world.events("gate.finished").iter().any(|it| it["verdict"] == "failed"));
}

crate::on_both!(a_draft_is_corrected_in_its_conversation_and_then_run);

fn a_draft_is_corrected_in_its_conversation_and_then_run(engine: &str) {
    let plan = |lane: &str| format!("```yaml\ntasks:\n  use: {{brief: Use the API{lane}}}\n```");
    let copy = "cat $HOME/lanelog/tasks/*/depends-on/api/api > used";
    let steps = json!([
        crate::talk::ask(), {"say": plan(", lane: nowhere")}, {"say": plan("")},
        {"shell": copy}, {"say": "Done."},
    ]);
    let rig = Rig::new(engine, steps);
    let world = &rig.world;
    let drafting =
        world.lanelog(&["plan", "draft", "Use it", "--out", "../plan.yaml"]).spawn().unwrap();
    world.question_of("draft-plan");
    world.run(&["inbox", "answer", "draft-plan:H1", "Only in Wales"]).ok();
    drafting.ran().ok();
    let correction = rig.model_requests()[2].to_string();
    assert!(correction.contains("Only in Wales") && correction.contains("no lane `nowhere`"));

    world.git_in(&world.root, "init -q -b main server");
    world.commit_in(&world.root.join("server"), "README.md", "server\n");
    let api = "    after: api\n  api: {brief: 'do: echo GET > api', repo: server, engine: sh}\n";
    let file = world.root.join("plan.yaml");
    write(&file, &(read(&file) + api));
    world.run_plan(&["--land"]).ok();
    assert_eq!(read(world.repo.join("used")), "GET\n");
}
