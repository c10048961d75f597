//! The board as `top` lays it out: rows that can be selected, the inbox first.

use super::{Board, TaskView};
use crate::cli::page::{BOLD, DIM, Line, NOTE, plain, styled};
use crate::cli::words;
use crate::events::{JobId, Slug};

/// What a row is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// As any command takes it.
    pub name: String,
    /// An item of the inbox, and its whole text.
    pub item: Option<(String, String)>,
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

fn about(name: impl ToString, cells: Vec<Line>) -> Row {
    (Some(Subject { name: name.to_string(), item: None }), cells)
}

impl Overview {
    /// `doing` gives the last thing that a running job did.
    pub fn new(board: &Board, doing: Doing) -> Self {
        let plans = board.plans.iter().map(|plan| about(&plan.plan, plan.row()));
        // The usage has rows of its own.
        let of_usage = board.meters.signals();
        let signals = board
            .signals
            .iter()
            .filter(|it| !of_usage.contains(it))
            .map(|signal| (None, vec![styled(NOTE, signal)]));
        let landed = board.landed.iter().take(5);
        let landed = landed.map(|it| about(name(board, &it.project, &it.task), it.row(false)));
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

/// With its project, unless that is needless because it is the one open task of that slug.
fn name(board: &Board, project: &str, slug: &Slug) -> String {
    let is_it = |it: &&TaskView| it.project == project && it.label == slug.as_str();
    board
        .tasks
        .iter()
        .find(is_it)
        .map_or_else(|| format!("{project}/{slug}"), |it| it.label.clone())
}

fn inbox(board: &Board) -> Vec<Row> {
    let items = board.inbox.items.iter().map(|it| {
        let name = it.item.rsplit_once(':').map_or("", |(task, _)| task).to_owned();
        (Some(Subject { name, item: Some((it.item.clone(), it.hold.text())) }), it.row())
    });
    items.collect()
}

/// Those that need a person come first.
fn tasks(board: &Board, doing: Doing) -> Vec<Row> {
    let mut tasks: Vec<&TaskView> = board.tasks.iter().filter(|task| !task.is_over()).collect();
    tasks.sort_by_key(|task| !task.needs_you());
    let row = |it: &TaskView| about(&it.label, it.live_row(it.jobs.last().and_then(doing)));
    tasks.into_iter().map(row).collect()
}

/// Those of no task.
fn jobs(board: &Board, doing: Doing) -> Vec<Row> {
    let running = board.jobs.iter().filter(|job| job.task.is_none() && !job.is_waiting());
    let rows = running.map(|job| {
        let mut cells = job.row();
        cells.last_mut().zip(doing(job.id())).into_iter().for_each(|(last, it)| *last = plain(it));
        about(job.id(), cells)
    });
    rows.collect()
}

fn queue(board: &Board) -> Vec<Row> {
    let jobs = board.queue.iter().filter(|job| job.is_waiting());
    let entries = board.land_queue.iter().map(|entry| {
        let place = styled(DIM, format!("number {} to land", entry.position));
        let why = entry.postponed.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        let cells = vec![styled(BOLD, &entry.task), place.styled(NOTE, why)];
        about(name(board, &entry.project, &entry.task), cells)
    });
    let requests = (board.requests > 0).then(|| {
        (None, vec![plain(words::count(board.requests, "request")), plain("for a writer slot")])
    });
    jobs.map(|job| about(job.id(), job.queue_row())).chain(entries).chain(requests).collect()
}
