//! The conditions that several handlers check.

use std::path::Path;

use crate::error::{Code, Error, Result};
use crate::events::JobId;
use crate::projections::{State, Task};

/// Returns whether a job holds the task's worktree for writing.
pub(super) fn has_writer(state: &State, task: &Task) -> bool {
    task.worktree().is_some_and(|worktree| state.custody.writers.contains_key(worktree))
}

/// Returns whether the task's desk is half made or half removed.
pub(super) fn is_desk_changing(task: &Task) -> bool {
    task.desk().is_some_and(|desk| desk.stage.process().is_some())
}

/// Refuses a contestant that has not been picked.
pub fn require_picked_if_contestant(state: &State, task: &Task) -> Result<()> {
    match state.board.tasks.get(task.claims_as()).filter(|contest| contest.contest().is_some()) {
        Some(contest) => Err(undecided(contest)),
        None => Ok(()),
    }
}

pub(super) fn undecided(contest: &Task) -> Error {
    Code::Undecided
        .because(format!("no contestant of {} has been picked", contest.slug))
        .hint(format!("lanelog compare {}", contest.slug))
}

/// Refuses a worktree that a job holds for writing.
pub(super) fn require_no_writer(state: &State, worktree: &Path) -> Result<()> {
    match state.custody.writers.get(worktree) {
        Some(job) => Err(busy_with(worktree, job)),
        None => Ok(()),
    }
}

pub(super) fn busy_with(worktree: &Path, job: &JobId) -> Error {
    Code::WorktreeBusy
        .because(format!("job {job} is working in {}", worktree.display()))
        .hint(format!("lanelog wait {job}, or lanelog stop {job}"))
}
