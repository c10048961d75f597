//! Edits to a baton, which is a task's notes, state and open questions.
//!
//! One command makes several edits, all or none. A `Draft` applies them to a copy of the state, so
//! that each is decided on what those before it leave. `holds` has the edits for questions and
//! approvals, and `states` those for the baton's state and its wait.

mod holds;
mod states;

use super::{Decision, open_task, requests, tasks};
use crate::error::{Code, Error, Result};
use crate::events::*;
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::git::Checkout;
use crate::policy::capacity::Capacity;
use crate::projections::{State, Task};

#[derive(Clone, Debug)]
pub enum Edit {
    Note(Note),
    /// Removes each note that starts with this text.
    Retract(Text),
    /// Carries on from this closed task, which had made this many holds.
    Reopen(TaskId, u32),
    /// Adds or replaces an acceptance item. With no id, the item gets the next of A1, A2 and so on.
    Accept(Option<CriterionId>, Text),
    /// Sets the status of an acceptance item.
    Judge {
        id: CriterionId,
        status: Check,
        evidence: Option<Text>,
    },
    Owner(EngineName),
    Bind(SessionId),
    Unbind(SessionId),
    /// Names the worktree in which a person works on the task.
    Place {
        place: Checkout,
        takes_slot: bool,
    },
    Raise(Need),
    /// Records an approval that nobody had asked for.
    Grant {
        quote: Text,
        scope: Text,
    },
    /// Answers a question or decides an approval. `which` is the hold's id, or the start of its
    /// text.
    Resolve {
        which: String,
        reply: Reply,
    },
    /// Answers an item in the inbox. This never makes an approval.
    Answer(HoldId, Reply),
    Wait(Option<Wait>),
    State(BatonState),
    /// Parks the baton until this time, or for the usual time.
    Park(Option<Timestamp>),
    /// Waits for something outside lanelog, such as the page at this address.
    External(Text),
}

/// What the edits need to know of the clock and the config.
#[derive(Clone, Debug)]
pub struct Facts {
    pub now: Timestamp,
    pub usual_park_end: Timestamp,
    pub capacity: Capacity,
}

/// Opens a task and makes the first edits to its baton. `request` is the id that this same command
/// has if it has been waiting in line for a writer slot.
pub fn open(
    state: &State,
    opened: TaskOpened,
    edits: Vec<Edit>,
    request: Option<Digest>,
    facts: &Facts,
) -> Decision {
    let mut draft = Draft::new(state, &opened.task, facts);
    draft.record([tasks::open(state, opened)?]);
    if let Some(request) = request {
        draft.record(requests::close(state, request)?);
    }
    draft.apply_all(edits)
}

pub fn edit(state: &State, id: &TaskId, edits: Vec<Edit>, facts: &Facts) -> Decision {
    Draft::new(state, id, facts).apply_all(edits)
}

/// Records where the work stands. A checkpoint is not progress, so nothing else changes.
pub fn snap(state: &State, id: &TaskId, snap: Snap) -> Decision {
    open_task(state, id)?;
    Ok(vec![Event::BatonSnapped { task: id.clone(), snap }])
}

/// Returns the event that keeps the task open until a person closes it, unless it is kept already.
pub(super) fn kept(task: &Task) -> Option<Event> {
    (!task.baton.is_kept).then(|| Event::BatonKept { task: task.id.clone() })
}

/// The events of a command so far, and the state that they would leave.
struct Draft<'a> {
    state: State,
    id: TaskId,
    facts: &'a Facts,
    events: Vec<Event>,
    /// Whether the command must get the baton a writer slot, if it ends up needing one.
    wants_writer_slot: bool,
}

impl<'a> Draft<'a> {
    fn new(state: &State, id: &TaskId, facts: &'a Facts) -> Self {
        Self {
            state: state.clone(),
            id: id.clone(),
            facts,
            events: Vec::new(),
            wants_writer_slot: false,
        }
    }

    fn task(&self) -> Result<&Task> {
        open_task(&self.state, &self.id)
    }

    fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.state.apply(self.facts.now, &event);
            self.events.push(event);
        }
    }

    fn apply_all(mut self, edits: Vec<Edit>) -> Decision {
        self.record(kept(self.task()?));
        for edit in edits {
            self.apply(edit)?;
        }
        if self.wants_writer_slot {
            self.record(self.take_writer_slot()?);
        }
        if self.task()?.baton.state == BatonState::Closed {
            self.record(tasks::closing(&self.state, self.task()?));
        }
        Ok(self.events)
    }

    fn apply(&mut self, edit: Edit) -> Result<()> {
        let task = self.id.clone();
        match edit {
            Edit::Note(note) => self.record([Event::BatonNoted { task, note }]),
            Edit::Retract(start) => self.retract(start)?,
            Edit::Reopen(from, holds_made) => {
                self.record([Event::BatonReopened { task, from, holds_made }]);
            }
            Edit::Accept(id, text) => self.add_criterion(id, text)?,
            Edit::Judge { id, status, evidence } => self.judge(&id, status, evidence)?,
            Edit::Owner(owner) => self.record([Event::OwnerSet { task, owner }]),
            Edit::Bind(session) => self.bind(session)?,
            Edit::Unbind(session) => self.unbind(session)?,
            Edit::Place { place, takes_slot } => self.place(place, takes_slot)?,
            Edit::Raise(need) => self.raise(need)?,
            Edit::Grant { quote, scope } => self.grant(quote, scope)?,
            Edit::Resolve { which, reply } => self.resolve(&which, reply)?,
            Edit::Answer(hold, reply) => self.answer(hold, reply)?,
            Edit::Wait(on) => self.wait(on)?,
            Edit::State(state) => self.move_to(state)?,
            Edit::Park(until) => self.park(until)?,
            Edit::External(what) => self.wait_outside(what)?,
        }
        Ok(())
    }

    fn retract(&mut self, start: Text) -> Result<()> {
        if !self.task()?.baton.notes.iter().any(|(_, note)| note.starts_with(&start)) {
            return Err(self.lacks(format!("note that starts with `{start}`")));
        }
        self.record([Event::BatonRetracted { task: self.id.clone(), start }]);
        Ok(())
    }

    fn bind(&mut self, session: SessionId) -> Result<()> {
        let sessions = &self.task()?.baton.sessions;
        if sessions.contains(&session) {
            return Ok(());
        }
        if sessions.len() >= limits::BOUND_SESSIONS {
            let hint = "--unbind-session removes one";
            return Err(too_many(limits::BOUND_SESSIONS, "bound sessions", hint));
        }
        self.record([Event::SessionBound { task: self.id.clone(), session }]);
        Ok(())
    }

    fn unbind(&mut self, session: SessionId) -> Result<()> {
        if !self.task()?.baton.sessions.contains(&session) {
            return Err(self.lacks(format!("bound session {session}")));
        }
        self.record([Event::SessionUnbound { task: self.id.clone(), session }]);
        Ok(())
    }

    fn place(&mut self, place: Checkout, takes_slot: bool) -> Result<()> {
        if self.task()?.baton.place.as_ref() != Some(&place) {
            self.wants_writer_slot = true;
            self.record([Event::BatonPlaced { task: self.id.clone(), place, takes_slot }]);
        }
        Ok(())
    }

    fn add_criterion(&mut self, id: Option<CriterionId>, text: Text) -> Result<()> {
        let items = &self.task()?.baton.criteria;
        let is_new = |id: &CriterionId| items.iter().all(|item| item.id != *id);
        let mut usual_ids = (1..=limits::BATON_ITEMS).filter_map(|n| format!("A{n}").parse().ok());
        let id = match id.or_else(|| usual_ids.find(is_new)) {
            Some(id) if !is_new(&id) || items.len() < limits::BATON_ITEMS => id,
            _ => return Err(too_many(limits::BATON_ITEMS, "acceptance items", "split the task")),
        };
        let criterion = Criterion { id, criterion: text, status: Check::NotRun, evidence: None };
        self.record([Event::CriterionSet { task: self.id.clone(), criterion }]);
        Ok(())
    }

    fn judge(&mut self, id: &CriterionId, status: Check, evidence: Option<Text>) -> Result<()> {
        let Some(item) = self.task()?.baton.criteria.iter().find(|item| item.id == *id) else {
            return Err(self.lacks(format!("acceptance item {id}")));
        };
        let criterion = Criterion { status, evidence, ..item.clone() };
        self.record([Event::CriterionSet { task: self.id.clone(), criterion }]);
        Ok(())
    }

    /// Makes the refusal for an edit that names something which the baton does not have.
    fn lacks(&self, what: String) -> Error {
        let slug = self.task().map(|task| task.slug.to_string()).unwrap_or_default();
        Code::NotFound
            .because(format!("{slug} has no {what}"))
            .hint(format!("lanelog baton show {slug}"))
    }
}

fn too_many(limit: usize, what: &str, hint: &str) -> Error {
    Code::TooMany.because(format!("a baton has at most {limit} {what}")).hint(hint)
}
