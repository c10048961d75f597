//! One baton, folded from its events. Its lists and texts are capped here, and whole in the ledger.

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
    /// Whether someone has written on it, so that only a person closes it.
    pub is_kept: bool,
    pub place: Option<Checkout>,
    pub wait: Option<(Wait, Timestamp)>,
    pub owner: Option<EngineName>,
    pub sessions: Vec<SessionId>,
    /// Oldest first, as are the lists below.
    pub notes: Vec<(Timestamp, Note)>,
    /// How many notes have dropped out of their lists.
    pub older_notes: usize,
    pub criteria: Vec<Criterion>,
    pub holds: Vec<Held>,
    pub holds_made: u32,
    /// Those that `run` attached, each with how it ended.
    pub jobs: Vec<(JobId, Option<EndState>)>,
    pub snap: Option<(Timestamp, Snap)>,
}

/// A hold, and what has become of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub id: HoldId,
    pub at: Timestamp,
    pub need: Need,
    pub answer: Option<Reply>,
    /// Only an approval has one.
    pub decision: Option<Reply>,
}

impl Held {
    pub fn is_in_inbox(&self) -> bool {
        self.answer.is_none() && self.decision.is_none()
    }

    /// An approval stays pending whatever the inbox was told.
    pub fn is_pending(&self) -> bool {
        match self.need {
            Need::Approval { .. } => self.decision.is_none(),
            _ => self.answer.is_none(),
        }
    }
}

impl Baton {
    pub fn list(&self, field: Field) -> impl DoubleEndedIterator<Item = &(Timestamp, Note)> {
        self.notes.iter().filter(move |(_, note)| note.field == field)
    }

    pub fn text(&self, field: Field) -> Option<&Text> {
        self.list(field).next_back().map(|(_, note)| &note.text)
    }

    pub fn waits_on(&self) -> Option<&Wait> {
        self.wait.as_ref().map(|(on, _)| on)
    }

    pub fn has_question(&self) -> bool {
        self.holds.iter().any(|it| it.is_pending() && matches!(it.need, Need::Question { .. }))
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::BatonStateSet { state, .. } => {
                (self.state, self.state_at, self.parked_until) = (*state, Some(at), None);
                self.wait.take_if(|_| *state == BatonState::Closed);
                self.notes.retain(|(_, it)| !matches!(it.field, Field::Reason | Field::External));
            }
            Event::BatonParked { until, .. } => self.parked_until = Some(*until),
            Event::BatonKept { .. } => self.is_kept = true,
            Event::BatonPlaced { place, .. } => self.place = Some(place.clone()),
            Event::BatonNoted { note, .. } => self.note(at, note),
            Event::BatonRetracted { start, .. } => {
                self.notes.retain(|(_, it)| !it.starts_with(start))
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
                self.hold(*hold).for_each(|it| it.answer = capped(reply))
            }
            Event::ApprovalDecided { hold, reply, .. } => {
                self.hold(*hold).for_each(|it| it.decision = capped(reply))
            }
            Event::HoldCleared { hold, .. } => self.holds.retain(|it| it.id != *hold),
            _ => return,
        }
        trim(&mut self.holds, limits::BATON_LIST, |it| !it.is_pending());
    }

    fn hold(&mut self, id: HoldId) -> impl Iterator<Item = &mut Held> {
        self.holds.iter_mut().filter(move |it| it.id == id)
    }

    fn note(&mut self, at: Timestamp, note: &Note) {
        let capped = |text: &Option<Text>| text.as_ref().map(Text::capped);
        let (text, detail, quote) = (note.text.capped(), capped(&note.detail), capped(&note.quote));
        let is_overtaken = |it: &Note| {
            note.field == Field::Done
                && matches!(it.field, Field::Next | Field::Then)
                && it.text == text
        };
        self.notes.retain(|(_, it)| !is_overtaken(it));
        self.notes.push((at, Note { text, detail, quote, ..*note }));
        let is_alike = |(_, it): &(Timestamp, Note)| it.field == note.field;
        if note.field.is_single() {
            trim(&mut self.notes, 1, is_alike);
        } else {
            self.older_notes += trim(&mut self.notes, limits::BATON_LIST, is_alike);
        }
    }

    fn set_criterion(&mut self, new: &Criterion) {
        match self.criteria.iter_mut().find(|it| it.id == new.id) {
            Some(old) => *old = new.clone(),
            None => self.criteria.push(new.clone()),
        }
    }
}

/// Keeps the last `most` of the items that count, and says how many it dropped.
fn trim<T>(items: &mut Vec<T>, most: usize, counts: impl Fn(&T) -> bool) -> usize {
    let excess = items.iter().filter(|item| counts(item)).count().saturating_sub(most);
    let mut left = excess;
    items.retain(|item| {
        let goes = left > 0 && counts(item);
        left -= usize::from(goes);
        !goes
    });
    excess
}
