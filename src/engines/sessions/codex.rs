//! Codex's rollouts, as transcripts.

use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Gist, is_typed};
use crate::engines::codex::rollout;
use crate::engines::observed::{lenient, parse};
use crate::events::SessionId;
use crate::platform::env::Env;

/// Each is named `rollout-TIME-UUID.jsonl`.
pub(super) fn files(env: &Env) -> impl Iterator<Item = (SessionId, PathBuf)> {
    const UUID: usize = 36;
    rollout::all(env).filter_map(|path| {
        let stem = path.file_name()?.to_str()?.strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
        Some((stem.get(stem.len().checked_sub(UUID)?..)?.parse().ok()?, path))
    })
}

#[derive(Deserialize)]
struct Entry {
    r#type: String,
    payload: Payload,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    r#type: Option<String>,
    cwd: Option<PathBuf>,
    originator: Option<String>,
    /// A subagent's is an object.
    #[serde(deserialize_with = "lenient")]
    source: Option<String>,
    model: Option<String>,
    role: Option<String>,
    #[serde(deserialize_with = "lenient")]
    content: Vec<Block>,
    #[serde(deserialize_with = "lenient")]
    info: Option<Info>,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Info {
    last_token_usage: Usage,
    model_context_window: Option<NonZeroU64>,
}

#[derive(Deserialize)]
struct Usage {
    total_tokens: u64,
}

pub(super) fn take(line: &[u8], gist: &mut Gist) -> Option<()> {
    let Entry { r#type, payload } = parse(line)?;
    let text = payload.content.into_iter().rev().find_map(|block| block.text);
    match (payload.r#type.as_deref().unwrap_or(&r#type), payload.role.as_deref()) {
        ("session_meta", _) => {
            gist.is_headless =
                payload.source.is_none_or(|source| source == "exec" || source == "mcp");
            (gist.folder, gist.started_by) = (payload.cwd, payload.originator);
        }
        ("turn_context", _) => {
            gist.model = payload.model.or(gist.model.take());
            gist.folder = payload.cwd.or(gist.folder.take());
        }
        ("message", Some("user")) => {
            let typed = text.filter(|text| is_typed(text) && !text.starts_with("# AGENTS.md"));
            gist.title = gist.title.take().or(typed);
        }
        ("message", Some("assistant")) => gist.last_said = text.or(gist.last_said.take()),
        ("token_count", _) => {
            let info = payload.info?;
            (gist.tokens, gist.window) =
                (Some(info.last_token_usage.total_tokens), info.model_context_window);
        }
        ("task_started", _) => gist.is_mid_turn = Some(true),
        ("task_complete" | "turn_aborted", _) => gist.is_mid_turn = Some(false),
        _ => {}
    }
    Some(())
}
