//! The `why` command.

pub mod view;

use view::Timeline;

use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::error::{Code, Exit, Result};
use crate::runtime::resolve::{self, TaskOrJob};
use crate::runtime::{Caller, Context};
use crate::tools::audit::blame;

/// Show what happened to a task, step by step: who worked on it, what was checked, and who landed it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog why coupon\n  lanelog why HEAD")]
pub struct Args {
    /// A task, desk or job; or a commit, for the task that landed it
    name: String,
}

pub fn why(Args { name }: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let thing = match resolve::thing(&ctx, name) {
        Err(unknown) if unknown.code == Code::NotFound => {
            behind_commit(&ctx, name).unwrap_or(Err(unknown))
        }
        found => found,
    };
    out.report(&Timeline::new(&ctx, &thing?)?, Exit::Ok)
}

/// None if it is no commit.
fn behind_commit(ctx: &Context, name: &str) -> Option<Result<TaskOrJob>> {
    let origin = blame::blame(ctx, name).ok()?.pop().filter(|it| it.lines.is_none())?;
    let thing = origin
        .task
        .map(|task| TaskOrJob::Task(task.id))
        .or_else(|| Some(TaskOrJob::Job(origin.jobs.first()?.id().clone())));
    Some(thing.ok_or_else(|| {
        Code::NotFound
            .because(format!("no task in this ledger made `{name}`"))
            .hint("lanelog did not make that commit; `git log` names its author")
    }))
}
