//! The work that is written down. `markdown` reads its text, `ticket` finds what one asks for, `coverage`
//! compares them all with what the product is meant to do, and `division` puts them in lanes.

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
pub use ticket::{Ticket, Written};
