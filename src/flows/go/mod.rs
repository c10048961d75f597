//! From a sentence to a landed change.
//!
//! `start` checks all that could fail later, and opens or continues a task. `drive` takes it as
//! far as it was asked to go, choosing each step from the ledger, so that any process can take
//! over. It has `judge` check the work, with a `review` if asked, and `deliver` is its turn in the
//! land queue. `boundary` is its lanes, and `status` says how it stands.

mod boundary;
mod deliver;
mod drive;
mod judge;
mod review;
mod start;
mod status;

pub(super) use boundary::{
    check as check_boundary, is_behind_a_person, met_only_claims, only_a_person_moves,
};
pub(super) use drive::{ask, give_up, story};
pub use drive::{drive, drive_detached, offer};
pub use start::{Go, Started, detach, start, take_over, take_over_after, take_up};
pub(super) use start::{Member, start_member, warn_of_what_is_left_out};
pub use status::{Stage, TaskStatus};
