//! The JSON Schemas of the files that users write, and of events. Loaders take their known keys from these, so
//! an editor and lanelog cannot disagree about what is a typo.

use serde_json::Value as Json;

use super::spelling::nearest;
use super::yaml::{Mistakes, Node, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Schema {
    /// lanes.yaml
    Lanes,
    /// .lanelog/config.yaml
    Project,
    /// A seat's card in .lanelog/capabilities/
    Seat,
    /// A file for `plan run`
    Plan,
    /// Your own config.json
    User,
    /// An event of the ledger
    Events,
}

impl Schema {
    pub fn json(self) -> Json {
        let text = match self {
            Self::Lanes => include_str!("schemas/lanes.json"),
            Self::Project => include_str!("schemas/project.json"),
            Self::Seat => include_str!("schemas/seat.json"),
            Self::Plan => include_str!("schemas/plan.json"),
            Self::Events => return schemars::schema_for!(crate::events::Event).into(),
            Self::User => return super::config::schema(),
        };
        serde_json::from_str(text).unwrap_or_default()
    }

    /// Reports unknown keys, and sections that are not maps. Values are for the loader to judge.
    pub fn check_keys(self, root: &Node, mistakes: &mut Mistakes) {
        let schema = self.json();
        check(root, &schema, &schema, mistakes);
    }
}

pub fn event_types() -> Vec<String> {
    let schema = Schema::Events.json();
    let types = schema["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|event| &event["properties"]["type"]["const"]);
    types.filter_map(Json::as_str).map(str::to_owned).collect()
}

fn check(node: &Node, schema: &Json, root: &Json, mistakes: &mut Mistakes) {
    let schema = schema["$ref"]
        .as_str()
        .and_then(|to| root.pointer(to.trim_start_matches('#')))
        .unwrap_or(schema);
    let allows = |kind: &str| {
        schema["type"] == kind
            || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|one| one == kind))
    };
    match &node.value {
        Value::Map(entries) if allows("object") => {
            for entry in entries {
                match schema["properties"].get(&entry.key).or(schema.get("additionalProperties")) {
                    // The usual home for anchors.
                    _ if entry.key.starts_with("x-") && std::ptr::eq(schema, root) => {}
                    Some(Json::Bool(false)) => mistakes.add(
                        entry.spot,
                        format!("unknown key `{}`", entry.key),
                        fix(&entry.key, schema),
                    ),
                    Some(inner) => check(&entry.node, inner, root, mistakes),
                    None => {}
                }
            }
        }
        Value::Map(_) if allows("array") => check(node, &schema["items"], root, mistakes),
        Value::List(items) if allows("array") => {
            items.iter().for_each(|item| check(item, &schema["items"], root, mistakes))
        }
        Value::Text(_) if allows("string") => {}
        Value::Text(_) | Value::List(_) if allows("object") => {
            mistakes.add(
                node.spot,
                "expected `key: value` lines here",
                "indent them under the key, with no `-`",
            );
        }
        _ => {}
    }
}

fn fix(key: &str, schema: &Json) -> String {
    let known: Vec<&str> = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|keys| keys.keys())
        .map(String::as_str)
        .collect();
    match nearest(key, known.iter().copied())
        .filter(|near| strsim::damerau_levenshtein(near, &key.to_lowercase()) <= 2)
    {
        Some(near) => format!("write `{near}`"),
        None => format!("check its indentation; the keys here are {}", known.join(", ")),
    }
}
