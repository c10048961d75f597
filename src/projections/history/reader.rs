//! Turns rows of the index into events, by reading each from the ledger and checking the row
//! against what was read.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use rusqlite::{Connection, Params};

use super::Logged;
use super::index::{self, unusable};
use super::row::{CACHE_ENTRIES, Describer, EventId, Keys, Location, Parent, Row};
use crate::error::{Error, Result};
use crate::events::ledger::Ledger;
use crate::events::{Record, Slug, TaskId};
use crate::limits;

/// A task's name, and the event that opened the task.
#[derive(Clone)]
pub(super) struct Naming {
    pub slug: Slug,
    pub opened: EventId,
}

/// Every method fails if a row that it uses is not the row that the ledger's record would get.
pub(super) struct Reader {
    pub db: Connection,
    ledger: Ledger,
    /// The segment that was read last, with its number.
    segment: Option<(i64, File)>,
    /// Records that were read lately, by `seq`. One record often holds several events.
    records: HashMap<i64, (Location, Record)>,
    namings: HashMap<TaskId, Option<Naming>>,
    describer: Describer,
}

impl Reader {
    pub fn new(db: Connection, ledger: Ledger) -> Self {
        Self {
            db,
            ledger,
            segment: None,
            records: HashMap::new(),
            namings: HashMap::new(),
            describer: Describer::default(),
        }
    }

    /// Makes the index anew, and forgets whatever was learned through the old one.
    pub fn rebuild_index(&mut self) -> Result<()> {
        self.segment = None;
        self.records.clear();
        self.namings.clear();
        self.describer = Describer::default();
        index::rebuild(&self.db, &self.ledger)
    }

    /// Returns the rows that the SQL `clauses` select, after checking each.
    pub fn rows(&mut self, clauses: &str, values: impl Params) -> Result<Vec<Row>> {
        let rows = index::select(&self.db, clauses, values)?;
        for row in &rows {
            self.check(row)?;
        }
        Ok(rows)
    }

    /// Returns the event that `row` points at.
    pub fn event(&mut self, row: &Row) -> Result<Logged> {
        self.check(row)?;
        let task = parse(row.keys.task.as_deref())?;
        let slug = match &task {
            Some(task) => self.naming(task)?.map(|naming| naming.slug),
            None => None,
        };
        self.load(row)?;
        let (_, record) = &self.records[&row.id.seq];
        Ok(Logged {
            seq: record.seq,
            n: row.id.n,
            at: record.at,
            by: record.by,
            event: record.events[row.id.n as usize].clone(),
            task,
            slug,
            job: parse(row.keys.job.as_deref())?,
        })
    }

    /// Returns the latest name of a task. The winner of a best-of run takes the run's name.
    pub fn naming(&mut self, task: &TaskId) -> Result<Option<Naming>> {
        if let Some(known) = self.namings.get(task) {
            return Ok(known.clone());
        }
        let clauses = "INDEXED BY names_by_task
            WHERE task = ? AND name IS NOT NULL AND type <> 'desk.requested' ORDER BY seq, n";
        let rows = self.rows(clauses, [task.as_str()])?;
        let slug = parse(rows.last().and_then(|row| row.keys.name.as_deref()))?;
        let naming = slug.zip(rows.first()).map(|(slug, first)| Naming { slug, opened: first.id });
        if self.namings.len() >= CACHE_ENTRIES {
            self.namings.clear();
        }
        self.namings.insert(task.clone(), naming.clone());
        Ok(naming)
    }

    fn check(&mut self, row: &Row) -> Result<()> {
        self.load(row)?;
        let (_, record) = &self.records[&row.id.seq];
        let stored = record.events.get(row.id.n as usize).ok_or_else(|| mismatch(row))?;
        let inherited = match Parent::of(stored) {
            Some(parent) => self.keys_of(&parent, row.id)?,
            None => Keys::default(),
        };
        // Reading the parent's record may have emptied the cache.
        self.load(row)?;
        let (location, record) = &self.records[&row.id.seq];
        let stored = record.events.get(row.id.n as usize).ok_or_else(|| mismatch(row))?;
        let id = EventId::new(record.seq, row.id.n);
        if self.describer.describe(record, stored, id, *location, inherited) != *row {
            return Err(mismatch(row));
        }
        Ok(())
    }

    fn keys_of(&mut self, parent: &Parent, before: EventId) -> Result<Keys> {
        if let Some(keys) = self.describer.recall(parent, before) {
            return Ok(keys);
        }
        let Some(first) = index::first_row(&self.db, parent, before)? else {
            return Ok(Keys::default());
        };
        self.check(&first)?;
        Ok(first.keys)
    }

    /// Puts the record that `row` points at into `records`. Opening a record checks its hash.
    fn load(&mut self, row: &Row) -> Result<()> {
        if self.records.contains_key(&row.id.seq) {
            return Ok(());
        }
        let line = self.read_line(row.location).map_err(unusable)?;
        let record = line.strip_suffix(b"\n").and_then(|line| Record::open(line).ok());
        if self.records.len() >= CACHE_ENTRIES {
            self.records.clear();
        }
        self.records.insert(row.id.seq, (row.location, record.ok_or_else(|| mismatch(row))?));
        Ok(())
    }

    fn read_line(&mut self, location: Location) -> io::Result<Vec<u8>> {
        let mut file = match self.segment.take() {
            Some((segment, file)) if segment == location.segment => file,
            _ => File::open(self.ledger.segment_path(location.segment.unsigned_abs()))?,
        };
        let len = usize::try_from(location.len).unwrap_or_default();
        let mut line = vec![0; len.min(limits::LEDGER_LINE_BYTES)];
        file.seek(SeekFrom::Start(location.offset.unsigned_abs()))?;
        file.read_exact(&mut line)?;
        self.segment = Some((location.segment, file));
        Ok(line)
    }
}

/// Parses a key of a row that has been checked.
pub(super) fn parse<T: TryFrom<String, Error = String>>(key: Option<&str>) -> Result<Option<T>> {
    let parsed = key.map(|key| T::try_from(key.to_owned())).transpose();
    parsed.map_err(|why| unusable(io::Error::other(why)))
}

pub(super) fn mismatch(row: &Row) -> Error {
    unusable(io::Error::other(format!("it disagrees with the ledger at seq {}", row.id.seq)))
}
