//! `board`: what needs you, what is under way, and what has just landed. It starts no process.

use serde::Serialize;

use super::output::{Output, Report};
use super::page::{BUSY, Page, plain};
use super::views::{self, EntryView, JobView, LandingView, Meters, TaskView};
use super::{open, words};
use crate::error::{Exit, Result};
use crate::events::Outcome;
use crate::flows::go::TaskStatus;
use crate::flows::job::Status;
use crate::flows::usage::meter::{self, Look};
use crate::flows::{Caller, Context};
use crate::projections::Job;

/// Show what needs you, what is under way and what has landed, across projects
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog board")]
pub struct Args {}

#[derive(Serialize)]
pub struct Board {
    meters: Meters,
    tasks: Vec<TaskView>,
    jobs: Vec<JobView>,
    queue: Vec<JobView>,
    /// How many `wip` has.
    requests: usize,
    land_queue: Vec<EntryView>,
    landed: Vec<LandingView>,
    finished_jobs: Vec<JobView>,
}

impl Board {
    pub fn new(ctx: &Context) -> Self {
        let state = ctx.state();
        let job = |job: &Job| JobView::new(ctx, Status::of(ctx, job.clone()));
        let tasks = views::by_age(&state.board).into_iter();
        let meters = meter::read(ctx, &ctx.config.engine_names(), Look::Cached).unwrap_or_default();
        Self {
            meters: Meters::new(ctx, &meters),
            tasks: tasks
                .map(|task| TaskView::new(ctx, TaskStatus::of(ctx, task.clone())))
                .collect(),
            jobs: state.board.jobs.values().map(job).collect(),
            queue: JobView::queue(ctx),
            requests: state.queues.requests.len(),
            land_queue: state
                .queues
                .entries
                .iter()
                .filter_map(|entry| EntryView::new(ctx, entry))
                .collect(),
            landed: state
                .board
                .landings
                .iter()
                .map(|landed| LandingView::new(ctx, landed))
                .collect(),
            finished_jobs: state
                .board
                .ended_jobs
                .iter()
                .filter(|job| !job.archived)
                .map(job)
                .collect(),
        }
    }
}

impl Report for Board {
    fn page(&self) -> Page {
        const RECENT: usize = 5;
        let projects = self
            .tasks
            .iter()
            .map(|task| &task.project)
            .chain(self.landed.iter().map(|landing| &landing.project));
        let several = projects.collect::<std::collections::BTreeSet<_>>().len() > 1;
        let tasks = |wanted: fn(Option<Outcome>) -> bool| {
            self.tasks.iter().filter(move |task| {
                wanted(task.outcome) && !task.is_resting() && task.contest.is_none()
            })
        };
        let needs_you =
            |outcome: Option<Outcome>| outcome.is_some_and(|outcome| outcome != Outcome::Landed);

        let mut page = Page::default();
        page.section("Needs you", tasks(needs_you).map(|task| task.row(several)).collect());
        page.section(
            "Under way",
            tasks(|outcome| outcome.is_none()).map(|task| task.row(several)).collect(),
        );
        let resting = self.tasks.iter().filter(|task| task.is_resting() && task.contest.is_none());
        page.section("Desks", resting.map(|task| task.row(several)).collect());
        page.section(
            "Jobs",
            self.jobs.iter().filter(|job| !job.is_waiting()).map(JobView::row).collect(),
        );
        page.section(
            "Queue",
            self.queue.iter().filter(|job| job.is_waiting()).map(JobView::queue_row).collect(),
        );
        let requests = format!(
            "{} for a writer slot; see `lanelog wip`",
            words::count(self.requests, "request")
        );
        page.section(
            "Requests",
            Vec::from_iter((self.requests > 0).then(|| vec![plain(requests)])),
        );
        page.section("Land queue", self.land_queue.iter().map(EntryView::row).collect());
        page.section(
            "Landed",
            self.landed.iter().take(RECENT).map(|landing| landing.row(several)).collect(),
        );
        let kept = tasks(|outcome| outcome == Some(Outcome::Landed));
        page.section("Landed, desk kept", kept.map(|task| task.row(several)).collect());
        page.section(
            "Finished jobs",
            self.finished_jobs.iter().take(RECENT).map(JobView::row).collect(),
        );
        if page.is_empty() {
            page.line(plain(
                "Nothing yet. Start a task with `lanelog go \"...\"`, or try `lanelog demo`.",
            ));
        }
        let work = std::mem::take(&mut page);
        page.section("Meters", self.meters.rows());
        page.gap();
        page.append(work);
        if let Some(task) = tasks(needs_you).next() {
            page.gap();
            page.labelled(BUSY, "next", &format!("lanelog status {}", task.label(several)));
        }
        page
    }
}

pub fn board(_: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    out.report(&Board::new(&open(caller)?), Exit::Ok)
}
