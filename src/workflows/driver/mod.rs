//! `go`: from a sentence to a landed change.
//!
//! `start` checks all that could fail later, and opens or continues a task. The task's *driver* is then a
//! short loop, in `drive`: `observe` the facts, ask `commands::tasks::next` for the next step, and perform
//! it. The driver remembers nothing, so any process can take `control` of a task at any point.
//!
//! The steps are in `work` (the desk and the worker's jobs), `check` (validation, the gate and conflicts),
//! `review`, and `deliver` (the land queue, pull requests and clearing the desk). The commit hooks and
//! the squash are in `effects::history`. `prompt` gathers what a worker is told,
//! and `boundary` checks and explains the lanes that it must stay in. `attach` puts a person in the worker's place.
//! A task that is far from its turn waits in the `backlog` first, with no desk.

mod attach;
mod backlog;
mod boundary;
mod check;
pub mod control;
mod deliver;
mod dependencies;
mod drive;
mod observe;
pub mod prompt;
mod review;
mod start;
mod work;

pub use attach::attach;
pub use backlog::refresh_desk_limits;
pub(super) use boundary::{
    check as check_boundary, failed_only_on_held_lanes, moves_only_by_hand, waits_for_person,
};
pub(super) use control::give_up;
pub use control::{detach, has_left_desk, take_over, take_over_after, take_up};
pub use drive::{Offer, drive, drive_detached, offer};
pub(super) use prompt::prompt_context;
pub use start::{Go, Started, start};
pub(super) use start::{Member, start_member, warn_of_what_is_left_out};
pub(super) use work::route_request;
