//! `wip`: who holds the writer slots, and what waits.

use std::path::{Path, PathBuf};

use clap::Parser;
use serde::Serialize;

use super::{baton, spawn};

use crate::cli::open;
use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{BOLD, BUSY, DIM, Line, NOTE, Page, plain, styled};
use crate::cli::ui::views::JobView;
use crate::cli::ui::words;
use crate::commands::admission;
use crate::effects::job::Waiting;
use crate::effects::load::host;
use crate::error::{Code, Exit, Result};
use crate::events::{JobId, Slug, TaskId, Text};
use crate::platform::clock::Timestamp;
use crate::policy::capacity::Load;
use crate::projections::{Request, SlotHolder};
use crate::runtime::{Caller, Context};
use crate::workflows::wip;

/// Show who holds the writer slots, what waits and why, and the host's load
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog wip\n  lanelog wip pump --dry-run")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the oldest request as a command, and take it off the queue if a slot is free
    ///
    /// It starts nothing, and exits 3 if the request has to stay.
    #[command(after_help = "Example:\n  lanelog wip next")]
    Next {
        /// Take it off even with no slot free
        #[arg(long)]
        force: bool,
    },
    /// Run the requests that there is room for, and restart queued jobs whose supervisor died
    #[command(after_help = "Example:\n  lanelog wip pump")]
    Pump {
        /// Only say what it would do
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn wip(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    match args.command {
        None => out.report(&Wip::new(&ctx), Exit::Ok),
        Some(Command::Next { force }) => next(&mut ctx, force, out),
        Some(Command::Pump { dry_run }) => pump(&mut ctx, dry_run, out),
    }
}

fn next(ctx: &mut Context, force: bool, out: &mut Output) -> Result<Exit> {
    let Some(oldest) = wip::next(ctx, force)? else {
        return out.report(&Next { command: None, taken: false }, Exit::Ok);
    };
    let next = Next { command: Some(oldest.command.line()), taken: oldest.is_taken };
    if oldest.is_taken {
        return out.report(&next, Exit::Ok);
    }
    output::warn("no writer slot is free, so it keeps its place; --force takes it off");
    out.report(&next, Exit::Refused)
}

fn pump(ctx: &mut Context, dry_run: bool, out: &mut Output) -> Result<Exit> {
    let pumped = if dry_run { wip::dry_run(ctx) } else { wip::pump(ctx, &run_request)? };
    let has_failed = pumped.tried.iter().any(|tried| tried.failure.is_some());
    let requests = pumped
        .tried
        .into_iter()
        .map(|tried| Tried { request: tried.shown, failure: tried.failure })
        .collect();
    let report = Pumped { dry_run, restarted: pumped.revived, requests, held: pumped.held };
    out.report(&report, if has_failed { Exit::Failed } else { Exit::Ok })
}

/// The commands that leave a request when they find no writer slot.
#[derive(Parser)]
#[command(no_binary_name = true)]
enum RequestedCommand {
    Spawn(Box<spawn::Args>),
    Baton {
        #[command(subcommand)]
        command: Box<baton::Command>,
    },
}

fn run_request(caller: Caller, args: &[String]) -> Result<()> {
    let command = RequestedCommand::try_parse_from(args)
        .map_err(|cause| Code::Usage.because("cannot read the request").caused_by(cause))?;
    match command {
        RequestedCommand::Spawn(args) => spawn::make_desk(*args, caller).map(drop),
        RequestedCommand::Baton { command } => match *command {
            baton::Command::New(args) => baton::new(&mut open(caller)?, args).map(drop),
            _ => Err(Code::Usage.because("cannot read the request")),
        },
    }
}

#[derive(Serialize)]
struct Writer {
    worktree: PathBuf,
    held_by: SlotHolder,
    task: Option<Slug>,
    job: Option<JobId>,
}

#[derive(Serialize)]
struct RequestView {
    position: usize,
    request: Text,
    project: String,
    queued_at: Timestamp,
    /// Why a pump passes over the request, whatever the slots.
    held: Option<String>,
}

#[derive(Serialize)]
struct QueuedTask {
    task: Slug,
    waiting: Option<String>,
}

impl QueuedTask {
    fn new(ctx: &Context, id: &TaskId) -> Option<Self> {
        let task = ctx.state().board.tasks.get(id)?.slug.clone();
        Some(Self { task, waiting: Waiting::of_task(ctx, id).map(|waiting| waiting.to_string()) })
    }

    fn row(&self) -> Vec<Line> {
        vec![plain(&self.task), styled(NOTE, self.waiting.as_deref().unwrap_or("starting"))]
    }
}

#[derive(Serialize)]
struct Wip {
    max_writers: u32,
    used: usize,
    has_room: bool,
    writers: Vec<Writer>,
    queue: Vec<JobView>,
    /// The tasks that wait behind those jobs, with no job of their own yet.
    queued_tasks: Vec<QueuedTask>,
    requests: Vec<RequestView>,
    host: Option<Load>,
    host_busy: Option<String>,
}

impl Writer {
    fn new(ctx: &Context, worktree: &Path, held_by: SlotHolder) -> Self {
        let state = ctx.state();
        let task = state.task_at(worktree).or_else(|| state.board.batons_at(worktree).next());
        Self {
            worktree: worktree.to_owned(),
            held_by,
            task: task.map(|task| task.slug.clone()),
            job: state.custody.writers.get(worktree).cloned(),
        }
    }

    fn row(&self) -> Vec<Line> {
        let task = self.task.as_ref().map(Slug::as_str);
        let name = task.or(self.job.as_ref().map(JobId::as_str)).unwrap_or_default();
        let held_by = match self.held_by {
            SlotHolder::Driver => "go".to_owned(),
            other => words::spaced(other),
        };
        vec![plain(name), styled(DIM, held_by), plain(self.worktree.display())]
    }
}

impl RequestView {
    fn new(ctx: &Context, position: usize, request: &Request) -> Self {
        let project = ctx.project(&request.requested.project);
        let held = match wip::runner(request) {
            Some(runner) => Some(format!("process {} has claimed it", runner.pid)),
            None => wip::left_for_a_person(request),
        };
        Self {
            position,
            request: request.requested.shown.clone(),
            project: project.map(|project| project.name()).unwrap_or_default(),
            queued_at: request.at,
            held,
        }
    }

    fn row(&self, has_room: bool) -> Vec<Line> {
        let usual = if has_room { "ready: lanelog wip pump" } else { "writer capacity" };
        vec![
            plain(format!("#{}", self.position)),
            styled(DIM, words::ago(self.queued_at)),
            plain(&self.request),
            styled(NOTE, self.held.as_deref().unwrap_or(usual)),
        ]
    }
}

impl Wip {
    fn new(ctx: &Context) -> Self {
        let host = ctx.config.hostload.enabled.then(|| host::measure(ctx));
        let pressure = host.as_ref().and_then(|load| load.pressure(&ctx.config.hostload));
        let capacity = host::surveyed_capacity(ctx);
        let writers: Vec<Writer> = admission::writer_slots(ctx.state(), &capacity)
            .into_iter()
            .map(|(worktree, held_by)| Writer::new(ctx, worktree, held_by))
            .collect();
        let requests = (1..)
            .zip(&ctx.state().queues.requests)
            .map(|(position, request)| RequestView::new(ctx, position, request))
            .collect();
        let queued_tasks = ctx.state().queues.tasks.iter();
        Self {
            queued_tasks: queued_tasks.filter_map(|it| QueuedTask::new(ctx, &it.task)).collect(),
            max_writers: ctx.config.wip.max_writers.get(),
            used: writers.len(),
            has_room: wip::has_room(ctx),
            writers,
            queue: JobView::queue(ctx),
            requests,
            host,
            host_busy: pressure.map(|pressure| pressure.why),
        }
    }
}

impl Report for Wip {
    fn page(&self) -> Page {
        let mut page =
            Page::from(styled(BOLD, format!("{} of {} writer slots", self.used, self.max_writers)));
        page.table("  ", self.writers.iter().map(Writer::row).collect());
        let jobs = self.queue.iter().map(JobView::queue_row);
        page.section("Queue", jobs.chain(self.queued_tasks.iter().map(QueuedTask::row)).collect());
        page.section("Requests", self.requests.iter().map(|it| it.row(self.has_room)).collect());
        if let Some(Load { cpu_pct, free_mb, engine_processes, .. }) = &self.host {
            let measures = [
                cpu_pct.map(|pct| format!("cpu {pct:.0}%")),
                free_mb.map(|mb| format!("{} free", words::bytes(mb << 20))),
                engine_processes.map(|count| format!("engine processes: {count}")),
            ];
            let busy = if self.host_busy.is_some() { "; busy, so fewer jobs start" } else { "" };
            page.gap();
            let measured: Vec<String> = measures.into_iter().flatten().collect();
            page.labelled(BUSY, "host", &(measured.join(", ") + busy));
        }
        page
    }
}

#[derive(Serialize)]
struct Next {
    command: Option<String>,
    taken: bool,
}

impl Report for Next {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.text("", self.command.as_deref().unwrap_or("# No request is waiting."));
        page
    }
}

#[derive(Serialize)]
struct Tried {
    request: Text,
    failure: Option<Text>,
}

#[derive(Serialize)]
struct Pumped {
    dry_run: bool,
    restarted: Vec<JobId>,
    requests: Vec<Tried>,
    held: Option<String>,
}

impl Report for Pumped {
    fn page(&self) -> Page {
        let mut page = Page::default();
        let restarted = if self.dry_run { "would restart" } else { "restarted" };
        let ran = if self.dry_run { "would run" } else { "ran" };
        for job in &self.restarted {
            page.line(plain(format!("{restarted} job {job}")));
        }
        for Tried { request, failure } in &self.requests {
            let failed =
                failure.as_ref().map(|why| format!(", which failed and is left for you: {why}"));
            page.line(plain(format!("{ran} `{request}`{}", failed.unwrap_or_default())));
        }
        if let Some(why) = &self.held {
            page.line(plain(format!("requests wait for {why}")));
        }
        if page.is_empty() { plain("Nothing is ready to start.").into() } else { page }
    }
}
