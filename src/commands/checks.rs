//! The conditions that several handlers check.

use crate::error::Code;
use crate::error::Error;
use crate::error::Result;
use crate::events::JobId;
use crate::projections::State;
use crate::projections::Task;
use std::path::Path;

/// A contest goes with its last contestant.
pub(super) fn left_empty_by<'a>(state: &'a State, task: &Task) -> Option<&'a Task> {
    state
        .board
        .tasks
        .get(task.claims_as())
        .filter(|contest| contest.id != task.id && state.contestants(&contest.id).count() == 1)
}

/// For what only the contestant that is picked may do.
pub fn require_decided(state: &State, task: &Task) -> Result<()> {
    match state.board.tasks.get(task.claims_as()).filter(|contest| contest.contest().is_some()) {
        Some(contest) => Err(undecided(contest)),
        None => Ok(()),
    }
}

pub(super) fn undecided(contest: &Task) -> Error {
    let error =
        Code::Undecided.because(format!("no contestant of {} has been picked", contest.slug));
    error.hint(format!("lanelog compare {}", contest.slug))
}

pub(super) fn no_writer(state: &State, worktree: &Path) -> Result<()> {
    state.custody.writers.get(worktree).map_or(Ok(()), |job| Err(busy_with(worktree, job)))
}

pub(super) fn busy_with(worktree: &Path, job: &JobId) -> Error {
    Code::WorktreeBusy
        .because(format!("job {job} is working in {}", worktree.display()))
        .hint(format!("lanelog wait {job}, or lanelog stop {job}"))
}
