//! A conflict that a task would meet if it were landed.

use serde::Serialize;

use crate::cli::ui::words;
use crate::effects::conflicts::{self, Clash};
use crate::events::{ProjectId, Slug, TaskId};
use crate::platform::clock::Timestamp;
use crate::platform::git::Branch;
use crate::policy::manifest::sample;
use crate::runtime::Context;

#[derive(Clone, Serialize)]
pub struct ClashView {
    pub task: Slug,
    /// The other task, or null if the conflict is with the target branch.
    with: Option<Slug>,
    target: Branch,
    paths: Vec<String>,
    seen_at: Timestamp,
}

impl ClashView {
    /// Returns None if the task has been closed since the conflict was seen.
    pub fn new(ctx: &Context, clash: Clash, seen_at: Timestamp) -> Option<Self> {
        let tasks = &ctx.state().board.tasks;
        let task = tasks.get(&clash.task)?;
        let other = clash.with.and_then(|id| tasks.get(&id));
        Some(Self {
            task: task.slug.clone(),
            with: other.map(|other| other.slug.clone()),
            target: task.target.clone(),
            paths: clash.paths,
            seen_at,
        })
    }

    /// Returns the conflicts that were last seen in a project, without asking git. If `of` names a
    /// task, returns only that task's, each told from its side.
    pub fn last(ctx: &Context, project: &ProjectId, of: Option<&TaskId>) -> Vec<Self> {
        let Some(survey) = conflicts::last(ctx, project) else { return Vec::new() };
        let mut views = Vec::new();
        for mut clash in survey.clashes {
            if let Some(other) = &mut clash.with
                && Some(&*other) == of
            {
                std::mem::swap(other, &mut clash.task);
            }
            if of.is_none_or(|task| clash.task == *task) {
                views.extend(Self::new(ctx, clash, survey.at));
            }
        }
        views
    }

    /// Names the other side and the files, as in `with tea in README.md`.
    pub fn against(&self) -> String {
        let other = self.with.as_ref().map_or(self.target.to_string(), Slug::to_string);
        format!("with {other} in {}", sample(&self.paths))
    }

    /// Returns ` (5m ago)`, or nothing if the conflict was seen just now.
    pub fn age(&self) -> String {
        let age = words::ago(self.seen_at);
        if age == "now" { String::new() } else { format!(" ({age})") }
    }

    /// Returns the board's warning about this conflict.
    pub fn signal(&self) -> String {
        format!("{}{} conflicts {}", self.task, self.age(), self.against())
    }
}
