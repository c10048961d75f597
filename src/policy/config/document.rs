//! The config as JSON: reading it strictly, merging it over the defaults, and editing it.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::defaults::defaults;
use super::{Config, keys};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::platform::env::Env;
use crate::policy::argv::{Argv, Template};

/// What the user wrote, in the user's order.
#[derive(Clone, Debug, Default)]
pub struct Document(Map<String, Value>);

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let refuse = |why: String, hint: &str| Code::BadConfig.because(why).hint(hint);
        if bytes.len() > limits::CONFIG_BYTES {
            return Err(refuse("it is over the limit of 4 MiB".into(), "make it smaller"));
        }
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| refuse("it is not UTF-8 text".into(), "save it as UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let strict = Strict { depth: 0 }.deserialize(&mut serde_json::Deserializer::from_str(text));
        let hint = "mend that place; JSON has double quotes, no comments and no trailing commas";
        strict
            .and_then(|()| serde_json::from_str(text))
            .map(Self)
            .map_err(|why| refuse(why.to_string(), hint))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{:#}\n", Value::Object(self.0.clone())).into_bytes()
    }

    /// The keys of `projects`, as the user spelled them.
    pub fn project_keys(&self) -> impl Iterator<Item = &str> {
        self.0
            .get("projects")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(Map::keys)
            .map(String::as_str)
    }

    /// The keys that are set, and that have no effect.
    pub fn inert_keys(&self) -> Result<Vec<String>> {
        keys::check(&self.0, &defaults())
    }

    /// Every setting, with the user's values over the defaults.
    fn merged(&self) -> Value {
        let mut all = defaults();
        let any_engine = all["engines"]
            .as_object_mut()
            .and_then(|engines| engines.remove("*"))
            .unwrap_or_default();
        all = merge(all, &Value::Object(self.0.clone()));
        let any_project = keys::PROJECT_SECTIONS
            .iter()
            .map(|name| ((*name).to_owned(), all[name].clone()))
            .collect();
        for (section, base) in [("engines", any_engine), ("projects", Value::Object(any_project))] {
            for entry in all[section].as_object_mut().into_iter().flat_map(Map::values_mut) {
                *entry = merge(base.clone(), entry);
            }
        }
        all
    }

    /// The same, with one entry of `projects` laid over the sections that hold for all.
    pub fn in_force(&self, project: Option<&str>) -> Value {
        let all = self.merged();
        match project.and_then(|project| all["projects"].get(project)).cloned() {
            Some(own) => merge(all, &own),
            None => all,
        }
    }

    pub fn config(&self) -> Result<Config> {
        self.inert_keys()?;
        let config: Config =
            serde_path_to_error::deserialize(self.merged()).map_err(wrong_value)?;
        config.check().map(|()| config)
    }

    /// The document with one key set from typed text: as JSON if that fits the key, else as a
    /// string, else as the words of a command. `null` goes back to the default.
    pub fn with(&self, path: &[String], typed: &str, env: &Env) -> Result<(Self, Value)> {
        let is_command = path.last().is_some_and(|name| keys::is_command(name));
        let words = if is_command {
            Template::from_line(typed, env).map(|command| serde_json::json!(command))
        } else {
            Argv::split(typed).map(|argv| serde_json::json!(argv))
        };
        let json = serde_json::from_str::<Value>(typed).ok();
        // Mistyped JSON must not slip in as text.
        let is_text = !typed.trim_start().starts_with(['[', '{'])
            && json.as_ref().is_none_or(|json| !json.is_null());
        let attempt = |value: Value| {
            let mut edited = self.clone();
            put(&mut edited.0, path, &value);
            if is_command && let Ok(command) = serde_json::from_value::<Template>(value.clone()) {
                command.refuse_operators()?;
            }
            edited.config().map(|_| (edited, value))
        };
        let first = json.map(attempt);
        if !is_text || first.as_ref().is_some_and(Result::is_ok) {
            let not_json = || {
                Code::Usage.because(format!("`{typed}` is not valid JSON")).hint("check its quotes")
            };
            return first.unwrap_or_else(|| Err(not_json()));
        }
        attempt(typed.into()).or_else(|error| {
            match error.to_string().contains("expected a sequence") {
                true => attempt(words?),
                false => first.unwrap_or(Err(error)),
            }
        })
    }
}

/// Objects merge key by key. Anything else, lists included, replaces what was there.
fn merge(base: Value, over: &Value) -> Value {
    let (Value::Object(mut base), Value::Object(over)) = (base, over) else { return over.clone() };
    for (key, value) in over {
        let slot = base.entry(key).or_insert(Value::Null);
        *slot = merge(slot.take(), value);
    }
    Value::Object(base)
}

fn put(section: &mut Map<String, Value>, path: &[String], value: &Value) {
    match path {
        [] => {}
        [key] if value.is_null() => drop(section.shift_remove(key)),
        [key] => drop(section.insert(key.clone(), value.clone())),
        [key, rest @ ..] => {
            let mut inner =
                section.get(key).and_then(Value::as_object).cloned().unwrap_or_default();
            put(&mut inner, rest, value);
            put(section, &path[..1], &if inner.is_empty() { Value::Null } else { inner.into() });
        }
    }
}

fn wrong_value(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let key = error.path().to_string();
    let hint = match key.rsplit('.').next() {
        Some(name) if keys::is_command(name) => {
            "write the command as a list of words, such as [\"make\", \"check\"]"
        }
        _ => "correct that value, or remove the key to get its default",
    };
    Code::BadConfig.because(format!("{key}: {}", error.inner())).hint(hint)
}

/// Walks JSON to refuse what the parser lets through: a repeated key, of which it would silently
/// keep the last, and nesting past the limit.
#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> std::result::Result<(), D::Error> {
        if self.depth > limits::CONFIG_DEPTH {
            return Err(de::Error::custom(format!(
                "nesting is over the limit of {} levels",
                limits::CONFIG_DEPTH
            )));
        }
        json.deserialize_any(Self { depth: self.depth + 1 })
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $value)?) -> std::result::Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for Strict {
    type Value = ();

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> std::result::Result<(), A::Error> {
        let mut seen = std::collections::BTreeSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` is repeated")));
            }
            entries.next_value_seed(self)?;
        }
        Ok(())
    }
}
