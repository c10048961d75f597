//! Compares the whole index with the ledger, for `audit verify`.

use std::collections::VecDeque;
use std::path::Path;

use rusqlite::{Connection, params};

use super::PAGE_ROWS;
use super::index::{self, Mark};
use super::row::{Describer, EventId, Row};
use crate::error::Result;
use crate::events::Record;
use crate::events::ledger::Ledger;

/// Reads the index in step with a walk over the ledger, and finds the first difference.
pub struct Comparison {
    db: Connection,
    mark: Mark,
    describer: Describer,
    /// Rows that have been fetched and not yet compared.
    page: VecDeque<Row>,
    last_fetched: EventId,
    first_difference: Option<u64>,
}

impl Comparison {
    /// Returns None if `path` holds no index that a command would use.
    pub fn start(path: &Path, ledger: &Ledger) -> Option<Self> {
        let db = index::open_as_it_stands(path).ok()?;
        Some(Self {
            mark: index::mark(&db, ledger)?,
            db,
            describer: Describer::default(),
            page: VecDeque::new(),
            last_fetched: EventId { seq: i64::MIN, n: 0 },
            first_difference: None,
        })
    }

    /// Takes the ledger's next record. The caller must pass every record, in order.
    pub fn compare(&mut self, record: &Record) {
        let is_due = self.first_difference.is_none() && record.seq <= self.mark.position.seq;
        if is_due && !self.has_rows_of(record).unwrap_or(false) {
            self.first_difference = Some(record.seq);
        }
    }

    /// Returns the `seq` at which the index first differs from the ledger, if it does. A surplus
    /// row at the end, or an edit that only the triggers saw, counts against the last `seq`.
    pub fn finish(mut self) -> Option<u64> {
        let has_surplus = !matches!(self.next_row(), Ok(None));
        let at_end = (has_surplus || self.mark.is_edited).then_some(self.mark.position.seq);
        self.first_difference.or(at_end)
    }

    fn has_rows_of(&mut self, record: &Record) -> Result<bool> {
        for (n, stored) in (0..).zip(&record.events) {
            let Some(row) = self.next_row()? else { return Ok(false) };
            // The walk does not give locations. A wrong one is caught whenever the row is used.
            let location = row.location;
            let expected =
                index::expected_row(&self.db, &mut self.describer, record, stored, n, location)?;
            if row != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        if self.page.is_empty() {
            let clauses = "WHERE (seq, n) > (?, ?) ORDER BY seq, n LIMIT ?";
            let values = params![self.last_fetched.seq, self.last_fetched.n, PAGE_ROWS];
            self.page = index::select(&self.db, clauses, values)?.into();
            if let Some(last) = self.page.back() {
                self.last_fetched = last.id;
            }
        }
        Ok(self.page.pop_front())
    }
}
