//! The SQLite file: its schema, and catching it up with the ledger. The ledger's lock is never held
//! for this.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Params, Transaction, TransactionBehavior, params};

use super::row::{Describer, EventId, Keys, Location, Parent, Row, signed};
use crate::error::{Code, Error, Result};
use crate::events::ledger::{Ledger, Position};
use crate::events::{Record, Stored};
use crate::platform::files;
use crate::projections::snapshot::BUILD;

const LOG_BYTES: u64 = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

/// The table `mark` says how far the index has come. Its triggers flag any change of a row, even a
/// deletion, which no check of the remaining rows could show. lanelog takes the mark away while it
/// writes, so only an edit by another program raises the flag.
const SCHEMA: &str = "
    DROP TABLE IF EXISTS mark;
    DROP TABLE IF EXISTS events;
    CREATE TABLE mark (build TEXT, position TEXT, is_edited INTEGER);
    CREATE TABLE events (
        seq INTEGER, n INTEGER, segment INTEGER, offset INTEGER, len INTEGER, hash TEXT,
        at TEXT, type TEXT, project TEXT, task TEXT, job TEXT, name TEXT,
        PRIMARY KEY (seq, n)) WITHOUT ROWID;
    CREATE INDEX by_task ON events (task, seq, n) WHERE task IS NOT NULL;
    CREATE INDEX by_job ON events (job, seq, n) WHERE job IS NOT NULL;
    CREATE INDEX by_name ON events (name, seq, n) WHERE name IS NOT NULL;
    CREATE INDEX names_by_task ON events (task, seq, n) WHERE name IS NOT NULL;
    CREATE INDEX queued_jobs ON events (seq, n, job) WHERE type = 'job.queued';
    CREATE TRIGGER added AFTER INSERT ON events BEGIN UPDATE mark SET is_edited = 1; END;
    CREATE TRIGGER changed AFTER UPDATE ON events BEGIN UPDATE mark SET is_edited = 1; END;
    CREATE TRIGGER deleted AFTER DELETE ON events BEGIN UPDATE mark SET is_edited = 1; END;";

/// How far the index has come.
pub(super) struct Mark {
    pub position: Position,
    pub is_edited: bool,
}

/// Opens the index and catches it up. Returns it with the last `seq` in it.
pub(super) fn open(path: Option<&Path>, ledger: &Ledger) -> Result<(Connection, u64)> {
    if let Some(path) = path {
        match open_file(path, ledger) {
            // Whatever is wrong with the file, the next command starts a new one.
            Err(error) if error.code == Code::Io => discard(path),
            other => return other,
        }
    }
    let db = Connection::open_in_memory()?;
    let seq = catch_up(&db, ledger)?;
    Ok((db, seq))
}

fn open_file(path: &Path, ledger: &Ledger) -> Result<(Connection, u64)> {
    files::make_private_dir(files::parent(path))?;
    let db = Connection::open(path)?;
    db.busy_timeout(PATIENCE)?;
    // Only the first command needs to switch the mode, and it does not matter which one wins.
    let _ = db.pragma_update(None, "journal_mode", "WAL");
    db.pragma_update(None, "synchronous", "NORMAL")?;
    // A checkpoint takes syncs, so a command leaves it until the log has grown a little.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let seq = catch_up(&db, ledger)?;
    Ok((db, seq))
}

/// Opens the index for reading. The connection does not see what other processes write later.
pub(super) fn open_as_it_stands(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.busy_timeout(PATIENCE)?;
    db.execute_batch("BEGIN")?;
    Ok(db)
}

fn discard(path: &Path) {
    for suffix in ["", "-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        let _ = fs::remove_file(name);
    }
}

/// Returns the index's mark, if this build made the index from this ledger.
pub(super) fn mark(db: &Connection, ledger: &Ledger) -> Option<Mark> {
    let sql = "SELECT position, is_edited FROM mark WHERE build = ?";
    let (position, is_edited): (String, bool) =
        db.query_row(sql, [BUILD], |row| row.try_into()).ok()?;
    let position = serde_json::from_str(&position).ok()?;
    ledger.holds(&position).then_some(Mark { position, is_edited })
}

/// Returns the record after which the index can be extended, or None if it must be made anew.
fn sound_up_to(db: &Connection, ledger: &Ledger) -> Option<Position> {
    mark(db, ledger).filter(|mark| !mark.is_edited).map(|mark| mark.position)
}

fn catch_up(db: &Connection, ledger: &Ledger) -> Result<u64> {
    if let Some(position) = sound_up_to(db, ledger).filter(|position| ledger.ends_at(position)) {
        return Ok(position.seq);
    }
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    // Another process may have caught up while this one waited for the transaction.
    let from = sound_up_to(db, ledger);
    let seq = extend(db, ledger, from)?;
    transaction.commit()?;
    shorten_log(db)?;
    Ok(seq)
}

/// Replaces every row with one made from the ledger.
pub(super) fn rebuild(db: &Connection, ledger: &Ledger) -> Result<()> {
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    extend(db, ledger, None)?;
    transaction.commit()?;
    shorten_log(db)
}

/// Adds the records after `from`, or starts afresh without it. Returns the last `seq`.
fn extend(db: &Connection, ledger: &Ledger, from: Option<Position>) -> Result<u64> {
    db.execute_batch(if from.is_some() { "DELETE FROM mark" } else { SCHEMA })?;
    let mut describer = Describer::default();
    let mut records = ledger.records(from.as_ref())?;
    let mut last = from;
    while let Some((record, position)) = records.next_record()? {
        let location = Location {
            segment: signed(position.segment),
            offset: signed(position.offset),
            len: signed(position.len),
        };
        for (n, stored) in (0..).zip(&record.events) {
            insert(db, &expected_row(db, &mut describer, &record, stored, n, location)?)?;
        }
        last = Some(position.clone());
    }
    let position = serde_json::to_string(&last).unwrap_or_default();
    db.execute("INSERT INTO mark VALUES (?, ?, 0)", [BUILD, &position])?;
    Ok(last.map_or(0, |last| last.seq))
}

/// Returns the row that event `n` of `record` should have. The caller must know that the index's
/// earlier rows are right, because this row inherits keys from one of them.
pub(super) fn expected_row(
    db: &Connection,
    describer: &mut Describer,
    record: &Record,
    stored: &Stored,
    n: u32,
    location: Location,
) -> Result<Row> {
    let id = EventId::new(record.seq, n);
    let inherited = match Parent::of(stored) {
        None => Keys::default(),
        Some(parent) => match describer.recall(&parent, id) {
            Some(keys) => keys,
            None => first_row(db, &parent, id)?.map(|row| row.keys).unwrap_or_default(),
        },
    };
    Ok(describer.describe(record, stored, id, location, inherited))
}

/// Empties a long write-ahead log, all of which the next command would read to open the index.
fn shorten_log(db: &Connection) -> Result<()> {
    let log = db.path().and_then(|path| fs::metadata(format!("{path}-wal")).ok());
    if log.is_some_and(|log| log.len() > LOG_BYTES) {
        // There is no need to wait for a reader, because a later command tries again.
        db.busy_timeout(Duration::ZERO)?;
        let _ = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        db.busy_timeout(PATIENCE)?;
    }
    Ok(())
}

fn insert(db: &Connection, row: &Row) -> Result<()> {
    let Row { id, location, hash, at, type_name, keys } = row;
    let sql = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute(params![
        id.seq,
        id.n,
        location.segment,
        location.offset,
        location.len,
        hash,
        at,
        type_name,
        keys.project,
        keys.task,
        keys.job,
        keys.name,
    ])?;
    Ok(())
}

/// Returns the rows of `SELECT * FROM events` followed by `clauses`. No row has been checked.
pub(super) fn select(db: &Connection, clauses: &str, values: impl Params) -> Result<Vec<Row>> {
    let mut statement = db.prepare_cached(&format!("SELECT * FROM events {clauses}"))?;
    let rows = statement.query_map(values, |row| {
        Ok(Row {
            id: EventId { seq: row.get(0)?, n: row.get(1)? },
            location: Location { segment: row.get(2)?, offset: row.get(3)?, len: row.get(4)? },
            hash: row.get(5)?,
            at: row.get(6)?,
            type_name: row.get(7)?,
            keys: Keys {
                project: row.get(8)?,
                task: row.get(9)?,
                job: row.get(10)?,
                name: row.get(11)?,
            },
        })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// Returns the row that opened a task or queued a job, if it precedes the event `before`.
pub(super) fn first_row(db: &Connection, parent: &Parent, before: EventId) -> Result<Option<Row>> {
    let (clauses, id) = match parent {
        Parent::Task(task) => (
            "INDEXED BY by_task WHERE task = ? AND type = 'task.opened' ORDER BY seq, n LIMIT 1",
            task.as_str(),
        ),
        Parent::Job(job) => (
            "INDEXED BY by_job WHERE job = ? AND type = 'job.queued' ORDER BY seq, n LIMIT 1",
            job.as_str(),
        ),
    };
    Ok(select(db, clauses, [id])?.pop().filter(|row| row.id < before))
}

/// Returns the error for an index that cannot be used.
pub(super) fn unusable(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Code::Io
        .because("cannot use the history index")
        .caused_by(cause)
        .hint("delete the `cache` folder in lanelog's home; it is rebuilt from the ledger")
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        unusable(cause)
    }
}
