//! Worktree health: a `survey` of every linked worktree, and `prune` for those that are done with.

mod prune;
mod survey;

pub use prune::{Action, Outcome, Prune, prune};
pub use survey::{Health, Standing, sites, survey};
