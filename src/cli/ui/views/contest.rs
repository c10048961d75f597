//! The contestants of a best-of run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::{Changes, JobView};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, Page, plain, styled};
use crate::cli::ui::words;
use crate::engines;
use crate::events::{EngineName, JobId, Slug, Text, Tokens, Verdict};
use crate::platform::clock::Timestamp;
use crate::platform::git::Branch;
use crate::projections::Task;
use crate::runtime::Context;
use crate::workflows::contest::{Contestant, Discarded, Planned};

#[derive(Serialize)]
struct Tested {
    verdict: Option<Verdict>,
    detail: Option<Text>,
    log: PathBuf,
}

#[derive(Serialize)]
struct ContestantView {
    label: Slug,
    #[serde(flatten)]
    job: JobView,
    branch: Option<Branch>,
    picked: bool,
    seconds: Option<f64>,
    changes: Option<Changes>,
    test: Option<Tested>,
    /// Estimated points of each window.
    windows: BTreeMap<String, f64>,
    #[serde(skip)]
    tokens: Option<Tokens>,
}

impl ContestantView {
    fn new(
        ctx: &Context,
        Contestant { label, status, task, changes, test, windows }: Contestant,
    ) -> Self {
        let (job, ending) = (&status.job, status.job.ending.as_ref());
        let tested = |run: crate::projections::GateRun| Tested {
            verdict: run.verdict(),
            detail: run.detail().cloned(),
            log: ctx.home().gate_log(&run.started.task, run.started.gate),
        };
        Self {
            label,
            branch: task.as_ref().and_then(|task| task.branch().cloned()),
            picked: task.is_some_and(|task| task.work().picked),
            seconds: job.started_at.map(|start| {
                ending.map_or_else(Timestamp::now, |it| it.at).since(start).as_secs_f64()
            }),
            tokens: ending.and_then(|it| it.facts.tokens),
            changes: changes.map(Changes::from),
            test: test.map(tested),
            windows: windows
                .into_iter()
                .map(|(name, points)| (name, (points * 10.0).round() / 10.0))
                .collect(),
            job: JobView::new(ctx, status),
        }
    }

    fn draw(&self, page: &mut Page) {
        page.line(
            styled(BOLD, &self.label)
                .plain("  ")
                .then(self.job.state())
                .styled(GOOD, if self.picked { "  picked" } else { "" }),
        );
        page.append(self.job.essentials());
        self.seconds.iter().for_each(|it| {
            page.field("time", plain(words::duration(std::time::Duration::from_secs_f64(*it))))
        });
        let tokens = self.tokens.map(|it| {
            format!(
                "{} tokens in, {} out",
                words::thousands(it.input.saturating_add(it.cached)),
                words::thousands(it.output)
            )
        });
        let usage: Vec<String> = tokens
            .into_iter()
            .chain(self.windows.iter().map(|(name, points)| format!("{name} ~{points}%")))
            .collect();
        (!usage.is_empty()).then(|| page.field("usage", plain(usage.join(", "))));
        self.test.iter().for_each(|test| page.field("test", test.line()));
        self.changes.iter().for_each(|changes| changes.fields(page));
    }
}

impl Tested {
    fn line(&self) -> Line {
        match (self.verdict, &self.detail) {
            (Some(Verdict::Passed), _) => styled(GOOD, "passed"),
            (None, _) => styled(BUSY, "running"),
            (Some(verdict), _) => styled(BAD, words::spaced(verdict))
                .styled(DIM, format!(", see {}", self.log.display())),
        }
    }
}

#[derive(Serialize)]
pub struct Comparison {
    group: Slug,
    goal: Text,
    pub finished: bool,
    /// Whether a contestant can still be picked.
    open: bool,
    jobs: Vec<JobId>,
    contestants: Vec<ContestantView>,
}

impl Comparison {
    pub fn new(ctx: &Context, contest: &Task, contestants: Vec<Contestant>) -> Self {
        Self {
            group: contest.slug.clone(),
            goal: contest.goal.clone(),
            finished: contestants.iter().all(|it| it.status.state.ended().is_some()),
            open: ctx.state().board.tasks.contains_key(&contest.id),
            jobs: contestants.iter().map(|it| it.status.job.id().clone()).collect(),
            contestants: contestants.into_iter().map(|it| ContestantView::new(ctx, it)).collect(),
        }
    }
}

impl Report for Comparison {
    fn page(&self) -> Page {
        let (group, mut page) =
            (&self.group, Page::from(styled(BOLD, &self.group).plain("  ").plain(&self.goal)));
        for contestant in &self.contestants {
            page.gap();
            contestant.draw(&mut page);
        }
        let next = match self.contestants.iter().any(|it| it.branch.is_some()) {
            _ if !self.open => return page,
            _ if !self.finished => format!("lanelog compare {group} --wait"),
            true => format!("lanelog diff JOB\nlanelog compare {group} --pick NAME"),
            false => format!("lanelog result JOB\nlanelog cleanup {group}"),
        };
        page.gap();
        page.labelled(BUSY, "next", &next);
        page
    }
}

#[derive(Serialize)]
struct Intended {
    label: Slug,
    engine: EngineName,
    model: Option<String>,
    effort: Option<String>,
    reason: Text,
}

/// What `--dry-run` shows.
#[derive(Serialize)]
pub struct Plan {
    contestants: Vec<Intended>,
}

impl Plan {
    pub fn new(ctx: &Context, planned: &[Planned]) -> Self {
        let intended = |Planned { label, dispatch, tuning }: &Planned| {
            let setup = engines::setup(&dispatch.engine, dispatch.ask.kind, tuning, &ctx.config);
            Intended {
                label: label.clone(),
                engine: dispatch.engine.clone(),
                model: setup.model,
                effort: setup.effort,
                reason: dispatch.reason.clone(),
            }
        };
        Self { contestants: planned.iter().map(intended).collect() }
    }
}

impl Report for Plan {
    fn page(&self) -> Page {
        let count = self.contestants.len();
        let mut page = Page::from(plain(format!(
            "would start {count} jobs, and spend about {count} times the usage of one"
        )));
        let row = |it: &Intended| {
            let setup: Vec<&str> = it.model.iter().chain(&it.effort).map(String::as_str).collect();
            vec![styled(BOLD, &it.label), plain(setup.join(", ")), styled(DIM, &it.reason)]
        };
        page.table("  ", self.contestants.iter().map(row).collect());
        page
    }
}

#[derive(Serialize)]
struct Discard {
    name: Slug,
    kept: Option<String>,
}

#[derive(Serialize)]
pub struct Discards {
    applied: bool,
    desks: Vec<Discard>,
}

impl Discards {
    pub fn new(discarded: Vec<Discarded>, applied: bool) -> Self {
        Self {
            applied,
            desks: discarded
                .into_iter()
                .map(|Discarded { name, kept }| Discard { name, kept })
                .collect(),
        }
    }
}

impl Report for Discards {
    fn page(&self) -> Page {
        let gone = if self.applied { "cleared" } else { "would be cleared, with --yes" };
        let row = |it: &Discard| {
            vec![
                styled(BOLD, &it.name),
                plain(it.kept.as_ref().map_or(gone.to_owned(), |why| format!("kept: {why}"))),
            ]
        };
        let mut page = Page::default();
        page.table("", self.desks.iter().map(row).collect());
        if page.is_empty() { plain("It has no desks.").into() } else { page }
    }
}
