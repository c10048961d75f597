//! The config as the user wrote it: merging it over the defaults, and changing one key.

use jsonc_parser::cst::CstObject;
use serde_json::{Map, Value, json};

use super::keys::{self, ValueKind};
use super::project::PROJECT_SECTIONS;
use super::{Config, inert, routing, to_json};
use crate::error::{Code, Error, Result};
use crate::platform::env::Env;
use crate::policy::argv::{Argv, Template};
use crate::policy::json::{self, Dialect, JsonFile};

#[derive(Clone, Debug)]
pub struct Document(JsonFile);

impl Default for Document {
    fn default() -> Self {
        Self(JsonFile::empty(Dialect::WithComments))
    }
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        JsonFile::parse(bytes, Dialect::WithComments).map(Self)
    }

    pub fn text(&self) -> &str {
        self.0.text()
    }

    /// Returns the keys of `projects`, as the user spelled them.
    pub fn project_keys(&self) -> impl Iterator<Item = &str> {
        let projects = self.0.values().get("projects").and_then(Value::as_object);
        projects.into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// Returns the keys that are set and have no effect. Fails if the config does not load.
    pub fn inert_keys(&self) -> Result<Vec<String>> {
        self.config()?;
        Ok(inert::remove_from(&mut self.0.values().clone()))
    }

    /// Returns the user's settings merged over the defaults, once they have passed every check.
    pub fn config(&self) -> Result<Config> {
        if self.0.values().is_empty() {
            return Ok(Config::default());
        }
        let config: Config = match serde_path_to_error::deserialize(self.merged()) {
            Ok(config) => config,
            Err(error) => {
                keys::check(self.0.values())?;
                return Err(wrong_value(error));
            }
        };
        config.check()?;
        Ok(config)
    }

    /// Returns the user's settings, with a list for the whole of `routing` given to each kind of work.
    fn written(&self) -> Map<String, Value> {
        let mut written = self.0.values().clone();
        written.shift_remove(keys::SCHEMA_KEY);
        if let Some(section) = written.get_mut("routing") {
            *section = routing::spelled_out(section);
        }
        written
    }

    /// Merges the user's values over the defaults, and then each project's values over those.
    fn merged(&self) -> Value {
        let mut written = self.written();
        inert::remove_from(&mut written);
        let mut all = json!(Config::default());
        // A list takes the place of a kind's keys.
        let routes = written.get("routing").and_then(Value::as_object).into_iter().flatten();
        for (kind, _) in routes.filter(|(_, route)| route.is_array()) {
            all["routing"][kind] = Value::Null;
        }
        merge(&mut all, written.into());
        if self.project_keys().next().is_none() {
            return all;
        }
        let any_project: Value =
            PROJECT_SECTIONS.iter().map(|name| (name.clone(), all[name].clone())).collect();
        for project in all["projects"].as_object_mut().into_iter().flat_map(Map::values_mut) {
            let own = std::mem::replace(project, any_project.clone());
            merge(project, own);
        }
        all
    }

    /// Returns every setting as it applies to one entry of `projects`, for `config show`. The inert
    /// keys are included.
    pub fn in_force(&self, project: Option<&str>) -> Result<Value> {
        let mut all = to_json(&self.config()?);
        merge(&mut all, self.written().into());
        if let Some(mut own) = project.and_then(|project| all["projects"].get(project)).cloned() {
            // A project's `engines` is a list of its own, and overrides no section.
            own.as_object_mut().and_then(|own| own.shift_remove("engines"));
            merge(&mut all, own);
        }
        Ok(all)
    }

    /// Returns the document with one key set from typed text, and the value that was stored. The text
    /// is read as JSON, as a string or as a list of words, whichever the key needs. `null` removes the key.
    pub fn with(&self, path: &[String], typed: &str, env: &Env) -> Result<(Self, Value)> {
        let kind = keys::value_kind(path);
        let store = |value: Value| -> Result<(Self, Value)> {
            if kind == ValueKind::Command
                && let Ok(command) = serde_json::from_value::<Template>(value.clone())
            {
                command.refuse_operators()?;
            }
            Ok((self.with_value(path, &value)?, value))
        };
        let as_json = serde_json::from_str::<Value>(typed);
        // Mistyped JSON must not slip in as text.
        if typed.trim_start().starts_with(['[', '{']) || typed.trim() == "null" {
            let not_json = Code::Usage.because(format!("`{typed}` is not valid JSON"));
            return store(as_json.map_err(|why| not_json.caused_by(why).hint("check its quotes"))?);
        }
        match (kind, as_json) {
            (ValueKind::Command, _) => store(json!(Template::from_line(typed, env)?)),
            (ValueKind::List, _) => store(json!(Argv::split(typed)?)),
            (ValueKind::Other, Err(_)) => store(typed.into()),
            // `2026` is a number to one key, and a branch's name to another.
            (ValueKind::Other, Ok(value)) => {
                store(value).or_else(|error| store(typed.into()).or(Err(error)))
            }
        }
    }

    /// Returns the document with one key changed, unless the config would then not load.
    fn with_value(&self, path: &[String], value: &Value) -> Result<Self> {
        let routes = self.written().get("routing").cloned().unwrap_or_default();
        if let [section, kind, _] = path
            && section == "routing"
            && routes[kind].is_array()
        {
            return Err(Code::Usage
                .because(format!("routing.{kind} is a list, which has no keys"))
                .hint(format!("lanelog config set routing.{kind} \"FIRST SECOND\"")));
        }
        let has_one_list = self.0.values().get("routing").is_some_and(Value::is_array);
        let edited = Self(self.0.edited(|root| {
            // The other kinds of work keep that list.
            if has_one_list && matches!(path, [section, _] if section == "routing") {
                json::set(root, "routing", &routes);
            }
            set_key(root, path, value);
            Ok(())
        })?);
        edited.config()?;
        Ok(edited)
    }
}

/// Objects merge key by key. Anything else, lists included, replaces what was there.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        // Serde would fill a section from a list, field by field. It refuses null, as it should the list.
        (base @ Value::Object(_), Value::Array(_)) => *base = Value::Null,
        (base, over) => *base = over,
    }
}

/// Sets a key, or removes it if the value is null. A section that is left empty is removed too.
fn set_key(section: &CstObject, path: &[String], value: &Value) {
    match path {
        [] => {}
        [name] if value.is_null() => json::remove(section, name),
        [name] => json::set(section, name, value),
        [name, rest @ ..] => {
            let inner = section.object_value_or_set(name);
            set_key(&inner, rest, value);
            if inner.properties().is_empty() {
                json::remove(section, name);
            }
        }
    }
}

fn wrong_value(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let path: Vec<String> = error.path().iter().map(ToString::to_string).collect();
    Code::BadConfig
        .because(error.path().to_string())
        .caused_by(error.into_inner())
        .hint(keys::how_to_mend(&path))
}
