//! The invariants once more, checked after the fact: each event against the state before it.
//!
//! Handlers keep a bad event out of the ledger. This finds one that is there all the same. It uses only
//! what events record, so it says the same on any machine, whatever the config has become.

mod custody;
mod delivery;
mod jobs;

use crate::events::{Event, JobId, Landing, Record, Subject};
use crate::projections::State;

/// Numbered as in `docs/ledger.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// An event is about something that exists.
    Subjects = 0,
    OneHolder,
    Admission,
    Readings,
    Attempts,
    Release,
    Landings,
    Shipments,
    Waits,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    pub invariant: Invariant,
    pub why: &'static str,
}

type Checked = Result<(), Breach>;

impl Invariant {
    fn holds(self, holds: bool, otherwise: &'static str) -> Checked {
        if holds { Ok(()) } else { Err(self.breach(otherwise)) }
    }

    fn breach(self, why: &'static str) -> Breach {
        Breach { invariant: self, why }
    }
}

#[derive(Clone, Default)]
pub struct Auditor {
    state: State,
}

/// What the earlier events of the same record have allowed.
#[derive(Default)]
struct Earlier<'a> {
    admitted: Option<(&'a JobId, jobs::Freshness)>,
    landed: Option<&'a Landing>,
}

impl Auditor {
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Applies the record, and returns its first breach with the place of that event. Nothing is
    /// judged once an event could not be understood.
    pub fn check(&mut self, record: &Record) -> Option<(usize, Breach)> {
        if self.state.unknown.is_some() || record.events.iter().any(|it| it.known().is_none()) {
            self.state.apply_record(record);
            return None;
        }
        let (mut earlier, mut first) = (Earlier::default(), None);
        for (n, event) in record.known_events().enumerate() {
            let state = &self.state;
            let checked = subjects(state, event)
                .and_then(|()| custody::check(state, event))
                .and_then(|()| jobs::check(state, event, &mut earlier))
                .and_then(|()| delivery::check(state, event, &mut earlier));
            first = first.or(checked.err().map(|breach| (n, breach)));
            self.state.apply(record.at, event);
        }
        first
    }
}

fn subjects(state: &State, event: &Event) -> Checked {
    let (board, rule) = (&state.board, Invariant::Subjects);
    match (event, event.subject()) {
        (Event::ProjectRegistered { .. }, _) | (_, Subject::Ledger) => Ok(()),
        (Event::TaskOpened(new), _) => {
            rule.holds(board.projects.contains_key(&new.project), "its project is not registered")?;
            let is_new = !board.tasks.contains_key(&new.task)
                && board.task_named(&new.project, &new.slug).is_none();
            rule.holds(is_new, "a task of that id or name is open already")
        }
        (Event::JobQueued(new), _) => {
            rule.holds(board.job(&new.job).is_none(), "there is such a job already")
        }
        (
            Event::JobCollected { job }
            | Event::JobArchived { job }
            | Event::JobContinued { job, .. },
            _,
        ) => rule.holds(!board.jobs.contains_key(job), "the job has not ended"),
        (Event::JobEnded(_), Subject::Job(job)) => {
            Invariant::Attempts.holds(board.jobs.contains_key(job), "the job has ended already")
        }
        (_, Subject::Job(job)) => {
            rule.holds(board.jobs.contains_key(job), "there is no such unfinished job")
        }
        (_, Subject::Task(task)) => {
            rule.holds(board.tasks.contains_key(task), "there is no such open task")
        }
        (_, Subject::Project(project)) => {
            rule.holds(board.projects.contains_key(project), "its project is not registered")
        }
    }
}
