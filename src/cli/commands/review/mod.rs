//! The `review` command.
//!
//! On a terminal it is a `screen`, which shows a `document` of files, lines and comments. In the `event_loop`,
//! `keys` changes the screen, `draw` lays it out, and `marks` finds the syntax colours and the changed words of the lines in view.

mod document;
mod draw;
mod event_loop;
mod keys;
mod marks;
mod screen;

use serde::Serialize;

use screen::Choice;

use super::go;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BOLD, BUSY, Page, styled};
use crate::cli::ui::views::{CommentView, TaskView};
use crate::cli::ui::{terminal, words};
use crate::cli::{open, open_for_work};
use crate::commands::comments;
use crate::effects::diff::Span;
use crate::effects::task_status::TaskStatus;
use crate::error::{Exit, Result};
use crate::events::{CommentId, Scope, Slug, TaskId, TaskOptions};
use crate::platform::git::Oid;
use crate::projections::{CommentState, Task};
use crate::runtime::{Caller, Context, resolve};
use crate::workflows::driver::{self, Go};
use crate::workflows::{pull_requests, talk};

/// Read a task's work on a full screen, comment on its lines, and send the comments back
///
/// Press ? there for the keys. Without a terminal, or with --json, it lists the comments: yours, the
/// findings of --review, and those from a followed pull request.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog review coupon
  lanelog review coupon --send
  lanelog review coupon --dismiss 2")]
pub struct Args {
    /// The task
    #[arg(value_name = "TASK")]
    name: String,
    /// List the comments, even on a terminal
    #[arg(long, conflicts_with = "send")]
    list: bool,
    /// Hand the open comments to the worker, and wait as `go` does
    #[arg(long)]
    send: bool,
    /// Dismiss the comment with this number; may be repeated
    #[arg(long, value_name = "N")]
    dismiss: Vec<u32>,
    /// Leave the work that follows to the background
    #[arg(long)]
    pub bg: bool,
}

#[derive(Serialize)]
struct Listing {
    task: Slug,
    /// The work runs from `base` to `commit`.
    base: Oid,
    commit: Oid,
    comments: Vec<CommentView>,
}

impl Report for Listing {
    fn page(&self) -> Page {
        let task = &self.task;
        let open = self.comments.iter().filter(|it| it.state == CommentState::Open).count();
        let counts = format!("  {}, {open} open", words::count(self.comments.len(), "comment"));
        let mut page = Page::from(styled(BOLD, task).plain(counts));
        for comment in &self.comments {
            page.gap();
            page.append(comment.page());
        }
        page.gap();
        let next = match open {
            0 => format!("lanelog status {task}"),
            _ => format!("lanelog review {task} --send\nlanelog review {task} --dismiss N"),
        };
        page.labelled(BUSY, "next", &next);
        page
    }
}

/// A task, once its worker has had the comments.
#[derive(Serialize)]
struct Sent {
    #[serde(flatten)]
    task: TaskView,
    comments: Vec<CommentView>,
    #[serde(skip)]
    sent: Vec<CommentId>,
}

impl Report for Sent {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for comment in self.comments.iter().filter(|it| self.sent.contains(&it.id)) {
            page.append(comment.page());
            page.gap();
        }
        page.append(self.task.page());
        page
    }
}

pub fn review(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller.clone())?;
    let mut task = resolve::task(&ctx, &args.name)?;
    if args.send || !args.dismiss.is_empty() {
        task = resolve::own_open_task(&ctx, &args.name)?;
    }
    if task.work().landing.is_none() {
        comments::require_work(&task)?;
    }
    if !args.dismiss.is_empty() {
        let numbers: Vec<CommentId> = args.dismiss.iter().copied().map(CommentId).collect();
        ctx.record(|state, _| comments::dismiss(state, &task.id, &numbers))?;
    }
    if args.send {
        return send(&task.id, args.bg, caller, out);
    }
    if args.list || out.json || !args.dismiss.is_empty() || !terminal::is_available(&caller.env) {
        let task = ctx.task(&task.id)?;
        let span = Span::of(&ctx, &task)?;
        let comments = CommentView::all(&ctx, &task, &span)?;
        let listing = Listing { task: task.slug, base: span.base, commit: span.tip, comments };
        return out.report(&listing, Exit::Ok);
    }
    match event_loop::show(&mut ctx, &task.id)? {
        Choice::Quit => Ok(Exit::Ok),
        Choice::Send => send(&task.id, args.bg, caller, out),
        Choice::Land => land(&ctx, &task, args.bg, out),
    }
}

fn send(id: &TaskId, bg: bool, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let sent = ctx.task(id)?.work().comments.open().map(|comment| comment.id).collect();
    let is_driver = talk::send_comments(&mut ctx, id)?;
    if is_driver && bg {
        driver::detach(&mut ctx, id)?;
    } else if is_driver {
        driver::drive(&mut ctx, id)?;
    } else if !bg {
        pull_requests::wait_for_driver(&mut ctx, id)?;
    }
    drop(spinner);
    let task = ctx.task(id)?;
    // The work's branch may be gone, and the task is still worth showing.
    let span = Span::of(&ctx, &task).ok();
    let comments = span.map(|span| CommentView::all(&ctx, &task, &span)).transpose()?;
    let status = TaskStatus::of(&ctx, task);
    let exit = if bg || status.task.awaits_forge() { Exit::Ok } else { status.stage.exit() };
    let task = TaskView::in_full(&ctx, status);
    out.report(&Sent { task, comments: comments.unwrap_or_default(), sent }, exit)
}

/// Lands the work as it is. No worker is sent, since the user would not have seen its changes.
fn land(ctx: &Context, task: &Task, bg: bool, out: &mut Output) -> Result<Exit> {
    let caller = Caller { cwd: ctx.project(&task.project)?.root.clone(), ..ctx.caller.clone() };
    let request = Go {
        brief: None,
        name: Some(task.slug.clone()),
        base: None,
        gate: None,
        scope: Scope::default(),
        order: TaskOptions { land: true, failover: true, ..TaskOptions::default() },
    };
    go::run(&request, bg, caller, out)
}
