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
