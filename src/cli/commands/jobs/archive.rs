//! The `jobs archive` command.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BUSY, DIM, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::error::{Exit, Result};
use crate::events::JobId;
use crate::platform::clock::Timestamp;
use crate::runtime::Caller;
use crate::workflows::jobs::archive::{self, Archive};

#[derive(clap::Args)]
pub struct Args {
    /// Archive jobs that ended more than this many days ago [default: `jobs.archive_after_days`]
    #[arg(long, value_name = "DAYS", value_parser = days)]
    older_than: Option<f64>,
    /// Also archive jobs whose result nobody has read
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
    /// Why the job is kept, if it is.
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

impl Report for Archived {
    fn page(&self) -> Page {
        let count = words::count(self.candidates.len(), "job");
        let verb = if self.applied { "archived" } else { "would archive" };
        let mut page = Page::from(plain(format!("{verb} {count}")));
        let row = |it: &Candidate| {
            vec![plain(&it.job), styled(DIM, it.ended_at.map(words::ago).unwrap_or_default())]
        };
        page.table("  ", self.candidates.iter().map(row).collect());
        let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
        for reason in self.skipped.iter().filter_map(|job| job.reason) {
            *reasons.entry(reason).or_default() += 1;
        }
        page.section(
            "Kept",
            reasons.into_iter().map(|(reason, count)| vec![plain(count), plain(reason)]).collect(),
        );
        match &self.blocked {
            Some(why) => page.labelled(NOTE, "note", why),
            None if !self.applied && !self.candidates.is_empty() => page.labelled(
                BUSY,
                "next",
                "run it again with --apply, which moves their logs and deletes nothing",
            ),
            None => {}
        }
        page
    }
}

pub fn archive(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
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
            blocked: found.blocked.map(|error| error.to_string()),
        },
        Exit::Ok,
    )
}
