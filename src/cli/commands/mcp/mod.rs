//! `mcp`: the Model Context Protocol over stdio. Each call runs this program's own command.

pub mod tools;

use std::io::{self, Seek, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use tools::{Call, TOOLS};

use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::Page;
use crate::error::{Exit, IoContext, Result};
use crate::limits;
use crate::platform::lines::{Line, Lines};
use crate::runtime::Caller;

/// Newest first.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const NO_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

/// Let an agent read the board, start tasks and keep their notes, as MCP tools over stdio
///
/// No tool approves, answers for you, sets a gate or ships. Add it with
/// `claude mcp add lanelog -- lanelog mcp`, or `codex mcp add lanelog -- lanelog mcp`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog mcp")]
pub struct Args {}

#[derive(Serialize)]
struct Response(Value);

impl Report for Response {
    fn page(&self) -> Page {
        Page::default()
    }
}

type Answer = std::result::Result<Value, (i32, String)>;

pub fn mcp(caller: &Caller, out: &mut Output) -> Result<Exit> {
    out.json = true;
    let mut lines = Lines::new(io::stdin(), limits::ENGINE_LINE_BYTES);
    while let Some(line) = lines.read().cannot("read", Path::new("stdin"))? {
        respond(caller, line).map_or(Ok(()), |response| out.item(&response))?;
    }
    lines
        .unfinished()
        .and_then(|line| respond(caller, line))
        .map_or(Ok(Exit::Ok), |it| out.report(&it, Exit::Ok))
}

/// None for a notification, or for the client's own answer.
fn respond(caller: &Caller, line: Line) -> Option<Response> {
    let parsed = match line {
        Line::Whole(bytes) if bytes.trim_ascii().is_empty() => return None,
        Line::Whole(bytes) => {
            serde_json::from_slice::<Value>(bytes).map_err(|why| (PARSE_ERROR, why.to_string()))
        }
        Line::TooLong => Err((INVALID_REQUEST, "a message is at most 8 MiB".to_owned())),
    };
    let (id, answer) = match parsed {
        Ok(message) if message.get("result").or(message.get("error")).is_some() => return None,
        Ok(message) if message["method"].is_string() => {
            (message.get("id")?.clone(), answer(caller, &message["method"], &message["params"]))
        }
        Ok(message) => (
            message["id"].clone(),
            Err((INVALID_REQUEST, "a request is one object with a method".to_owned())),
        ),
        Err(error) => (Value::Null, Err(error)),
    };
    Some(Response(match answer {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    }))
}

fn answer(caller: &Caller, method: &Value, params: &Value) -> Answer {
    match method.as_str().unwrap_or_default() {
        "initialize" => Ok(json!({
            "protocolVersion": VERSIONS.into_iter().find(|it| params["protocolVersion"] == *it).unwrap_or(VERSIONS[0]),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "lanelog", "version": env!("CARGO_PKG_VERSION")},
        })),
        "ping" => Ok(json!({})),
        "tools/list" => {
            Ok(json!({"tools": TOOLS.iter().map(|tool| tool.describe()).collect::<Vec<_>>()}))
        }
        "tools/call" => {
            let tool = TOOLS.iter().find(|tool| params["name"] == tool.name);
            let tool = tool
                .ok_or_else(|| (INVALID_PARAMS, format!("there is no tool {}", params["name"])))?;
            let call = tool.call(&params["arguments"].as_object().cloned().unwrap_or_default());
            let ran = call.and_then(|call| {
                run(caller, &call).map_err(|why| format!("lanelog could not be run: {why}"))
            });
            let (texts, failed) = ran.unwrap_or_else(|why| (vec![why], true));
            let content: Vec<Value> =
                texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            Ok(json!({"content": content, "isError": failed}))
        }
        // Clients probe with `server/discover`, and fall back on `initialize` after this error.
        other => Err((NO_METHOD, format!("there is no method {other}"))),
    }
}

/// The command's JSON and then its warnings, and whether that JSON is an error.
fn run(caller: &Caller, call: &Call) -> io::Result<(Vec<String>, bool)> {
    let mut input = tempfile::tempfile()?;
    input.write_all(call.stdin.as_bytes())?;
    input.rewind()?;
    let output = caller
        .lanelog(&["--json"])
        .args(&call.args)
        .current_dir(&caller.cwd)
        .stdin(input)
        .output()?;
    let failed = serde_json::from_slice::<Value>(&output.stdout)
        .map_or(true, |said| said.get("error").is_some());
    let texts = [output.stdout, output.stderr]
        .map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned());
    Ok((texts.into_iter().filter(|text| !text.is_empty()).collect(), failed))
}
