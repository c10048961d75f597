//! `run`, and the commands that look at, wait for and stop jobs and tasks.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::input::{self, BriefArgs, EngineArgs};
use super::output::{Output, Report};
use super::page::{DIM, Page, plain, styled};
use super::views::{self, ActivityView, JobView, ResultView, TaskView, ThingView};
use super::{enter, open, open_despite_config, open_for_work};
use crate::engines::Tuning;
use crate::error::{Code, Exit, Result, Tolerate};
use crate::events::{Access, Kind, ProjectId, Role};
use crate::flows::go::TaskStatus;
use crate::flows::job::{self, Run, Status, follow};
use crate::flows::resolve::{self, Thing};
use crate::flows::usage::meter::Look;
use crate::flows::wait::Waited;
use crate::flows::{self, Caller, Context, project};
use crate::platform::clock::Deadline;
use crate::policy::usage::Ask;

/// Run one job in a worktree that exists
///
/// The job is read-only unless you pass --write, which needs a linked worktree. Ctrl-C stops it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog run \"Explain how coupons are priced\"
  lanelog run --brief task.md --cd ../shop-fix --write --commit --bg")]
pub struct RunArgs {
    #[command(flatten)]
    brief: BriefArgs,
    /// The worktree to run in [default: the current one]
    #[arg(long, value_name = "DIR")]
    cd: Option<PathBuf>,
    /// Run at this task's desk
    #[arg(long, value_name = "SLUG", conflicts_with = "cd")]
    on: Option<String>,
    /// Let the job change files
    #[arg(long)]
    write: bool,
    /// Commit all that is uncommitted in the worktree when the job ends
    #[arg(long, requires = "write")]
    commit: bool,
    /// Return at once with the job's id
    #[arg(long)]
    bg: bool,
    /// The sort of work, which picks engine and effort [default: code with --write, else intel]
    #[arg(long)]
    kind: Option<Kind>,
    /// A label for listings [default: the brief's first line]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    engine: EngineArgs,
    /// The most turns that Claude may take
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Codex's tier, which names a model and an effort
    #[arg(long, value_parser = input::word)]
    tier: Option<String>,
    /// Only say where it would go
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: RunArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let no_brief = || {
        Code::BadBrief.because("a brief is needed").hint("lanelog run \"Explain this repository\"")
    };
    let (flags, kind) =
        (&args.engine, args.kind.unwrap_or(if args.write { Kind::Code } else { Kind::Intel }));
    let tuning = Tuning { tier: args.tier, max_turns: args.max_turns, ..flags.tuning() };
    let ask = Ask::new(kind, flags.engine(&tuning)?);
    let ask = Ask {
        urgent: flags.urgent,
        failover: ask.failover && !flags.no_failover,
        wait_for_reset: flags.wait_for_reset,
        ..ask
    };
    let request = Run {
        brief: args.brief.read(&caller.cwd)?.ok_or_else(no_brief)?,
        name: args.name,
        on: args.on,
        ask,
        access: if args.write { Access::Write } else { Access::Read },
        commit: args.commit,
        tuning,
    };
    let (mut ctx, spinner) = open_for_work(enter(caller, args.cd.as_deref())?)?;
    let known = |tier: &&String| {
        ctx.config.codex.efforts.contains_key(*tier) || ctx.config.codex.models.contains_key(*tier)
    };
    if let Some(tier) = request.tuning.tier.as_ref().filter(|tier| !known(tier)) {
        let tiers = ctx.config.codex.efforts.keys().cloned().collect::<Vec<_>>().join(", ");
        return Err(Code::Usage
            .because(format!("there is no tier {tier}"))
            .hint(format!("use one of {tiers}")));
    } else if args.dry_run {
        drop(spinner);
        return super::usage::show_route(&ctx, &request.ask, &request.tuning, Look::Dispatch, out);
    }
    let id = job::run(&mut ctx, &request)?;
    if !args.bg {
        follow::to_its_end(&mut ctx, &id)?;
    }
    drop(spinner);
    let status = Status::of(&ctx, ctx.job(&id)?);
    let exit = if args.bg { Exit::Ok } else { status.state.exit() };
    out.report(&ResultView::new(&ctx, status, false)?, exit)
}

/// List the unfinished jobs and the latest 20, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog jobs --all")]
pub struct ListArgs {
    /// List every job
    #[arg(long)]
    all: bool,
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
    let ctx = open(caller)?;
    let history = ctx.history()?;
    let mut ids = history.latest_jobs((!args.all).then_some(20))?;
    let older: Vec<_> =
        ctx.state().board.jobs.keys().rev().filter(|id| !ids.contains(id)).cloned().collect();
    ids.extend(older);
    let mut jobs = Vec::new();
    for id in &ids {
        jobs.extend(history.job(id)?.map(|job| JobView::new(&ctx, Status::of(&ctx, job))));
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
}

pub fn stop(args: &StopArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open_despite_config(caller, Role::Lead)?;
    let thing = resolve::thing(&ctx, &args.name)?;
    if !flows::stop::stop(&mut ctx, &thing)? {
        super::output::warn(&format!("{} was not running", args.name));
    }
    out.report(&ThingView::named(&ctx, &args.name, Waited::look_at(&ctx, &thing)?), Exit::Ok)
}
