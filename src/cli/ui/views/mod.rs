//! What commands print. Each view is the JSON that scripts rely on, and draws itself for people.
//!
//! These types are apart from stored events and projections, so that those can change.

mod audit;
mod backlog;
pub mod backtest;
mod baton;
mod board;
mod card;
mod changes;
mod conflicts;
mod contest;
pub mod diagnosis;
mod event;
mod fit;
mod inbox;
mod job;
mod landing;
pub mod listing;
mod meter;
mod overview;
mod plan;
mod policy;
mod session;
mod task;
mod usage;
mod verdict;

use serde::Serialize;

pub use audit::{Recovered, Verified};
pub use backlog::{Cards, DivisionView, Guided, IntakeView, MirrorView};
pub use baton::BatonView;
pub use board::{Board, Showing};
pub use card::CardView;
pub use changes::{Changes, patch_line};
pub use conflicts::{ClashView, Conflicts};
pub use contest::{Comparison, Discards, Plan};
pub use diagnosis::{Diagnosis, Repairs};
pub use event::EventView;
pub use fit::StartedView;
pub use inbox::Inbox;
pub use job::{ActivityView, JobView, ResultView, job_ending};
pub use landing::{EntryView, LandingView};
pub use meter::{Meters, RouteView};
pub use overview::{Overview, Subject};
pub use plan::{PlanHead, PlanView};
pub use policy::{Lint, List, Who};
pub use session::SessionView;
pub use task::TaskView;
pub use usage::UsageView;
pub use verdict::VerdictView;

use super::output::Report;
use super::page::Page;
use crate::events::{DeskId, ProjectId};
use crate::projections;
use crate::projections::Task;
use crate::runtime::Context;
use crate::tools::lead::sessions::Bound;
use crate::workflows::wait::Waited;

/// Whatever a name turned out to mean.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum TaskOrJobView {
    Job(Box<JobView>),
    Task(Box<TaskView>),
    Baton(Box<BatonView>),
    Plan(Box<PlanView>),
}

impl TaskOrJobView {
    pub fn new(ctx: &Context, waited: Waited) -> Self {
        match waited {
            Waited::Job(status) => Self::Job(Box::new(JobView::new(ctx, *status))),
            Waited::Task(status) if status.task.is_only_notes() => {
                Self::Baton(Box::new(BatonView::new(ctx, &status.task, &Bound::find(ctx))))
            }
            Waited::Task(status) => match PlanView::of_run(ctx, &status.task) {
                Ok(plan) => Self::Plan(Box::new(plan)),
                Err(_) => Self::Task(Box::new(TaskView::in_full(ctx, *status))),
            },
        }
    }

    /// A desk's id, or the name of a task that only `spawn` has dealt with, means the desk.
    pub fn named(ctx: &Context, name: &str, waited: Waited) -> Self {
        let is_spawned = matches!(&waited, Waited::Task(it) if it.task.options.is_none() && it.task.desk().is_some());
        match Self::new(ctx, waited) {
            Self::Task(task) if is_spawned || DeskId::try_from(name.to_owned()).is_ok() => {
                Self::Task(Box::new(task.for_desk()))
            }
            other => other,
        }
    }
}

impl Report for TaskOrJobView {
    fn page(&self) -> Page {
        match self {
            Self::Job(job) => job.page(),
            Self::Task(task) => task.page(),
            Self::Baton(baton) => baton.page(),
            Self::Plan(plan) => plan.page(),
        }
    }
}

/// The open tasks, oldest first.
pub fn by_age(board: &projections::Board) -> Vec<&Task> {
    let mut tasks: Vec<&Task> = board.tasks.values().collect();
    tasks.sort_by_key(|task| task.opened_at);
    tasks
}

pub fn project_name(ctx: &Context, id: &ProjectId) -> String {
    ctx.project(id).map(|project| project.name()).unwrap_or_default()
}

/// A task's slug, after its project's name if another project has an open task of that slug.
pub fn label(ctx: &Context, task: &Task) -> String {
    let (name, open) = (project_name(ctx, &task.project), ctx.state().board.tasks.values());
    let namesakes = open.filter(|other| other.project != task.project && other.slug == task.slug);
    match (
        namesakes.map(|other| project_name(ctx, &other.project) == name).max(),
        ctx.project(&task.project),
    ) {
        (None, _) => task.slug.to_string(),
        // Two repositories have folders of one name.
        (Some(true), Ok(project)) => format!("{}/{}", project.root.display(), task.slug),
        _ => format!("{name}/{}", task.slug),
    }
}
