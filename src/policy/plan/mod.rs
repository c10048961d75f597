//! A plan is a set of tasks, some of which must wait for others.
//!
//! `file` is the format of a plan file, and `checklist` reads Markdown as one. `load` checks either and makes a
//! [`Plan`] of it, with `names` for the tasks that have none. `graph` orders the tasks, and `slots` says when the
//! next may start. A model may write a `draft`. A worker is told of each `dependency`, and may propose a `follow_up`.

mod checklist;
pub mod dependency;
pub mod draft;
mod file;
pub mod follow_up;
mod graph;
mod load;
mod names;
mod slots;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use file::PlanFile;
pub use graph::{Graph, Turn};
pub use load::{OtherRepo, Surroundings, is_checklist, load};
pub use names::first_free_name;
pub use slots::{Room, Slots};

use super::lanes;
use crate::events::{Scope, Slug, TaskOptions};

/// A checked plan, which has no cycle and no unknown name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The tasks are in the file's order.
    pub tasks: Vec<Planned>,
    /// The first line of each item that is ticked, if the plan is a checklist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ticked: Vec<String>,
    /// The repository and the boundary that `defaults` give, if they give a boundary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_place: Option<(Option<PathBuf>, Scope)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Planned {
    pub key: Slug,
    pub brief: String,
    pub after: Vec<Slug>,
    pub scope: Scope,
    pub order: TaskOptions,
    /// The root of the task's repository, unless that is the plan's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<PathBuf>,
    /// Whether a worker proposed the task, so that it is in no file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_follow_up: bool,
}

impl Planned {
    /// Names a lane or a pattern that both tasks need, and that keeps them from running together.
    pub fn clash(&self, other: &Self) -> Option<String> {
        if self.repo != other.repo {
            return None;
        }
        let theirs = Vec::from_iter(other.scope.lanes_to_claim());
        lanes::clash(&self.scope, &theirs, &other.scope.allow)
    }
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
