//! The backlog is the work that is written down, as tickets on GitHub or in a folder.
//!
//! `markdown` reads a ticket's text. `ticket` finds the lane, the `paths` and the `blockers` in it, apart from its `exclusions`, and
//! `boundary` says what its task may change. `coverage` compares the tickets with what the product is
//! meant to do, `division` puts them in lanes, and `plan` writes a plan file of them. `file` is how a
//! project writes the `settings` for all of that.

mod blockers;
mod boundary;
pub mod coverage;
pub mod division;
mod exclusions;
pub(super) mod file;
mod markdown;
mod paths;
pub mod plan;
mod settings;
#[cfg(test)]
mod tests;
mod ticket;

pub use boundary::Boundary;
pub use paths::Repository;
pub use settings::{Settings, Tracker};
pub use ticket::{RawTicket, Ticket};
