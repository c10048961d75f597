//! `wip`: who holds the writer slots, and what waits.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{BOLD, BUSY, DIM, NOTE, Page, plain, styled};
use crate::cli::ui::views::JobView;
use crate::cli::ui::words;
use crate::commands::admission;
use crate::effects::load::host;
use crate::error::{Exit, Result};
use crate::events::{JobId, Slug, Text};
use crate::platform::clock::Timestamp;
use crate::policy::capacity::Load;
use crate::projections::SlotHolder;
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
        Some(Command::Next { force }) => {
            let next = wip::next(&mut ctx, force)?;
            let stays = next.as_ref().is_some_and(|(_, taken)| !taken);
            if stays {
                output::warn("no writer slot is free, so it keeps its place; --force takes it off");
            }
            let next = Next {
                taken: next.is_some() && !stays,
                command: next.map(|(retry, _)| retry.line()),
            };
            out.report(&next, if stays { Exit::Refused } else { Exit::Ok })
        }
        Some(Command::Pump { dry_run }) => {
            let wip::Pumped { revived, tried, held } = wip::pump(&mut ctx, dry_run)?;
            let requests: Vec<Tried> =
                tried.into_iter().map(|(request, failure)| Tried { request, failure }).collect();
            let exit = if requests.iter().any(|it| it.failure.is_some()) {
                Exit::Failed
            } else {
                Exit::Ok
            };
            out.report(&Pumped { dry_run, restarted: revived, requests, held }, exit)
        }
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
struct Request {
    position: usize,
    request: Text,
    project: String,
    queued_at: Timestamp,
    /// Why the pump passes over it.
    held: Option<String>,
}

#[derive(Serialize)]
struct Wip {
    max_writers: u32,
    used: usize,
    has_room: bool,
    writers: Vec<Writer>,
    queue: Vec<JobView>,
    requests: Vec<Request>,
    host: Option<Load>,
    host_busy: Option<String>,
}

impl Wip {
    fn new(ctx: &Context) -> Self {
        let (state, host) = (ctx.state(), ctx.config.hostload.enabled.then(|| host::measure(ctx)));
        let writer = |(path, held_by): (&std::path::Path, _)| Writer {
            worktree: path.to_owned(),
            held_by,
            task: state
                .task_at(path)
                .or_else(|| state.board.batons_at(path).next())
                .map(|task| task.slug.clone()),
            job: state.custody.writers.get(path).cloned(),
        };
        let request = |(index, it): (usize, &crate::projections::Request)| Request {
            position: index + 1,
            request: it.requested.shown.clone(),
            project: ctx
                .project(&it.requested.project)
                .map(|project| project.name())
                .unwrap_or_default(),
            queued_at: it.at,
            held: wip::objection(it),
        };
        let capacity = host::surveyed_capacity(ctx);
        let writers: Vec<Writer> =
            admission::writer_slots(state, &capacity).into_iter().map(writer).collect();
        Self {
            max_writers: ctx.config.wip.max_writers.get(),
            used: writers.len(),
            has_room: wip::has_room(ctx),
            writers,
            queue: JobView::queue(ctx),
            requests: state.queues.requests.iter().enumerate().map(request).collect(),
            host_busy: host
                .as_ref()
                .and_then(|load| load.pressure(&ctx.config.hostload))
                .map(|it| it.why),
            host,
        }
    }
}

impl Report for Wip {
    fn page(&self) -> Page {
        let mut page =
            Page::from(styled(BOLD, format!("{} of {} writer slots", self.used, self.max_writers)));
        let writer = |it: &Writer| {
            let name =
                it.task.as_ref().map(Slug::to_string).or(it.job.as_ref().map(JobId::to_string));
            vec![
                plain(name.unwrap_or_default()),
                styled(DIM, words::spaced(it.held_by)),
                plain(it.worktree.display()),
            ]
        };
        page.table("  ", self.writers.iter().map(writer).collect());
        page.section("Queue", self.queue.iter().map(JobView::queue_row).collect());
        let request = |it: &Request| {
            let usual = if self.has_room { "ready: lanelog wip pump" } else { "writer capacity" };
            let why = it.held.as_deref().unwrap_or(usual);
            vec![
                plain(format!("#{}", it.position)),
                styled(DIM, words::ago(it.queued_at)),
                plain(&it.request),
                styled(NOTE, why),
            ]
        };
        page.section("Requests", self.requests.iter().map(request).collect());
        if let Some(Load { cpu_pct, free_mb, engine_processes, .. }) = &self.host {
            let measures = [
                cpu_pct.map(|pct| format!("cpu {pct:.0}%")),
                free_mb.map(|mb| format!("{} free", words::bytes(mb << 20))),
                engine_processes.map(|count| format!("engine processes: {count}")),
            ];
            let busy = if self.host_busy.is_some() { "; busy, so fewer jobs start" } else { "" };
            page.gap();
            page.labelled(
                BUSY,
                "host",
                &(measures.into_iter().flatten().collect::<Vec<_>>().join(", ") + busy),
            );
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
        let (mut page, [restarted, ran]) = (
            Page::default(),
            if self.dry_run { ["would restart", "would run"] } else { ["restarted", "ran"] },
        );
        self.restarted.iter().for_each(|job| page.line(plain(format!("{restarted} job {job}"))));
        for Tried { request, failure } in &self.requests {
            let failed =
                failure.as_ref().map(|why| format!(", which failed and is left for you: {why}"));
            page.line(plain(format!("{ran} `{request}`{}", failed.unwrap_or_default())));
        }
        self.held.iter().for_each(|why| page.line(plain(format!("requests wait for {why}"))));
        if page.is_empty() { plain("Nothing is ready to start.").into() } else { page }
    }
}
