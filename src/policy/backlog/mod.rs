//! The backlog is the work that is written down, as tickets on GitHub or in a folder.
//!
//! `markdown` reads a ticket's text, and `ticket` finds the lane and paths that it asks for. `coverage`
//! compares the tickets with what the product is meant to do, `division` puts them in lanes, and `plan`
//! writes a plan file of them. `file` is how a project writes the `settings` for all of that.

pub mod coverage;
pub mod division;
pub(super) mod file;
mod markdown;
pub mod plan;
mod settings;
#[cfg(test)]
mod tests;
mod ticket;

pub use settings::{Settings, Tracker};
pub use ticket::{RawTicket, Ticket};
