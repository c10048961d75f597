//! A row of the index: where one event is in the ledger, and the keys that find it.
//!
//! [`Describer`] is the only code that makes a row from a record. Building the index, checking a
//! row as it is read, and `audit verify` all use it, so they cannot disagree.

use std::collections::HashMap;
use std::mem::{self, Discriminant};

use crate::events::{Event, JobId, Record, Stored, Subject, TaskId};

/// Each cache of this module's is emptied at this size, so that memory does not grow with history.
pub(super) const CACHE_ENTRIES: usize = 512;

/// An event's place in history: the `seq` of its record, and its number within that record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EventId {
    pub seq: i64,
    pub n: u32,
}

impl EventId {
    pub fn new(seq: u64, n: u32) -> Self {
        Self { seq: signed(seq), n }
    }

    /// Returns an id that follows every event of the record `seq`, and precedes the next record.
    pub fn end_of(seq: u64) -> Self {
        Self::new(seq, u32::MAX)
    }
}

/// The bytes of the ledger that hold a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Location {
    pub segment: i64,
    pub offset: i64,
    pub len: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Row {
    pub id: EventId,
    pub location: Location,
    pub hash: String,
    pub at: String,
    pub type_name: String,
    pub keys: Keys,
}

/// What an event concerns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Keys {
    pub project: Option<String>,
    pub task: Option<String>,
    pub job: Option<String>,
    /// The name that the event gives its task, or the number of the desk that it requests.
    pub name: Option<String>,
}

/// A task or a job. Only its first event says which project and task it belongs to, and each
/// later event inherits those keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Parent {
    Task(TaskId),
    Job(JobId),
}

impl Parent {
    /// Returns the task or job whose keys the event inherits. A first event inherits none.
    pub fn of(stored: &Stored) -> Option<Self> {
        let event = stored.known()?;
        if matches!(event, Event::TaskOpened(_) | Event::JobQueued(_)) {
            return None;
        }
        match event.subject() {
            Subject::Task(task) => Some(Self::Task(task.clone())),
            Subject::Job(job) => Some(Self::Job(job.clone())),
            Subject::Ledger | Subject::Project(_) => None,
        }
    }
}

/// Makes the rows for records, and remembers the first rows of the latest tasks and jobs.
#[derive(Default)]
pub(super) struct Describer {
    first_rows: HashMap<Parent, (EventId, Keys)>,
    /// Learning an event's type name takes a round trip through JSON, so each is learned once.
    type_names: HashMap<Discriminant<Event>, String>,
}

impl Describer {
    /// Returns the keys of the first event of `parent`, if that was described lately and precedes
    /// the event `before`.
    pub fn recall(&self, parent: &Parent, before: EventId) -> Option<Keys> {
        let (first, keys) = self.first_rows.get(parent)?;
        (*first < before).then(|| keys.clone())
    }

    /// Returns the row for the event `stored`, which has the given `id` and is part of `record`.
    pub fn describe(
        &mut self,
        record: &Record,
        stored: &Stored,
        id: EventId,
        location: Location,
        inherited: Keys,
    ) -> Row {
        let keys = stored.known().map(|event| keys_of(event, inherited)).unwrap_or_default();
        let started = match stored.known() {
            Some(Event::TaskOpened(opened)) => Some(Parent::Task(opened.task.clone())),
            Some(Event::JobQueued(queued)) => Some(Parent::Job(queued.job.clone())),
            _ => None,
        };
        if let Some(parent) = started {
            if self.first_rows.len() >= CACHE_ENTRIES {
                self.first_rows.clear();
            }
            self.first_rows.insert(parent, (id, keys.clone()));
        }
        Row {
            id,
            location,
            hash: record.hash.to_string(),
            at: record.at.to_string(),
            type_name: self.type_name(stored),
            keys,
        }
    }

    fn type_name(&mut self, stored: &Stored) -> String {
        let Some(event) = stored.known() else { return stored.type_name() };
        self.type_names
            .entry(mem::discriminant(event))
            .or_insert_with(|| stored.type_name())
            .clone()
    }
}

fn keys_of(event: &Event, inherited: Keys) -> Keys {
    match event {
        Event::TaskOpened(opened) => Keys {
            project: Some(opened.project.to_string()),
            task: Some(opened.task.to_string()),
            job: None,
            name: Some(opened.slug.to_string()),
        },
        Event::JobQueued(queued) => Keys {
            project: Some(queued.project.to_string()),
            task: queued.task.as_ref().map(TaskId::to_string),
            job: Some(queued.job.to_string()),
            name: None,
        },
        Event::ContestDecided { slug, .. } => Keys { name: Some(slug.to_string()), ..inherited },
        Event::DeskRequested(requested) => {
            Keys { name: Some(requested.desk.to_string()), ..inherited }
        }
        _ => match event.subject() {
            Subject::Project(project) => {
                Keys { project: Some(project.to_string()), ..Keys::default() }
            }
            _ => Keys { name: None, ..inherited },
        },
    }
}

/// Converts a number for SQLite, whose integers are signed.
pub(super) fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
