//! A contest gives one brief to several engines, as `--best-of` asks.
//!
//! `start` queues a job for each contestant, `compare` lays their work side by side, and `decide` takes
//! one forward or clears them away. lanelog never picks a winner for the user.

mod compare;
mod decide;
mod start;

pub use compare::{Contestant, compare, find, test};
pub use decide::{Discarded, discard, pick};
pub use start::{BestOf, Planned, Spec, plan, start};
