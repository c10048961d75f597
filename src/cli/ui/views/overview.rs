//! The board as `top` lays it out: rows that can be selected, the inbox first.

use super::{Board, PlanHead, TaskView};
use crate::cli::ui::page::{BOLD, DIM, Line, NOTE, plain, styled};
use crate::cli::ui::words;
use crate::events::{HoldId, JobId, TaskId};
use crate::runtime::Context;
use crate::runtime::resolve::TaskOrJob;

/// What a row is about. It goes by id, since a slug may have passed to another task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub thing: TaskOrJob,
    /// An item of that task's in the inbox, and its whole text.
    pub item: Option<(HoldId, String)>,
}

pub struct Section {
    pub title: &'static str,
    pub rows: Vec<(Option<Subject>, Vec<Line>)>,
}

#[derive(Default)]
pub struct Overview {
    pub summary: Line,
    pub usage: Vec<Vec<Line>>,
    pub sections: Vec<Section>,
}

type Doing<'a> = &'a dyn Fn(&JobId) -> Option<String>;
type Row = (Option<Subject>, Vec<Line>);

fn of_task(id: &TaskId, cells: Vec<Line>) -> Row {
    (Some(Subject { thing: TaskOrJob::Task(id.clone()), item: None }), cells)
}

fn of_job(id: &JobId, cells: Vec<Line>) -> Row {
    (Some(Subject { thing: TaskOrJob::Job(id.clone()), item: None }), cells)
}

impl Overview {
    /// `doing` gives the last thing that a running job did.
    pub fn new(ctx: &Context, board: &Board, doing: Doing) -> Self {
        let plans = super::by_age(&ctx.state().board).into_iter();
        let plans = plans.filter_map(|it| Some(of_task(&it.id, PlanHead::new(ctx, it)?.row())));
        // The usage has rows of its own.
        let of_usage = board.meters.signals();
        let signals = board
            .signals
            .iter()
            .filter(|it| !of_usage.contains(it))
            .map(|signal| (None, vec![styled(NOTE, signal)]));
        let several = board.landed.iter().any(|it| it.project != board.landed[0].project);
        let landed = board.landed.iter().take(5).map(|it| of_task(&it.key, it.row(several)));
        let sections = [
            ("Inbox", inbox(board)),
            ("Signals", signals.collect()),
            ("Tasks", tasks(board, doing)),
            ("Jobs", jobs(board, doing)),
            ("Queue", queue(board)),
            ("Plans", plans.collect()),
            ("Landed", landed.collect()),
        ];
        let sections = sections.into_iter().filter(|(_, rows)| !rows.is_empty());
        Self {
            summary: board.summary(),
            usage: board.meters.bars(),
            sections: sections.map(|(title, rows)| Section { title, rows }).collect(),
        }
    }

    /// Each with the title of its section, since a task may have a row in several.
    pub fn subjects(&self) -> Vec<(&'static str, &Subject)> {
        let rows = self.sections.iter().flat_map(|it| it.rows.iter().map(|row| (it.title, row)));
        rows.filter_map(|(title, (subject, _))| Some((title, subject.as_ref()?))).collect()
    }
}

fn inbox(board: &Board) -> Vec<Row> {
    let items = board.inbox.items.iter().map(|it| {
        let item = Some((it.hold.id, it.hold.text()));
        (Some(Subject { thing: TaskOrJob::Task(it.key.clone()), item }), it.row())
    });
    items.collect()
}

/// Those that need a person come first.
fn tasks(board: &Board, doing: Doing) -> Vec<Row> {
    let mut tasks: Vec<&TaskView> = board.tasks.iter().filter(|task| !task.is_over()).collect();
    tasks.sort_by_key(|task| !task.needs_you());
    let row = |it: &TaskView| of_task(&it.key, it.live_row(it.jobs.last().and_then(doing)));
    tasks.into_iter().map(row).collect()
}

/// Those of no task.
fn jobs(board: &Board, doing: Doing) -> Vec<Row> {
    let running = board.jobs.iter().filter(|job| job.task.is_none() && !job.is_waiting());
    let rows = running.map(|job| {
        let mut cells = job.row();
        cells.last_mut().zip(doing(job.id())).into_iter().for_each(|(last, it)| *last = plain(it));
        of_job(job.id(), cells)
    });
    rows.collect()
}

fn queue(board: &Board) -> Vec<Row> {
    let jobs = board.queue.iter().filter(|job| job.is_waiting());
    let entries = board.land_queue.iter().map(|entry| {
        let place = styled(DIM, format!("number {} to land", entry.position));
        let why = entry.postponed.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        let cells = vec![styled(BOLD, &entry.task), place.styled(NOTE, why)];
        of_task(&entry.key, cells)
    });
    let requests = (board.requests > 0).then(|| {
        (
            None,
            vec![
                plain(words::count(board.requests, "request")),
                plain("waiting for a free writer slot"),
            ],
        )
    });
    jobs.map(|job| of_job(job.id(), job.queue_row())).chain(entries).chain(requests).collect()
}
