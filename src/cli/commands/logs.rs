//! The `logs` command.

use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::cli::ui::page::{DIM, styled};
use crate::cli::ui::views::{self, ActivityView};
use crate::error::{Exit, Result};
use crate::runtime::{Caller, resolve};
use crate::workflows::jobs::follow;

/// Show what a worker said, ran and edited, or what a desk's command printed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog logs -f coupon")]
pub struct Args {
    /// A job, or a task for all of its jobs
    name: String,
    /// Keep printing new output until the job or task has finished
    #[arg(short, long)]
    follow: bool,
    /// Show only the last N entries
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    tail: Option<usize>,
}

pub fn logs(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let thing = resolve::task_or_job(&ctx, &args.name)?;
    if let Some(count) = args.tail {
        for (job, activity) in follow::last_entries(&ctx, &thing, count)? {
            out.item(&ActivityView::from(activity).of(&job))?;
        }
        return Ok(Exit::Ok);
    }
    follow::logs(&mut ctx, &thing, args.follow, &mut |shown| match shown {
        follow::Shown::Began(job) => out.page(&styled(DIM, format!("── job {}", job.id())).into()),
        follow::Shown::Did(job, activity) => out.item(&ActivityView::from(activity).of(job.id())),
        follow::Shown::Stands(status) => out.page(&views::job_ending(status).into()),
    })?;
    Ok(Exit::Ok)
}
