//! Holds, which are the questions, requests for approval and uncollected results on a baton.
//!
//! An answer is never an approval: only `resolve` and `grant` make one.

use super::{Draft, too_many};
use crate::commands::questions;
use crate::commands::tasks::set_baton;
use crate::error::{Code, Result};
use crate::events::{BatonState, Event, HoldId, Need, Outcome, Reply, Text, Wait};
use crate::limits;
use crate::projections::Held;

impl Draft<'_> {
    /// Adds a hold, unless the same one is pending already.
    pub(super) fn raise(&mut self, need: Need) -> Result<()> {
        let baton = &self.task()?.baton;
        let asked = baton.pending_holds().filter(|hold| !matches!(hold.need, Need::Collect { .. }));
        if asked.count() >= limits::BATON_ITEMS {
            return Err(too_many(limits::BATON_ITEMS, "open holds", "lanelog inbox --all"));
        }
        let is_question = matches!(need, Need::Question { .. });
        if !baton.pending_holds().any(|hold| hold.need == need) {
            self.new_hold(need)?;
        }
        if is_question {
            self.wait_on_user()?;
        }
        Ok(())
    }

    fn new_hold(&mut self, need: Need) -> Result<HoldId> {
        let hold = HoldId(self.task()?.baton.holds_made + 1);
        self.record([Event::HoldRaised { task: self.id.clone(), hold, need }]);
        Ok(hold)
    }

    pub(super) fn grant(&mut self, words: Text, scope: Text) -> Result<()> {
        let hold = self.new_hold(Need::Approval { action: scope, text: Text::default() })?;
        self.record([Event::ApprovalDecided {
            task: self.id.clone(),
            hold,
            reply: Reply { yes: Some(true), words },
        }]);
        Ok(())
    }

    pub(super) fn resolve(&mut self, which: &str, reply: Reply) -> Result<()> {
        let id = HoldId::try_from(which.to_owned()).ok();
        let is_meant = |held: &&Held| match &held.need {
            _ if id.is_some() => Some(held.id) == id,
            Need::Question { text, .. }
            | Need::WorkerQuestion { text, .. }
            | Need::FollowUp { text, .. }
            | Need::Approval { action: text, .. } => text.as_str().starts_with(which),
            Need::Collect { .. } => false,
        };
        let matching: Vec<&Held> = self.task()?.baton.pending_holds().filter(is_meant).collect();
        match matching.as_slice() {
            [] => Err(self.lacks(format!("open hold `{which}`"))),
            [Held { id, need: Need::Approval { .. }, .. }] => {
                self.record([Event::ApprovalDecided { task: self.id.clone(), hold: *id, reply }]);
                Ok(())
            }
            [held] => self.answer(held.id, reply),
            several => {
                let ids: Vec<String> = several.iter().map(|held| held.id.to_string()).collect();
                Err(Code::Ambiguous
                    .because(format!("`{which}` could mean more than one hold"))
                    .hint(format!("name one: {}", ids.join(", "))))
            }
        }
    }

    pub(super) fn answer(&mut self, hold: HoldId, reply: Reply) -> Result<()> {
        let task = self.task()?;
        if !task.baton.holds.iter().any(|held| held.id == hold && held.is_in_inbox()) {
            return Err(questions::not_open(task, hold));
        }
        if task.open_questions().any(|held| held.id == hold) {
            return Err(Code::Usage
                .because(format!("{hold} is a worker's question, whose answer must be sent to it"))
                .hint(format!("lanelog inbox answer {}:{hold} \"...\"", task.slug)));
        }
        if task.open_follow_ups().any(|held| held.id == hold) {
            return Err(Code::Usage
                .because(format!(
                    "{hold} is a follow-up, which is accepted or declined in the inbox"
                ))
                .hint(format!("lanelog inbox answer {}:{hold} yes   # or no", task.slug)));
        }
        self.record([Event::HoldAnswered { task: self.id.clone(), hold, reply }]);
        let baton = &self.task()?.baton;
        if baton.waits_on() == Some(&Wait::User) && !baton.has_question() {
            self.set_wait(Some(Wait::Lead))?;
            self.after_last_answer()?;
        }
        Ok(())
    }

    /// Moves the baton on from `waiting-on-you`. A task that is only notes is parked for the lead to
    /// take up. Work at a desk goes on, unless another task has taken its lanes meanwhile.
    fn after_last_answer(&mut self) -> Result<()> {
        let task = self.task()?;
        if task.baton.state != BatonState::WaitingOnYou {
            return Ok(());
        }
        if task.is_only_notes() || self.resume().is_err() {
            return self.park(None);
        }
        let task = self.task()?;
        let state = match task.finish.as_ref().map(|finish| finish.outcome) {
            Some(Outcome::Review | Outcome::Queued) => BatonState::Review,
            Some(Outcome::Landed) => BatonState::Landed,
            _ => BatonState::Active,
        };
        self.record(set_baton(task, state));
        // An answer must never be refused for want of a writer slot, so one is taken only if it is free.
        self.wants_writer_slot = false;
        if let Ok(events) = self.take_writer_slot() {
            self.record(events);
        }
        Ok(())
    }
}
