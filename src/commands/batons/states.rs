//! A baton's state and its wait, and the lanes and writer slot that go with them.

use super::Draft;
use crate::commands::tasks::{self, set_baton};
use crate::commands::{Decision, admission, checks, lanes, waits};
use crate::error::{Code, Result};
use crate::events::{BatonState, Event, Field, Note, Text, Wait};
use crate::platform::clock::Timestamp;

impl Draft<'_> {
    /// Sets what the baton waits on. Changing a wait also clears the results that were waiting to
    /// be collected.
    pub(super) fn wait(&mut self, on: Option<Wait>) -> Result<()> {
        let task = self.task()?;
        if on == Some(Wait::User) && !task.baton.has_question() {
            return Err(Code::Usage
                .because("a wait on the user needs a question")
                .hint(format!("lanelog baton set {} --ask \"Ship it today?\"", task.slug)));
        }
        if let Some(wait) = &on {
            waits::check(&self.state, task, wait)?;
        }
        if task.baton.waits_on() != on.as_ref() {
            self.record(waits::collected(task, None));
        }
        if on == Some(Wait::User) {
            return self.wait_on_user();
        }
        self.set_wait(on)?;
        if self.task()?.baton.state == BatonState::WaitingOnYou {
            self.move_to(BatonState::Active)?;
        }
        Ok(())
    }

    /// Makes the baton wait on the user. A baton that has landed keeps that state.
    pub(super) fn wait_on_user(&mut self) -> Result<()> {
        self.set_wait(Some(Wait::User))?;
        let task = self.task()?;
        if task.baton.state != BatonState::Landed {
            self.record(set_baton(task, BatonState::WaitingOnYou));
        }
        Ok(())
    }

    /// Records the wait if it has changed. A wait on the lead is recorded each time, since it wakes
    /// `watch`.
    pub(super) fn set_wait(&mut self, on: Option<Wait>) -> Result<()> {
        if self.task()?.baton.waits_on() != on.as_ref() || on == Some(Wait::Lead) {
            self.record([Event::WaitSet { task: self.id.clone(), on }]);
        }
        Ok(())
    }

    pub(super) fn wait_outside(&mut self, what: Text) -> Result<()> {
        self.set_wait(None)?;
        self.record(set_baton(self.task()?, BatonState::WaitingExternal));
        self.record([Event::BatonNoted {
            task: self.id.clone(),
            note: Note::new(Field::External, what),
        }]);
        Ok(())
    }

    pub(super) fn move_to(&mut self, state: BatonState) -> Result<()> {
        let task = self.task()?;
        match state {
            BatonState::WaitingOnYou => return self.wait(Some(Wait::User)),
            BatonState::Parked => return self.park(None),
            BatonState::WaitingExternal if task.baton.state != state => {
                return Err(Code::Usage
                    .because("a wait on something outside needs its address")
                    .hint(format!("lanelog baton set {} --external URL", task.slug)));
            }
            BatonState::WaitingExternal => {}
            BatonState::Closed => {
                self.require_no_desk(state)?;
                self.give_up_claims()?;
                self.set_wait(None)?;
            }
            BatonState::Landed => {
                self.require_no_desk(state)?;
                self.give_up_claims()?;
                self.record(waits::wake_waiters(&self.state, &Wait::Task(self.id.clone())));
            }
            BatonState::Active | BatonState::Review => self.resume()?,
        }
        self.record(set_baton(self.task()?, state));
        Ok(())
    }

    /// Refuses to end a task by hand while it, or one of its contestants, has a desk.
    fn require_no_desk(&self, wanted: BatonState) -> Result<()> {
        let task = self.task()?;
        let leaves_desk = task.baton.state != wanted && task.desk().is_some();
        if leaves_desk || self.state.contestants(&self.id).next().is_some() {
            return Err(Code::Unlanded.because(format!("{} still has a desk", task.slug)).hint(
                format!(
                    "lanelog land run {0}   # lands its work\n\
                 lanelog cleanup {0}    # removes the desk, and closes the baton",
                    task.slug
                ),
            ));
        }
        Ok(())
    }

    pub(super) fn park(&mut self, until: Option<Timestamp>) -> Result<()> {
        self.give_up_claims()?;
        self.record(set_baton(self.task()?, BatonState::Parked));
        let until = until.unwrap_or(self.facts.usual_park_end);
        self.record([Event::BatonParked { task: self.id.clone(), until }]);
        Ok(())
    }

    /// Gives up the task's lanes and its place in the land queue, unless it is being worked on.
    fn give_up_claims(&mut self) -> Result<()> {
        let state = &self.state;
        let task = self.task()?;
        let is_contest_running =
            task.contest().is_some() && state.board.jobs_of(task).next().is_some();
        if state.process_holding(task).is_some()
            || checks::has_writer(state, task)
            || is_contest_running
        {
            return Err(Code::TaskBusy
                .because(format!("{} is being worked on", task.slug))
                .hint(format!("lanelog wait {0}, or lanelog stop {0}", task.slug)));
        }
        let mut events = Vec::from_iter(tasks::dequeued(state, task));
        events.extend(lanes::release(state, task));
        self.record(events);
        Ok(())
    }

    /// Readies the task for more work. A person's desk claims its lanes again here, whereas a worker's
    /// does when its next job starts.
    pub(super) fn resume(&mut self) -> Result<()> {
        let state = &self.state;
        let task = self.task()?;
        if task.needs_writer_slot && task.desk().is_some() {
            let scope = &task.scope;
            for (holder, what) in admission::holders_in_the_way(state, &task.project, scope) {
                if holder.id != task.id {
                    return Err(lanes::held_by(holder, &what));
                }
            }
            self.record(lanes::claim(state, &task.id, scope.lanes_to_claim(), &scope.allow));
        }
        if self.task()?.baton.waits_on() == Some(&Wait::User) {
            self.set_wait(None)?;
        }
        self.wants_writer_slot = true;
        Ok(())
    }

    /// Returns the event that gives the task a writer slot, if it needs one and has none.
    pub(super) fn take_writer_slot(&self) -> Decision {
        let task = self.task()?;
        let capacity = &self.facts.capacity;
        let is_due =
            task.needs_writer_slot && !task.has_writer_slot && task.baton.state.takes_writer_slot();
        let Some(place) = task.writer_slot_path().filter(|_| is_due) else { return Ok(Vec::new()) };
        if !admission::has_writer_slot(&self.state, capacity, Some(place)) {
            return Err(Code::NoWriterSlot
                .because(format!(
                    "{} needs a writer slot, and all {} are taken",
                    task.slug, capacity.max_writers
                ))
                .hint("`lanelog wip` shows who holds them"));
        }
        Ok(vec![Event::BatonSeated { task: self.id.clone() }])
    }
}
