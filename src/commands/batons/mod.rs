//! Batons, as a lead writes them. One command makes several edits, all or none, and each is decided
//! on the state that those before it leave. `holds` has questions and approvals, and `states` the rest.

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
    /// Takes each note that starts so off its list.
    Retract(Text),
    /// The baton carries on from a closed one, which had made this many holds.
    Reopen(TaskId, u32),
    /// With no id, it gets the next of A1, A2 and so on.
    Accept(Option<CriterionId>, Text),
    Judge {
        id: CriterionId,
        status: Check,
        evidence: Option<Text>,
    },
    Owner(EngineName),
    Bind(SessionId),
    Unbind(SessionId),
    Place {
        place: Checkout,
        takes_slot: bool,
    },
    Raise(Need),
    /// An approval that nobody had asked for.
    Grant {
        quote: Text,
        scope: Text,
    },
    /// `which` is a hold's id, or the start of its text.
    Resolve {
        which: String,
        reply: Reply,
    },
    Answer(HoldId, Reply),
    Wait(Option<Wait>),
    State(BatonState),
    /// With none, for the usual time.
    Park(Option<Timestamp>),
    External(Text),
}

#[derive(Clone, Debug)]
pub struct Facts {
    pub now: Timestamp,
    pub usual_park_end: Timestamp,
    pub capacity: Capacity,
}

/// `request` is the one that this same command may have left, for want of a writer slot.
pub fn open(
    state: &State,
    opened: TaskOpened,
    edits: Vec<Edit>,
    request: Option<Digest>,
    facts: &Facts,
) -> Decision {
    let mut draft = Draft::new(state, &opened.task, facts);
    draft.record([tasks::open(state, opened)?]);
    draft.record(request.map(|it| requests::close(state, it)).transpose()?.unwrap_or_default());
    draft.make(edits)
}

pub fn edit(state: &State, id: &TaskId, edits: Vec<Edit>, facts: &Facts) -> Decision {
    Draft::new(state, id, facts).make(edits)
}

/// A checkpoint is no progress, so it changes nothing else.
pub fn snap(state: &State, id: &TaskId, snap: Snap) -> Decision {
    open_task(state, id).map(|_| vec![Event::BatonSnapped { task: id.clone(), snap }])
}

pub(super) fn kept(task: &Task) -> Option<Event> {
    (!task.baton.is_kept).then(|| Event::BatonKept { task: task.id.clone() })
}

struct Draft<'a> {
    state: State,
    id: TaskId,
    facts: &'a Facts,
    events: Vec<Event>,
    /// Whether the command must get the baton a writer slot, if it ends up needing one.
    needs_seat: bool,
}

impl<'a> Draft<'a> {
    fn new(state: &State, id: &TaskId, facts: &'a Facts) -> Self {
        Self { state: state.clone(), id: id.clone(), facts, events: Vec::new(), needs_seat: false }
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

    fn make(mut self, edits: Vec<Edit>) -> Decision {
        self.record(kept(self.task()?));
        edits.into_iter().try_for_each(|edit| self.apply(edit))?;
        if self.needs_seat && self.task().is_ok() {
            self.record(self.seat()?);
        }
        if self.task().is_ok_and(|task| task.baton.state == BatonState::Closed) {
            self.record(tasks::closing(&self.state, self.task()?));
        }
        Ok(self.events)
    }

    fn apply(&mut self, edit: Edit) -> Result<()> {
        let (task, baton) = (self.id.clone(), &self.task()?.baton);
        let event = match edit {
            Edit::Note(note) => Event::BatonNoted { task, note },
            Edit::Retract(start) if baton.notes.iter().any(|(_, it)| it.starts_with(&start)) => {
                Event::BatonRetracted { task, start }
            }
            Edit::Retract(start) => {
                return Err(self.lacks(format!("note that starts with `{start}`")));
            }
            Edit::Reopen(from, holds_made) => Event::BatonReopened { task, from, holds_made },
            Edit::Accept(id, text) => {
                Event::CriterionSet { task, criterion: self.accept(id, text)? }
            }
            Edit::Judge { id, status, evidence } => {
                let item = baton.criteria.iter().find(|it| it.id == id);
                let item = item.ok_or_else(|| self.lacks(format!("acceptance item {id}")))?;
                Event::CriterionSet {
                    task,
                    criterion: Criterion { status, evidence, ..item.clone() },
                }
            }
            Edit::Owner(owner) => Event::OwnerSet { task, owner },
            Edit::Bind(session) if baton.sessions.contains(&session) => return Ok(()),
            Edit::Bind(_) if baton.sessions.len() >= limits::BOUND_SESSIONS => {
                return Err(too_many(
                    limits::BOUND_SESSIONS,
                    "bound sessions",
                    "--unbind-session removes one",
                ));
            }
            Edit::Bind(session) => Event::SessionBound { task, session },
            Edit::Unbind(session) if baton.sessions.contains(&session) => {
                Event::SessionUnbound { task, session }
            }
            Edit::Unbind(session) => return Err(self.lacks(format!("bound session {session}"))),
            Edit::Place { place, .. } if baton.place.as_ref() == Some(&place) => return Ok(()),
            Edit::Place { place, takes_slot } => {
                self.needs_seat = true;
                Event::BatonPlaced { task, place, takes_slot }
            }
            Edit::Raise(need) => return self.raise(need),
            Edit::Grant { quote, scope } => return self.grant(quote, scope),
            Edit::Resolve { which, reply } => return self.resolve(&which, reply),
            Edit::Answer(hold, reply) => return self.answer(hold, reply),
            Edit::Wait(on) => return self.wait(on),
            Edit::State(state) => return self.move_to(state),
            Edit::Park(until) => return self.park(until),
            Edit::External(what) => return self.wait_outside(what),
        };
        self.record([event]);
        Ok(())
    }

    fn accept(&self, id: Option<CriterionId>, criterion: Text) -> Result<Criterion> {
        let items = &self.task()?.baton.criteria;
        let is_new = |id: &CriterionId| items.iter().all(|it| it.id != *id);
        let mut usual = (1..=limits::BATON_ITEMS).filter_map(|n| format!("A{n}").parse().ok());
        let id = id
            .or_else(|| usual.find(is_new))
            .filter(|id| !is_new(id) || items.len() < limits::BATON_ITEMS);
        let id =
            id.ok_or_else(|| too_many(limits::BATON_ITEMS, "acceptance items", "split the task"))?;
        Ok(Criterion { id, criterion, status: Check::NotRun, evidence: None })
    }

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
