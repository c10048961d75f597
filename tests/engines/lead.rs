//! Tests lanelog's hooks and tools in a person's own session.

use serde_json::json;

use crate::on_both;
use crate::rig::Rig;
use crate::support::*;

const SESSION: &str = "6f1c2a34-5b6d-4e7f-8a90-1b2c3d4e5f60";

on_both!(it_calls_an_mcp_tool);

fn it_calls_an_mcp_tool(engine: &str) {
    let input = json!({"action": "new", "name": "tea", "goal": "Serve tea"});
    let rig = Rig::new(
        engine,
        json!([{"tool": "mcp__lanelog__baton", "input": input}, {"say": "Done."}]),
    );
    let world = &rig.world;
    let program = env!("CARGO_BIN_EXE_lanelog");
    let mut cli = world.command(world.root.join(engine));
    if engine == "claude" {
        let servers = json!({"mcpServers": {"lanelog": {"command": program, "args": ["mcp"]}}});
        cli.args([
            "-p",
            "Start",
            "--mcp-config",
            &servers.to_string(),
            "--allowedTools",
            "mcp__lanelog",
        ]);
    } else {
        let server = format!(
            r#"mcp_servers.lanelog={{command="{program}",args=["mcp"],env_vars=["LANELOG_HOME"],required=true,default_tools_approval_mode="approve"}}"#
        );
        cli.args(["exec", "-c", &server, "Start"]);
    }
    cli.ran().ok();
    assert_eq!(world.json(&["baton", "show", "tea"])["goal"], "Serve tea");
    assert!(rig.model_requests().last().unwrap().to_string().contains("progress_at"));
}

#[test]
fn claude_runs_the_installed_hooks() {
    let script = json!({"usage": {"five_hour": 82, "seven_day": 3}, "steps": [{"say": "Done."}]});
    let rig = Rig::with(&[("claude", script)]);
    let world = &rig.world;
    world.run(&["install", "--hook", "--precompact", "--lane-state", "--statusline", "--yes"]).ok();
    world.run(&["baton", "new", "tea", "--goal", "Serve tea", "--session", SESSION]).ok();
    world.run(&["meter"]).ok();
    let claude = |args: &[&str]| world.command(world.root.join("claude")).args(args).ran().ok();

    claude(&["-p", "Hello", "--session-id", SESSION]);
    assert!(rig.vendors[0].log().contains("lanelog: claude has used 82% of its 5-hour window"));
    let session = world.json(&["sessions", "--jobs"])["sessions"][0].take();
    assert_eq!(
        ["session", "state", "state_from", "last_said"].map(|key| text(&session[key])),
        [SESSION, "idle", "hook", "Done."]
    );
    assert!(session["context"]["pct"].is_number());

    claude(&["-p", "/compact", "--resume", SESSION]);
    assert_eq!(world.json(&["baton", "show", "tea"])["snap"]["reason"], "checkpoint");
}
