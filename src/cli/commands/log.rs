//! The `log` command.

use crate::cli::open;
use crate::cli::ui::input;
use crate::cli::ui::output::{self, Output};
use crate::cli::ui::page::plain;
use crate::cli::ui::views::EventView;
use crate::error::{Code, Exit, Result};
use crate::events::LaneName;
use crate::platform::clock::Timestamp;
use crate::policy::{schema, spelling};
use crate::projections::history::Filter;
use crate::runtime::{Caller, resolve};

/// Show the ledger's events, oldest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog log --task coupon --type gate\n  lanelog log --lane checkout --since 2d"
)]
pub struct Args {
    /// Only the events of this task and its jobs
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
    /// Only the events of this job
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// Only the events of tasks that have worked in this lane
    #[arg(long)]
    lane: Option<LaneName>,
    /// Only the events of this project, by its name or folder; `.` is the current one
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Only this type (`job.ended`) or family (`job`); may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// From this long ago (90m, 7d), or this date or time
    #[arg(long, value_name = "WHEN", value_parser = input::since)]
    since: Option<Timestamp>,
    /// Up to this long ago, or this date or time
    #[arg(long, value_name = "WHEN", value_parser = input::since)]
    until: Option<Timestamp>,
}

pub fn log(
    Args { task, job, lane, project, types, since, until }: Args,
    caller: Caller,
    out: &mut Output,
) -> Result<Exit> {
    let ctx = open(caller)?;
    let filter = Filter {
        task: task.map(|name| resolve::task(&ctx, &name)).transpose()?.map(|task| task.id),
        job: job.map(|name| resolve::job(&ctx, &name)).transpose()?.map(|job| job.queued.job),
        project: project.map(|name| resolve::project(&ctx, &name)).transpose()?,
        lane,
        types,
        since,
        until,
        ..Filter::default()
    };
    let mut any = false;
    ctx.history()?.events(&filter, &mut |logged| {
        any = true;
        out.item(&EventView::from(logged))
    })?;
    if !any {
        // A newer lanelog may have written types that this one lacks, so a type is questioned
        // only when nothing matches.
        for name in &filter.types {
            require_type(name)?;
        }
    }
    if !any && !out.json {
        output::to_stderr(
            &plain("No event matches. `lanelog log` with no filter shows them all.").into(),
        );
    }
    Ok(Exit::Ok)
}

/// Fails, with the nearest spelling, unless `name` is an event type or a family of them.
fn require_type(name: &str) -> Result<()> {
    let types = schema::event_types();
    let known =
        || types.iter().flat_map(|it| [it.as_str(), it.split('.').next().unwrap_or_default()]);
    if known().any(|it| it == name) {
        return Ok(());
    }
    let hint = spelling::nearest(name, known())
        .map_or("lanelog config schema events".to_owned(), |near| {
            format!("did you mean `{near}`?")
        });
    Err(Code::Usage.because(format!("there is no event type `{name}`")).hint(hint))
}
