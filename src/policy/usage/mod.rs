//! What usage readings mean.
//!
//! A `meter` is all that is known of one engine. `route` picks an engine by those. `money` says
//! when to stop a job that is running, and `share` what part of a window finished work took.

mod meter;
pub mod money;
mod route;
pub mod share;
#[cfg(test)]
mod tests;

pub use meter::{Failure, Fault, Gauge, Meter, Polled, Presence, Status, flaw};
pub use route::{Ask, Blocker, Cleared, Pace, Route, route};
