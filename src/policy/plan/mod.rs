//! Plans: `file` reads one, `graph` orders its tasks, and `slots` says when the next may start.

mod file;
mod graph;
mod slots;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use file::{Surroundings, load};
pub use graph::{Graph, Turn};
pub use slots::{Room, Slots};

use crate::events::{Scope, Slug, TaskOptions};

/// It has no cycle, and every name in it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// In the file's order.
    pub tasks: Vec<Planned>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Planned {
    pub key: Slug,
    pub brief: String,
    pub after: Vec<Slug>,
    pub scope: Scope,
    pub order: TaskOptions,
}

/// The plan `shop` is the task `plan-shop`, so that one of its own tasks may be called `shop` too.
pub fn slug(name: &str) -> Slug {
    let name = name.to_lowercase();
    let words =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !["", "plan"].contains(it));
    let plan = Slug::from_sentence("plan");
    words.collect::<Vec<_>>().join("-").parse().map_or(plan.clone(), |rest| plan.with(&rest))
}
