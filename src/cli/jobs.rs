//! The commands that look at, wait for and stop jobs and tasks.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::output::{Output, Report};
use super::page::{DIM, Page, plain, styled};
use super::views::{self, ActivityView, JobView, ResultView, TaskView, ThingView};
use super::{input, open, open_despite_config};
use crate::error::{Code, Exit, Result, Tolerate};
use crate::events::{ProjectId, Role};
use crate::flows::go::TaskStatus;
use crate::flows::job::{self, Status, follow};
use crate::flows::resolve::{self, Thing};
use crate::flows::wait::Waited;
use crate::flows::{self, Caller, Context, project};
use crate::platform::clock::Deadline;

/// List the unfinished jobs and the latest 20, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog jobs --all")]
pub struct ListArgs {
    /// List every job that is not archived
    #[arg(long)]
    all: bool,
    /// List archived ones too
    #[arg(long)]
    archived: bool,
    #[command(subcommand)]
    command: Option<ListCommand>,
}

#[derive(clap::Subcommand)]
enum ListCommand {
    /// Move the evidence of old, finished jobs aside; their ids still resolve
    #[command(after_help = "Example:\n  lanelog jobs archive --older-than 30 --apply")]
    Archive(super::resume::ArchiveArgs),
}

#[derive(Serialize)]
struct JobList {
    jobs: Vec<JobView>,
}

impl Report for JobList {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.table("", self.jobs.iter().map(JobView::row).collect());
        if page.is_empty() {
            plain("No jobs yet. Start one: lanelog go \"...\"").into()
        } else {
            page
        }
    }
}

pub fn list(args: &ListArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    if let Some(ListCommand::Archive(args)) = &args.command {
        return super::resume::archive(args, caller, out);
    }
    let ctx = open(caller)?;
    let history = ctx.history()?;
    let mut ids = history.latest_jobs((!args.all).then_some(20))?;
    let older: Vec<_> =
        ctx.state().board.jobs.keys().rev().filter(|id| !ids.contains(id)).cloned().collect();
    ids.extend(older);
    let mut jobs = Vec::new();
    for id in &ids {
        let job = ctx
            .state()
            .board
            .job(id)
            .map_or_else(|| history.job(id), |live| Ok(Some(live.clone())))?;
        let shown = job.filter(|job| args.archived || !job.archived);
        jobs.extend(shown.map(|job| JobView::new(&ctx, Status::of(&ctx, job))));
    }
    out.report(&JobList { jobs }, Exit::Ok)
}

/// Show one task, desk or job; or this project's desks and unfinished jobs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog status\n  lanelog status coupon")]
pub struct StatusArgs {
    /// A task's name, a desk's id, or a job's id or part of one
    name: Option<String>,
}

#[derive(Serialize)]
struct Overview {
    desks: Vec<TaskView>,
    jobs: Vec<JobView>,
}

impl Report for Overview {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.section("Desks", self.desks.iter().map(TaskView::desk_row).collect());
        page.section("Jobs", self.jobs.iter().map(JobView::row).collect());
        if page.is_empty() { plain("No desks, and no unfinished jobs.").into() } else { page }
    }
}

pub fn status(args: &StatusArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    if let Some(name) = &args.name {
        return out.report(
            &ThingView::named(&ctx, name, Waited::look_at(&ctx, &resolve::thing(&ctx, name)?)?),
            Exit::Ok,
        );
    }
    // Outside any repository, every project is shown.
    let here = project::current(&ctx).tolerate(Code::NoRepository)?;
    let shown =
        |project: &ProjectId| here.as_ref().is_none_or(|here| here.as_ref() == Some(project));
    let board = &ctx.state().board;
    let tasks =
        views::by_age(board).into_iter().filter(|task| task.desk.is_some() && shown(&task.project));
    let desks = tasks
        .map(|task| TaskView::new(&ctx, TaskStatus::of(&ctx, task.clone())).for_desk())
        .collect();
    let jobs = board.jobs.values().filter(|job| shown(&job.queued.project));
    let jobs = jobs.map(|job| JobView::new(&ctx, Status::of(&ctx, job.clone()))).collect();
    out.report(&Overview { desks, jobs }, Exit::Ok)
}

/// Wait for jobs, or for the whole of a `go --bg`
///
/// Exits as the worst of them did, or with 4 if the timeout passes first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog wait coupon delivery --any --timeout 600")]
pub struct WaitArgs {
    /// Tasks, desks or jobs
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// Return as soon as one is over
    #[arg(long)]
    any: bool,
    /// Give up waiting after this long; the work carries on
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    timeout: Option<Duration>,
}

/// The fields of the one that decided the exit code, and then all of them.
#[derive(Serialize)]
struct Awaited {
    #[serde(flatten)]
    deciding: Option<ThingView>,
    waited: Vec<ThingView>,
    timed_out: bool,
}

impl Report for Awaited {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for view in &self.waited {
            page.gap();
            page.append(view.page());
        }
        page
    }
}

pub fn wait(args: &WaitArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let things: Vec<Thing> =
        args.names.iter().map(|name| resolve::thing(&ctx, name)).collect::<Result<_>>()?;
    let seen = flows::wait::wait(
        &mut ctx,
        &things,
        args.any,
        args.timeout.map_or(Deadline::NEVER, Deadline::after),
    )?;
    // With --any those that are over decide. Without it, those that are not.
    let deciding = (0..seen.len())
        .rev()
        .max_by_key(|index| (seen[*index].is_over() == args.any, seen[*index].exit()));
    let (exit, timed_out) =
        deciding.map_or((Exit::Ok, false), |index| (seen[index].exit(), !seen[index].is_over()));
    let waited: Vec<ThingView> =
        seen.into_iter().map(|waited| ThingView::new(&ctx, waited)).collect();
    out.report(
        &Awaited { deciding: deciding.map(|index| waited[index].clone()), waited, timed_out },
        exit,
    )
}

/// Show a job's receipt and final message, and mark it as read
///
/// Exits as the job did, or with 4 if it has not ended.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog result 7f3a")]
pub struct ResultArgs {
    /// A job, or a task for its latest job
    name: String,
    /// Print the whole final message, however long
    #[arg(long)]
    full: bool,
}

pub fn result(args: &ResultArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let status = job::collect(&mut ctx, &args.name)?;
    let exit = status.state.exit();
    out.report(&ResultView::new(&ctx, status, args.full)?, exit)
}

/// Show what a worker said, ran and edited, or what a desk's command printed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog logs -f coupon")]
pub struct LogsArgs {
    /// A job, or a task for all of its jobs
    name: String,
    /// Keep showing more until the job or task is over
    #[arg(short, long)]
    follow: bool,
    /// Show only the last N entries
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    tail: Option<usize>,
}

pub fn logs(args: &LogsArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let thing = resolve::thing(&ctx, &args.name)?;
    if let Some(count) = args.tail {
        return tail(&mut ctx, &thing, count, out);
    }
    follow::logs(&mut ctx, &thing, args.follow, &mut |shown| match shown {
        follow::Shown::Began(job) => out.page(&styled(DIM, format!("── job {}", job.id())).into()),
        follow::Shown::Did(job, activity) => out.item(&ActivityView::from(activity).of(job.id())),
        follow::Shown::Stands(status) => out.page(&views::job_ending(status).into()),
    })?;
    Ok(Exit::Ok)
}

fn tail(ctx: &mut Context, thing: &Thing, count: usize, out: &mut Output) -> Result<Exit> {
    let mut last = VecDeque::new();
    follow::logs(ctx, thing, false, &mut |shown| {
        if let follow::Shown::Did(job, activity) = shown {
            last.push_back(ActivityView::from(activity).of(job.id()));
            last.drain(..last.len().saturating_sub(count));
        }
        Ok(())
    })?;
    last.iter().try_for_each(|entry| out.item(entry)).map(|()| Exit::Ok)
}

/// Stop a job, or all that runs at a desk; the work so far is kept
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog stop coupon")]
pub struct StopArgs {
    /// A task, desk or job
    name: String,
    /// Your word that its processes are gone, where lanelog cannot prove that
    #[arg(long)]
    tree_gone: bool,
}

pub fn stop(args: &StopArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open_despite_config(caller, Role::Lead)?;
    let thing = resolve::thing(&ctx, &args.name)?;
    let vouched = args.tree_gone && flows::stop::vouch(&mut ctx, &thing)?;
    if !flows::stop::stop(&mut ctx, &thing)? && !vouched {
        super::output::warn(&format!("{} was not running", args.name));
    }
    out.report(&ThingView::named(&ctx, &args.name, Waited::look_at(&ctx, &thing)?), Exit::Ok)
}
