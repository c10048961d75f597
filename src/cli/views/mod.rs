//! What commands print. Each view is the JSON that scripts rely on, and draws itself for people.
//!
//! These types are apart from stored events and projections, so that those can change.

mod card;
mod event;
mod job;
mod landing;
mod policy;
mod task;
mod verdict;

use serde::Serialize;

pub use card::{CardView, Changes};
pub use event::EventView;
pub use job::{ActivityView, JobView, ResultView, job_ending};
pub use landing::{EntryView, LandingView};
pub use policy::{Lint, List, Who};
pub use task::TaskView;
pub use verdict::VerdictView;

use super::output::Report;
use super::page::Page;
use crate::events::ProjectId;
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
