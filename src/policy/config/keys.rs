//! Which keys a config may hold.

use serde_json::{Map, Value, json};

use crate::error::{Code, Error, Result};

/// The sections that a project can set for itself.
pub(super) const PROJECT_SECTIONS: [&str; 5] = ["land", "ship", "wt", "database", "test"];

/// Maps whose keys are the user's to choose.
const OPEN_MAPS: [&str; 3] = ["codex.models", "codex.efforts", "context.window_tokens.models"];

/// Keys that load and do nothing, so that a twinlane config works unchanged. Each line is a
/// section and its keys. Whatever stands below such a key is not looked at.
#[rustfmt::skip]
const INERT: &[(&str, &str)] = &[
    ("", "policy_version cloud"),
    ("claude", "code_permission_mode intel_allow intel_deny code_allow"),
    ("claude.models", "cheap"),
    ("codex", "write_kinds"),
    ("land", "command_handles_wip"),
    ("meter", "auto_refresh_claude after_read_timeout_s overlap_scan_timeout_s"),
    ("secrets", "extra_env_name_patterns"),
    ("watchdog", "poll_s"),
    ("wip", "claims_command claims_timeout_s"),
];

/// Whether `config set` files the key under the current project.
pub fn is_project_key(key: &str) -> bool {
    key.split('.').next().is_some_and(|section| PROJECT_SECTIONS.contains(&section))
}

/// Whether the key's value is a command.
pub(super) fn is_command(key: &str) -> bool {
    key == "test" || key.ends_with("gate") || key.ends_with("command")
}

/// A JSON Schema for the config, made from its defaults and the keys above.
pub fn schema() -> Value {
    let mut schema = describe(&crate::policy::config::defaults::defaults(), "");
    let own = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| is_project_key(key));
    let own: Map<String, Value> = own.map(|(key, value)| (key.clone(), value.clone())).collect();
    schema["properties"]["projects"]["additionalProperties"] =
        json!({"type": "object", "additionalProperties": false, "properties": own});
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "lanelog's config.json".into();
    schema
}

/// From `meanings.txt`, where `*` stands for any one name and the first line that fits counts.
fn meaning(key: &str) -> Option<&'static str> {
    let fits = |pattern: &str| {
        let (wanted, names) = (pattern.split('.'), key.split('.'));
        wanted.clone().count() == names.clone().count()
            && wanted.zip(names).all(|(wanted, name)| wanted == "*" || wanted == name)
    };
    let mut lines = include_str!("meanings.txt").lines().filter_map(|line| line.split_once(": "));
    lines.find(|(pattern, _)| fits(pattern)).map(|(_, meaning)| meaning)
}

fn describe(default: &Value, key: &str) -> Value {
    let mut schema = shape(default, key);
    if let Some(meaning) = meaning(key) {
        (schema["description"], schema["default"]) = (meaning.into(), default.clone());
    }
    schema
}

fn shape(default: &Value, key: &str) -> Value {
    let words = json!({"type": "string"});
    match default {
        Value::Object(_) if key == "context.window_tokens.models" => {
            json!({"type": "object", "additionalProperties": {"type": "integer", "minimum": 1}})
        }
        Value::Null if key.starts_with("context.") => {
            json!({"type": ["integer", "null"], "minimum": 1})
        }
        Value::Object(_) if OPEN_MAPS.contains(&key) => {
            json!({"type": "object", "additionalProperties": words})
        }
        Value::Object(section) => {
            let inner = |name: &str| format!("{key}.{name}").trim_start_matches('.').to_owned();
            let sections = INERT
                .iter()
                .filter(|(name, _)| key.is_empty() && !name.is_empty() && !name.contains('.'));
            let mut keys: Map<String, Value> = sections
                .map(|(name, _)| ((*name).to_owned(), describe(&json!({}), name)))
                .collect();
            keys.extend(
                section.iter().map(|(name, value)| (name.clone(), describe(value, &inner(name)))),
            );
            keys.extend(
                inert_in(key)
                    .map(|name| (name.to_owned(), json!({"description": "Has no effect."}))),
            );
            let others = keys.shift_remove("*").unwrap_or(false.into());
            json!({"type": "object", "additionalProperties": others, "properties": keys})
        }
        Value::Null if is_command(key) => {
            json!({"type": ["array", "null"], "items": words, "minItems": 1})
        }
        Value::Null if key.ends_with("_dirs") => json!({"type": ["array", "null"], "items": words}),
        Value::Array(_) => json!({"type": "array", "items": words}),
        Value::Bool(_) if key == "claude.extra_usage_allowed" => {
            json!({"enum": [false, "guarded", true]})
        }
        Value::Number(_) if key.ends_with("_pct") => {
            json!({"type": "number", "minimum": 0, "maximum": 100})
        }
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "integer", "minimum": 0}),
        Value::String(_) | Value::Null => json!({"type": ["string", "null"]}),
    }
}

/// Refuses an unknown key, and returns the inert ones that are set.
pub(super) fn check(user: &Map<String, Value>, defaults: &Value) -> Result<Vec<String>> {
    let mut checker = Checker { inert: Vec::new(), project: None };
    checker.section(user, Some(defaults), "")?;
    for (path, project) in user.get("projects").and_then(Value::as_object).into_iter().flatten() {
        checker.project = Some(path);
        checker.section(as_section(project, &format!("projects.{path}"))?, Some(defaults), "")?;
    }
    checker.inert.sort();
    checker.inert.dedup();
    Ok(checker.inert)
}

struct Checker<'a> {
    inert: Vec<String>,
    project: Option<&'a str>,
}

impl Checker<'_> {
    fn section(
        &mut self,
        user: &Map<String, Value>,
        defaults: Option<&Value>,
        path: &str,
    ) -> Result<()> {
        for (name, value) in user {
            let key = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let default = defaults.and_then(|defaults| defaults.get(name).or(defaults.get("*")));
            if self.project.is_some() && !is_project_key(&key) {
                return Err(self.unknown(&key, name, PROJECT_SECTIONS.into_iter()));
            } else if inert_in(path).any(|inert| inert == name) {
                self.inert.push(key);
            } else if key == "projects" || OPEN_MAPS.contains(&key.as_str()) {
                as_section(value, &key)?;
            } else if default.is_some_and(Value::is_object)
                || INERT.iter().any(|(section, _)| *section == key)
            {
                self.section(as_section(value, &key)?, default, &key)?;
            } else if default.is_none() {
                let live = defaults
                    .and_then(Value::as_object)
                    .into_iter()
                    .flat_map(|map| map.keys().map(String::as_str));
                let sections =
                    INERT.iter().map(|(section, _)| *section).filter(|_| path.is_empty());
                return Err(self.unknown(&key, name, live.chain(inert_in(path)).chain(sections)));
            }
        }
        Ok(())
    }

    fn unknown<'k>(&self, key: &str, name: &str, known: impl Iterator<Item = &'k str>) -> Error {
        let place = self.project.map(|path| format!(" in the project {path}")).unwrap_or_default();
        let error = Code::BadConfig.because(format!("unknown key `{key}`{place}"));
        match crate::policy::spelling::nearest(name, known) {
            Some(nearest) => {
                let section = key.strip_suffix(name).unwrap_or_default();
                error.hint(format!("the nearest key is `{section}{nearest}`"))
            }
            None => error,
        }
    }
}

fn inert_in<'a>(path: &str) -> impl Iterator<Item = &'a str> {
    let keys = INERT.iter().find(|(section, _)| *section == path).map_or("", |(_, keys)| keys);
    keys.split_whitespace()
}

fn as_section<'a>(value: &'a Value, key: &str) -> Result<&'a Map<String, Value>> {
    let error = || {
        Code::BadConfig
            .because(format!("{key}: expected an object"))
            .hint("write it as {\"key\": value}")
    };
    value.as_object().ok_or_else(error)
}
