//! The `land` command.
//!
//! `status` shows the queue and its lock, `drained` shows what `land run` did, and `rehearsal`
//! shows what it would do.

mod drained;
mod rehearsal;
mod status;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use drained::Drained;
use rehearsal::RehearsalView;
use status::{Head, LandLog, LandQueue, Released};

use crate::cli::ui::input::{self, said};
use crate::cli::ui::output::Output;
use crate::cli::ui::views::{CardView, TaskView};
use crate::cli::{enter, open, open_for_work};
use crate::commands::landings;
use crate::effects::conflicts;
use crate::effects::land::Card;
use crate::effects::task_status::TaskStatus;
use crate::error::{Exit, Result};
use crate::events::{ProjectId, SessionId, TaskId, Text};
use crate::platform::git::Branch;
use crate::platform::signals;
use crate::runtime::{Caller, Context, project};
use crate::workflows::landing::drain::{self, LandOptions};
use crate::workflows::landing::{queue, rehearse, retry, unlock};

/// Put finished work on the target branch, in order, once it passes the gate
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog land enqueue coupon\n  lanelog land run --all")]
pub struct Args {
    /// The repository [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The id of your agent session, so that others can see who is landing [default:
    /// $LANELOG_SESSION]
    #[arg(long, global = true)]
    session: Option<SessionId>,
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
        #[arg(value_name = "TASK")]
        slug: String,
        /// A linked worktree that you made [default: the current one, if TASK is not an open task]
        #[arg(long, value_name = "DIR")]
        worktree: Option<PathBuf>,
        /// Put it at the front of the queue, as for a fix to a target branch that fails the gate
        #[arg(long)]
        first: bool,
    },
    /// Take a task out of the queue
    #[command(after_help = "Example:\n  lanelog land dequeue coupon")]
    Dequeue {
        /// A task in the queue
        #[arg(value_name = "TASK")]
        slug: String,
    },
    /// Show the queue, and who is landing
    #[command(after_help = "Example:\n  lanelog land status")]
    Status,
    /// Show the entry that lands next
    #[command(after_help = "Example:\n  lanelog land next --json")]
    Next,
    /// Sum up a task or branch on one screen: commits, changes, conflicts and gate
    #[command(after_help = "Example:\n  lanelog land card coupon")]
    Card {
        /// A task or branch [default: the current branch]
        name: Option<String>,
        /// A task; the same as NAME
        #[arg(long, value_name = "TASK", conflicts_with = "name")]
        baton: Option<String>,
        /// Compare with this branch [default: the target]
        #[arg(long, value_name = "BRANCH", value_parser = |name: &str| Branch::try_from(name.to_owned()))]
        target: Option<Branch>,
    },
    /// Land one task, or the whole queue
    ///
    /// Each task is rebased if the target branch has moved, checked against its lane, and tested
    /// by the gate. Only then does the target branch move. A task that fails leaves the queue (it
    /// "bounces"), and its work stays on its branch.
    #[command(
        after_help = "Examples:\n  lanelog land run\n  lanelog land run --all --batch 4 --dry-run"
    )]
    Run(RunArgs),
    /// Free the landing lock, if the process that holds it is certainly dead
    #[command(
        after_help = "Example:\n  lanelog land release --break --reason \"The laptop lost power\""
    )]
    Release {
        /// Free the lock; without this flag, a lock that is held is only reported
        #[arg(long = "break", requires = "reason")]
        breaks: bool,
        /// Why you are freeing it; this is recorded
        #[arg(long, requires = "breaks", value_parser = said)]
        reason: Option<String>,
    },
    /// Show how each landing ended, oldest first
    #[command(after_help = "Example:\n  lanelog land log coupon")]
    Log {
        /// Show only this task's landings
        #[arg(value_name = "TASK")]
        slug: Option<String>,
    },
    // lanelog starts this itself, in the background.
    #[command(hide = true)]
    Retry { project: ProjectId },
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("excused").multiple(true).requires("reason")))]
struct RunArgs {
    /// The task to land; only tasks that could not land may be ahead of it in the queue [default: the first in the queue]
    #[arg(value_name = "TASK")]
    slug: Option<String>,
    /// Land the whole queue, with one gate run for each batch; a batch that fails is split to find
    /// the task at fault
    #[arg(long, conflicts_with = "slug")]
    all: bool,
    /// The most tasks in one batch [default: `land.batch`, which is 8]
    #[arg(long, value_name = "N", requires = "all")]
    batch: Option<NonZeroUsize>,
    /// If a task cannot land, have a worker fix it and land it in the background
    #[arg(long)]
    fix: bool,
    /// Only say what would happen; no gate runs, and nothing moves
    #[arg(long, conflicts_with_all = ["excused", "fix"])]
    dry_run: bool,
    /// Has no effect, since a branch that needs a rebase always gets one
    #[arg(long)]
    rebase: bool,
    /// Let this file or folder land although it is outside the task's lane, held for you, or left
    /// out of its commit; needs --reason, and may be repeated
    #[arg(long = "permit", value_name = "PATH", group = "excused", conflicts_with = "all")]
    permits: Vec<String>,
    /// First free the landing lock, if the process that holds it is certainly dead; needs --reason
    #[arg(long = "break", group = "excused")]
    breaks: bool,
    /// Why you use --permit or --break; this is recorded
    #[arg(long, requires = "excused", value_parser = said)]
    reason: Option<String>,
}

pub fn land(
    Args { repo, session, command }: Args,
    caller: Caller,
    out: &mut Output,
) -> Result<Exit> {
    let session = session.or_else(|| caller.env.get("LANELOG_SESSION")?.to_str()?.parse().ok());
    // Paths on the command line are relative to where it was typed, whatever `--repo` says.
    let typed_in = caller.cwd.clone();
    let caller = enter(caller, repo.as_deref())?;
    match command {
        Command::Enqueue { slug, worktree, first } => {
            let mut ctx = open(caller)?;
            let worktree = worktree.map(|dir| typed_in.join(dir));
            let id = queue::enqueue(&mut ctx, &slug, worktree.as_deref(), session.as_ref())?;
            if first {
                ctx.record(|state, _| landings::promote(state, &id))?;
            }
            out.report(&task_view(&ctx, &id)?, Exit::Ok)
        }
        Command::Dequeue { slug } => {
            let mut ctx = open(caller)?;
            let id = queue::dequeue(&mut ctx, &slug)?;
            out.report(&task_view(&ctx, &id)?, Exit::Ok)
        }
        Command::Status => out.report(&LandQueue::new(&open(caller)?)?, Exit::Ok),
        Command::Next => out.report(&Head::from(LandQueue::new(&open(caller)?)?), Exit::Ok),
        Command::Card { name, baton, target } => {
            let ctx = open(caller)?;
            let card = Card::named(&ctx, name.or(baton).as_deref(), target)?;
            if let Some(task) = &card.task {
                // The card shows the conflicts that were last seen, so look for them afresh.
                conflicts::survey(&ctx, &task.project)?;
            }
            out.report(&CardView::new(&ctx, card), Exit::Ok)
        }
        Command::Run(args) => run(args, session, caller, out),
        Command::Release { reason, .. } => {
            let mut ctx = open(caller)?;
            let released = match project::current(&ctx)? {
                Some(project) => {
                    unlock::break_lock(&mut ctx, &project, reason.as_deref().map(Text::new))?
                }
                None => false,
            };
            out.report(&Released { released }, Exit::Ok)
        }
        Command::Retry { project } => {
            signals::catch_interrupts();
            retry::until_none_is_left(&mut open(caller)?, &project)?;
            Ok(Exit::Ok)
        }
        Command::Log { slug } => {
            out.report(&LandLog::new(&open(caller)?, slug.as_deref())?, Exit::Ok)
        }
    }
}

fn task_view(ctx: &Context, id: &TaskId) -> Result<TaskView> {
    Ok(TaskView::in_full(ctx, TaskStatus::of(ctx, ctx.task(id)?)))
}

fn run(
    args: RunArgs,
    session: Option<SessionId>,
    caller: Caller,
    out: &mut Output,
) -> Result<Exit> {
    let RunArgs { slug, all, batch, fix, dry_run, permits, breaks, reason, .. } = args;
    let reason = reason.as_deref().map(Text::new);
    let permit = match &reason {
        Some(reason) if !permits.is_empty() => Some(input::permit(&permits, reason.clone())?),
        _ => None,
    };
    let drain = LandOptions {
        name: slug,
        all,
        batch,
        permit,
        broken: reason.filter(|_| breaks),
        fix,
        session,
    };
    if dry_run {
        let ctx = open(caller)?;
        let Some(view) = rehearse::rehearse(&ctx, &drain)?.map(RehearsalView::from) else {
            return out.report(&LandQueue::new(&ctx)?, Exit::Ok);
        };
        return out.report(&view, if view.ok { Exit::Ok } else { Exit::Refused });
    }
    let (mut ctx, spinner) = open_for_work(caller)?;
    let results = drain::drain(&mut ctx, &drain)?;
    drop(spinner);
    let drained = Drained::new(&ctx, &results)?;
    match results.first() {
        _ if all => out.report(&drained, drained.exit),
        Some(result) => out.report(&task_view(&ctx, &result.task)?.asked_to_land(), drained.exit),
        None => out.report(&LandQueue::new(&ctx)?, Exit::Ok),
    }
}
