//! Everything that ever happened, indexed in SQLite by task, job and type.
//!
//! The index holds events, not conclusions: an old job or task is folded by the same code as a
//! live one. `index` keeps it caught up, and this file asks it questions.

mod index;

use std::path::Path;

use rusqlite::{Connection, Row, ToSql};
use serde::de::DeserializeOwned;

use super::{Job, Task};
use crate::error::{Code, Error, Result};
use crate::events::ledger::Ledger;
use crate::events::{Actor, DeskId, Event, JobId, LaneName, ProjectId, Slug, Stored, TaskId};
use crate::platform::clock::Timestamp;

pub struct History {
    db: Connection,
    /// The last record in the index when it was opened.
    pub seq: u64,
}

/// An event with its place, and the task and job that it concerns.
#[derive(Clone, Debug)]
pub struct Logged {
    pub seq: u64,
    pub n: u32,
    pub at: Timestamp,
    pub by: Actor,
    pub event: Stored,
    pub task: Option<TaskId>,
    pub slug: Option<Slug>,
    pub job: Option<JobId>,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub after: u64,
    /// The last `seq`.
    pub through: Option<u64>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Those of the tasks that have claimed it, or were given it.
    pub lane: Option<LaneName>,
    pub project: Option<ProjectId>,
    pub task: Option<TaskId>,
    pub job: Option<JobId>,
    /// Whole types (`job.ended`) or nouns (`job`). Empty means all.
    pub types: Vec<String>,
}

impl Filter {
    pub fn of_types(types: &[&str]) -> Self {
        Self { types: types.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    /// In that one record.
    pub fn at(self, seq: u64) -> Self {
        Self { after: seq.saturating_sub(1), through: Some(seq), ..self }
    }
}

/// A task that a name could mean.
#[derive(Clone, Debug)]
pub struct Named {
    pub task: TaskId,
    pub project: ProjectId,
}

impl History {
    /// Catches the index at `path` up with the ledger. Without a path, or where the file cannot be
    /// used, the ledger is scanned into memory.
    pub fn open(path: Option<&Path>, ledger: &Ledger) -> Result<Self> {
        let (db, seq) = index::open(path, ledger)?;
        Ok(Self { db, seq })
    }

    /// Visits the matching events in order, and stops at the first error.
    pub fn events(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Logged) -> Result<()>,
    ) -> Result<()> {
        let mut sql =
            "SELECT e.seq, e.n, e.at, e.actor, e.json, e.task, t.slug, e.job FROM events e \
                       LEFT JOIN tasks t ON t.id = e.task WHERE e.seq > ? AND e.seq <= ?"
                .to_owned();
        let (after, until) =
            (signed(filter.after), signed(filter.through.unwrap_or(u64::MAX).min(self.seq)));
        let mut values: Vec<&dyn ToSql> = vec![&after, &until];
        let keys = [
            ("e.project = ?", filter.project.as_ref().map(ToString::to_string)),
            ("e.task = ?", filter.task.as_ref().map(ToString::to_string)),
            ("e.job = ?", filter.job.as_ref().map(ToString::to_string)),
            (
                "e.task IN (SELECT task FROM lanes WHERE lane = ?)",
                filter.lane.as_ref().map(ToString::to_string),
            ),
            ("e.at >= ?", filter.since.map(String::from)),
            ("e.at <= ?", filter.until.map(String::from)),
        ];
        for (condition, key) in keys.iter().filter(|(_, key)| key.is_some()) {
            sql.push_str(&format!(" AND {condition}"));
            values.push(key);
        }
        if !filter.types.is_empty() {
            let one = "? IN (e.type, substr(e.type, 1, instr(e.type, '.') - 1))";
            sql.push_str(&format!(" AND ({})", vec![one; filter.types.len()].join(" OR ")));
            values.extend(filter.types.iter().map(|name| name as &dyn ToSql));
        }
        let mut statement = self.db.prepare_cached(&(sql + " ORDER BY e.seq, e.n"))?;
        statement.query_map(values.as_slice(), logged)?.try_for_each(|row| visit(row?))
    }

    pub fn all(&self, filter: &Filter) -> Result<Vec<Logged>> {
        let mut all = Vec::new();
        self.events(filter, &mut |logged| {
            all.push(logged);
            Ok(())
        })
        .map(|()| all)
    }

    pub fn job(&self, id: &JobId) -> Result<Option<Job>> {
        let mut job = None;
        self.fold(&Filter { job: Some(id.clone()), ..Filter::default() }, |logged, event| match (
            event, &mut job,
        ) {
            (Event::JobQueued(queued), _) => {
                job = Some(Job::new(logged.at, queued, logged.slug.clone()))
            }
            (_, Some(job)) => job.apply(logged.at, event),
            _ => {}
        })?;
        Ok(job)
    }

    pub fn task(&self, id: &TaskId) -> Result<Option<Task>> {
        let mut task = None;
        self.fold(
            &Filter { task: Some(id.clone()), ..Filter::default() },
            |logged, event| match (event, &mut task) {
                (Event::TaskOpened(opened), _) => task = Some(Task::new(logged.at, opened)),
                (_, Some(task)) => task.apply(logged.at, event),
                _ => {}
            },
        )?;
        Ok(task)
    }

    fn fold(&self, filter: &Filter, mut apply: impl FnMut(&Logged, &Event)) -> Result<()> {
        self.events(filter, &mut |logged| {
            logged.event.known().into_iter().for_each(|event| apply(&logged, event));
            Ok(())
        })
    }

    /// Newest first.
    pub fn latest_jobs(&self, limit: Option<u32>) -> Result<Vec<JobId>> {
        self.column("SELECT id FROM jobs ORDER BY seq DESC LIMIT ?", &limit.map_or(-1, i64::from))
    }

    /// A few of the jobs whose id holds `fragment`, newest first.
    pub fn jobs_matching(&self, fragment: &str) -> Result<Vec<JobId>> {
        // A whole id is looked up. Only a fragment takes a look at every job.
        let whole = self.column("SELECT id FROM jobs WHERE id = ?", &fragment)?;
        if !whole.is_empty() {
            return Ok(whole);
        }
        self.column("SELECT id FROM jobs WHERE instr(id, ?) ORDER BY seq DESC LIMIT 5", &fragment)
    }

    pub fn task_of_desk(&self, desk: DeskId) -> Result<Option<TaskId>> {
        Ok(self.column("SELECT task FROM desks WHERE id = ?", &desk.0)?.pop())
    }

    /// Newest first.
    pub fn tasks_named(&self, slug: &Slug) -> Result<Vec<Named>> {
        let mut statement = self
            .db
            .prepare_cached("SELECT id, project FROM tasks WHERE slug = ? ORDER BY seq DESC")?;
        let rows = statement.query_map([slug.as_str()], |row| {
            Ok(Named { task: text(row, 0)?, project: text(row, 1)? })
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn column<T: DeserializeOwned>(&self, sql: &str, value: &dyn ToSql) -> Result<Vec<T>> {
        let mut statement = self.db.prepare_cached(sql)?;
        Ok(statement.query_map([value], |row| text(row, 0))?.collect::<rusqlite::Result<_>>()?)
    }
}

fn logged(row: &Row) -> rusqlite::Result<Logged> {
    Ok(Logged {
        seq: row.get::<_, i64>(0)?.unsigned_abs(),
        n: row.get(1)?,
        at: text(row, 2)?,
        by: serde_json::from_str(&row.get::<_, String>(3)?).map_err(unreadable)?,
        event: Stored::parse(&row.get::<_, String>(4)?),
        task: text(row, 5)?,
        slug: text(row, 6)?,
        job: text(row, 7)?,
    })
}

/// Reads a text column as any type that is stored as a JSON string.
fn text<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_value(row.get::<_, Option<String>>(column)?.into()).map_err(unreadable)
}

fn unreadable(why: serde_json::Error) -> rusqlite::Error {
    rusqlite::types::FromSqlError::Other(why.into()).into()
}

fn signed(seq: u64) -> i64 {
    i64::try_from(seq).unwrap_or(i64::MAX)
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Code::Io
            .because(format!("cannot use the history index: {cause}"))
            .hint("delete the `cache` folder in lanelog's home; it is rebuilt from the ledger")
    }
}
