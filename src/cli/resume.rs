//! `resume`, and `jobs archive`: what is done with jobs after their end.

use serde::Serialize;

use super::output::{Output, Report};
use super::page::{BUSY, DIM, NOTE, Page, plain, styled};
use super::views::JobView;
use super::{input, open, open_for_work, words};
use crate::error::{Code, Exit, Result};
use crate::events::{EndState, JobId};
use crate::flows::job::archive::{self, Archive};
use crate::flows::job::{Status, resume};
use crate::flows::{Caller, resolve};
use crate::platform::clock::Timestamp;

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
    /// Why it is passed over.
    skipped: Option<String>,
    resumed_as: Option<JobId>,
}

#[derive(Serialize)]
struct Resumed {
    jobs: Vec<Lost>,
    applied: bool,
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
            .map(|name| Ok(Status::of(&ctx, resolve::job(&ctx, name)?)))
            .collect::<Result<_>>()?,
    };
    let (mut jobs, mut left, mut refusal) = (Vec::new(), ctx.config.resume.max_batch.get(), None);
    for status in chosen {
        let is_lost = status.state.ended() == Some(EndState::Lost);
        let mut skipped = match () {
            () if refusal.is_some() => Some("an earlier one was refused".to_owned()),
            () if left == 0 => Some("it is past `resume.max_batch`".to_owned()),
            () if !is_lost => Some(format!("it is {}, and not lost", words::spaced(status.state))),
            () => resume::objection(&ctx, &status.job),
        };
        // One that was named is refused aloud.
        let is_tried = args.yes
            && (skipped.is_none() || (!args.names.is_empty() && refusal.is_none() && left > 0));
        left -= u32::from(skipped.is_none());
        let resumed_as = is_tried
            .then(|| resume::resume(&mut ctx, status.job.id()))
            .transpose()
            .unwrap_or_else(|error| {
                (skipped, refusal) = (Some(error.message.clone()), Some(error));
                None
            });
        let cause = is_lost.then(|| status.likely_cause(&ctx));
        jobs.push(Lost { job: JobView::new(&ctx, status), cause, skipped, resumed_as });
    }
    drop(spinner);
    let resumed = Resumed { jobs, applied: args.yes };
    match refusal {
        Some(error) => {
            out.page(&resumed.page()).map(|()| out.fail_with(&error, serde_json::json!(resumed)))
        }
        None => out.report(&resumed, Exit::Ok),
    }
}

impl Report for Resumed {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for Lost { job, cause, skipped, resumed_as } in &self.jobs {
            page.table("", vec![job.row()]);
            cause.iter().for_each(|cause| page.field("cause", plain(cause)));
            skipped.iter().for_each(|why| page.field("skipped", styled(NOTE, why)));
            resumed_as.iter().for_each(|new| page.field("resumed", plain(format!("as {new}"))));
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

#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// Take jobs that ended more than this long ago [default: `jobs.archive_after_days`]
    #[arg(long, value_name = "DAYS", value_parser = days)]
    older_than: Option<f64>,
    /// Also those whose result nobody has read
    #[arg(long)]
    include_unread: bool,
    /// Move them; without this, it only says what it would do
    #[arg(long)]
    apply: bool,
}

fn days(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|days: &f64| days.is_finite() && *days >= 0.0)
        .ok_or("expected a number of days")
}

#[derive(Serialize)]
struct Candidate {
    job: JobId,
    ended_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

#[derive(Serialize)]
struct Archived {
    applied: bool,
    candidates: Vec<Candidate>,
    skipped: Vec<Candidate>,
    blocked: Option<String>,
}

pub fn archive(args: &ArchiveArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let older_than_days = args.older_than.unwrap_or(ctx.config.jobs.archive_after_days);
    let found = archive::archive(
        &mut ctx,
        &Archive { older_than_days, include_unread: args.include_unread, apply: args.apply },
    )?;
    let all = found.jobs.into_iter().map(|(job, reason)| Candidate {
        ended_at: job.ending.map(|it| it.at),
        job: job.queued.job,
        reason,
    });
    let (candidates, skipped) = all.partition(|it| it.reason.is_none());
    out.report(
        &Archived {
            applied: args.apply,
            candidates,
            skipped,
            blocked: found.blocked.map(|error| error.message),
        },
        Exit::Ok,
    )
}

impl Report for Archived {
    fn page(&self) -> Page {
        let count = words::count(self.candidates.len(), "job");
        let mut page = Page::from(plain(if self.applied {
            format!("archived {count}")
        } else {
            format!("would archive {count}")
        }));
        let row = |it: &Candidate| {
            vec![plain(&it.job), styled(DIM, it.ended_at.map(words::ago).unwrap_or_default())]
        };
        page.table("  ", self.candidates.iter().map(row).collect());
        let mut reasons = std::collections::BTreeMap::<_, usize>::new();
        self.skipped
            .iter()
            .filter_map(|it| it.reason)
            .for_each(|reason| *reasons.entry(reason).or_default() += 1);
        page.section(
            "Kept",
            reasons.into_iter().map(|(reason, count)| vec![plain(count), plain(reason)]).collect(),
        );
        match &self.blocked {
            Some(why) => page.labelled(NOTE, "note", why),
            None if !self.applied && !self.candidates.is_empty() => {
                page.labelled(BUSY, "next", "the same with --apply; no evidence is deleted")
            }
            None => {}
        }
        page
    }
}
