//! `log`, `why` and `blame`.

use super::output::{self, Output};
use super::page::plain;
use super::views::{Blame, EventView, Story};
use super::{input, open};
use crate::error::{Code, Exit, Result};
use crate::events::LaneName;
use crate::flows::audit::blame;
use crate::flows::resolve::{self, Thing};
use crate::flows::{Caller, Context};
use crate::platform::clock::Timestamp;
use crate::policy::schema;
use crate::projections::history::Filter;

/// Show the ledger's events, oldest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog log --task coupon --type gate\n  lanelog log --lane checkout --since 2d"
)]
pub struct LogArgs {
    /// Only those of this task and its jobs
    #[arg(long, value_name = "SLUG")]
    task: Option<String>,
    /// Only those of this job
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// Only those of the tasks that have worked in this lane
    #[arg(long)]
    lane: Option<LaneName>,
    /// Only those of this project, by its name or folder; `.` is the current one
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
    LogArgs { task, job, lane, project, types, since, until }: LogArgs,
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
        filter.types.iter().try_for_each(|name| require_type(name))?;
    }
    if !any && !out.json {
        output::to_stderr(
            &plain("No event matches. `lanelog log` with no filter shows them all.").into(),
        );
    }
    Ok(Exit::Ok)
}

/// Asked only when nothing matches, since a newer lanelog may have written types that this one lacks.
fn require_type(name: &str) -> Result<()> {
    let types = schema::event_types();
    let known =
        || types.iter().flat_map(|it| [it.as_str(), it.split('.').next().unwrap_or_default()]);
    if known().any(|it| it == name) {
        return Ok(());
    }
    let hint = schema::nearest(name, known())
        .map_or("lanelog config schema events".to_owned(), |near| {
            format!("did you mean `{near}`?")
        });
    Err(Code::Usage.because(format!("there is no event type `{name}`")).hint(hint))
}

/// Tell the story of a task, job or landing: the engine, the waits, the checks, and who landed it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog why coupon\n  lanelog why HEAD")]
pub struct WhyArgs {
    /// A task, desk or job; or a commit, for the task that landed it
    name: String,
}

pub fn why(WhyArgs { name }: &WhyArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let thing = match resolve::thing(&ctx, name) {
        Err(unknown) if unknown.code == Code::NotFound => {
            behind_commit(&ctx, name).unwrap_or(Err(unknown))
        }
        found => found,
    };
    out.report(&Story::new(&ctx, &thing?)?, Exit::Ok)
}

/// None if it is no commit.
fn behind_commit(ctx: &Context, name: &str) -> Option<Result<Thing>> {
    let origin = blame::blame(ctx, name).ok()?.pop().filter(|it| it.lines.is_none())?;
    let thing = origin
        .task
        .map(|task| Thing::Task(task.id))
        .or_else(|| Some(Thing::Job(origin.jobs.first()?.id().clone())));
    Some(thing.ok_or_else(|| {
        Code::NotFound
            .because(format!("no task in this ledger made `{name}`"))
            .hint("`git log` names its author")
    }))
}

/// Trace code back to its task, brief, engine, model and gate evidence, across any rebase
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog blame src/cart.rs:42\n  lanelog blame src/cart.rs\n  lanelog blame HEAD~2"
)]
pub struct BlameArgs {
    /// A file, one line of it, or a commit
    #[arg(value_name = "PATH[:LINE]|COMMIT")]
    what: String,
}

pub fn blame(args: &BlameArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    out.report(&Blame::new(&ctx, blame::blame(&ctx, &args.what)?), Exit::Ok)
}
