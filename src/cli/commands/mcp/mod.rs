//! The `mcp` command: a server for the Model Context Protocol, over stdio.
//!
//! Each line of stdin is one JSON-RPC message. A tool call is turned into a command line by
//! `tools`, and run as a new lanelog process, so a tool can do nothing that the command cannot.

mod tools;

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

/// The protocol versions that this server speaks, newest first.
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

struct RpcError {
    code: i32,
    message: String,
}

fn rpc_error(code: i32, message: impl ToString) -> RpcError {
    RpcError { code, message: message.to_string() }
}

type Answer = std::result::Result<Value, RpcError>;

impl Response {
    fn new(id: &Value, answer: Answer) -> Self {
        Self(match answer {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(RpcError { code, message }) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        })
    }
}

pub fn mcp(caller: &Caller, out: &mut Output) -> Result<Exit> {
    out.json = true;
    let mut lines = Lines::new(io::stdin(), limits::ENGINE_LINE_BYTES);
    while let Some(line) = lines.read().cannot("read", Path::new("stdin"))? {
        if let Some(response) = respond(caller, line) {
            out.item(&response)?;
        }
    }
    // The last message may have no newline after it.
    match lines.unfinished().and_then(|line| respond(caller, line)) {
        Some(response) => out.report(&response, Exit::Ok),
        None => Ok(Exit::Ok),
    }
}

/// Returns the response to one line. A notification, or a response from the client, gets none.
fn respond(caller: &Caller, line: Line) -> Option<Response> {
    let parsed = match line {
        Line::Whole(bytes) if bytes.trim_ascii().is_empty() => return None,
        Line::Whole(bytes) => {
            serde_json::from_slice::<Value>(bytes).map_err(|why| rpc_error(PARSE_ERROR, why))
        }
        Line::TooLong => Err(rpc_error(INVALID_REQUEST, "a message is at most 8 MiB")),
    };
    let message = match parsed {
        Ok(message) => message,
        Err(error) => return Some(Response::new(&Value::Null, Err(error))),
    };
    if message.get("result").is_some() || message.get("error").is_some() {
        return None;
    }
    let Some(method) = message["method"].as_str() else {
        let error = rpc_error(INVALID_REQUEST, "a request is one object with a method");
        return Some(Response::new(&message["id"], Err(error)));
    };
    let id = message.get("id")?;
    Some(Response::new(id, answer(caller, method, &message["params"])))
}

fn answer(caller: &Caller, method: &str, params: &Value) -> Answer {
    match method {
        "initialize" => {
            let asked_for = VERSIONS.into_iter().find(|known| params["protocolVersion"] == *known);
            Ok(json!({
                "protocolVersion": asked_for.unwrap_or(VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "lanelog", "version": env!("CARGO_PKG_VERSION")},
            }))
        }
        "ping" => Ok(json!({})),
        "tools/list" => {
            Ok(json!({"tools": TOOLS.iter().map(|tool| tool.describe()).collect::<Vec<_>>()}))
        }
        "tools/call" => call_tool(caller, params),
        // Clients probe with `server/discover`, and fall back on `initialize` after this error.
        other => Err(rpc_error(NO_METHOD, format!("there is no method {other}"))),
    }
}

/// Runs a tool. A tool's own failure is a result that is marked as an error, so that the model sees it.
fn call_tool(caller: &Caller, params: &Value) -> Answer {
    let Some(tool) = TOOLS.iter().find(|tool| params["name"] == tool.name) else {
        return Err(rpc_error(INVALID_PARAMS, format!("there is no tool {}", params["name"])));
    };
    let arguments = params["arguments"].as_object().cloned().unwrap_or_default();
    Ok(match tool.call(&arguments) {
        Ok(call) => run(caller, &call)
            .unwrap_or_else(|why| tool_result(&[format!("lanelog could not be run: {why}")], true)),
        Err(why) => tool_result(&[why], true),
    })
}

fn tool_result(texts: &[String], is_error: bool) -> Value {
    let texts = texts.iter().filter(|text| !text.is_empty());
    let content: Vec<Value> = texts.map(|text| json!({"type": "text", "text": text})).collect();
    json!({"content": content, "isError": is_error})
}

/// Runs the command, and returns a tool result with its JSON and then its warnings.
fn run(caller: &Caller, call: &Call) -> io::Result<Value> {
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
    Ok(tool_result(&texts, failed))
}
