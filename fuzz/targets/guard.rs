//! What a hook sends, and a shell command. Nothing is ever run.
#![no_main]

use std::sync::LazyLock;

use lanelog::policy::guard::{Call, GuardPolicy, judge};
use serde_json::json;

static POLICY: LazyLock<GuardPolicy> = LazyLock::new(|| {
    let policy = json!({
        "worktree": "/srv/wt/task", "access": "write", "temp": "/tmp/job", "writable": [],
        "confinement": {"by": "landlock", "signals": true, "gap": null},
        "neighbours": ["/srv/app"], "variables": {"HOME": "/home/dev"},
        "own_ports": [8001], "other_ports": [8002],
        "settings": {"deny_commands": ["make deploy"], "deny_text": [], "self_aliases": [], "allow_subagents": false},
    });
    serde_json::from_value(policy).unwrap()
});

// libFuzzer's own hook would abort even on a panic that the guard catches. One that escapes still aborts.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |input: &[u8]| {
    let command =
        json!({"tool_name": "Bash", "tool_input": {"command": String::from_utf8_lossy(input)}});
    for sent in [input, command.to_string().as_bytes()] {
        if let Ok(Some(call)) = Call::parse(sent, "/srv/wt/task") {
            let _ = judge(&POLICY, &call, &|_| None);
        }
    }
});
