//! Everything that ever happened, found through a SQLite index by task, job, name and type.
//!
//! The index holds no events. A `row` says where an event is in the ledger, and by which keys to
//! find it. The `reader` reads the record from there, checks its hash, and checks that the record
//! would get that very row. If it would not, the `index` is rebuilt and the question is asked again.
//! So an index can never add an event or change one. One that was edited with enough care to
//! silence its triggers can hide events, until the `comparison` of `audit verify` finds the gap.
//!
//! A finished job or task is folded from its events by the same code as a live one.

mod comparison;
mod index;
mod reader;
mod row;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rusqlite::types::Value;
use rusqlite::{Params, params, params_from_iter};

pub use comparison::Comparison;
use reader::{Reader, parse};
use row::{EventId, signed};

use super::{Job, Task};
use crate::error::Result;
use crate::events::ledger::Ledger;
use crate::events::{Actor, DeskId, Event, JobId, LaneName, ProjectId, Slug, Stored, TaskId};
use crate::platform::clock::Timestamp;

/// How many rows are fetched at a time.
const PAGE_ROWS: u32 = 1024;

pub struct History {
    reader: RefCell<Reader>,
    /// The last record in the index when it was opened. Later records are not shown.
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

/// Selects the events that meet all of its conditions.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The last `seq` to leave out.
    pub after: u64,
    /// The last `seq` to include.
    pub through: Option<u64>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Selects the events of the tasks that have claimed this lane, or were given it.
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

    /// Narrows the filter to the record `seq`.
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
    /// used, an index is built in memory.
    pub fn open(path: Option<&Path>, ledger: &Ledger) -> Result<Self> {
        let (db, seq) = index::open(path, ledger)?;
        Ok(Self { reader: RefCell::new(Reader::new(db, ledger.clone())), seq })
    }

    /// Answers `question`. If that fails, as it does on any row that disagrees with the ledger,
    /// rebuilds the index and tries once more.
    fn ask<T>(&self, question: impl Fn(&mut Reader) -> Result<T>) -> Result<T> {
        let mut reader = self.reader.borrow_mut();
        question(&mut reader).or_else(|error| {
            log::debug!("rebuilding the history index: {error}");
            reader.rebuild_index()?;
            question(&mut reader)
        })
    }

    /// Visits the matching events in order, and stops at the first error.
    pub fn events(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Logged) -> Result<()>,
    ) -> Result<()> {
        let (conditions, values) = self.conditions(filter)?;
        let clauses =
            format!("WHERE (seq, n) > (?, ?) AND {conditions} ORDER BY seq, n LIMIT {PAGE_ROWS}");
        let mut after = EventId::end_of(filter.after);
        loop {
            let page = self.ask(|reader| read_page(reader, &clauses, after, &values))?;
            let is_last = page.len() < PAGE_ROWS as usize;
            for logged in page {
                after = EventId::new(logged.seq, logged.n);
                visit(logged)?;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Returns `filter` as an SQL condition, and the values of its parameters.
    fn conditions(&self, filter: &Filter) -> Result<(String, Vec<Value>)> {
        let through = filter.through.unwrap_or(u64::MAX).min(self.seq);
        let mut sql = "seq <= ?".to_owned();
        let mut values = vec![Value::from(signed(through))];
        let tasks_in_lane = match &filter.lane {
            Some(lane) => serde_json::to_string(&self.tasks_in(lane)?).ok(),
            None => None,
        };
        let keys = [
            ("project = ?", filter.project.as_ref().map(ToString::to_string)),
            ("task = ?", filter.task.as_ref().map(ToString::to_string)),
            ("job = ?", filter.job.as_ref().map(ToString::to_string)),
            ("task IN (SELECT value FROM json_each(?))", tasks_in_lane),
            ("at >= ?", filter.since.map(String::from)),
            ("at <= ?", filter.until.map(String::from)),
        ];
        for (condition, key) in keys {
            if let Some(key) = key {
                sql.push_str(&format!(" AND {condition}"));
                values.push(key.into());
            }
        }
        if !filter.types.is_empty() {
            let is_type_or_noun = "? IN (type, substr(type, 1, instr(type, '.') - 1))";
            let any = vec![is_type_or_noun; filter.types.len()].join(" OR ");
            sql.push_str(&format!(" AND ({any})"));
            values.extend(filter.types.iter().cloned().map(Value::from));
        }
        Ok((sql, values))
    }

    fn tasks_in(&self, lane: &LaneName) -> Result<BTreeSet<TaskId>> {
        let mut tasks = BTreeSet::new();
        self.events(&Filter::of_types(&["lane.claimed", "task.scope_set"]), &mut |logged| {
            let is_in_lane = match logged.event.known() {
                Some(Event::LaneClaimed { lane: claimed, .. }) => claimed == lane,
                Some(Event::ScopeSet { scope, .. }) => scope.lanes_to_claim().any(|it| it == lane),
                _ => false,
            };
            if is_in_lane {
                tasks.extend(logged.task);
            }
            Ok(())
        })?;
        Ok(tasks)
    }

    pub fn all(&self, filter: &Filter) -> Result<Vec<Logged>> {
        let mut all = Vec::new();
        self.events(filter, &mut |logged| {
            all.push(logged);
            Ok(())
        })?;
        Ok(all)
    }

    pub fn job(&self, id: &JobId) -> Result<Option<Job>> {
        let mut job = None;
        self.events(&Filter { job: Some(id.clone()), ..Filter::default() }, &mut |logged| {
            match (logged.event.known(), &mut job) {
                (Some(Event::JobQueued(queued)), _) => {
                    job = Some(Job::new(logged.at, queued, logged.slug));
                }
                (Some(event), Some(job)) => job.apply(logged.at, event),
                _ => {}
            }
            Ok(())
        })?;
        Ok(job)
    }

    pub fn task(&self, id: &TaskId) -> Result<Option<Task>> {
        let mut task = None;
        self.events(&Filter { task: Some(id.clone()), ..Filter::default() }, &mut |logged| {
            match (logged.event.known(), &mut task) {
                (Some(Event::TaskOpened(opened)), _) => task = Some(Task::new(logged.at, opened)),
                (Some(event), Some(task)) => task.apply(logged.at, event),
                _ => {}
            }
            Ok(())
        })?;
        Ok(task)
    }

    /// Returns the ids of the latest jobs, newest first.
    pub fn latest_jobs(&self, limit: Option<u32>) -> Result<Vec<JobId>> {
        self.jobs_containing("", limit.map_or(-1, i64::from))
    }

    /// Returns a few of the jobs whose id holds `fragment`, newest first.
    pub fn jobs_matching(&self, fragment: &str) -> Result<Vec<JobId>> {
        // A whole id is looked up. Only a fragment takes a look at every job.
        let clauses = "INDEXED BY by_job WHERE job = ? AND seq <= ? ORDER BY seq, n LIMIT 1";
        let whole = self.job_ids(clauses, params![fragment, signed(self.seq)])?;
        if whole.is_empty() { self.jobs_containing(fragment, 5) } else { Ok(whole) }
    }

    fn jobs_containing(&self, fragment: &str, limit: i64) -> Result<Vec<JobId>> {
        let clauses = "INDEXED BY queued_jobs
            WHERE type = 'job.queued' AND instr(job, ?) AND seq <= ?
            ORDER BY seq DESC, n DESC LIMIT ?";
        self.job_ids(clauses, params![fragment, signed(self.seq), limit])
    }

    fn job_ids(&self, clauses: &str, values: impl Params + Copy) -> Result<Vec<JobId>> {
        let rows = self.ask(|reader| reader.rows(clauses, values))?;
        rows.iter().filter_map(|row| parse(row.keys.job.as_deref()).transpose()).collect()
    }

    pub fn task_of_desk(&self, desk: DeskId) -> Result<Option<TaskId>> {
        let clauses = "INDEXED BY by_name
            WHERE name = ? AND type = 'desk.requested' AND seq <= ? ORDER BY seq, n LIMIT 1";
        let rows =
            self.ask(|reader| reader.rows(clauses, params![desk.to_string(), signed(self.seq)]))?;
        parse(rows.first().and_then(|row| row.keys.task.as_deref()))
    }

    /// Returns the tasks whose latest name is `slug`, newest first.
    pub fn tasks_named(&self, slug: &Slug) -> Result<Vec<Named>> {
        let clauses = "INDEXED BY by_name WHERE name = ? AND seq <= ?";
        self.ask(|reader| {
            let mut by_opening = BTreeMap::new();
            for row in reader.rows(clauses, params![slug.as_str(), signed(self.seq)])? {
                if let Some(task) = parse(row.keys.task.as_deref())?
                    && let Some(project) = parse(row.keys.project.as_deref())?
                    && let Some(naming) = reader.naming(&task)?
                    && naming.slug == *slug
                {
                    by_opening.insert(naming.opened, Named { task, project });
                }
            }
            Ok(by_opening.into_values().rev().collect())
        })
    }
}

/// Reads the events that `clauses` select. Its first two parameters take `after`.
fn read_page(
    reader: &mut Reader,
    clauses: &str,
    mut after: EventId,
    values: &[Value],
) -> Result<Vec<Logged>> {
    let start = [Value::from(after.seq), Value::from(after.n)];
    let mut page = Vec::new();
    for row in index::select(&reader.db, clauses, params_from_iter(start.iter().chain(values)))? {
        if row.id <= after {
            return Err(reader::mismatch(&row));
        }
        after = row.id;
        page.push(reader.event(&row)?);
    }
    Ok(page)
}
