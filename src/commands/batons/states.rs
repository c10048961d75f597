//! A baton's state and its wait, and the lanes and writer slot that go with them.

use super::Draft;
use crate::commands::tasks::{self, set_baton};
use crate::commands::{Decision, admission, lanes, waits};
use crate::error::{Code, Result};
use crate::events::{BatonState, Event, Field, Note, Text, Wait};
use crate::platform::clock::Timestamp;

impl Draft<'_> {
    /// Whoever changes a wait has seen to the results that were waiting.
    pub(super) fn wait(&mut self, on: Option<Wait>) -> Result<()> {
        let task = self.task()?;
        if on == Some(Wait::User) && !task.baton.has_question() {
            let error = Code::Usage.because("a wait on the user needs a question");
            return Err(
                error.hint(format!("lanelog baton set {} --ask \"Ship it today?\"", task.slug))
            );
        }
        on.iter().try_for_each(|on| waits::check(&self.state, task, on))?;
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

    /// One that has landed stays so.
    pub(super) fn wait_on_user(&mut self) -> Result<()> {
        self.set_wait(Some(Wait::User))?;
        let task = self.task()?;
        self.record(
            set_baton(task, BatonState::WaitingOnYou)
                .filter(|_| task.baton.state != BatonState::Landed),
        );
        Ok(())
    }

    /// Handing it to the lead is news each time.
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
                let error = Code::Usage.because("a wait on something outside needs its address");
                return Err(error.hint(format!("lanelog baton set {} --external URL", task.slug)));
            }
            BatonState::WaitingExternal => {}
            BatonState::Closed | BatonState::Landed
                if task.baton.state != state && task.desk().is_some()
                    || self.state.contestants(&self.id).next().is_some() =>
            {
                let error = Code::Unlanded.because(format!("{} still has a desk", task.slug));
                return Err(error.hint(format!(
                    "lanelog land run {0}   # lands its work\nlanelog cleanup {0}    # removes the desk, and closes the baton",
                    task.slug
                )));
            }
            BatonState::Closed => {
                self.let_go()?;
                self.set_wait(None)?;
            }
            BatonState::Landed => {
                self.let_go()?;
                self.record(waits::over(&self.state, &Wait::Task(self.id.clone())));
            }
            BatonState::Active | BatonState::Review => self.take_up()?,
        }
        self.record(set_baton(self.task()?, state));
        Ok(())
    }

    pub(super) fn park(&mut self, until: Option<Timestamp>) -> Result<()> {
        self.let_go()?;
        self.record(set_baton(self.task()?, BatonState::Parked));
        let until = until.unwrap_or(self.facts.usual_park_end);
        self.record([Event::BatonParked { task: self.id.clone(), until }]);
        Ok(())
    }

    /// Gives up its lanes and its place in the land queue.
    fn let_go(&mut self) -> Result<()> {
        let (state, task) = (&self.state, self.task()?);
        let is_written = task.worktree().is_some_and(|it| state.custody.writers.contains_key(it));
        let has_contestants =
            task.contest().is_some() && state.board.jobs_of(task).next().is_some();
        if state.keeper_of(task).is_some() || is_written || has_contestants {
            let error = Code::TaskBusy.because(format!("{} is being worked on", task.slug));
            return Err(error.hint(format!("lanelog wait {0}, or lanelog stop {0}", task.slug)));
        }
        self.record(
            [tasks::dequeued(state, task), lanes::release(state, task)].into_iter().flatten(),
        );
        Ok(())
    }

    /// A person's desk claims its lanes again. A worker's does when its next job starts.
    pub(super) fn take_up(&mut self) -> Result<()> {
        let (state, task) = (&self.state, self.task()?);
        if task.needs_writer_slot && task.desk().is_some() {
            let mut others = admission::holders_in_the_way(state, &task.project, &task.scope);
            if let Some((holder, what)) = others.find(|(holder, _)| holder.id != task.id) {
                return Err(lanes::held_by(holder, &what));
            }
            drop(others);
            self.record(lanes::claim(
                state,
                &task.id,
                task.scope.lanes_to_claim(),
                &task.scope.allow,
            ));
        }
        if self.task()?.baton.waits_on() == Some(&Wait::User) {
            self.set_wait(None)?;
        }
        self.needs_seat = true;
        Ok(())
    }

    pub(super) fn seat(&self) -> Decision {
        let (task, capacity) = (self.task()?, &self.facts.capacity);
        let is_due =
            task.needs_writer_slot && !task.has_writer_slot && task.baton.state.is_in_hand();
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
