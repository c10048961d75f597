//! The format of a plan file.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::policy::yaml::{self, Field, Key, List, MapOr, Mistakes, Named, Spot, Verbatim, Whole};

pub(super) const DEFAULT_FIXES: u32 = 1;

/// This file lists tasks, and says which must wait for which.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "A plan", extend("required" = ["tasks"]))]
pub struct PlanFile {
    /// These values hold for each task that does not give its own.
    defaults: Defaults,
    /// The tasks are under their names, or in a list. A task may be only the text of its brief.
    tasks: MapOr<Named<TaskOrBrief>, List<TaskOrBrief>>,
}

type TaskOrBrief = MapOr<TaskEntry, Field<Verbatim>>;

/// A plan as it is written, in any of its forms, before its names and values are checked.
#[derive(Default)]
pub(super) struct Outline {
    pub defaults: Defaults,
    pub tasks: Vec<Written>,
    pub ticked: Vec<Ticked>,
}

/// A checklist's item that is done.
pub(super) struct Ticked {
    pub brief: String,
    /// This many tasks stand before it in the file.
    pub tasks_before: usize,
}

pub(super) struct Written {
    pub spot: Spot,
    pub entry: TaskEntry,
    /// In a numbered checklist, these are the indices of the tasks just before.
    pub follows: Vec<usize>,
}

/// Declares a struct with the given fields, followed by the keys that tasks and `defaults` share.
/// `#[serde(flatten)]` would do this, but it hides the keys from the reader, which must know them.
macro_rules! with_shared_keys {
    ($name:ident { $($own:tt)* }) => {
        #[derive(Clone, Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            $($own)*
            /// The task works in this repository. Its path is relative to the plan's folder.
            pub repo: Field<String>,
            /// The task works in these lanes.
            pub lane: List,
            /// The task may change nothing outside these patterns.
            pub allow: List,
            /// The task is held to this seat's capability card.
            pub seat: Field<String>,
            /// This engine does the work. Write claude, codex, a command engine, or auto (the default).
            pub engine: Field<String>,
            /// The engine uses this model, by the engine's own name for it.
            pub model: Field<String>,
            /// The model thinks this hard.
            pub effort: Field<String>,
            /// A job is stopped after this many seconds.
            pub timeout: Field<Whole<1>>,
            /// A failed check goes back to the worker this many times.
            #[schemars(extend("default" = DEFAULT_FIXES))]
            pub fix: Field<Whole<0, 100>>,
            /// If true, another engine reviews the work.
            pub review: Field<bool>,
        }
    };
}

with_shared_keys!(Defaults {});

with_shared_keys!(TaskEntry {
    /// This names a task in a list. Without it, the task is named after its brief.
    pub name: Field<String>,
    /// This means the same as `name`.
    pub id: Field<String>,
    /// This text says what to do.
    pub brief: Field<Verbatim>,
    /// This file says what to do. Its path is relative to the plan's folder.
    pub brief_file: Field<String>,
    /// The task is done when all of these hold. They end its brief.
    pub done: List,
    /// The task starts after these tasks.
    pub after: List,
});

/// Returns None if the file is not YAML at all.
pub(super) fn read(bytes: &[u8], mistakes: &mut Mistakes) -> Option<Outline> {
    let PlanFile { defaults, tasks } = yaml::read_with(bytes, key_rule, mistakes)?;
    let mut outline = Outline { defaults, ..Outline::default() };
    match tasks {
        MapOr::Map(named) => {
            for yaml::Entry { name, spot, value } in named.entries {
                let mut task = Written::new(spot, value, mistakes);
                if task.entry.name.is_written {
                    let what = format!("this task is named `{name}` already");
                    mistakes.add(task.entry.name.spot, what, "take this line out");
                }
                task.entry.name = Field::at(spot, name);
                outline.tasks.push(task);
            }
        }
        MapOr::Other(list) => {
            for item in list.items(mistakes) {
                if let Some(task) = item.get(mistakes) {
                    outline.tasks.push(Written::new(item.spot, task.clone(), mistakes));
                }
            }
        }
    }
    if outline.tasks.is_empty() && mistakes.found.is_empty() {
        let fix = "list them under `tasks:`, each as `NAME: {brief: What to do}`";
        mistakes.add(Spot::START, "the plan has no tasks", fix);
    }
    Some(outline)
}

impl Written {
    fn new(spot: Spot, task: TaskOrBrief, mistakes: &mut Mistakes) -> Self {
        let mut entry = match task {
            MapOr::Map(entry) => entry,
            MapOr::Other(brief) => {
                // With no plain space after a colon, YAML takes all of a task's keys for one text.
                let text = brief.peek().map_or("", |text| text.0.as_str());
                if ["brief:", "brief_file:"].iter().any(|key| text.contains(key)) {
                    let what = "these keys are read as one text";
                    mistakes.add(brief.spot, what, "put a plain space after each colon");
                }
                TaskEntry { brief, ..TaskEntry::default() }
            }
        };
        entry.name = entry.name.or(&entry.id).clone();
        Self { spot, entry, follows: Vec::new() }
    }
}

/// Gives better advice about some keys than "unknown key" would.
fn key_rule(key: &Key) -> Option<(String, &'static str)> {
    let name = key.name;
    match name {
        // A plan may come from the repository, and so from a worker.
        "command" | "commands" | "gate" | "run" | "setup" => Some((
            format!("unknown key `{name}`: a plan file holds no commands"),
            "the gate is yours to set: lanelog config set land.gate COMMAND",
        )),
        "depends_on" | "depends" | "needs" | "requires" => {
            Some((format!("unknown key `{name}`"), "write `after`"))
        }
        "acceptance" | "done_when" => Some((format!("unknown key `{name}`"), "write `done`")),
        "tasks" | "defaults" => None,
        // In `{brief: Add coupons, review}`, YAML takes the word after the comma for a key.
        _ if !key.has_value => Some((
            format!("`{name}` has no value"),
            "give it one; or if it is part of a brief, put that in quotes",
        )),
        _ => None,
    }
}
