//! The `status` command.

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::views::{self, JobView, TaskOrJobView, TaskView};
use crate::effects::job::Status;
use crate::effects::task_status::TaskStatus;
use crate::error::{Code, Exit, Result, Tolerate};
use crate::events::ProjectId;
use crate::runtime::{Caller, project, resolve};
use crate::workflows::wait::Waited;

/// Show how a task, desk or job stands, and what to type next
///
/// With no name, it lists this project's desks and unfinished jobs.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog status\n  lanelog status coupon")]
pub struct Args {
    /// A task's name, a desk's id, or a job's id or part of one
    name: Option<String>,
}

#[derive(Serialize)]
struct DesksAndJobs {
    desks: Vec<TaskView>,
    jobs: Vec<JobView>,
}

impl Report for DesksAndJobs {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.section("Desks", self.desks.iter().map(TaskView::desk_row).collect());
        page.section("Jobs", self.jobs.iter().map(JobView::row).collect());
        if page.is_empty() {
            plain("No desks, and no unfinished jobs. Start a task: lanelog go \"...\"").into()
        } else {
            page
        }
    }
}

pub fn status(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    if let Some(name) = &args.name {
        let standing = Waited::look_at(&ctx, &resolve::task_or_job(&ctx, name)?)?;
        return out.report(&TaskOrJobView::named(&ctx, name, standing), Exit::Ok);
    }
    // Outside any repository, every project is shown.
    let here = project::current(&ctx).tolerate(Code::NoRepository)?;
    let shown =
        |project: &ProjectId| here.as_ref().is_none_or(|here| here.as_ref() == Some(project));
    let board = &ctx.state().board;
    let tasks = views::by_age(board)
        .into_iter()
        .filter(|task| task.desk().is_some() && shown(&task.project));
    let desks = tasks
        .map(|task| TaskView::new(&ctx, TaskStatus::of(&ctx, task.clone())).for_desk())
        .collect();
    let jobs = board.jobs.values().filter(|job| shown(&job.queued.project));
    let jobs = jobs.map(|job| JobView::new(&ctx, Status::of(&ctx, job.clone()))).collect();
    out.report(&DesksAndJobs { desks, jobs }, Exit::Ok)
}
