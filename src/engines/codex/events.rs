//! Decodes the lines that `codex app-server` prints during a job.

use serde::Deserialize;
use serde_json::Value;

use super::exec_events::{self, Usage, without_shell};
use super::protocol::OPEN_THREAD;
use crate::engines::json::parse;
use crate::engines::observed::{Activity, Ending, Observed};
use crate::events::EndReason;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Item {
    UserMessage { content: Vec<Input> },
    AgentMessage { text: String },
    CommandExecution { command: String, exit_code: Option<i32> },
    FileChange { changes: Vec<Change> },
    McpToolCall { tool: String, arguments: Value },
}

#[derive(Deserialize)]
struct Input {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    path: String,
}

pub fn decode(bytes: &[u8], observed: &mut Observed) -> Option<Vec<Activity>> {
    let line: Value = parse(bytes)?;
    if line.get("type").is_some() {
        return exec_events::decode(bytes, observed);
    }
    match line["method"].as_str() {
        Some(method) => Some(notification(method, &line["params"], observed)),
        None => {
            note_reply(line.get("id")?, &line, observed);
            Some(Vec::new())
        }
    }
}

/// Returns the id of the job's thread, if the line names it.
pub fn thread_in(line: &Value) -> Option<&str> {
    let opened = line["result"]["thread"]["id"].as_str().filter(|_| line["id"] == OPEN_THREAD);
    opened.or(line["thread_id"].as_str())
}

fn note_reply(id: &Value, reply: &Value, observed: &mut Observed) {
    if let Some(thread) = thread_in(reply) {
        observed.session = Some(thread.to_owned());
        observed.is_before_turn = true;
        observed.model = reply["result"]["model"].as_str().map(str::to_owned);
    }
    // A message that is refused goes to the next job. Any other refusal means that no turn has begun.
    if let Some(why) = reply["error"]["message"].as_str().filter(|_| id.is_number()) {
        observed.ending = Some(Ending::Failed(EndReason::EngineError));
        observed.complaint = Some(why.to_owned());
    }
}

fn notification(method: &str, params: &Value, observed: &mut Observed) -> Vec<Activity> {
    let is_of_subagent = params["threadId"].as_str() != observed.session.as_deref();
    let item = || Item::deserialize(&params["item"]).ok();
    if method.starts_with("turn/") || method.starts_with("item/") {
        observed.is_before_turn = false;
    }
    match method {
        "item/started" => Vec::from_iter(item().and_then(started_item)),
        "item/completed" => match item() {
            Some(Item::AgentMessage { .. }) if is_of_subagent => Vec::new(),
            Some(item) => completed_item(item, observed),
            None => Vec::new(),
        },
        // The rollout corrects this sum where it is at hand, since Codex repeats an update after a failed request.
        "thread/tokenUsage/updated" if !observed.is_before_turn => {
            let last = Usage::deserialize(&params["tokenUsage"]["last"]).unwrap_or_default();
            observed.tokens = Some(observed.tokens.unwrap_or_default().plus(last.into()));
            Vec::new()
        }
        // This also carries retries, so it does not end the run.
        "error" => {
            let message = params["error"]["message"].as_str();
            Vec::from_iter(message.map(|message| Activity::Trouble(message.to_owned())))
        }
        "turn/completed" if !is_of_subagent => {
            let turn = &params["turn"];
            let is_done = turn["status"] == "completed";
            observed.ending =
                Some(if is_done { Ending::Done } else { Ending::Failed(EndReason::EngineError) });
            observed.complaint = turn["error"]["message"].as_str().map(str::to_owned);
            Vec::new()
        }
        _ => Vec::new(),
    }
}

fn started_item(item: Item) -> Option<Activity> {
    match item {
        Item::CommandExecution { command, .. } => Some(Activity::Ran(without_shell(command))),
        Item::McpToolCall { tool, arguments } => match arguments["question"].as_str() {
            Some(question) if tool == "ask" => Some(Activity::Asked(question.to_owned())),
            _ => Some(Activity::Looked(tool)),
        },
        _ => None,
    }
}

fn completed_item(item: Item, observed: &mut Observed) -> Vec<Activity> {
    match item {
        Item::UserMessage { content } => {
            content.iter().filter_map(|input| Activity::of_input(input.text.as_ref()?)).collect()
        }
        Item::AgentMessage { text } => {
            observed.last_message = Some(text.clone());
            vec![Activity::Said(text)]
        }
        Item::FileChange { changes } => {
            changes.into_iter().map(|change| Activity::Edited(change.path)).collect()
        }
        Item::CommandExecution { exit_code: Some(code @ 1..), .. } => {
            vec![Activity::Trouble(format!("Exit code {code}"))]
        }
        Item::CommandExecution { .. } | Item::McpToolCall { .. } => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engines::stream::Stream;

    #[test]
    fn the_end_of_a_long_log_has_the_workers_last_words() {
        let recorded = include_str!("../../../tests/recordings/codex/app-server-success.jsonl");
        let lines = Vec::from_iter(recorded.lines());
        let (opening, turn) = lines.split_at(7);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, [opening, &turn.repeat(100)].concat().join("\n")).unwrap();
        let last = Stream::new(decode, file.path()).last(1).unwrap();
        assert!(matches!(last[..], [Activity::Said(_)]), "{last:?}");
    }
}
