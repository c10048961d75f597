//! The lower pane: the log, diff, land card or status of what is selected.

use std::collections::BTreeMap;

use crate::cli::output::Report;
use crate::cli::page::{BOLD, DIM, Line, NOTE, Page, plain, styled};
use crate::cli::views::{self, ActivityView, CardView, Changes, Subject, ThingView};
use crate::error::Result;
use crate::events::JobId;
use crate::flows::job::Status;
use crate::flows::job::follow::Tail;
use crate::flows::land::Card;
use crate::flows::lanes::validate;
use crate::flows::resolve::{self, Thing};
use crate::flows::wait::Waited;
use crate::flows::{self, Context};
use crate::policy::argv::quote;

const PATCH_BYTES: usize = 256 << 10;
const LATEST_JOBS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Log,
    Diff,
    Card,
    Status,
}

impl Tab {
    pub const ALL: [(Self, &str); 4] =
        [(Self::Log, "log"), (Self::Diff, "diff"), (Self::Card, "card"), (Self::Status, "status")];

    pub fn turned(self, by: usize) -> Self {
        Self::ALL[(self as usize + by) % Self::ALL.len()].0
    }
}

#[derive(Default)]
pub struct Detail {
    pub lines: Vec<Line>,
    /// The first row shown. None is where the tab opens: a log at its end, and the rest at the start.
    pub scroll: Option<usize>,
    /// Where the last drawing began, and how many rows it had room for.
    pub drawn: (usize, usize),
    showing: Option<(Subject, Tab)>,
    /// The seq that it was made at, unless one of `jobs` has done something since.
    made_at: Option<u64>,
    jobs: Vec<JobId>,
}

type Tails = BTreeMap<JobId, Tail>;

impl Detail {
    /// Whether its end matters most.
    pub fn is_log(&self) -> bool {
        let is_log = |(subject, tab): &(Subject, Tab)| {
            *tab == Tab::Log && (subject.item.is_some() || !self.jobs.is_empty())
        };
        self.showing.as_ref().is_some_and(is_log)
    }

    pub fn note_work_by(&mut self, job: &JobId) {
        self.made_at = self.made_at.filter(|_| !self.jobs.contains(job));
    }

    /// It asks git only when something has changed.
    pub fn fill(&mut self, ctx: &Context, wanted: Option<(Subject, Tab)>, tails: &Tails) {
        if self.showing != wanted {
            *self = Self { showing: wanted.clone(), ..Self::default() };
        }
        let Some((subject, tab)) = wanted else { return };
        if self.made_at.replace(ctx.store.seq()) == Some(ctx.store.seq()) {
            return;
        }
        let mut page = self.page(ctx, &subject.name, tab, tails).unwrap_or_else(|error| {
            let mut page = Page::default();
            page.text("", &error.message);
            page
        });
        if let Some((item, text)) = subject.item.filter(|_| tab == Tab::Log) {
            page.gap();
            page.line(styled(NOTE.bold(), item).plain("  ").styled(BOLD, text));
        }
        self.lines = page.into_lines();
    }

    fn page(&mut self, ctx: &Context, name: &str, tab: Tab, tails: &Tails) -> Result<Page> {
        let thing = resolve::thing(ctx, name)?;
        self.jobs = match &thing {
            Thing::Job(job) => vec![job.clone()],
            Thing::Task(task) => ctx.task(task)?.jobs,
        };
        let status = || Ok(ThingView::named(ctx, name, Waited::look_at(ctx, &thing)?).page());
        match tab {
            Tab::Log if !self.jobs.is_empty() => log(ctx, &self.jobs, tails),
            Tab::Diff => diff(ctx, name, &thing),
            Tab::Card => match resolve::open_task(ctx, name) {
                Ok(task) => Ok(CardView::new(ctx, Card::of_task(ctx, task, None)?).page()),
                Err(_) => status(),
            },
            Tab::Log | Tab::Status => status(),
        }
    }
}

fn log(ctx: &Context, jobs: &[JobId], tails: &Tails) -> Result<Page> {
    let mut page = Page::default();
    for id in &jobs[jobs.len().saturating_sub(LATEST_JOBS)..] {
        let (job, mut ended) = (ctx.job(id)?, Tail::default());
        let tail = match tails.get(id) {
            Some(running) => running,
            None => ended.catch_up(ctx, &job).map(|_| &ended)?,
        };
        page.line(styled(DIM, format!("── job {id}")));
        tail.recent.iter().for_each(|it| page.append(ActivityView::from(it.clone()).page()));
        page.line(views::job_ending(&Status::of(ctx, job)));
    }
    Ok(page)
}

fn diff(ctx: &Context, name: &str, thing: &Thing) -> Result<Page> {
    let patch = flows::diff::patch(ctx, thing, &ctx.caller.env.temp_dir())?;
    let findings = validate::paths_if_open(ctx, thing)?;
    let (mut page, (text, is_whole)) =
        (Changes::from(patch.files()?).marked(findings.as_ref()).page(), patch.head(PATCH_BYTES));
    page.gap();
    text.lines().for_each(|line| page.line(views::patch_line(line)));
    if !is_whole {
        page.line(
            styled(NOTE, "for the rest: ").then(plain(format!("lanelog diff {}", quote(name)))),
        );
    }
    Ok(page)
}
