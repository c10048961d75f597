//! The config's JSON Schema, and the questions about keys that it answers.
//!
//! Building the schema is slow beside the rest of a command, so loading a good config never does.

use std::borrow::Cow;

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::project::is_project_key;
use super::{Config, Project, bad_value, inert, routing, to_json};
use crate::error::{Code, Error, Result};
use crate::policy::argv::Template;
use crate::policy::{schema_of, spelling};

/// This key tells an editor where the schema is, and is no setting.
pub(super) const SCHEMA_KEY: &str = "$schema";

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Command".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({"type": ["array", "string"], "items": {"type": "string"}, "minItems": 1})
    }
}

/// Returns the JSON Schema of `config.json`.
pub fn schema() -> Value {
    let mut schema = schema_of::user_file::<Config>();
    add_defaults(&mut schema, &to_json(&Config::default()));
    add_defaults(project_schema(&mut schema), &to_json(&Project::default()));
    routing::allow_lists(&mut schema["properties"]["routing"]);
    schema["properties"][SCHEMA_KEY] = json!({"description": "This key tells an editor where the schema is.", "type": ["string", "null"], "default": null});
    for key in inert::KEYS {
        add_inert_key(&mut schema, key);
        if is_project_key(key) {
            add_inert_key(project_schema(&mut schema), key);
        }
    }
    schema
}

fn project_schema(schema: &mut Value) -> &mut Value {
    &mut schema["properties"]["projects"]["additionalProperties"]
}

/// Gives each key its default, which also makes the key optional.
fn add_defaults(schema: &mut Value, default: &Value) {
    let Some(Value::Object(keys)) = schema.get_mut("properties") else {
        schema["default"] = default.clone();
        return;
    };
    for (name, inner) in keys {
        add_defaults(inner, &default[name]);
    }
    if let Some(schema) = schema.as_object_mut() {
        schema.shift_remove("required");
    }
}

fn add_inert_key(schema: &mut Value, key: &str) {
    let Some((name, rest)) = key.split_once('.') else {
        schema["properties"][key] =
            json!({"description": "This key of twinlane's has no effect.", "deprecated": true});
        return;
    };
    let section = &mut schema["properties"][name];
    if section.is_null() {
        *section = json!({"type": "object", "additionalProperties": false, "deprecated": true});
    }
    add_inert_key(section, rest);
}

/// What a key holds, as far as that decides how typed text is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueKind {
    Command,
    List,
    Other,
}

pub(super) fn value_kind(path: &[String]) -> ValueKind {
    let schema = schema();
    match path.iter().try_fold(&schema, |section, name| schema_of_key(section, name)) {
        // Of all the lists, only a command may not be empty.
        Some(key) if key.get("minItems").is_some() => ValueKind::Command,
        Some(key) if key.get("items").is_some() => ValueKind::List,
        _ => ValueKind::Other,
    }
}

/// Returns None if the section has no such key.
fn schema_of_key<'a>(section: &'a Value, name: &str) -> Option<&'a Value> {
    let any_name = section.get("additionalProperties").filter(|schema| schema.is_object());
    section["properties"].get(name).or(any_name)
}

/// Refuses an unknown key, a missing key, or a section that is not an object. Serde refuses those
/// too, but it cannot suggest a spelling.
pub(super) fn check(written: &Map<String, Value>) -> Result<()> {
    check_section(written, &schema(), &[])
}

fn check_section(section: &Map<String, Value>, schema: &Value, path: &[&str]) -> Result<()> {
    for (name, value) in section {
        let Some(inner) = schema_of_key(schema, name) else {
            return Err(unknown_key(path, name, schema));
        };
        let may_be_a_list = inner["type"] == json!(["object", "array"]);
        if inner["type"] != "object" && (!may_be_a_list || value.is_array()) {
            continue;
        }
        let path = [path, &[name]].concat();
        let Some(section) = value.as_object() else {
            let error = bad_value(&path.join("."), "expected an object");
            return Err(error.hint("write it as {\"key\": value}"));
        };
        check_section(section, inner, &path)?;
    }
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = required.find(|name| !section.contains_key(*name)) {
        let path: Vec<String> = path.iter().chain([&name]).map(ToString::to_string).collect();
        return Err(bad_value(&path.join("."), "this key is missing").hint(how_to_mend(&path)));
    }
    Ok(())
}

fn unknown_key(section: &[&str], name: &str, schema: &Value) -> Error {
    let (section, place) = match section {
        ["projects", project, inside @ ..] => (inside, format!(" in the project {project}")),
        _ => (section, String::new()),
    };
    let dotted = |name| [section, &[name]].concat().join(".");
    let error = Code::BadConfig.because(format!("unknown key `{}`{place}", dotted(name)));
    let known = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    match spelling::nearest(name, known.map(String::as_str)) {
        Some(nearest) => error.hint(format!("the nearest key is `{}`", dotted(nearest))),
        None => error,
    }
}

/// Returns the hint for a key whose value cannot be used.
pub(super) fn how_to_mend(path: &[String]) -> &'static str {
    match value_kind(path) {
        ValueKind::Command => {
            "write the command as one line, or as a list of words, such as [\"make\", \"check\"]"
        }
        _ => "correct that value, or remove the key to get its default",
    }
}
