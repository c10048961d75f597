//! Handlers: `(state, command, facts) -> events or a refusal`. They enforce the invariants.
//!
//! A handler reads no clock, disk, config or randomness. Whatever it needs of those arrives as a
//! value. `transact` is the one path by which its events reach the ledger.

pub mod admission;
pub mod batons;
pub mod checks;
pub mod contests;
pub mod desks;
pub mod gates;
pub mod integrators;
pub mod invariants;
pub mod jobs;
pub mod landings;
pub mod lanes;
pub mod plans;
pub mod projects;
pub mod repairs;
pub mod requests;
pub mod reviews;
pub mod shipments;
pub mod tasks;
mod transact;
pub mod usage;
mod waits;

pub use transact::Store;

use crate::error::{Code, Error, Result};
use crate::events::{Event, TaskId};
use crate::platform::process::Process;
use crate::projections::{State, Task};

/// No events means that there is nothing to record.
pub type Decision = Result<Vec<Event>>;

fn outdated(what: impl std::fmt::Display) -> Error {
    Code::Outdated.because(what.to_string()).hint("see `lanelog board` for how things stand now")
}

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(outdated(otherwise)) }
}

fn open_task<'a>(state: &'a State, id: &TaskId) -> Result<&'a Task> {
    state.board.tasks.get(id).ok_or_else(|| outdated("the task is no longer open"))
}

/// The task, unless a process other than `by` is driving it, landing it or changing its desk.
fn free_task<'a>(state: &'a State, id: &TaskId, by: &Process) -> Result<&'a Task> {
    let task = open_task(state, id)?;
    let desk_holder = task.desk().and_then(|desk| desk.stage.process());
    match state.actor_for(task).or(desk_holder) {
        Some(holder) if holder != by => Err(Code::TaskBusy
            .because(format!("{} is being worked on by process {}", task.slug, holder.pid))
            .hint(format!("lanelog wait {0}, or lanelog stop {0}", task.slug))),
        _ => Ok(task),
    }
}

/// The task, if `by` is its driver or its integrator.
fn held_task<'a>(state: &'a State, id: &TaskId, by: &Process) -> Result<&'a Task> {
    let task = open_task(state, id)?;
    ensure(state.actor_for(task) == Some(by), "this process no longer holds the task")?;
    Ok(task)
}
