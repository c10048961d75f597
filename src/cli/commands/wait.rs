//! The `wait` command.

use std::time::Duration;

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::input;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::Page;
use crate::cli::ui::views::TaskOrJobView;
use crate::error::{Exit, Result};
use crate::platform::clock::Deadline;
use crate::runtime::Caller;
use crate::runtime::resolve::{self, TaskOrJob};
use crate::workflows::wait;

/// Wait until tasks or jobs in the background have finished
///
/// The exit code is the highest of theirs, or 4 if the timeout passes first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog wait coupon delivery --any --timeout 600")]
pub struct Args {
    /// Tasks, desks or jobs
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// Return as soon as one of them has finished
    #[arg(long)]
    any: bool,
    /// Give up waiting after this long; the work carries on
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    timeout: Option<Duration>,
}

/// The JSON has the fields of the task or job that decided the exit code, and then a list of all.
#[derive(Serialize)]
struct Awaited {
    #[serde(flatten)]
    deciding: Option<TaskOrJobView>,
    waited: Vec<TaskOrJobView>,
    timed_out: bool,
}

impl Report for Awaited {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for view in &self.waited {
            page.gap();
            page.append(view.page());
        }
        page
    }
}

pub fn wait(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let things: Vec<TaskOrJob> =
        args.names.iter().map(|name| resolve::task_or_job(&ctx, name)).collect::<Result<_>>()?;
    let deadline = args.timeout.map_or(Deadline::NEVER, Deadline::after);
    let seen = wait::wait(&mut ctx, &things, args.any, deadline)?;
    // With --any, a finished one decides the exit code. Without it, an unfinished one does.
    // Among equals, the first that was named decides.
    let deciding = (0..seen.len())
        .rev()
        .max_by_key(|&index| (seen[index].is_over() == args.any, seen[index].exit()));
    let exit = deciding.map_or(Exit::Ok, |index| seen[index].exit());
    let timed_out = deciding.is_some_and(|index| !seen[index].is_over());
    let waited: Vec<TaskOrJobView> =
        seen.into_iter().map(|waited| TaskOrJobView::new(&ctx, waited)).collect();
    let deciding = deciding.map(|index| waited[index].clone());
    out.report(&Awaited { deciding, waited, timed_out }, exit)
}
