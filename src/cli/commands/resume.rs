//! The `resume` command.

use serde::Serialize;

use crate::cli::open_for_work;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BUSY, NOTE, Page, plain, styled};
use crate::cli::ui::views::JobView;
use crate::cli::ui::{input, words};
use crate::effects::job::Status;
use crate::error::{Code, Exit, Result};
use crate::events::{EndState, JobId};
use crate::platform::clock::Timestamp;
use crate::runtime::{Caller, resolve};
use crate::workflows::jobs::resume;

/// List lost jobs with the likely cause, and with --yes continue each once
///
/// A job carries on at its desk, in the engine's own conversation where that still exists.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog resume\n  lanelog resume --all-lost --since 48h --yes"
)]
pub struct Args {
    /// Jobs, or tasks for their latest job
    #[arg(value_name = "JOB", conflicts_with = "all_lost")]
    names: Vec<String>,
    /// Take every lost job
    #[arg(long)]
    all_lost: bool,
    /// Only those that began within this span, such as 48h, or since this date
    #[arg(long, value_name = "WHEN", value_parser = input::since)]
    since: Option<Timestamp>,
    /// Continue them; without this, it only lists them
    #[arg(long)]
    yes: bool,
}

#[derive(Serialize)]
struct Lost {
    #[serde(flatten)]
    job: JobView,
    cause: Option<String>,
    /// Why the job is not continued.
    skipped: Option<String>,
    resumed_as: Option<JobId>,
}

#[derive(Serialize)]
struct Resumed {
    jobs: Vec<Lost>,
    applied: bool,
}

impl Report for Resumed {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for Lost { job, cause, skipped, resumed_as } in &self.jobs {
            page.table("", vec![job.row()]);
            if let Some(cause) = cause {
                page.field("cause", plain(cause));
            }
            if let Some(why) = skipped {
                page.field("skipped", styled(NOTE, why));
            }
            if let Some(sequel) = resumed_as {
                page.field("resumed", plain(format!("as {sequel}")));
            }
        }
        if !self.applied && self.jobs.iter().any(|it| it.skipped.is_none()) {
            page.gap();
            page.labelled(
                BUSY,
                "next",
                "lanelog resume JOB --yes, or lanelog resume --all-lost --yes",
            );
        }
        if page.is_empty() { plain("No job is lost.").into() } else { page }
    }
}

pub fn resume(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    if args.yes && args.names.is_empty() && !args.all_lost {
        return Err(Code::Usage
            .because("--yes needs to be told which jobs")
            .hint("name them, or pass --all-lost"));
    }
    let (mut ctx, spinner) = open_for_work(caller)?;
    let chosen = match args.names.as_slice() {
        [] => resume::lost(&ctx, args.since)?,
        names => names
            .iter()
            .map(|name| Ok(Status::of(&ctx, resolve::own_job(&ctx, name)?)))
            .collect::<Result<_>>()?,
    };
    let mut jobs = Vec::new();
    let mut allowance = ctx.config.resume.max_batch.get();
    let mut refusal = None;
    for status in chosen {
        let is_lost = status.state.ended() == Some(EndState::Lost);
        let may_go_on = refusal.is_none() && allowance > 0;
        let mut skipped = if refusal.is_some() {
            Some("an earlier one was refused".to_owned())
        } else if allowance == 0 {
            Some("it is past `resume.max_batch`".to_owned())
        } else if !is_lost {
            Some(format!("it is {}, and not lost", words::spaced(status.state)))
        } else {
            resume::why_not_resumable(&ctx, &status.job)
        };
        if skipped.is_none() {
            allowance -= 1;
        }
        // A job that the user named is tried despite an objection, so that the command fails with it.
        let was_named = !args.names.is_empty();
        let mut resumed_as = None;
        if args.yes && may_go_on && (skipped.is_none() || was_named) {
            match resume::resume(&mut ctx, status.job.id()) {
                Ok(sequel) => resumed_as = Some(sequel),
                Err(error) => {
                    skipped = Some(error.to_string());
                    refusal = Some(error);
                }
            }
        }
        let cause = is_lost.then(|| status.likely_cause(&ctx));
        jobs.push(Lost { job: JobView::new(&ctx, status), cause, skipped, resumed_as });
    }
    drop(spinner);
    let resumed = Resumed { jobs, applied: args.yes };
    match refusal {
        Some(error) => {
            out.page(&resumed.page())?;
            Ok(out.fail_with(&error, serde_json::json!(resumed)))
        }
        None => out.report(&resumed, Exit::Ok),
    }
}
