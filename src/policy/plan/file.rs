//! The format of a plan file.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::policy::yaml::{Field, Key, List, Named, Verbatim, Whole};

pub(super) const DEFAULT_FIXES: u32 = 1;

/// This file lists tasks, and says which must wait for which.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "A plan", extend("required" = ["tasks"]))]
pub struct PlanFile {
    /// These values hold for each task that does not give its own.
    pub(super) defaults: Defaults,
    /// Each entry is a task, under its name.
    pub(super) tasks: Named<TaskEntry>,
}

/// Declares a struct with the given fields, followed by the keys that tasks and `defaults` share.
/// `#[serde(flatten)]` would do this, but it hides the keys from the reader, which must know them.
macro_rules! with_shared_keys {
    ($name:ident { $($own:tt)* }) => {
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            $($own)*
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
    /// This text says what to do.
    pub brief: Field<Verbatim>,
    /// This file says what to do. Its path is relative to the plan's folder.
    pub brief_file: Field<String>,
    /// The task starts after these tasks.
    pub after: List,
});

/// Gives better advice about some keys than "unknown key" would.
pub(super) fn key_rule(key: &Key) -> Option<(String, &'static str)> {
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
        "tasks" | "defaults" => None,
        // In `{brief: Add coupons, review}`, YAML takes the word after the comma for a key.
        _ if !key.has_value => Some((
            format!("`{name}` has no value"),
            "give it one; or if it is part of a brief, put that in quotes",
        )),
        _ => None,
    }
}
