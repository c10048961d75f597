//! The board. It is made from the ledger, caches and files, with no process started.

use serde::Serialize;

use super::{
    BatonView, ClashView, EntryView, Inbox, JobView, LandingView, Meters, PlanHead, TaskView,
};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::commands::admission;
use crate::effects::job::Status;
use crate::effects::load::host;
use crate::effects::task_status::TaskStatus;
use crate::effects::usage::meter::{self, Look};
use crate::events::{BatonState, EngineName, Kind, Wait};
use crate::platform::clock::Timestamp;
use crate::policy::usage::{self, Meter, RouteRequest};
use crate::projections::Job;
use crate::runtime::Context;
use crate::tools::lead::sessions::Bound;

#[derive(Clone, Copy)]
pub struct Showing {
    pub all: bool,
    pub finished: usize,
    pub markdown: bool,
}

impl Default for Showing {
    fn default() -> Self {
        Self { all: false, finished: 5, markdown: false }
    }
}

#[derive(Serialize)]
pub struct Board {
    pub(super) meters: Meters,
    /// Where `code` would go by the cached readings, and what the weekly pace advises.
    route: Option<EngineName>,
    advice: Option<String>,
    writers: usize,
    max_writers: u32,
    pub(super) inbox: Inbox,
    pub(super) signals: Vec<String>,
    /// As they were last seen.
    conflicts: Vec<ClashView>,
    plans: Vec<PlanHead>,
    /// Those that have a desk, a driver or an entry in the land queue.
    pub(super) tasks: Vec<TaskView>,
    /// Those that someone has written on, or that are stale.
    batons: Vec<BatonView>,
    pub(super) jobs: Vec<JobView>,
    pub(super) queue: Vec<JobView>,
    /// How many `wip` has.
    pub(super) requests: usize,
    pub(super) land_queue: Vec<EntryView>,
    pub(super) landed: Vec<LandingView>,
    finished_jobs: Vec<JobView>,
    #[serde(skip)]
    showing: Showing,
}

type Rows = Vec<Vec<Line>>;

impl Board {
    pub fn new(ctx: &Context, showing: Showing) -> Self {
        let (state, capacity, bound) = (ctx.state(), host::capacity(ctx), Bound::find(ctx));
        let job = |job: &Job| JobView::new(ctx, Status::of(ctx, job.clone()));
        let (tasks, read) = (
            super::by_age(&state.board),
            meter::read(ctx, &ctx.config.engine_names(), Look::Cached).unwrap_or_default(),
        );
        let batons =
            tasks.iter().map(|task| (task.baton.is_kept, BatonView::new(ctx, task, &bound)));
        let (meters, at_work) = (
            Meters::new(ctx, &read),
            tasks.iter().filter(|task| !task.is_only_notes() && task.plan().is_none()),
        );
        let mut board = Self {
            route: route(ctx, &read),
            advice: meters.advice.clone(),
            meters,
            writers: admission::writer_slots(state, &capacity).len(),
            max_writers: capacity.max_writers,
            inbox: Inbox::new(ctx, showing.all),
            signals: Vec::from_iter(
                capacity
                    .pressure
                    .map(|it| format!("this machine is busy ({}), so fewer jobs start", it.why)),
            ),
            plans: tasks.iter().filter_map(|task| PlanHead::new(ctx, task)).collect(),
            tasks: at_work
                .map(|task| TaskView::new(ctx, TaskStatus::of(ctx, (*task).clone())))
                .collect(),
            batons: batons
                .filter(|(is_kept, it)| *is_kept || it.stale_because.is_some())
                .map(|(_, it)| it)
                .collect(),
            jobs: state.board.jobs.values().map(job).collect(),
            queue: JobView::queue(ctx),
            conflicts: state
                .board
                .projects
                .keys()
                .flat_map(|project| ClashView::last(ctx, project, None))
                .collect(),
            requests: state.queues.requests.len(),
            land_queue: state
                .queues
                .entries
                .iter()
                .filter_map(|entry| EntryView::new(ctx, entry))
                .collect(),
            landed: state
                .board
                .landings
                .iter()
                .map(|landed| LandingView::new(ctx, landed))
                .collect(),
            finished_jobs: state
                .board
                .ended_jobs
                .iter()
                .filter(|job| !job.archived)
                .map(job)
                .collect(),
            showing,
        };
        board.signals = [board.meters.signals(), board.troubles(), board.signals].concat();
        board
    }

    fn troubles(&self) -> Vec<String> {
        let mut found: Vec<String> =
            self.jobs.iter().chain(&self.finished_jobs).filter_map(JobView::signal).collect();
        found.extend(self.conflicts.iter().map(ClashView::signal));
        found.extend(self.batons.iter().flat_map(BatonView::signals));
        let unread: Vec<&JobView> =
            self.finished_jobs.iter().filter(|job| job.is_unread()).collect();
        found.extend(unread.first().map(|newest| {
            format!(
                "{} unread: lanelog result {}",
                words::count(unread.len(), "recent result"),
                newest.id()
            )
        }));
        found
    }

    pub(super) fn summary(&self) -> Line {
        let (writers, most, queued) =
            (self.writers, self.max_writers, self.queue.len() + self.requests);
        let route = self
            .route
            .as_ref()
            .map(|engine| format!(" · new work goes to {engine}"))
            .unwrap_or_default();
        styled(
            if writers >= most as usize { NOTE } else { DIM },
            format!("writers {writers}/{most}"),
        )
        .styled(DIM, format!(" · queued {queued}{route}"))
    }

    fn tasks(&self, need_you: bool) -> impl Iterator<Item = &TaskView> {
        self.tasks.iter().filter(move |task| task.needs_you() == need_you && task.contest.is_none())
    }

    fn attention(&self) -> Rows {
        let mut rows: Rows = self.inbox.items.iter().map(|item| item.row()).collect();
        rows.extend((self.inbox.hidden > 0).then(|| {
            vec![styled(DIM, format!("and {} more: lanelog inbox --all", self.inbox.hidden))]
        }));
        rows.extend(self.tasks(true).map(TaskView::row));
        let stale = |it: &BatonView| {
            Some(vec![
                styled(BOLD, &it.label),
                styled(BAD, "stale"),
                styled(DIM, words::ago(it.progress_at)),
                plain(it.stale_because?),
            ])
        };
        rows.extend(
            self.batons
                .iter()
                .filter(|it| self.tasks(true).all(|task| task.label != it.label))
                .filter_map(stale),
        );
        rows
    }

    /// Oldest first.
    fn waits(&self, is_meant: fn(Option<&Wait>) -> bool) -> Rows {
        let waiting = self.batons.iter().filter(|it| {
            (it.wait.is_some() || it.external.is_some()) && is_meant(it.wait.as_ref())
        });
        let mut waiting: Vec<(Timestamp, &BatonView)> =
            waiting.map(|it| (it.waiting_since.unwrap_or(it.state_at), it)).collect();
        waiting.sort_by_key(|(since, _)| *since);
        let row = |(since, it): (Timestamp, &BatonView)| {
            let what = match (&it.wait, &it.external) {
                (Some(Wait::Job(_) | Wait::Task(_)), _) => {
                    plain(it.waiting_on.as_deref().unwrap_or_default())
                }
                (None, Some(what)) => plain(what),
                _ => it.gist(),
            };
            vec![styled(BOLD, &it.label), styled(DIM, words::ago(since)), what]
        };
        waiting.into_iter().map(row).collect()
    }

    fn queue(&self) -> Rows {
        let requests = format!(
            "{} waiting for a free writer slot: lanelog wip",
            words::count(self.requests, "request")
        );
        let jobs = self.queue.iter().filter(|job| job.is_waiting()).map(JobView::queue_row);
        jobs.chain((self.requests > 0).then(|| vec![plain(requests)])).collect()
    }

    fn batons(&self) -> Rows {
        let is_shown = |it: &&BatonView| {
            self.showing.all || !matches!(it.state, BatonState::Parked | BatonState::Landed)
        };
        // One that waits has its line already.
        let others = || {
            self.batons
                .iter()
                .filter(|it| self.showing.all || (it.wait.is_none() && it.external.is_none()))
        };
        let mut rows: Rows = others().filter(is_shown).map(BatonView::row).collect();
        let hidden = others().count() - rows.len();
        rows.extend(
            (hidden > 0).then(|| {
                vec![styled(DIM, format!("{hidden} parked or landed: lanelog board --all"))]
            }),
        );
        rows
    }

    fn sections(&self) -> [(&'static str, Rows); 13] {
        let finished = self.showing.finished;
        let several = self.landed.iter().any(|it| it.project != self.landed[0].project);
        [
            ("Attention", self.attention()),
            ("Signals", self.signals.iter().map(|signal| vec![styled(NOTE, signal)]).collect()),
            ("Waiting on the lead agent", self.waits(|on| on == Some(&Wait::Lead))),
            ("Waiting on you", self.waits(|on| on == Some(&Wait::User))),
            ("Waiting on others", self.waits(|on| !matches!(on, Some(Wait::Lead | Wait::User)))),
            ("Plans", self.plans.iter().map(PlanHead::row).collect()),
            ("Jobs", self.jobs.iter().filter(|job| !job.is_waiting()).map(JobView::row).collect()),
            ("Queue", self.queue()),
            ("Task notes", self.batons()),
            (
                "Desks",
                self.tasks(false).filter(|task| !task.is_over()).map(TaskView::row).collect(),
            ),
            ("Land queue", self.land_queue.iter().map(EntryView::row).collect()),
            (
                "Landed",
                self.landed.iter().take(finished).map(|landing| landing.row(several)).collect(),
            ),
            ("Finished jobs", self.finished_jobs.iter().take(finished).map(JobView::row).collect()),
        ]
    }

    fn next(&self) -> Option<String> {
        let task = || {
            self.tasks(true)
                .next()
                .map(|task| format!("lanelog status {}", crate::policy::argv::quote(&task.label)))
        };
        self.inbox.items.first().map(|_| "lanelog inbox".to_owned()).or_else(task)
    }
}

fn route(ctx: &Context, meters: &[Meter]) -> Option<EngineName> {
    let ask = RouteRequest::new(Kind::Code, None);
    let candidates: Vec<Meter> = ask
        .candidates(&ctx.config)
        .iter()
        .filter_map(|name| meters.iter().find(|it| it.engine == *name))
        .cloned()
        .collect();
    usage::route(&ask, &candidates, &ctx.config, Timestamp::now())
        .chosen
        .map(|chosen| chosen.engine)
}

impl Report for Board {
    fn page(&self) -> Page {
        let (mut page, sections) = (Page::default(), self.sections());
        let section = if self.showing.markdown { Page::markdown_section } else { Page::section };
        let advice = self
            .advice
            .as_ref()
            .map(|advice| vec![styled(DIM, format!("to last the week: {advice}"))]);
        section(&mut page, "Meters", self.meters.rows().into_iter().chain(advice).collect());
        page.gap();
        page.line(self.summary());
        if sections.iter().all(|(_, rows)| rows.is_empty()) {
            page.gap();
            page.line(plain(
                "Nothing yet. Start a task with `lanelog go \"...\"`, or try `lanelog demo`.",
            ));
        }
        sections.into_iter().for_each(|(title, rows)| section(&mut page, title, rows));
        if self.showing.markdown {
            return page;
        } else if let Some(next) = self.next() {
            page.gap();
            page.labelled(BUSY, "next", &next);
        }
        page.fitted()
    }
}
