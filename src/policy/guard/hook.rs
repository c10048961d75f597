//! What the two CLIs send to a hook.

use serde::Deserialize;
use serde_json::Value;

use super::value::listed;
use super::{Rule, Verdict, rules};
use crate::platform::paths;

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: String,
    pub cwd: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Shell(String),
    Edit(Vec<String>),
    Subagent,
    Refused(&'static Rule),
    Harmless,
}

#[derive(Deserialize)]
struct Input {
    hook_event_name: Option<String>,
    cwd: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
}

impl Call {
    /// None for the start of a session.
    pub fn parse(json: &[u8], worktree: &str) -> Verdict<Option<Self>> {
        let malformed = |why: &dyn std::fmt::Display| {
            rules::BROKEN.denial(format!("malformed hook input: {why}"))
        };
        let input: Input = serde_json::from_slice(json).map_err(|why| malformed(&why))?;
        if input.hook_event_name.as_deref() == Some("SessionStart") {
            return Ok(None);
        }
        let tool = input
            .tool_name
            .filter(|name| !name.is_empty())
            .ok_or_else(|| malformed(&"no tool_name"))?;
        let action = action(&tool, &input.tool_input)
            .ok_or_else(|| malformed(&format!("{tool} lacks its input")))?;
        let cwd = input.cwd.filter(|cwd| paths::is_rooted(cwd));
        let cwd = paths::from_shell(cwd.as_deref().unwrap_or(worktree)).into_owned();
        Ok(Some(Self { tool, cwd, action }))
    }
}

fn action(tool: &str, input: &Value) -> Option<Action> {
    let text =
        |keys: &[&str]| keys.iter().find_map(|key| input.get(key)?.as_str()).map(str::to_owned);
    Some(match tool {
        "Bash" => Action::Shell(text(&["command"])?),
        "apply_patch" => {
            Action::Edit(Some(patched(&text(&["command"])?)).filter(|paths| !paths.is_empty())?)
        }
        "PowerShell" => Action::Refused(rules::POWERSHELL),
        _ if listed("Write Edit MultiEdit NotebookEdit", tool) => {
            Action::Edit(vec![text(&["file_path", "notebook_path"])?])
        }
        _ if listed("Agent Task Workflow *spawn_agent spawn_agents*", tool) => Action::Subagent,
        _ if listed("Cron* RemoteTrigger ScheduleWakeup", tool) => {
            Action::Refused(rules::PERSISTENCE)
        }
        _ if listed("EnterWorktree ExitWorktree", tool) => Action::Refused(rules::GIT_HISTORY),
        _ if tool.starts_with("mcp__") => Action::Refused(rules::MCP),
        // A CLI's next version brings tools of its own, and most only read.
        _ => text(&["command", "cmd"]).map_or(Action::Harmless, Action::Shell),
    })
}

/// Every path that one of Codex's patches adds, updates, moves or deletes.
pub(super) fn patched(patch: &str) -> Vec<String> {
    let headers = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let path = |line: &str| {
        headers.iter().find_map(|header| Some(line.trim().strip_prefix(header)?.trim().to_owned()))
    };
    patch.lines().filter_map(path).collect()
}
