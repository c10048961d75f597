//! The `baton` command. `edits` has the flags that change a baton.

pub mod edits;

use std::path::PathBuf;

use serde::Serialize;

use edits::{Basics, Holds, Progress, Standing};

use crate::cli::ui::input::said;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::views::{self, BatonView};
use crate::cli::{enter, open};
use crate::commands::batons::Edit;
use crate::error::{Code, Exit, Result};
use crate::events::{Field, SessionId, Slug, SnapReason, TaskId};
use crate::projections::Task;
use crate::runtime::{Caller, Context, project, resolve};
use crate::tools::lead::baton;
use crate::tools::lead::sessions::Bound;
use crate::workflows::wip::Retry;

/// Keep a task's notes (its baton): goal, progress, decisions, acceptance, and whom it waits on
#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  lanelog baton new coupon --goal \"Price expired coupons right\""
)]
pub enum Command {
    /// Start a task that has no desk, in the current worktree
    #[command(
        after_help = "Example:\n  lanelog baton new coupon --goal \"Price expired coupons right\" --accept \"A1: make check passes\""
    )]
    New(NewArgs),
    /// Write on any task's baton; all of the flags take effect, or none
    #[command(after_help = "Examples:
  lanelog baton set coupon --done \"Found the cause\" --next \"Write the test\"
  lanelog baton set coupon --ask \"Refund the 2 orders?\" --record orders --count 2
  lanelog baton set coupon --waiting-on task:schema
  lanelog baton set coupon --state closed")]
    Set(Box<SetArgs>),
    /// Record the current branch, uncommitted files and usage; this does not count as progress
    #[command(after_help = "Example:\n  lanelog baton snap coupon --reason limit")]
    Snap {
        /// A task
        slug: String,
        /// Record that the work has moved to this worktree
        #[arg(long, value_name = "DIR")]
        cd: Option<PathBuf>,
        /// Why the snapshot is taken
        #[arg(long, default_value = "checkpoint")]
        reason: SnapReason,
    },
    /// Show a baton
    #[command(after_help = "Example:\n  lanelog baton show coupon")]
    Show {
        /// A task, open or closed
        slug: String,
        /// Show every note, each in full
        #[arg(long)]
        full: bool,
    },
    /// List the open batons of all projects
    #[command(after_help = "Example:\n  lanelog baton list")]
    List,
}

#[derive(clap::Args)]
pub struct NewArgs {
    /// A short name for the task
    slug: Slug,
    /// What the task is for
    #[arg(long, value_parser = said)]
    goal: String,
    /// The worktree that the work is in [default: the current one]
    #[arg(long, value_name = "DIR")]
    cd: Option<PathBuf>,
    /// Link this Claude Code or Codex session to the task, to track how full its context is
    #[arg(long)]
    session: Vec<SessionId>,
    #[command(flatten)]
    basics: Basics,
}

#[derive(clap::Args)]
pub struct SetArgs {
    /// A task
    slug: String,
    #[command(flatten)]
    basics: Basics,
    #[command(flatten)]
    progress: Progress,
    #[command(flatten)]
    standing: Standing,
    #[command(flatten)]
    holds: Holds,
}

pub fn baton(command: Command, caller: Caller, out: &mut Output) -> Result<Exit> {
    let cd = match &command {
        Command::New(NewArgs { cd, .. }) | Command::Snap { cd, .. } => cd.as_deref(),
        _ => None,
    };
    let mut ctx = open(enter(caller, cd)?)?;
    let changed = match command {
        Command::New(args) => new(&mut ctx, args)?,
        Command::Set(args) => set(&mut ctx, &args)?,
        Command::Snap { slug, cd, reason } => snap(&mut ctx, &slug, cd.is_some(), reason)?,
        Command::Show { slug, full } => {
            let task = resolve::task(&ctx, &slug)?;
            let task = if full { baton::uncapped(&ctx, task)? } else { task };
            return out.report(&BatonView::new(&ctx, &task, &Bound::find(&ctx)), Exit::Ok);
        }
        Command::List => return out.report(&List::new(&ctx), Exit::Ok),
    };
    out.report(&Changed(BatonView::new(&ctx, &ctx.task(&changed)?, &Bound::find(&ctx))), Exit::Ok)
}

pub(super) fn new(ctx: &mut Context, args: NewArgs) -> Result<TaskId> {
    let mut edits = vec![edits::note(Field::Goal, &args.goal)];
    for given in &args.session {
        edits.push(Edit::Bind(edits::session(ctx, given)?));
    }
    edits.extend(args.basics.edits(ctx, None)?);
    // If no writer slot is free, this command line is queued, to be run when one is.
    let mut words = vec![
        "baton".to_owned(),
        "new".to_owned(),
        args.slug.to_string(),
        format!("--goal={}", args.goal),
    ];
    words
        .extend(args.session.iter().map(|id| format!("--session={id}")).chain(args.basics.words()));
    baton::new(ctx, args.slug, edits, &Retry { folder: ctx.caller.cwd.clone(), args: words })
}

fn set(ctx: &mut Context, args: &SetArgs) -> Result<TaskId> {
    let SetArgs { slug, basics, progress, standing, holds } = args;
    let edits = [
        holds.edits()?,
        basics.edits(ctx, Some(holds))?,
        progress.edits(),
        standing.edits(ctx, basics)?,
    ]
    .concat();
    if edits.is_empty() {
        return Err(Code::Usage
            .because("no flag says what to change")
            .hint("lanelog baton set --help"));
    }
    baton::set(ctx, slug, edits)
}

/// Records a snapshot. `has_moved` says that `--cd` named the worktree that the context is in.
fn snap(ctx: &mut Context, name: &str, has_moved: bool, reason: SnapReason) -> Result<TaskId> {
    let task = resolve::open_task(ctx, name)?;
    if has_moved {
        let located = ctx.located()?;
        let is_elsewhere = task.worktree().is_some_and(|own| own != located.top());
        if is_elsewhere || project::known(ctx, &located.repo).as_ref() != Some(&task.project) {
            let error = Code::Usage.because(format!(
                "{} cannot move to {}",
                task.slug,
                located.top().display()
            ));
            return Err(error.hint("--cd works only for a task without a desk, and only with a worktree of the same repository"));
        }
        if task.workplace() != located.checkout {
            baton::set(ctx, name, Vec::from_iter(baton::place(ctx, &located)))?;
        }
    }
    baton::snap(ctx, &ctx.task(&task.id)?, reason)?;
    Ok(task.id)
}

/// A baton after a change. Its JSON is the whole baton, but its text is only a receipt.
#[derive(Serialize)]
struct Changed(BatonView);

impl Report for Changed {
    fn page(&self) -> Page {
        self.0.receipt()
    }
}

#[derive(Serialize)]
struct List {
    batons: Vec<BatonView>,
}

impl List {
    fn new(ctx: &Context) -> Self {
        let bound = Bound::find(ctx);
        let view = |task: &Task| BatonView::new(ctx, task, &bound);
        Self { batons: views::by_age(&ctx.state().board).into_iter().map(view).collect() }
    }
}

impl Report for List {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.table("", self.batons.iter().map(BatonView::row).collect());
        if page.is_empty() {
            plain("No open batons. Start one: lanelog baton new NAME --goal \"...\"").into()
        } else {
            page
        }
    }
}
