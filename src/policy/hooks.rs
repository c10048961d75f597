//! Claude Code's settings file, with lanelog's hooks put in or taken out.
//!
//! Only `hooks` and `statusLine` are ever rewritten. Every other value keeps its very bytes.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::argv::quote;
use super::config::Document;
use crate::error::{Code, Error, Result};

const HOOKS: &str = "hooks";
const STATUS_LINE: &str = "statusLine";
const MARK: &str = " # lanelog";
const TIMEOUT_S: u32 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Hook {
    UserPromptSubmit,
    PreCompact,
    Notification,
    Stop,
}

impl Hook {
    pub const ALL: [Self; 4] =
        [Self::UserPromptSubmit, Self::PreCompact, Self::Notification, Self::Stop];
}

crate::events::display_as_stored!(Hook);

pub struct Settings<'a> {
    text: &'a str,
    before: Map<String, Value>,
    now: Map<String, Value>,
    /// What the hooks are to run.
    command: &'a str,
}

fn is_usual(words: &[String]) -> bool {
    matches!(words, [program, verb] if program.rsplit('/').next() == Some("lanelog") && verb == "hook")
}

fn unfit(why: impl fmt::Display) -> Error {
    Code::NotOurs.because(why.to_string()).hint("mend the file first; nothing was changed")
}

impl<'a> Settings<'a> {
    pub fn parse(text: &'a str, command: &'a str) -> Result<Self> {
        Document::parse(text.as_bytes()).map_err(unfit)?;
        let text = Some(text.trim_start_matches('\u{feff}'))
            .filter(|it| !it.trim().is_empty())
            .unwrap_or("{}");
        let before: Map<String, Value> = serde_json::from_str(text).map_err(unfit)?;
        let is_list = |hooks: &Value| {
            Hook::ALL.iter().all(|hook| hooks.get(hook.to_string()).is_none_or(Value::is_array))
        };
        if before.get(HOOKS).is_some_and(|hooks| !hooks.is_object() || !is_list(hooks)) {
            return Err(unfit("its `hooks` is not an object of lists"));
        }
        Ok(Self { text, now: before.clone(), before, command })
    }

    /// The flags of an entry of ours. One to which the user has added anything is the user's.
    fn ours(command: &str, entry: &Value) -> Option<Vec<String>> {
        let line = entry.get("command")?.as_str()?;
        let words = shlex::split(line)?;
        let (start, flags) =
            words.split_at(words.iter().position(|it| it == "--statusline").unwrap_or(words.len()));
        let is_ours = line.ends_with(MARK) || is_usual(start) || shlex::split(command)? == start;
        (is_ours && (flags.len() < 2 || (flags.len() == 3 && flags[1] == "--then")))
            .then(|| flags.to_vec())
    }

    /// A command of the user's own is marked, so that it is known again without being named.
    fn line(&self, flags: &str) -> String {
        let mark = if shlex::split(self.command).is_some_and(|words| is_usual(&words)) {
            ""
        } else {
            MARK
        };
        format!("{}{flags}{mark}", self.command)
    }

    fn entries(&self, hook: Hook) -> impl Iterator<Item = &Value> {
        let groups = self.now.get(HOOKS).and_then(|hooks| hooks[hook.to_string()].as_array());
        let entries =
            groups.into_iter().flatten().filter_map(|group| group[HOOKS].as_array()).flatten();
        entries.filter(|entry| Self::ours(self.command, entry).is_some())
    }

    pub fn count(&self, hook: Hook) -> usize {
        self.entries(hook).count()
    }

    /// Leaves exactly one entry of ours.
    pub fn add(&mut self, hook: Hook) {
        let line = self.line("");
        if self.count(hook) == 1 && self.entries(hook).all(|entry| entry["command"] == *line) {
            return;
        }
        self.remove(hook);
        let groups = &mut self.now.entry(HOOKS).or_insert(json!({}))[hook.to_string()];
        let mut all = groups.as_array().cloned().unwrap_or_default();
        all.push(json!({"hooks": [{"type": "command", "command": line, "timeout": TIMEOUT_S}]}));
        *groups = all.into();
    }

    /// Whatever held nothing but ours goes with it.
    pub fn remove(&mut self, hook: Hook) {
        let (command, name, has_ours) = (self.command, hook.to_string(), self.count(hook) > 0);
        let Some(hooks) =
            self.now.get_mut(HOOKS).and_then(Value::as_object_mut).filter(|_| has_ours)
        else {
            return;
        };
        let Some(groups) = hooks.get_mut(&name).and_then(Value::as_array_mut) else { return };
        groups.retain_mut(|group| match group.get_mut(HOOKS).and_then(Value::as_array_mut) {
            Some(entries) if !entries.is_empty() => {
                entries.retain(|entry| Self::ours(command, entry).is_none());
                !entries.is_empty()
            }
            _ => true,
        });
        if groups.is_empty() && hooks.shift_remove(&name).is_some() && hooks.is_empty() {
            self.now.shift_remove(HOOKS);
        }
    }

    pub fn has_status_line(&self) -> bool {
        self.now.get(STATUS_LINE).is_some_and(|line| Self::ours(self.command, line).is_some())
    }

    /// The command of the user's own status line, whether or not ours wraps it.
    fn users_status_line(&self) -> Option<String> {
        let line = self.now.get(STATUS_LINE)?;
        match Self::ours(self.command, line) {
            Some(words) => words.into_iter().skip_while(|word| word != "--then").nth(1),
            None => line["command"].as_str().map(str::to_owned),
        }
    }

    pub fn add_status_line(&mut self) -> Result<()> {
        let then = self
            .users_status_line()
            .map(|theirs| format!(" --then {}", quote(&theirs)))
            .unwrap_or_default();
        let command = self.line(&format!(" --statusline{then}"));
        let line = self.now.entry(STATUS_LINE).or_insert(json!({"type": "command"}));
        if line["type"] != "command" {
            return Err(unfit("its `statusLine` is not a command"));
        }
        line["command"] = command.into();
        Ok(())
    }

    pub fn remove_status_line(&mut self) {
        match self.has_status_line().then(|| self.users_status_line()) {
            Some(Some(theirs)) => self.now[STATUS_LINE]["command"] = theirs.into(),
            Some(None) => drop(self.now.shift_remove(STATUS_LINE)),
            None => {}
        }
    }

    /// None if nothing has changed.
    pub fn render(&self) -> Result<Option<String>> {
        if self.now == self.before {
            return Ok(None);
        }
        let Members(old) = serde_json::from_str(self.text).map_err(unfit)?;
        let second = self.text.trim_start().lines().nth(1).unwrap_or_default();
        let indent = Some(&second[..second.len() - second.trim_start().len()])
            .filter(|it| !it.is_empty())
            .unwrap_or("  ");
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let member = |(key, value): (&String, &Value)| {
            let same =
                old.iter().find(|(name, _)| name == key && self.before.get(key) == Some(value));
            let text = same
                .map_or_else(|| nested(value, indent, newline), |(_, raw)| raw.get().to_owned());
            format!("{newline}{indent}{}: {text}", json!(key))
        };
        Ok(Some(format!(
            "{{{}{newline}}}{newline}",
            self.now.iter().map(member).collect::<Vec<_>>().join(",")
        )))
    }
}

/// As it stands one level down.
fn nested(value: &Value, indent: &str, newline: &str) -> String {
    let deeper =
        |line: &str| indent.repeat((line.len() - line.trim_start().len()) / 2) + line.trim_start();
    format!("{value:#}").lines().map(deeper).collect::<Vec<_>>().join(&format!("{newline}{indent}"))
}

/// An object's keys, each with the text of its value.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> std::result::Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THEIRS: &str = "{\n\t\"n\": [1e3,  12345678901234567890123],\n\t\"statusLine\": {\n\t\t\"type\": \"command\",\n\t\t\
        \"command\": \"echo \\\"it's $PWD\\\"\"\n\t}\n}\n";

    fn edited(text: &str, command: &str, edit: fn(&mut Settings)) -> Option<String> {
        let mut settings = Settings::parse(text, command).unwrap();
        edit(&mut settings);
        settings.render().unwrap()
    }

    fn add_all(settings: &mut Settings) {
        Hook::ALL.into_iter().for_each(|hook| settings.add(hook));
        settings.add_status_line().unwrap();
    }

    #[test]
    fn adding_twice_adds_once_and_removing_gives_back_the_same_bytes() {
        let added = edited(THEIRS, "/old/wrapper", add_all).unwrap();
        assert_eq!(edited(&added, "/old/wrapper", add_all), None);
        let moved = edited(&added, "'/my bin/lanelog' hook", add_all).unwrap();
        assert_eq!((moved.matches("/old/").count(), moved.matches("/my bin/").count()), (0, 5));
        let removed = edited(&moved, "lanelog hook", |settings| {
            Hook::ALL.into_iter().for_each(|hook| settings.remove(hook));
            settings.remove_status_line();
        });
        assert_eq!(removed.as_deref(), Some(THEIRS));
    }

    #[test]
    fn a_command_that_only_starts_like_ours_is_the_users() {
        let theirs = json!({"hooks": {"Stop": [{"hooks": [{"command": "lanelog hook && say done"}, {"command": "python3 mine.py"}]}]}});
        assert_eq!(
            edited(&theirs.to_string(), "python3", |settings| settings.remove(Hook::Stop)),
            None
        );
    }

    #[test]
    fn a_file_of_another_shape_is_refused() {
        for text in [
            "[]",
            "{\"a\": 1, \"a\": 2}",
            "{} // note",
            "{\"hooks\": []}",
            "{\"hooks\": {\"Stop\": {}}}",
        ] {
            assert_eq!(
                Settings::parse(text, "lanelog hook").err().map(|it| it.code),
                Some(Code::NotOurs),
                "{text}"
            );
        }
    }
}
