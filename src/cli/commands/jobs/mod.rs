//! The `jobs` command.

mod archive;

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::views::JobView;
use crate::effects::job::Status;
use crate::error::{Exit, Result};
use crate::runtime::Caller;

/// List the unfinished jobs and the latest 20, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog jobs --all")]
pub struct Args {
    /// List every job that is not archived
    #[arg(long)]
    all: bool,
    /// List archived ones too
    #[arg(long)]
    archived: bool,
    #[command(subcommand)]
    command: Option<ListCommand>,
}

#[derive(clap::Subcommand)]
enum ListCommand {
    /// Move the logs of old, finished jobs to the archive; commands still find them by id
    #[command(after_help = "Example:\n  lanelog jobs archive --older-than 30 --apply")]
    Archive(archive::Args),
}

#[derive(Serialize)]
struct JobList {
    jobs: Vec<JobView>,
}

impl Report for JobList {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.table("", self.jobs.iter().map(JobView::row).collect());
        if page.is_empty() {
            plain("No jobs yet. Start one: lanelog go \"...\"").into()
        } else {
            page
        }
    }
}

pub fn list(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    if let Some(ListCommand::Archive(args)) = &args.command {
        return archive::archive(args, caller, out);
    }
    let ctx = open(caller)?;
    let history = ctx.history()?;
    let mut ids = history.latest_jobs((!args.all).then_some(20))?;
    // An unfinished job is listed however old it is.
    let older: Vec<_> =
        ctx.state().board.jobs.keys().rev().filter(|id| !ids.contains(id)).cloned().collect();
    ids.extend(older);
    let mut jobs = Vec::new();
    for id in &ids {
        let job = match ctx.state().board.job(id) {
            Some(live) => Some(live.clone()),
            None => history.job(id)?,
        };
        if let Some(job) = job
            && (args.archived || !job.archived)
        {
            jobs.push(JobView::new(&ctx, Status::of(&ctx, job)));
        }
    }
    out.report(&JobList { jobs }, Exit::Ok)
}
