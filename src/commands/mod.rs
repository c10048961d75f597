//! Handlers: `(state, command, facts) -> events or a refusal`. They enforce the invariants that
//! `docs/ledger.md` lists.
//!
//! A handler reads no clock, disk, config or randomness. Whatever it needs of those arrives as a
//! value, and its `by` argument is the process that gives the command. [`Store::transact`] runs a
//! handler under the ledger's lock, and is the one path by which its events are stored.
//!
//! A caller gathers its facts before it takes the lock, so they may be out of date by then. A
//! handler refuses such a command with [`Code::Outdated`]. Other codes are for what a user can mend.

pub mod admission;
pub mod batons;
pub mod budgets;
pub mod checks;
pub mod comments;
pub mod contests;
pub mod desks;
pub mod follow_ups;
pub mod following;
pub mod gates;
pub mod integrators;
pub mod invariants;
pub mod jobs;
pub mod landings;
pub mod lanes;
pub mod messages;
pub mod plans;
pub mod projects;
mod questions;
pub mod repairs;
pub mod requests;
pub mod reviews;
pub mod shipments;
pub mod tasks;
#[cfg(test)]
mod tests;
mod transact;
pub mod usage;
mod waits;

pub use transact::Store;

use crate::error::{Code, Error, Result};
use crate::events::{Event, TaskId};
use crate::platform::process::Process;
use crate::projections::{State, Task};

/// The events to record, or a refusal. An empty list means that there is nothing to record.
pub type Decision = Result<Vec<Event>>;

/// Makes the refusal for a command that does not fit the current state.
fn outdated(what: impl std::fmt::Display) -> Error {
    Code::Outdated.because(what.to_string()).hint("see `lanelog board` for how things stand now")
}

/// Refuses the command as outdated unless `condition` is true.
fn ensure(condition: bool, otherwise: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(outdated(otherwise)) }
}

fn open_task<'a>(state: &'a State, id: &TaskId) -> Result<&'a Task> {
    state.board.tasks.get(id).ok_or_else(|| outdated("the task is no longer open"))
}

/// Returns the task, unless a process other than `by` is driving it, landing it or changing its
/// desk.
fn task_free_for<'a>(state: &'a State, id: &TaskId, by: &Process) -> Result<&'a Task> {
    let task = open_task(state, id)?;
    if task.is_draft() {
        return Err(only_a_draft(task));
    }
    let desk_holder = task.desk().and_then(|desk| desk.stage.process());
    match state.actor_for(task).or(desk_holder) {
        Some(holder) if holder != by => Err(Code::TaskBusy
            .because(format!("{} is being worked on by process {}", task.slug, holder.pid))
            .hint(format!("lanelog wait {0}, or lanelog stop {0}", task.slug))),
        _ => Ok(task),
    }
}

/// Returns the task, if `by` is the driver or integrator that may act on it at this moment.
fn task_held_by<'a>(state: &'a State, id: &TaskId, by: &Process) -> Result<&'a Task> {
    let task = open_task(state, id)?;
    ensure(state.actor_for(task) == Some(by), "this process no longer holds the task")?;
    Ok(task)
}

/// Makes the refusal for a command that needs work to act on, and was given the task of a drafting job.
fn only_a_draft(task: &Task) -> Error {
    Code::TaskBusy
        .because(format!("{} is a plan that is being drafted", task.slug))
        .hint(format!("lanelog wait {0}, or lanelog stop {0}", task.slug))
}
