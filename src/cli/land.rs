//! `land`: the queue, the card, and landing.

use std::path::PathBuf;

use serde::Serialize;

use super::output::{Output, Report};
use super::page::{BUSY, Page, plain};
use super::views::{CardView, EntryView, EventView, TaskView};
use super::{enter, open, open_for_work};
use crate::error::{Code, Exit, Result};
use crate::events::{Slug, TaskId, Text};
use crate::flows::go::TaskStatus;
use crate::flows::land::{self, Card, Landed, Permit};
use crate::flows::{Caller, Context, project, resolve};
use crate::platform::git::Branch;
use crate::projections::history::Filter;

/// Land branches on the target, one at a time, each behind the gate
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog land enqueue coupon\n  lanelog land run")]
pub struct Args {
    /// The repository [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    repo: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Put a task, or the branch of a worktree of your own, at the back of the queue
    #[command(
        after_help = "Examples:\n  lanelog land enqueue coupon\n  lanelog land enqueue my-fix --worktree ../shop-fix"
    )]
    Enqueue {
        /// An open task, or a name for the worktree's branch
        slug: String,
        /// A linked worktree that you made [default: the current one, if SLUG is no task]
        #[arg(long, value_name = "DIR")]
        worktree: Option<PathBuf>,
    },
    /// Take a task out of the queue
    #[command(after_help = "Example:\n  lanelog land dequeue coupon")]
    Dequeue {
        /// A task in the queue
        slug: String,
    },
    /// Show the queue, and who is landing
    #[command(after_help = "Example:\n  lanelog land status")]
    Status,
    /// Sum up a task or branch on one screen: commits, changes and gate
    #[command(after_help = "Example:\n  lanelog land card coupon")]
    Card {
        /// A task or branch [default: the current branch]
        name: Option<String>,
        /// A task; the same as NAME
        #[arg(long, value_name = "SLUG", conflicts_with = "name")]
        baton: Option<String>,
        /// Compare with this branch [default: the target]
        #[arg(long, value_name = "BRANCH", value_parser = |name: &str| Branch::try_from(name.to_owned()))]
        target: Option<Branch>,
    },
    /// Land the head of the queue: rebase it if the target has moved, check its lane, gate it, fast-forward
    #[command(after_help = "Example:\n  lanelog land run")]
    Run {
        /// The task to land; it must be the head, or the queue must be empty
        slug: Option<String>,
        /// Changes nothing: a branch that needs a rebase always gets one
        #[arg(long)]
        rebase: bool,
        /// Let this file or folder land although it is out of lane; may be repeated
        #[arg(long = "permit", value_name = "PATH", requires = "reason")]
        permits: Vec<String>,
        /// Why; it goes on record
        #[arg(long, requires = "permits")]
        reason: Option<String>,
    },
    /// Show how each landing ended, oldest first
    #[command(after_help = "Example:\n  lanelog land log coupon")]
    Log {
        /// Only this task's
        slug: Option<String>,
    },
}

pub fn land(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let typed_in = caller.cwd.clone();
    let caller = enter(caller, args.repo.as_deref())?;
    match args.command {
        Command::Enqueue { slug, worktree } => {
            let mut ctx = open(caller)?;
            let id =
                land::enqueue(&mut ctx, &slug, worktree.map(|dir| typed_in.join(dir)).as_deref())?;
            out.report(&task_view(&ctx, &id)?, Exit::Ok)
        }
        Command::Dequeue { slug } => {
            let mut ctx = open(caller)?;
            let id = land::dequeue(&mut ctx, &slug)?;
            out.report(&task_view(&ctx, &id)?, Exit::Ok)
        }
        Command::Status => out.report(&Queue::new(&open(caller)?)?, Exit::Ok),
        Command::Card { name, baton, target } => {
            let ctx = open(caller)?;
            out.report(
                &CardView::new(&ctx, Card::named(&ctx, name.or(baton).as_deref(), target)?),
                Exit::Ok,
            )
        }
        Command::Run { slug, rebase: _, permits, reason } => run(
            slug.as_deref(),
            reason.map(|reason| permit(&permits, &reason)).transpose()?,
            caller,
            out,
        ),
        Command::Log { slug } => out.report(&Log::new(&open(caller)?, slug.as_deref())?, Exit::Ok),
    }
}

fn task_view(ctx: &Context, id: &TaskId) -> Result<TaskView> {
    Ok(TaskView::in_full(ctx, TaskStatus::of(ctx, ctx.task(id)?)))
}

fn permit(paths: &[String], reason: &str) -> Result<Permit> {
    let paths: Vec<String> = paths
        .iter()
        .map(|path| path.trim_start_matches("./").trim_end_matches('/').to_owned())
        .collect();
    if reason.trim().is_empty() || paths.iter().any(|path| path.is_empty() || path.starts_with('/'))
    {
        let error =
            Code::Usage.because("a permit needs a reason, and paths from the repository's root");
        return Err(error.hint(
            "lanelog land run SLUG --permit src/main.rs --reason \"Agreed with its steward\"",
        ));
    }
    Ok(Permit { paths, reason: Text::new(reason) })
}

fn run(
    slug: Option<&str>,
    permit: Option<Permit>,
    caller: Caller,
    out: &mut Output,
) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let result = land::run(&mut ctx, slug, permit)?;
    drop(spinner);
    let Some((id, landed)) = result else { return out.report(&Queue::default(), Exit::Ok) };
    let exit = match landed {
        Landed::Yes => Exit::Ok,
        Landed::Blocked(_) => Exit::Refused,
        Landed::Bounced(cause, _) => cause.outcome().exit(),
    };
    out.report(&task_view(&ctx, &id)?, exit)
}

#[derive(Default, Serialize)]
struct Queue {
    queue: Vec<EntryView>,
    integrator: Option<Integrator>,
}

#[derive(Serialize)]
struct Integrator {
    pid: u32,
    task: Slug,
}

impl Queue {
    fn new(ctx: &Context) -> Result<Self> {
        let Some(project) = project::current(ctx)? else { return Ok(Self::default()) };
        let holder = ctx.state().custody.integrators.get(&project);
        let integrator = holder.map(|holder| {
            ctx.task(&holder.task)
                .map(|task| Integrator { pid: holder.process.pid, task: task.slug })
        });
        let queue = ctx
            .state()
            .queues
            .entries_of(&project)
            .filter_map(|entry| EntryView::new(ctx, entry))
            .collect();
        Ok(Self { queue, integrator: integrator.transpose()? })
    }
}

impl Report for Queue {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.table("", self.queue.iter().map(EntryView::row).collect());
        match &self.integrator {
            Some(Integrator { pid, task }) => {
                page.line(plain(format!("Process {pid} holds the integrator lock, for {task}.")))
            }
            None if self.queue.is_empty() => page.line(plain("The land queue is empty.")),
            None => page.labelled(BUSY, "next", "lanelog land run"),
        }
        page
    }
}

#[derive(Serialize)]
struct Log {
    landings: Vec<EventView>,
}

impl Log {
    fn new(ctx: &Context, slug: Option<&str>) -> Result<Self> {
        let types = ["completed", "bounced", "postponed", "skipped"]
            .map(|outcome| format!("landing.{outcome}"))
            .into();
        let filter = match slug {
            Some(slug) => Some(Filter {
                task: Some(resolve::task(ctx, slug)?.id),
                types,
                ..Filter::default()
            }),
            None => project::current(ctx)?.map(|project| Filter {
                project: Some(project),
                types,
                ..Filter::default()
            }),
        };
        let mut landings = Vec::new();
        if let Some(filter) = filter {
            ctx.history()?.events(&filter, &mut |logged| {
                landings.push(EventView::from(logged));
                Ok(())
            })?;
        }
        Ok(Self { landings })
    }
}

impl Report for Log {
    fn page(&self) -> Page {
        let mut page = Page::default();
        self.landings.iter().for_each(|landing| page.append(landing.page()));
        if page.is_empty() { plain("No landings yet.").into() } else { page }
    }
}
