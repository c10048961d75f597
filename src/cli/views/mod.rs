//! What commands print. Each view is the JSON that scripts rely on, and draws itself for people.
//!
//! These types are apart from stored events and projections, so that those can change.

mod card;
mod contest;
mod diagnosis;
mod event;
mod job;
mod landing;
mod meter;
mod policy;
mod task;
mod usage;
mod verdict;
mod worktrees;

use serde::Serialize;

pub use card::{CardView, Changes};
pub use contest::{Comparison, Discards, Plan};
pub use diagnosis::{Diagnosis, Repairs};
pub use event::EventView;
pub use job::{ActivityView, JobView, ResultView, job_ending};
pub use landing::{EntryView, LandingView};
pub use meter::{Meters, RouteView};
pub use policy::{Lint, List, Who};
pub use task::TaskView;
pub use usage::UsageView;
pub use verdict::VerdictView;
pub use worktrees::{Pruned, Worktrees};

use super::output::Report;
use super::page::Page;
use crate::events::{DeskId, ProjectId};
use crate::flows::Context;
use crate::flows::wait::Waited;
use crate::projections::{Board, Task};

/// Whatever a name turned out to mean.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum ThingView {
    Job(Box<JobView>),
    Task(Box<TaskView>),
}

impl ThingView {
    pub fn new(ctx: &Context, waited: Waited) -> Self {
        match waited {
            Waited::Job(status) => Self::Job(Box::new(JobView::new(ctx, *status))),
            Waited::Task(status) => Self::Task(Box::new(TaskView::in_full(ctx, *status))),
        }
    }

    /// A desk's id, or the name of a task that only `spawn` has dealt with, means the desk.
    pub fn named(ctx: &Context, name: &str, waited: Waited) -> Self {
        let is_spawned = matches!(&waited, Waited::Task(it) if it.task.order.is_none() && it.task.desk.is_some());
        match Self::new(ctx, waited) {
            Self::Task(task) if is_spawned || DeskId::try_from(name.to_owned()).is_ok() => {
                Self::Task(Box::new(task.for_desk()))
            }
            other => other,
        }
    }
}

impl Report for ThingView {
    fn page(&self) -> Page {
        match self {
            Self::Job(job) => job.page(),
            Self::Task(task) => task.page(),
        }
    }
}

/// The open tasks, oldest first.
pub fn by_age(board: &Board) -> Vec<&Task> {
    let mut tasks: Vec<&Task> = board.tasks.values().collect();
    tasks.sort_by_key(|task| task.opened_at);
    tasks
}

fn project_name(ctx: &Context, id: &ProjectId) -> String {
    ctx.project(id).map(|project| project.name()).unwrap_or_default()
}
