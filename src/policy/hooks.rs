//! Claude Code's settings file, with lanelog's hooks put in or taken out.
//!
//! Under `hooks`, each event has a list of groups, and each group has a list of entries that run a
//! command. Only lanelog's own entries and `statusLine` are changed. The rest keeps its very bytes.

use jsonc_parser::cst::{CstArray, CstNode, CstObject};
use serde_json::{Value, json};

use super::argv::quote;
use super::json::{self, Dialect, JsonFile};
use crate::error::{Code, Error, Result};

const HOOKS: &str = "hooks";
const STATUS_LINE: &str = "statusLine";
/// This comment ends a hook that runs a command of the user's choosing, so that lanelog knows the
/// hook again without being told the command.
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
    file: JsonFile,
    /// The hooks are to run this command.
    command: &'a str,
}

/// One change to make to the settings.
#[derive(Clone, Copy)]
pub enum Edit {
    /// Leaves the hook with exactly one entry of lanelog's.
    Add(Hook),
    /// Makes lanelog the status line. A status line of the user's own is run after it.
    AddStatusLine,
    /// Removes all of lanelog's entries, and puts the user's own status line back.
    RemoveAll,
}

impl<'a> Settings<'a> {
    pub fn parse(bytes: &[u8], command: &'a str) -> Result<Self> {
        let file = JsonFile::parse(bytes, Dialect::Strict)
            .map_err(|error| error.with_code(Code::NotOurs))?;
        if let Some(hooks) = file.values().get(HOOKS) {
            let is_list = |hook: &Hook| hooks.get(hook.to_string()).is_none_or(Value::is_array);
            if !hooks.is_object() || !Hook::ALL.iter().all(is_list) {
                return Err(cannot_change("its `hooks` is not an object of lists"));
            }
        }
        Ok(Self { file, command })
    }

    /// Returns how many entries of lanelog's the hook has.
    pub fn count(&self, hook: Hook) -> usize {
        let groups = self.file.values().get(HOOKS).and_then(|all| all[hook.to_string()].as_array());
        let entries = groups.into_iter().flatten().filter_map(|group| group[HOOKS].as_array());
        entries.flatten().filter(|entry| self.our_flags(entry).is_some()).count()
    }

    pub fn has_status_line(&self) -> bool {
        self.file.values().get(STATUS_LINE).is_some_and(|entry| self.our_flags(entry).is_some())
    }

    /// Returns the file's new text, or None if the edits change nothing.
    pub fn edited(&self, edits: &[Edit]) -> Result<Option<String>> {
        let edited = self.file.edited(|root| {
            for edit in edits {
                match edit {
                    Edit::Add(hook) => self.add(root, *hook),
                    Edit::AddStatusLine => self.add_status_line(root)?,
                    Edit::RemoveAll => {
                        for hook in Hook::ALL {
                            self.remove(root, hook);
                        }
                        self.remove_status_line(root);
                    }
                }
            }
            Ok(())
        })?;
        Ok((edited.values() != self.file.values()).then(|| edited.text().to_owned()))
    }

    /// Returns the flags of an entry of lanelog's. Returns None for an entry of the user's, which
    /// includes one of lanelog's that the user has added anything to.
    fn our_flags(&self, entry: &Value) -> Option<Vec<String>> {
        let line = entry.get("command")?.as_str()?;
        let words = shlex::split(line)?;
        let first_flag = words.iter().position(|word| word == "--statusline");
        let (command, flags) = words.split_at(first_flag.unwrap_or(words.len()));
        let runs_lanelog = line.ends_with(MARK)
            || is_lanelog_hook(command)
            || shlex::split(self.command)? == command;
        let has_only_our_flags = flags.len() < 2 || (flags.len() == 3 && flags[1] == "--then");
        (runs_lanelog && has_only_our_flags).then(|| flags.to_vec())
    }

    fn command_line(&self, flags: &str) -> String {
        let is_recognizable =
            shlex::split(self.command).is_some_and(|words| is_lanelog_hook(&words));
        let mark = if is_recognizable { "" } else { MARK };
        format!("{}{flags}{mark}", self.command)
    }

    fn our_entries(&self, group: &CstNode) -> Vec<CstNode> {
        let is_ours = |entry: &CstNode| self.our_flags(&value_of(entry)).is_some();
        entries_of(group).into_iter().filter(is_ours).collect()
    }

    fn add(&self, root: &CstObject, hook: Hook) {
        let line = self.command_line("");
        let groups = groups_of(root, hook).map(|groups| groups.elements()).unwrap_or_default();
        let ours: Vec<CstNode> = groups.iter().flat_map(|group| self.our_entries(group)).collect();
        if matches!(&ours[..], [only] if value_of(only)["command"] == *line) {
            return;
        }
        self.remove(root, hook);
        let group = json!({"hooks": [{"type": "command", "command": line, "timeout": TIMEOUT_S}]});
        let groups = root.object_value_or_set(HOOKS).array_value_or_set(&hook.to_string());
        groups.append(json::to_input(&group));
    }

    /// Removes lanelog's entries, and with them each group or section that held nothing else.
    fn remove(&self, root: &CstObject, hook: Hook) {
        let Some(hooks) = root.object_value(HOOKS) else { return };
        let Some(groups) = groups_of(root, hook) else { return };
        let mut removed_a_group = false;
        for group in groups.elements() {
            let ours = self.our_entries(&group);
            if !ours.is_empty() && ours.len() == entries_of(&group).len() {
                group.remove();
                removed_a_group = true;
            } else {
                for entry in ours {
                    entry.remove();
                }
            }
        }
        if removed_a_group && groups.elements().is_empty() {
            json::remove(&hooks, &hook.to_string());
            if hooks.properties().is_empty() {
                json::remove(root, HOOKS);
            }
        }
    }

    fn add_status_line(&self, root: &CstObject) -> Result<()> {
        let current = status_line_of(root).unwrap_or_else(|| json!({"type": "command"}));
        if current["type"] != "command" {
            return Err(cannot_change("its `statusLine` is not a command"));
        }
        let users_command = match self.our_flags(&current) {
            Some(flags) => command_after_then(flags),
            None => current["command"].as_str().map(str::to_owned),
        };
        let flags = match users_command {
            Some(command) => format!(" --statusline --then {}", quote(&command)),
            None => " --statusline".to_owned(),
        };
        let status_line = root.object_value_or_set(STATUS_LINE);
        json::set(&status_line, "type", &json!("command"));
        json::set(&status_line, "command", &self.command_line(&flags).into());
        Ok(())
    }

    fn remove_status_line(&self, root: &CstObject) {
        let Some(flags) = status_line_of(root).and_then(|entry| self.our_flags(&entry)) else {
            return;
        };
        match command_after_then(flags) {
            Some(users) => {
                json::set(&root.object_value_or_set(STATUS_LINE), "command", &users.into())
            }
            None => json::remove(root, STATUS_LINE),
        }
    }
}

fn is_lanelog_hook(words: &[String]) -> bool {
    let [program, verb] = words else { return false };
    program.rsplit('/').next() == Some("lanelog") && verb == "hook"
}

/// Returns the user's own status line, which lanelog's runs through `--then`.
fn command_after_then(flags: Vec<String>) -> Option<String> {
    flags.into_iter().skip_while(|flag| flag != "--then").nth(1)
}

fn groups_of(root: &CstObject, hook: Hook) -> Option<CstArray> {
    root.object_value(HOOKS)?.array_value(&hook.to_string())
}

fn entries_of(group: &CstNode) -> Vec<CstNode> {
    let entries = group.as_object().and_then(|group| group.array_value(HOOKS));
    entries.map(|entries| entries.elements()).unwrap_or_default()
}

fn status_line_of(root: &CstObject) -> Option<Value> {
    Some(value_of(&root.get(STATUS_LINE)?.value()?))
}

fn value_of(node: &CstNode) -> Value {
    node.to_serde_value().unwrap_or_default()
}

fn cannot_change(why: &str) -> Error {
    Code::NotOurs.because(why).hint("mend the file first; nothing was changed")
}

#[cfg(test)]
mod tests {
    use super::*;

    const USERS_FILE: &str = "{\n\t\"n\": [1e3,  12345678901234567890123],\n\t\"statusLine\": {\n\t\t\"type\": \"command\",\n\t\t\
        \"command\": \"echo \\\"it's $PWD\\\"\"\n\t}\n}\n";

    fn edited(text: &str, command: &str, edits: &[Edit]) -> Option<String> {
        Settings::parse(text.as_bytes(), command).unwrap().edited(edits).unwrap()
    }

    fn add_all() -> Vec<Edit> {
        Hook::ALL.into_iter().map(Edit::Add).chain([Edit::AddStatusLine]).collect()
    }

    #[test]
    fn adding_twice_adds_once_and_removing_gives_back_the_same_bytes() {
        let with_own_hook = "{\n  \"hooks\": {\n    \"Stop\": [\n      {\"hooks\": [{\"command\":  \"say\"}]}\n    ]\n  }\n}\n";
        for original in [USERS_FILE, &USERS_FILE.replace('\n', "\r\n"), with_own_hook] {
            let added = edited(original, "/old/wrapper", &add_all()).unwrap();
            assert_eq!(edited(&added, "/old/wrapper", &add_all()), None);
            let moved = edited(&added, "'/my bin/lanelog' hook", &add_all()).unwrap();
            assert_eq!(moved.matches("/old/").count(), 0);
            assert_eq!(moved.matches("/my bin/").count(), 5);
            let removed = edited(&moved, "lanelog hook", &[Edit::RemoveAll]);
            assert_eq!(removed.as_deref(), Some(original));
        }
    }

    #[test]
    fn a_command_that_only_starts_like_ours_is_the_users() {
        let entries =
            json!([{"command": "lanelog hook && say done"}, {"command": "python3 mine.py"}]);
        let file = json!({"hooks": {"Stop": [{"hooks": entries}]}});
        assert_eq!(edited(&file.to_string(), "python3", &[Edit::RemoveAll]), None);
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
                Settings::parse(text.as_bytes(), "lanelog hook").err().map(|error| error.code),
                Some(Code::NotOurs),
                "{text}"
            );
        }
    }
}
