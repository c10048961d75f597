//! Tests `sessions`, `handoff`, and the hooks in a person's own session.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::baton;
use crate::support::*;

pub const CLAUDE: &str = "6f1c2a34-5b6d-4e7f-8a90-1b2c3d4e5f60";
const CODEX: &str = "01a2abad-1325-7321-9fb1-9d83704f2bfc";

/// Stores a recording as if a person had had that session in `folder`.
pub fn claude_session(world: &World, folder: &Path) -> PathBuf {
    let path = world.root.join(format!(".claude/projects/p/{CLAUDE}.jsonl"));
    let text = include_str!("../recordings/claude/transcript.jsonl");
    write(&path, &text.replace("sdk-cli", "cli").replace("/srv/app/wt", folder.to_str().unwrap()));
    path
}

fn age(path: &Path, seconds: u64) {
    File::options()
        .append(true)
        .open(path)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(seconds))
        .unwrap();
}

fn first(world: &World) -> Value {
    world.json(&["sessions"])["sessions"][0].take()
}

pub fn hook(world: &World, args: &[&str], input: &str) -> Ran {
    write(&world.root.join("input"), input);
    world
        .lanelog(&[&["hook"], args].concat())
        .stdin(File::open(world.root.join("input")).unwrap())
        .ran()
}

#[test]
fn both_clis_sessions_with_state_context_and_provenance() {
    let world = World::new();
    age(&claude_session(&world, &world.repo), 600);
    let rollout = world
        .root
        .join(format!(".codex/sessions/2026/12/25/rollout-2026-12-25T05-29-36-{CODEX}.jsonl"));
    write(&rollout, include_str!("../recordings/codex/rollout.jsonl"));
    let claude = first(&world);
    assert_eq!(
        ["session", "state", "title", "last_said", "model"].map(|key| text(&claude[key])),
        [CLAUDE, "waiting-on-user", "Do the task.", "Still done.", "claude-opus-5-6"]
    );
    assert_eq!(
        (&claude["context"], &claude["unmanaged"]),
        (&json!({"tokens": 160, "window": null, "pct": null, "flag": null}), &json!(true))
    );
    let codex = world.json(&["sessions", "--jobs", "--engine", "codex"])["sessions"][0].take();
    assert_eq!((text(&codex["state"]), &codex["context"]["window"]), ("active", &json!(475_000)));
    world.run(&["sessions", "--md"]).ok().says(&format!("lanelog handoff --session {CLAUDE}\n"));
    assert!(
        text(&world.json(&["handoff", "--session", "6f1c"])["brief"])
            .contains("last said: Still done.")
    );

    baton::new(&world, "tea", &["--session", "6f1c"]);
    for (window, flag) in
        [("229", Value::Null), ("228", json!("checkpoint")), ("188", json!("rotate"))]
    {
        world.set("context.window_tokens.claude", window);
        assert_eq!(first(&world)["context"]["flag"], flag);
    }
    assert_eq!(first(&world)["tasks"], json!(["tea"]));
    world.run(&["board"]).ok().says("~85% rotate");
}

#[test]
fn the_clis_own_word_comes_before_a_hooks_and_that_before_the_transcript() {
    let world = World::new();
    let transcript = claude_session(&world, &world.repo);
    let call = json!({"hook_event_name": "Notification", "notification_type": "permission_prompt", "session_id": CLAUDE});
    hook(&world, &[], &call.to_string()).ok();
    assert_eq!(
        (text(&first(&world)["state"]), text(&first(&world)["state_from"])),
        ("needs-you", "hook")
    );
    hook(&world, &[&json!({"type": "agent-turn-complete", "thread-id": CLAUDE}).to_string()], "")
        .ok();
    assert_eq!(first(&world)["state"], "idle");
    age(&transcript, 90 * 86_400);
    let agents = include_str!("../recordings/claude/agents.json")
        .replace("b648a33e-e371-47a8-8c9a-89fefedb93f0", CLAUDE);
    world.script("claude", &format!("echo '{agents}'"));
    assert_eq!(first(&world)["waiting_for"], "permission prompt");
    world.script("claude", "echo nonsense");
    world.run(&["sessions"]).ok().says("gave no list").says("No session matches");
}

#[test]
fn a_huge_damaged_or_truncated_transcript_is_read_at_its_ends() {
    let world = World::new();
    let mut file = File::options().write(true).open(claude_session(&world, &world.repo)).unwrap();
    file.seek(SeekFrom::Start(1 << 36)).unwrap();
    let last = json!({"type": "assistant", "message": {"content": [{"text": "\u{1b}[2J TOKEN=abcd1234"}], "usage": {"input_tokens": 7}}});
    write!(file, "\n{last}\nnot json\n{{\"type\": \"novel\", \"cwd\": 1}}\n{{\"type\": \"assis")
        .unwrap();
    let session =
        world.run(&["sessions", "--json"]).ok().says("1 damaged line").json()["sessions"][0].take();
    assert_eq!(
        (text(&session["title"]), text(&session["last_said"]), &session["context"]["tokens"]),
        ("Do the task.", "[2J TOKEN=[masked]", &json!(7))
    );
}

#[test]
fn a_recent_session_takes_a_writer_slot_and_the_main_checkout_counts_if_configured() {
    let world = World::new();
    world.set("wip.max_writers", "1");
    world.set("wip.autopump", "false");
    claude_session(&world, &world.repo);
    assert_eq!(refusal(world.spawn_command("tea", &[]).ran(), 3), "no_writer_slot");
    assert_eq!(world.json(&["wip"])["writers"][0]["held_by"], "session");
    baton::new(&world, "same-worktree", &[]);
    baton::set(&world, "same-worktree", &["--state", "closed"]).ok();
    world.set("wip.count_main_checkout", "false");
    baton::new(&world, "free", &[]);
    world.spawn("tea", &[]);
}

#[test]
fn the_usage_hook_speaks_only_near_a_limit_and_never_blocks() {
    let world = World::subscribed(82, 10);
    let prompt = r#"{"hook_event_name": "UserPromptSubmit"}"#;
    assert_eq!(hook(&world, &[], prompt).ok().stdout, "");
    eventually("a reading in the background", || {
        hook(&world, &[], prompt).ok().stdout.contains("claude has used 82% of its 5-hour")
    });
    for (args, input) in [(&[][..], "\u{0}{"), (&[], "[]"), (&["--novel"], prompt)] {
        assert_eq!(hook(&world, args, input).ok().stdout, "");
    }
    write(&world.home.join("config.json"), "{");
    assert_eq!(hook(&world, &[], prompt).ok().stdout, "");
    assert_eq!(hook(&world, &["--statusline", "--then", "cat"], "mine").ok().stdout, "mine");
}

#[test]
fn the_status_line_feeds_the_meter() {
    let world = World::subscribed(0, 0);
    let limits = json!({"five_hour": {"used_percentage": 41, "resets_at": in_seconds(900)}, "seven_day": {"used_percentage": 3, "resets_at": in_seconds(9_000)}});
    hook(&world, &["--statusline"], &json!({"rate_limits": limits}).to_string())
        .ok()
        .says("claude 5h 41%");
    assert_eq!(world.json(&["meter", "--dry-run"])["claude"]["source"], "statusline");
}

#[test]
fn compaction_checkpoints_three_bound_batons_and_a_workers_none() {
    let world = World::new();
    baton::new(&world, "unbound", &[]);

    for name in ["a", "b", "c", "d"] {
        baton::new(&world, name, &["--session", CLAUDE]);
    }
    let call = json!({"hook_event_name": "PreCompact", "session_id": CLAUDE, "cwd": world.repo})
        .to_string();
    world.lanelog(&["hook", &call]).env("LANELOG_JOB", "j").ran().ok();
    hook(&world, &[], &call).ok();
    assert_eq!(
        world.events("baton.snapped").iter().map(|it| text(&it["task"])).collect::<Vec<_>>(),
        ["d", "c", "b"]
    );
}
