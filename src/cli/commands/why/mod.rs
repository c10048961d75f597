//! The `why` command.

mod view;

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
    let thing = match resolve::task_or_job(&ctx, name) {
        Err(unknown) if unknown.code == Code::NotFound => {
            behind_commit(&ctx, name)?.ok_or(unknown)?
        }
        found => found?,
    };
    out.report(&Timeline::new(&ctx, &thing)?, Exit::Ok)
}

/// Returns the task or job that made a commit, or None if `name` is not a commit.
fn behind_commit(ctx: &Context, name: &str) -> Result<Option<TaskOrJob>> {
    let origin = blame::blame(ctx, name).ok().and_then(|mut origins| origins.pop());
    // `blame` also takes a file's name, and then its answer is about lines.
    let Some(origin) = origin.filter(|origin| origin.lines.is_none()) else { return Ok(None) };
    if let Some(task) = origin.task {
        return Ok(Some(TaskOrJob::Task(task.id)));
    }
    match origin.jobs.first() {
        Some(job) => Ok(Some(TaskOrJob::Job(job.id().clone()))),
        None => Err(Code::NotFound
            .because(format!("no task in this ledger made `{name}`"))
            .hint("lanelog did not make that commit; `git log` names its author")),
    }
}
