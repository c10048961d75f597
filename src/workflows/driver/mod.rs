//! `go`: from a sentence to a landed change.
//!
//! `start` checks all that could fail later, and opens or continues a task. `drive` takes it as far as it
//! was asked to go, choosing each step from the ledger, so that any process can take `control`. A worker
//! is told the task's `story`, and its `boundary`. `judge` checks the work, with a `review` if one was
//! asked for, and `deliver` is its turn in the land queue.

mod boundary;
pub mod control;
mod deliver;
mod drive;
mod judge;
mod review;
mod start;
pub mod story;

pub(super) use boundary::{
    check as check_boundary, is_behind_a_person, met_only_claims, only_a_person_moves,
};
pub(super) use control::give_up;
pub use control::{detach, take_up};
pub(super) use drive::ask;
pub use drive::{drive, drive_detached, offer};
pub use start::{Go, Started, start, take_over, take_over_after};
pub(super) use start::{Member, start_member, warn_of_what_is_left_out};
pub(super) use story::story;
