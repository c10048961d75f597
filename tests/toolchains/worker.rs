//! Has a command engine or a real CLI run a line of shell, and record how that ended.

use serde_json::{Value, json};

use crate::rig::Rig;
use crate::support::*;

/// A confined worker can write only at its desk, so this file becomes part of its work.
pub const STATUS: &str = "worker.status";

/// Wraps `line` so that its exit status goes to [`STATUS`], and the job succeeds either way.
pub fn recorded(line: &str) -> String {
    format!("( {line} ); echo $? > {STATUS}")
}

/// A world with default settings. If `engine` is a real CLI, each of its jobs runs the next of `lines`.
pub fn rig_for(engine: &str, lines: &[String]) -> Rig {
    if engine == "sh" {
        Rig::with(&[])
    } else {
        Rig::new(engine, lines.iter().flat_map(|line| steps(engine, line)).collect())
    }
}

fn steps(engine: &str, line: &str) -> Vec<Value> {
    let mut steps = vec![json!({"shell": recorded(line)})];
    if engine == "codex" {
        // Codex turns back to the model after ten seconds, and leaves the command running.
        let wait = format!("until test -s {STATUS}; do sleep 0.1; done");
        steps.push(json!({"shell": wait, "times": 9}));
    }
    steps.push(json!({"say": "Done."}));
    steps
}

/// The arguments of a `go` whose worker runs `line`. A real CLI has the line from [`rig_for`].
pub fn go_arguments(engine: &str, name: &str, line: &str) -> Vec<String> {
    let brief = format!("Work on {name}\ndo: {line}");
    ["go", &brief, "--name", name, "--engine", engine, "--json"].map(str::to_owned).into()
}

/// Prints the end of every log. The world is deleted when a test ends, even one that has failed.
pub fn show_logs(world: &World) {
    let script = r"find . -type f -size +0 \( -name '*.log' -o -name events.jsonl -path './jobs/*' \) \
        | sort | xargs -r tail --verbose --bytes 3000";
    let logs = world.command("sh").args(["-c", script]).current_dir(&world.home).ran();
    #[allow(clippy::print_stderr, reason = "the test harness shows this with the failure")]
    {
        eprintln!("{}", logs.stdout);
    }
}
