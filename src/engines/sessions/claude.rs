//! Claude Code's transcripts, and its own list of the sessions that are open.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Gist, is_typed};
use crate::engines::claude::fitting::home;
use crate::engines::observed::{lenient, parse};
use crate::events::SessionId;
use crate::platform::env::Env;
use crate::platform::folders;

pub(super) fn files(env: &Env) -> impl Iterator<Item = (SessionId, PathBuf)> + use<> {
    let projects = home(env).into_iter().flat_map(|home| folders::entries(&home.join("projects")));
    let named = |path: PathBuf| {
        Some((path.file_name()?.to_str()?.strip_suffix(".jsonl")?.parse().ok()?, path))
    };
    projects.flat_map(|project| folders::entries(&project)).filter_map(named)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    r#type: String,
    subtype: Option<String>,
    cwd: Option<PathBuf>,
    entrypoint: Option<String>,
    is_sidechain: bool,
    is_meta: bool,
    custom_title: Option<String>,
    #[serde(deserialize_with = "lenient")]
    message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    model: Option<String>,
    content: Option<Content>,
    stop_reason: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

impl Usage {
    fn total(self) -> u64 {
        [self.cache_creation_input_tokens, self.cache_read_input_tokens, self.output_tokens]
            .into_iter()
            .fold(self.input_tokens, u64::saturating_add)
    }
}

pub(super) fn take(line: &[u8], gist: &mut Gist) -> Option<()> {
    let entry = parse::<Entry>(line).filter(|entry| !entry.is_sidechain)?;
    gist.folder = entry.cwd.or(gist.folder.take());
    gist.title = entry.custom_title.or(gist.title.take());
    if let Some(entrypoint) = entry.entrypoint {
        (gist.is_headless, gist.started_by) = (entrypoint.starts_with("sdk"), Some(entrypoint));
    }
    let Message { model, content, stop_reason, usage } = entry.message;
    let text = content.and_then(|content| match content {
        Content::Text(text) => Some(text),
        Content::Blocks(blocks) => blocks.into_iter().rev().find_map(|block| block.text),
    });
    match (entry.r#type.as_str(), entry.subtype.as_deref()) {
        ("user", _) if !entry.is_meta => {
            gist.is_mid_turn =
                Some(text.as_ref().is_none_or(|text| {
                    is_typed(text) && !text.starts_with("[Request interrupted")
                }));
            gist.title = gist.title.take().or(text.filter(|text| is_typed(text)));
        }
        ("assistant", _) => {
            gist.is_mid_turn = Some(stop_reason.is_none_or(|reason| reason == "tool_use"));
            gist.last_said = text.or(gist.last_said.take());
            // The CLI's own messages, such as errors, have no model and no tokens.
            gist.model = model.filter(|model| !model.starts_with('<')).or(gist.model.take());
            gist.tokens = usage.map(Usage::total).filter(|total| *total > 0).or(gist.tokens);
        }
        ("system", Some("compact_boundary")) => gist.tokens = None,
        _ => {}
    }
    Some(())
}

/// One entry of `claude agents --json`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub session_id: SessionId,
    pub status: String,
    pub waiting_for: Option<String>,
}

/// None if that is no such list. An entry of another shape is passed over.
pub fn agents(output: &[u8]) -> Option<Vec<Agent>> {
    let start = output.iter().position(|byte| *byte == b'[')?;
    let entries: Vec<serde_json::Value> =
        serde_json::Deserializer::from_slice(&output[start..]).into_iter().next()?.ok()?;
    Some(entries.into_iter().filter_map(|entry| serde_json::from_value(entry).ok()).collect())
}
