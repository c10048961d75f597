//! A task's baton, folded from its events: its state, notes, acceptance items and holds.
//!
//! Lists and texts are capped here, and whole in the ledger.

use serde::{Deserialize, Serialize};

use crate::events::*;
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::git::Checkout;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baton {
    pub state: BatonState,
    pub state_at: Option<Timestamp>,
    pub parked_until: Option<Timestamp>,
    /// Whether someone has written on the baton, so that only a person closes it.
    pub is_kept: bool,
    /// The worktree in which a person works on a task that has no desk.
    pub place: Option<Checkout>,
    /// What the baton waits on, and since when.
    pub wait: Option<(Wait, Timestamp)>,
    pub owner: Option<EngineName>,
    pub sessions: Vec<SessionId>,
    /// The notes are oldest first, as are the lists below.
    pub notes: Vec<(Timestamp, Note)>,
    /// How many notes have dropped out of their lists.
    pub older_notes: usize,
    pub criteria: Vec<Criterion>,
    pub holds: Vec<Held>,
    /// The number of the latest hold, so that no id is used twice.
    pub holds_made: u32,
    /// The jobs that `run` attached, each with how it ended.
    pub jobs: Vec<(JobId, Option<EndState>)>,
    /// The latest checkpoint.
    pub snap: Option<(Timestamp, Snap)>,
}

/// A question, a request for approval or a result to collect, and what has become of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub id: HoldId,
    pub at: Timestamp,
    pub need: Need,
    pub answer: Option<Reply>,
    /// Whether the approval was given. Other kinds of hold have no decision.
    pub decision: Option<Reply>,
}

impl Held {
    /// Returns what is asked, if the hold is a question of either kind.
    pub fn question(&self) -> Option<&Text> {
        match &self.need {
            Need::Question { text, .. } | Need::WorkerQuestion { text, .. } => Some(text),
            Need::Approval { .. } | Need::Collect { .. } | Need::FollowUp { .. } => None,
        }
    }

    pub fn is_asked_by(&self, job: &JobId) -> bool {
        matches!(&self.need, Need::WorkerQuestion { job_id, .. } if job_id == job)
    }

    pub fn is_in_inbox(&self) -> bool {
        self.answer.is_none() && self.decision.is_none()
    }

    /// Returns whether the hold is still open. An answer in the inbox does not settle an approval.
    pub fn is_pending(&self) -> bool {
        match self.need {
            Need::Approval { .. } => self.decision.is_none(),
            _ => self.answer.is_none(),
        }
    }
}

impl Baton {
    /// Returns the notes of one field, oldest first.
    pub fn list(&self, field: Field) -> impl DoubleEndedIterator<Item = &(Timestamp, Note)> {
        self.notes.iter().filter(move |(_, note)| note.field == field)
    }

    /// Returns the latest note of one field.
    pub fn text(&self, field: Field) -> Option<&Text> {
        self.list(field).next_back().map(|(_, note)| &note.text)
    }

    pub fn waits_on(&self) -> Option<&Wait> {
        self.wait.as_ref().map(|(on, _)| on)
    }

    pub fn pending_holds(&self) -> impl Iterator<Item = &Held> {
        self.holds.iter().filter(|hold| hold.is_pending())
    }

    pub fn has_question(&self) -> bool {
        self.pending_holds().any(|hold| matches!(hold.need, Need::Question { .. }))
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::BatonStateSet { state, .. } => {
                self.state = *state;
                self.state_at = Some(at);
                self.parked_until = None;
                if *state == BatonState::Closed {
                    self.wait = None;
                }
                // These notes explain the state that has just been left.
                self.notes
                    .retain(|(_, note)| !matches!(note.field, Field::Reason | Field::External));
            }
            Event::BatonParked { until, .. } => self.parked_until = Some(*until),
            Event::BatonKept { .. } => self.is_kept = true,
            Event::BatonPlaced { place, .. } => self.place = Some(place.clone()),
            Event::BatonNoted { note, .. } => self.add_note(at, note),
            Event::BatonRetracted { start, .. } => {
                self.notes.retain(|(_, note)| !note.starts_with(start))
            }
            Event::BatonReopened { holds_made, .. } => self.holds_made = *holds_made,
            Event::CriterionSet { criterion, .. } => self.set_criterion(criterion),
            Event::WaitSet { on, .. } => self.wait = on.clone().map(|on| (on, at)),
            Event::OwnerSet { owner, .. } => self.owner = Some(owner.clone()),
            Event::SessionBound { session, .. } => self.sessions.push(session.clone()),
            Event::SessionUnbound { session, .. } => self.sessions.retain(|it| it != session),
            Event::JobAttached { job_id, .. } => self.jobs.push((job_id.clone(), None)),
            Event::JobReturned { job_id, state, .. } => {
                self.jobs.retain(|(job, _)| job != job_id);
                self.jobs.push((job_id.clone(), Some(*state)));
                trim(&mut self.jobs, limits::BATON_LIST, |(_, ended)| ended.is_some());
            }
            Event::BatonSnapped { snap, .. } => self.snap = Some((at, snap.clone())),
            _ => self.apply_to_holds(at, event),
        }
    }

    fn apply_to_holds(&mut self, at: Timestamp, event: &Event) {
        let capped = |reply: &Reply| Some(Reply { yes: reply.yes, words: reply.words.capped() });
        match event {
            Event::HoldRaised { hold, need, .. } => {
                self.holds_made = hold.0;
                self.holds.push(Held {
                    id: *hold,
                    at,
                    need: need.clone(),
                    answer: None,
                    decision: None,
                });
            }
            Event::HoldAnswered { hold, reply, .. } => {
                if let Some(held) = self.hold_mut(*hold) {
                    held.answer = capped(reply);
                }
            }
            Event::ApprovalDecided { hold, reply, .. } => {
                if let Some(held) = self.hold_mut(*hold) {
                    held.decision = capped(reply);
                }
            }
            Event::HoldCleared { hold, .. } => self.holds.retain(|it| it.id != *hold),
            _ => return,
        }
        trim(&mut self.holds, limits::BATON_LIST, |it| !it.is_pending());
    }

    fn hold_mut(&mut self, id: HoldId) -> Option<&mut Held> {
        self.holds.iter_mut().find(|hold| hold.id == id)
    }

    fn add_note(&mut self, at: Timestamp, note: &Note) {
        let note = Note {
            text: note.text.capped(),
            detail: note.detail.as_ref().map(Text::capped),
            quote: note.quote.as_ref().map(Text::capped),
            ..*note
        };
        let field = note.field;
        if field == Field::Done {
            // A step that is done leaves the steps that are planned.
            self.notes.retain(|(_, old)| {
                !(matches!(old.field, Field::Next | Field::Then) && old.text == note.text)
            });
        }
        self.notes.push((at, note));
        let is_same_field = |(_, other): &(Timestamp, Note)| other.field == field;
        if field.is_single() {
            trim(&mut self.notes, 1, is_same_field);
        } else {
            self.older_notes += trim(&mut self.notes, limits::BATON_LIST, is_same_field);
        }
    }

    fn set_criterion(&mut self, new: &Criterion) {
        match self.criteria.iter_mut().find(|it| it.id == new.id) {
            Some(old) => *old = new.clone(),
            None => self.criteria.push(new.clone()),
        }
    }
}

/// Keeps only the last `most` of the items that `counts` accepts, and returns how many it dropped.
fn trim<T>(items: &mut Vec<T>, most: usize, counts: impl Fn(&T) -> bool) -> usize {
    let excess = items.iter().filter(|item| counts(item)).count().saturating_sub(most);
    let mut dropped = 0;
    items.retain(|item| {
        if dropped < excess && counts(item) {
            dropped += 1;
            return false;
        }
        true
    });
    excess
}
