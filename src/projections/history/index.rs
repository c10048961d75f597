//! Keeps the history index caught up with the ledger. The ledger's lock is never held for this.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::signed;
use crate::error::{Code, Result};
use crate::events::ledger::{Ledger, Position};
use crate::events::{Event, LaneName, Record, Stored, Subject, TaskId};
use crate::platform::files;
use crate::projections::snapshot::BUILD;

const LOG_BYTES: u64 = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

const SCHEMA: &str = "
    DROP TABLE IF EXISTS mark; DROP TABLE IF EXISTS events; DROP TABLE IF EXISTS tasks;
    DROP TABLE IF EXISTS jobs; DROP TABLE IF EXISTS desks; DROP TABLE IF EXISTS lanes;
    CREATE TABLE mark (build TEXT, position TEXT);
    INSERT INTO mark VALUES ('', '');
    CREATE TABLE events (
        seq INTEGER, n INTEGER, at TEXT, actor TEXT, type TEXT, project TEXT, task TEXT, job TEXT, json TEXT,
        UNIQUE (seq, n));
    CREATE INDEX events_by_task ON events (task, seq, n) WHERE task IS NOT NULL;
    CREATE INDEX events_by_job ON events (job, seq, n) WHERE job IS NOT NULL;
    CREATE TABLE tasks (id TEXT PRIMARY KEY, project TEXT, slug TEXT, seq INTEGER);
    CREATE INDEX tasks_by_slug ON tasks (slug);
    CREATE TABLE jobs (id TEXT PRIMARY KEY, project TEXT, task TEXT, seq INTEGER);
    CREATE INDEX jobs_by_seq ON jobs (seq);
    CREATE TABLE desks (id INTEGER PRIMARY KEY, task TEXT);
    CREATE TABLE lanes (lane TEXT, task TEXT, UNIQUE (lane, task));";

/// Returns the index and the last `seq` in it.
pub(super) fn open(path: Option<&Path>, ledger: &Ledger) -> Result<(Connection, u64)> {
    if let Some(path) = path {
        match on_disk(path, ledger) {
            // Whatever is wrong with the file, the next command starts a new one.
            Err(error) if error.code == Code::Io => discard(path),
            other => return other,
        }
    }
    catch_up(Connection::open_in_memory()?, ledger)
}

fn on_disk(path: &Path, ledger: &Ledger) -> Result<(Connection, u64)> {
    files::make_private_dir(files::parent(path))?;
    let db = Connection::open(path)?;
    db.busy_timeout(PATIENCE)?;
    // Only the first command needs to switch the mode, and it does not matter which one wins.
    let _ = db.pragma_update(None, "journal_mode", "WAL");
    db.pragma_update(None, "synchronous", "NORMAL")?;
    // A checkpoint takes syncs, so a command leaves it until the log has grown a little.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    catch_up(db, ledger)
}

fn discard(path: &Path) {
    for suffix in ["", "-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        let _ = fs::remove_file(name);
    }
}

fn catch_up(mut db: Connection, ledger: &Ledger) -> Result<(Connection, u64)> {
    if let Some(mark) = mark(&db, ledger).filter(|mark| ledger.ends_at(mark)) {
        return Ok((db, mark.seq));
    }
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let from = mark(&transaction, ledger);
    if from.is_none() {
        transaction.execute_batch(SCHEMA)?;
    }
    let (mut last, mut inserted) = (from.clone(), Ok(()));
    ledger.read(from.as_ref(), &mut |record, position| {
        if inserted.is_ok() {
            inserted = insert(&transaction, record);
            last = Some(position.clone());
        }
    })?;
    inserted?;
    let position = serde_json::to_string(&last).unwrap_or_default();
    transaction.execute("UPDATE mark SET build = ?, position = ?", [BUILD, &position])?;
    transaction.commit()?;
    // The next command would read all of a long log to open it.
    if db.path().is_some_and(|path| {
        fs::metadata(format!("{path}-wal")).is_ok_and(|log| log.len() > LOG_BYTES)
    }) {
        // It need not wait for a reader: a later command tries again.
        db.busy_timeout(Duration::ZERO)?;
        let _ = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        db.busy_timeout(PATIENCE)?;
    }
    Ok((db, last.map_or(0, |last| last.seq)))
}

/// How far the index has come, if this build made it from this ledger.
fn mark(db: &Connection, ledger: &Ledger) -> Option<Position> {
    let position: String = db
        .query_row("SELECT position FROM mark WHERE build = ?", [BUILD], |row| row.get(0))
        .ok()?;
    serde_json::from_str(&position).ok().filter(|position| ledger.holds(position))
}

fn insert(db: &Connection, record: &Record) -> rusqlite::Result<()> {
    let (seq, at) = (signed(record.seq), record.at.to_string());
    let actor = serde_json::to_string(&record.by).unwrap_or_default();
    for (n, stored) in (0u32..).zip(&record.events) {
        stored.known().map_or(Ok(()), |event| register(db, seq, event))?;
        let (project, task, job) = keys(db, stored)?;
        let mut statement =
            db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        statement.execute(params![
            seq,
            n,
            at,
            actor,
            stored.type_name(),
            project,
            task,
            job,
            stored.json()
        ])?;
    }
    Ok(())
}

/// Notes a new task, job or desk, so that it can be found by name and later events traced to it.
fn register(db: &Connection, seq: i64, event: &Event) -> rusqlite::Result<()> {
    let put =
        |sql, values: &[&dyn rusqlite::ToSql]| db.prepare_cached(sql)?.execute(values).map(drop);
    let note_lane = |lane: &LaneName, task: &TaskId| {
        put("INSERT OR IGNORE INTO lanes VALUES (?, ?)", params![lane.as_str(), task.as_str()])
    };
    match event {
        Event::TaskOpened(opened) => put(
            "INSERT OR IGNORE INTO tasks VALUES (?, ?, ?, ?)",
            params![opened.task.as_str(), opened.project.as_str(), opened.slug.as_str(), seq],
        ),
        Event::JobQueued(queued) => put(
            "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?)",
            params![
                queued.job.as_str(),
                queued.project.as_str(),
                queued.task.as_ref().map(|task| task.as_str()),
                seq
            ],
        ),
        Event::ContestDecided { task, slug } => {
            put("UPDATE tasks SET slug = ? WHERE id = ?", params![slug.as_str(), task.as_str()])
        }
        Event::LaneClaimed { task, lane } => note_lane(lane, task),
        Event::ScopeSet { task, scope } => {
            scope.lanes_to_claim().try_for_each(|lane| note_lane(lane, task))
        }
        Event::DeskRequested(desk) => put(
            "INSERT OR IGNORE INTO desks VALUES (?, ?)",
            params![desk.desk.0, desk.task.as_str()],
        ),
        _ => Ok(()),
    }
}

type Key = Option<String>;

/// The project, task and job that an event concerns.
fn keys(db: &Connection, stored: &Stored) -> rusqlite::Result<(Key, Key, Key)> {
    let look_up = |sql, id: &str| {
        let row = db
            .prepare_cached(sql)?
            .query_row([id], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
        Ok(row.optional()?.unwrap_or_default())
    };
    match stored.known().map_or(Subject::Ledger, Event::subject) {
        Subject::Ledger => Ok((None, None, None)),
        Subject::Project(project) => Ok((Some(project.to_string()), None, None)),
        Subject::Task(task) => {
            look_up("SELECT project, id, NULL FROM tasks WHERE id = ?", task.as_str())
        }
        Subject::Job(job) => {
            look_up("SELECT project, task, id FROM jobs WHERE id = ?", job.as_str())
        }
    }
}
