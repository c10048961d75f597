//! The board: the state of all work, across projects. `top` makes it again after every change, so
//! making it starts no process, except once after a person has moved a target.

use serde::Serialize;

use super::{
    BatonView, ClashView, EntryView, Inbox, JobView, LandingView, Meters, PlanHead, TaskView,
};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::commands::admission;
use crate::effects::desk::aside;
use crate::effects::forge::poller;
use crate::effects::job::Status;
use crate::effects::load::host;
use crate::effects::usage::meter::{self, Look};
use crate::events::{BatonState, EngineName, Kind, Wait};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::policy::usage::{self, Meter, RouteRequest};
use crate::projections::{Job, Task};
use crate::runtime::Context;
use crate::tools::inbox;
use crate::tools::lead::sessions::Bound;

/// How much of the board its text shows, and in which form.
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
    pub meters: Meters,
    /// The engine that new coding work would go to, by the cached usage readings.
    route: Option<EngineName>,
    /// Advice on making the weekly limits last.
    advice: Option<String>,
    writers: usize,
    max_writers: u32,
    pub inbox: Inbox,
    /// Warnings that belong to no single row.
    pub signals: Vec<String>,
    /// The conflicts that were last seen, which may be out of date.
    conflicts: Vec<ClashView>,
    plans: Vec<PlanHead>,
    /// The open tasks, apart from plans and from tasks that are only notes.
    pub tasks: Vec<TaskView>,
    /// The notes of each task that someone has written on, or that is stale.
    batons: Vec<BatonView>,
    pub jobs: Vec<JobView>,
    pub queue: Vec<JobView>,
    /// How many tasks wait behind those jobs, with no job of their own yet.
    queued_tasks: usize,
    /// How many commands wait in `wip` for a writer slot.
    pub requests: usize,
    pub land_queue: Vec<EntryView>,
    pub landed: Vec<LandingView>,
    /// How many landings there have been in all.
    #[serde(skip)]
    landings_made: usize,
    finished_jobs: Vec<JobView>,
    #[serde(skip)]
    showing: Showing,
}

type Rows = Vec<Vec<Line>>;

impl Board {
    pub fn new(ctx: &Context, showing: Showing) -> Self {
        let state = ctx.state();
        let capacity = host::capacity(ctx);
        let readings =
            meter::read(ctx, &ctx.config.engine_names(), Look::Cached).unwrap_or_default();
        let meters = Meters::new(ctx, &readings);
        let tasks = super::by_age(&state.board);
        let statuses = inbox::statuses(ctx);
        let inbox = Inbox::of(ctx, &statuses, showing.all);
        let at_work =
            statuses.into_iter().filter(|it| !it.task.is_only_notes() && it.task.plan().is_none());
        let job_view = |job: &Job| JobView::new(ctx, Status::of(ctx, job.clone()));
        let finished_jobs = state.board.ended_jobs.iter().filter(|job| !job.archived);
        let projects = state.board.projects.keys();
        let entries = state.queues.entries.iter();

        let mut board = Self {
            route: route(ctx, &readings),
            advice: meters.advice.clone(),
            signals: meters.signals(),
            meters,
            writers: admission::writer_slots(state, &capacity).len(),
            max_writers: capacity.max_writers,
            inbox,
            plans: tasks.iter().filter_map(|task| PlanHead::new(ctx, task)).collect(),
            tasks: at_work.map(|status| TaskView::new(ctx, status)).collect(),
            batons: kept_or_stale_batons(ctx, &tasks),
            jobs: state.board.jobs.values().map(job_view).collect(),
            queue: JobView::queue(ctx),
            queued_tasks: state.queues.tasks.len(),
            conflicts: projects.flat_map(|project| ClashView::last(ctx, project, None)).collect(),
            requests: state.queues.requests.len(),
            land_queue: entries.filter_map(|entry| EntryView::new(ctx, entry)).collect(),
            landed: LandingView::latest(ctx),
            landings_made: state.board.landings_made,
            finished_jobs: finished_jobs.map(job_view).collect(),
            showing,
        };
        board.signals.extend(board.troubles());
        board.signals.extend(LandingView::signals(ctx, &board.landed));
        if let Some(pressure) = capacity.pressure {
            let signal = format!("this machine is busy ({}), so fewer jobs start", pressure.why);
            board.signals.push(signal);
        }
        if state.board.projects.keys().any(|project| poller::is_missing(ctx, project)) {
            board
                .signals
                .push("no process is following your pull requests: lanelog repair".to_owned());
        }
        let set_aside = aside::total_bytes(ctx.home());
        if set_aside >= limits::SET_ASIDE_BYTES {
            let size = words::bytes(set_aside);
            board
                .signals
                .push(format!("{size} is set aside from removed desks: lanelog wt gc --all"));
        }
        board
    }

    /// Returns warnings about jobs, conflicts, full sessions and unread results.
    fn troubles(&self) -> Vec<String> {
        let mut found: Vec<String> =
            self.jobs.iter().chain(&self.finished_jobs).filter_map(JobView::signal).collect();
        found.extend(self.conflicts.iter().map(ClashView::signal));
        found.extend(self.batons.iter().flat_map(BatonView::signals));
        let unread: Vec<&JobView> =
            self.finished_jobs.iter().filter(|job| job.is_unread()).collect();
        if let Some(newest) = unread.first() {
            let results = words::count(unread.len(), "recent result");
            found.push(format!("{results} unread: lanelog result {}", newest.id()));
        }
        found
    }

    /// Returns the headline: how many writer slots are in use, how much is queued, and how much needs you.
    pub fn summary(&self) -> Line {
        let style = if self.writers >= self.max_writers as usize { NOTE } else { DIM };
        let line = styled(style, format!("writers {}/{}", self.writers, self.max_writers)).styled(
            DIM,
            format!(" · queued {}", self.queue.len() + self.queued_tasks + self.requests),
        );
        let line = match self.inbox.open {
            0 => line,
            open => line.styled(NOTE, format!(" · inbox {open}")),
        };
        match &self.route {
            Some(engine) => line.styled(DIM, format!(" · new work goes to {engine}")),
            None => line,
        }
    }

    /// Returns whether the landings are in several projects, so that each row must name its own.
    pub fn has_landed_in_several_projects(&self) -> bool {
        self.landed.iter().any(|landing| landing.project != self.landed[0].project)
    }

    /// Returns the tasks that get a row. A best-of run has one row for all of its contestants.
    fn listed_tasks(&self) -> impl Iterator<Item = &TaskView> {
        self.tasks.iter().filter(|task| task.contest.is_none())
    }

    /// Returns whether the task has a row under "Attention" that says how it stands.
    pub fn needs_attention(&self, task: &TaskView) -> bool {
        let mut items = self.inbox.items.iter().filter(|item| item.key == task.key);
        task.outcome.is_some() && items.any(|item| item.hold.is_none() || item.is_from_worker)
    }

    fn attention(&self) -> Rows {
        let mut rows: Rows = self.inbox.items.iter().map(|item| item.row()).collect();
        if self.inbox.hidden > 0 {
            let more = format!("and {} more: lanelog inbox --all", self.inbox.hidden);
            rows.push(vec![styled(DIM, more)]);
        }
        rows
    }

    fn stale(&self) -> Rows {
        let is_shown = |baton: &BatonView| {
            self.tasks.iter().any(|task| task.label == baton.label && self.needs_attention(task))
        };
        let row = |baton: &BatonView| {
            let why = baton.stale_because.filter(|_| !is_shown(baton))?;
            let since = styled(DIM, words::ago(baton.progress_at));
            Some(vec![styled(BOLD, &baton.label), styled(BAD, "stale"), since, plain(why)])
        };
        self.batons.iter().filter_map(row).collect()
    }

    fn landings(&self) -> Rows {
        let several = self.has_landed_in_several_projects();
        let latest = self.landed.iter().take(self.showing.finished);
        let mut rows: Rows = latest.map(|landing| landing.row(several)).collect();
        if (1..self.landings_made).contains(&rows.len()) {
            let more = self.landings_made - rows.len();
            rows.push(vec![styled(DIM, format!("and {more} more: lanelog board --since 24h"))]);
        }
        rows
    }

    /// Returns a row for each waiting task that `is_wanted` picks, the longest wait first.
    /// `is_wanted` gets None for a task that waits on something outside lanelog.
    fn waits(&self, is_wanted: fn(Option<&Wait>) -> bool) -> Rows {
        let since = |baton: &BatonView| baton.waiting_since.unwrap_or(baton.state_at);
        let mut waiting: Vec<&BatonView> = self.batons.iter().collect();
        waiting.retain(|baton| baton.is_waiting() && is_wanted(baton.wait.as_ref()));
        waiting.sort_by_key(|baton| since(baton));
        let row = |baton: &BatonView| {
            let what = match (&baton.wait, &baton.external) {
                (Some(Wait::Job(_) | Wait::Task(_)), _) => {
                    plain(baton.waiting_on.as_deref().unwrap_or_default())
                }
                (None, Some(what)) => plain(what),
                _ => baton.gist(),
            };
            vec![styled(BOLD, &baton.label), styled(DIM, words::ago(since(baton))), what]
        };
        waiting.into_iter().map(row).collect()
    }

    fn queue(&self) -> Rows {
        let waiting = self.queue.iter().filter(|job| job.is_waiting());
        let mut rows: Rows = waiting.map(JobView::queue_row).collect();
        if self.queued_tasks > 0 {
            let tasks = words::count(self.queued_tasks, "more task");
            rows.push(vec![plain(format!("{tasks} in line: lanelog wip"))]);
        }
        if self.requests > 0 {
            let requests = words::count(self.requests, "request");
            rows.push(vec![plain(format!(
                "{requests} waiting for a free writer slot: lanelog wip"
            ))]);
        }
        rows
    }

    fn notes(&self) -> Rows {
        if self.showing.all {
            return self.batons.iter().map(BatonView::row).collect();
        }
        let mut rows = Rows::new();
        let mut hidden = 0;
        // A task that waits already has a row, in one of the sections of waits.
        for baton in self.batons.iter().filter(|baton| !baton.is_waiting()) {
            match baton.state {
                BatonState::Parked | BatonState::Landed => hidden += 1,
                _ => rows.push(baton.row()),
            }
        }
        if hidden > 0 {
            rows.push(vec![styled(DIM, format!("{hidden} parked or landed: lanelog board --all"))]);
        }
        rows
    }

    fn sections(&self) -> [(&'static str, Rows); 14] {
        let finished = self.showing.finished;
        let desks =
            self.listed_tasks().filter(|task| !self.needs_attention(task) && !task.is_over());
        [
            ("Attention", self.attention()),
            ("Stale", self.stale()),
            ("Signals", self.signals.iter().map(|signal| vec![styled(NOTE, signal)]).collect()),
            ("Waiting on the lead agent", self.waits(|on| on == Some(&Wait::Lead))),
            ("Waiting on you", self.waits(|on| on == Some(&Wait::User))),
            ("Waiting on others", self.waits(|on| !matches!(on, Some(Wait::Lead | Wait::User)))),
            ("Plans", self.plans.iter().map(PlanHead::row).collect()),
            ("Jobs", self.jobs.iter().filter(|job| !job.is_waiting()).map(JobView::row).collect()),
            ("Queue", self.queue()),
            ("Task notes", self.notes()),
            ("Tasks", desks.map(TaskView::row).collect()),
            ("Land queue", self.land_queue.iter().map(EntryView::row).collect()),
            ("Landed", self.landings()),
            ("Finished jobs", self.finished_jobs.iter().take(finished).map(JobView::row).collect()),
        ]
    }
}

fn kept_or_stale_batons(ctx: &Context, tasks: &[&Task]) -> Vec<BatonView> {
    let sessions = Bound::find(ctx);
    let mut batons = Vec::new();
    for task in tasks {
        let baton = BatonView::new(ctx, task, &sessions);
        if task.baton.is_kept || baton.stale_because.is_some() {
            batons.push(baton);
        }
    }
    batons
}

/// Returns the engine that new coding work would go to.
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
        let mut page = Page::default();
        let sections = self.sections();
        let section = if self.showing.markdown { Page::markdown_section } else { Page::section };
        let advice = self
            .advice
            .as_ref()
            .map(|advice| vec![styled(DIM, format!("to last the week: {advice}"))]);
        section(&mut page, "Meters", self.meters.rows().into_iter().chain(advice).collect());
        section(&mut page, "Budgets", self.meters.budget_rows());
        page.gap();
        page.line(self.summary());
        if sections.iter().all(|(_, rows)| rows.is_empty()) {
            page.gap();
            page.line(plain(
                "Nothing yet. Start a task with `lanelog go \"...\"`, or try `lanelog demo`.",
            ));
        }
        let shows_every_row = self.showing.all || self.showing.markdown;
        for (title, mut rows) in sections {
            if !shows_every_row && rows.len() > limits::BOARD_ROWS + 1 {
                let more = rows.len() - limits::BOARD_ROWS;
                rows.truncate(limits::BOARD_ROWS);
                rows.push(vec![styled(DIM, format!("and {more} more: lanelog board --all"))]);
            }
            section(&mut page, title, rows);
        }
        if self.showing.markdown {
            return page;
        }
        if self.inbox.open > 0 {
            page.gap();
            page.labelled(BUSY, "next", "lanelog inbox");
        }
        page.fitted()
    }
}
