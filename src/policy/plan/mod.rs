//! A plan is a set of tasks, some of which must wait for others.
//!
//! `file` is the format of a plan file, and `load` checks one and makes a [`Plan`] of it. `graph`
//! orders the tasks, and `slots` says when the next may start.

mod file;
mod graph;
mod load;
mod slots;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use file::PlanFile;
pub use graph::{Graph, Turn};
pub use load::{Surroundings, load};
pub use slots::{Room, Slots};

use crate::events::{Scope, Slug, TaskOptions};

/// A checked plan, which has no cycle and no unknown name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The tasks are in the file's order.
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
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !["", "plan"].contains(word)).collect();
    let plan = Slug::from_sentence("plan");
    match words.join("-").parse() {
        Ok(rest) => plan.with(&rest),
        Err(_) => plan,
    }
}
