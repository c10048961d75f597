//! `spawn`, and the commands for a desk: `open`, `exec`, `restart`, `cleanup` and `restore`.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::Serialize;

use super::input::{self, ScopeArgs};
use super::output::{Output, Report};
use super::page::{BOLD, BUSY, DIM, Page, plain, styled};
use super::views::TaskView;
use super::{open, open_for_work};
use crate::error::{Code, Exit, Result};
use crate::events::{DeskId, Slug, TaskId};
use crate::flows::desk::{self, Spawn, Unsaved};
use crate::flows::go::TaskStatus;
use crate::flows::{Caller, Context, resolve};
use crate::platform::child;
use crate::platform::git::Branch;
use crate::policy::brief::Brief;
use crate::projections::Task;

/// Make a desk for you, or for an agent that you start yourself
///
/// It gets a worktree, a branch, a lane, a seat, ports, an environment and its dependencies, or
/// else nothing at all.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog spawn --name coupon --lane checkout --task \"Fix the expired-coupon price\" --open
  lanelog spawn --name preview --lane search --command \"npm run dev\"")]
pub struct SpawnArgs {
    /// The desk's name [default: from the task]
    #[arg(long, value_name = "SLUG")]
    name: Option<Slug>,
    /// What is to be done there
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: Option<OsString>,
    /// Take the task, lane and seat from this ticket
    #[arg(long, value_name = "N")]
    ticket: Option<u64>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Start the desk here [default: the target branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Run this through `sh -c` there, in the background
    #[arg(long, value_parser = shell_line)]
    command: Option<String>,
    /// Open the desk in the editor
    #[arg(long)]
    open: bool,
    /// Go past `defaults.max_agents`, a retired lane, or a seat of another role
    #[arg(long)]
    force: bool,
}

fn shell_line(text: &str) -> std::result::Result<String, &'static str> {
    if text.trim().is_empty() { Err("expected a command") } else { Ok(text.to_owned()) }
}

pub fn spawn(args: SpawnArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let task = args.task.map(|text| Brief::parse(text.into_encoded_bytes())).transpose();
    let task = task.map_err(|error| error.hint("give --task a sentence, or leave it out"))?;
    let (name, task, scope) =
        input::with_ticket(&caller, args.ticket, (args.name, task, args.scope.into()))?;
    let request =
        Spawn { name, task, scope, base: args.base, command: args.command, force: args.force };
    let (mut ctx, spinner) = open_for_work(caller)?;
    let id = desk::spawn(&mut ctx, &request)?;
    drop(spinner);
    let exit = show(&ctx, &id, out)?;
    // The desk is made, whatever becomes of the editor.
    if let Some(Err(error)) = args.open.then(|| run_editor(&ctx, &ctx.task(&id)?, out)) {
        super::output::warn(&format!("{error}\n{}", error.hint.clone().unwrap_or_default()));
    }
    Ok(exit)
}

fn show(ctx: &Context, id: &TaskId, out: &mut Output) -> Result<Exit> {
    out.report(&TaskView::new(ctx, TaskStatus::of(ctx, ctx.task(id)?)).for_desk(), Exit::Ok)
}

/// Open a desk in your editor
///
/// The editor is `editor.command` in the project's config.yaml, and `code` by default.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog open coupon")]
pub struct OpenArgs {
    /// A task or desk
    name: String,
}

pub fn open_editor(args: &OpenArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let task = resolve::open_task(&ctx, &args.name)?;
    run_editor(&ctx, &task, out)?;
    if out.json { show(&ctx, &task.id, out) } else { Ok(Exit::Ok) }
}

/// It has the terminal, and is waited for, since it may be one like vim.
fn run_editor(ctx: &Context, task: &Task, out: &Output) -> Result<()> {
    let mut editor = desk::editor(ctx, task)?;
    if out.json {
        editor.stdout(std::io::stderr());
    }
    match editor.stdin(std::process::Stdio::inherit()).status() {
        Ok(status) if status.success() => Ok(()),
        failed => {
            let why = failed.map_or_else(|why| why.to_string(), |status| status.to_string());
            Err(Code::SetupFailed
                .because(format!("the editor failed ({why})"))
                .hint("check `editor` in the project's config.yaml"))
        }
    }
}

/// Run a command at a desk, with the desk's ports and variables
///
/// The output and the exit code are the command's own.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog exec coupon -- npm test")]
pub struct ExecArgs {
    /// A task or desk
    name: String,
    /// The program and its arguments; no shell sees them
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn exec(args: &ExecArgs, caller: Caller) -> Result<Exit> {
    let ctx = open(caller)?;
    let task = resolve::open_task(&ctx, &args.name)?;
    let (program, rest) =
        args.command.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
    let why = child::hand_over(desk::enter(&ctx, &task, program, rest)?);
    Err(Code::NoProgram
        .because(format!("cannot run `{program}`: {why}"))
        .hint("check its name; for a line of shell, use: sh -c '...'"))
}

/// Stop a desk's command, and run it again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog restart preview")]
pub struct RestartArgs {
    /// A task or desk
    name: String,
    /// Run this from now on
    #[arg(long, value_parser = shell_line)]
    command: Option<String>,
}

pub fn restart(args: &RestartArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let id = resolve::open_task(&ctx, &args.name)?.id;
    desk::restart(&mut ctx, &id, args.command.as_deref())?;
    drop(spinner);
    show(&ctx, &id, out)
}

/// Take a task off the board and remove its desk, unless that would lose work
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog cleanup coupon\n  lanelog cleanup coupon --force")]
pub struct CleanupArgs {
    /// A task or desk
    name: String,
    /// Stop what runs there, and save its commits, edits and env files for `restore` first
    #[arg(long)]
    force: bool,
}

#[derive(Serialize)]
struct Cleaned {
    task: Slug,
    /// The desk's folder, if there was one.
    removed: Option<PathBuf>,
    /// The ref that holds its work.
    saved: Option<String>,
    branch_kept: Option<Branch>,
    notes: Vec<String>,
}

impl Report for Cleaned {
    fn page(&self) -> Page {
        let removed =
            self.removed.as_ref().map(|path| format!(", and {} is removed", path.display()));
        let mut page = Page::from(
            styled(BOLD, &self.task).plain(" is off the board").plain(removed.unwrap_or_default()),
        );
        self.notes.iter().for_each(|note| page.text("  ", note));
        if self.saved.is_some() {
            page.gap();
            page.labelled(BUSY, "undo", &format!("lanelog restore {}", self.task));
        }
        page
    }
}

pub fn cleanup(args: &CleanupArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let task = resolve::own_task(&ctx, &args.name)?;
    let removed = desk::clean_up(
        &mut ctx,
        &task.id,
        if args.force { Unsaved::Save } else { Unsaved::Refuse },
    )?;
    drop(spinner);
    let cleaned = Cleaned {
        notes: removed.notes(),
        branch_kept: removed.branch_kept.and(task.branch().cloned()),
        task: task.slug,
        removed: removed.worktree,
        saved: removed.saved.map(|saved| saved.reference),
    };
    out.report(&cleaned, Exit::Ok)
}

/// Bring back a desk that was removed, with its commits, edits and env files
///
/// It gets a new id and new ports. With no name, this lists the desks that are saved.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog restore\n  lanelog restore coupon")]
pub struct RestoreArgs {
    /// The task's name, or the desk's old id
    #[arg(value_name = "DESK")]
    desk: Option<String>,
    /// Bring it back under another name
    #[arg(long, value_name = "SLUG", requires = "desk")]
    name: Option<Slug>,
}

#[derive(Serialize)]
struct SavedDesks {
    saved: Vec<SavedDesk>,
}

#[derive(Serialize)]
struct SavedDesk {
    name: Slug,
    id: DeskId,
    r#ref: String,
}

impl Report for SavedDesks {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for desk in &self.saved {
            page.line(
                plain(desk.id)
                    .plain("  ")
                    .styled(BOLD, &desk.name)
                    .styled(DIM, format!("  {}", desk.r#ref)),
            );
        }
        if page.is_empty() { plain("No desk of this repository is saved.").into() } else { page }
    }
}

pub fn restore(args: RestoreArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let Some(name) = &args.desk else {
        let saved = desk::restorable(&open(caller)?)?.into_iter();
        let saved = saved.map(|(name, id, r#ref)| SavedDesk { name, id, r#ref }).collect();
        return out.report(&SavedDesks { saved }, Exit::Ok);
    };
    let (mut ctx, spinner) = open_for_work(caller)?;
    let id = desk::restore(&mut ctx, name, args.name)?;
    drop(spinner);
    show(&ctx, &id, out)
}
