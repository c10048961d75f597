//! The `compare` command, and the start of a contest for `go` and `run`.

use std::time::Duration;

use crate::cli::ui::input;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::views::{Comparison, Discards, Plan, TaskView};
use crate::cli::{open, open_for_work};
use crate::effects::task_status::TaskStatus;
use crate::error::{Code, Exit, Result};
use crate::platform::clock::Deadline;
use crate::platform::signals;
use crate::projections::Task;
use crate::runtime::resolve::{self, TaskOrJob};
use crate::runtime::{Caller, Context, Progress};
use crate::workflows::contest::{self, BestOf};
use crate::workflows::{driver, stop, wait};

/// Lay the contestants of a best-of run side by side, or pick one
///
/// Exits 4 while a contestant is at work.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog compare coupon --wait --test\n  lanelog compare coupon --pick codex"
)]
pub struct Args {
    /// The run's name, or one of its jobs [default: that of --pick]
    #[arg(required_unless_present = "pick")]
    group: Option<String>,
    /// Wait for every contestant first
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long
    #[arg(long, value_name = "SECONDS", requires = "wait", value_parser = input::seconds)]
    timeout: Option<Duration>,
    /// Run the project's `test` command, or else its gate, on each one's work
    #[arg(long)]
    test: bool,
    /// Take this contestant or job forward under the run's name; the others are saved and cleared
    #[arg(long, value_name = "JOB", conflicts_with_all = ["discard", "test"])]
    pick: Option<String>,
    /// Clear the desks of those that changed nothing
    #[arg(long, conflicts_with = "test")]
    discard: bool,
    /// Do discard them; without this, it only says what it would do
    #[arg(long, requires = "discard")]
    yes: bool,
    /// Print Markdown
    #[arg(long, conflicts_with_all = ["json", "pick", "discard"])]
    md: bool,
}

pub fn compare(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller.clone())?;
    let name = args.group.as_deref().or(args.pick.as_deref()).unwrap_or_default();
    let id = contest::find(&ctx, name)?.id;
    if args.discard || args.pick.is_some() {
        resolve::require_in_this_project(&ctx, &resolve::task(&ctx, name)?, name)?;
    }
    if args.wait {
        let deadline = args.timeout.map_or(Deadline::NEVER, Deadline::after);
        wait::wait(&mut ctx, &[TaskOrJob::Task(id.clone())], false, deadline)?;
    }
    if args.discard {
        let contest = ctx.task(&id)?;
        return discard(&mut ctx, &contest, false, args.yes, out);
    }
    if !args.test && args.pick.is_none() {
        return show(&ctx, &ctx.task(&id)?, args.md, out);
    }
    let (mut ctx, spinner) = open_for_work(caller)?;
    let contest = ctx.task(&id)?;
    if let Some(name) = &args.pick
        && let Some(winner) = contest::pick(&mut ctx, &contest, name)?
    {
        driver::drive(&mut ctx, &winner)?;
        drop(spinner);
        let status = TaskStatus::of(&ctx, ctx.task(&winner)?);
        let exit = status.stage.exit();
        return out.report(&TaskView::in_full(&ctx, status), exit);
    }
    if args.test && !contest::test(&mut ctx, &contest)? {
        return Err(Code::BadConfig
            .because("there is no command to test with")
            .hint("lanelog config set test \"make check\""));
    }
    drop(spinner);
    show(&ctx, &ctx.task(&id)?, args.md, out)
}

fn show(ctx: &Context, contest: &Task, markdown: bool, out: &mut Output) -> Result<Exit> {
    let comparison = Comparison::new(ctx, contest, contest::compare(ctx, contest)?);
    let exit = if comparison.finished { Exit::Ok } else { Exit::Pending };
    if markdown {
        out.page(&comparison.page().into_markdown())?;
        return Ok(exit);
    }
    out.report(&comparison, exit)
}

pub fn discard(
    ctx: &mut Context,
    contest: &Task,
    all: bool,
    apply: bool,
    out: &mut Output,
) -> Result<Exit> {
    out.report(&Discards::new(contest::discard(ctx, contest, all, apply)?, apply), Exit::Ok)
}

/// How long the command that starts a contest stays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// The command only shows what it would start.
    Planned,
    Queued,
    /// The command stays until every contestant has finished and been tested.
    Compared,
}

pub fn start(best_of: &BestOf, until: Until, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    if until == Until::Planned {
        let planned = contest::plan(&ctx, best_of)?;
        drop(spinner);
        return out.report(&Plan::new(&ctx, &planned), Exit::Ok);
    }
    let id = contest::start(&mut ctx, best_of)?;
    if until == Until::Compared {
        ctx.tell(Progress::Stage("the contestants are at work".to_owned()));
        wait::wait(&mut ctx, &[TaskOrJob::Task(id.clone())], false, Deadline::NEVER)?;
        let contest = ctx.task(&id)?;
        if signals::interrupted() {
            stop::stop(&mut ctx, &TaskOrJob::Task(id.clone()))?;
        } else {
            contest::test(&mut ctx, &contest)?;
        }
    }
    drop(spinner);
    let contest = ctx.task(&id)?;
    let comparison = Comparison::new(&ctx, &contest, contest::compare(&ctx, &contest)?);
    let exit =
        if until == Until::Queued { Exit::Ok } else { TaskStatus::of(&ctx, contest).stage.exit() };
    out.report(&comparison, exit)
}
