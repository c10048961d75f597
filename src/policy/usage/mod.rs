//! What usage readings mean.
//!
//! A `meter` is all that is known of one engine, and gives it `clearance` or not. `route` picks
//! among those that have it, and `pace` only advises. `money` says when to stop a job that is
//! running, and `share` what part of a window finished work took.

#![allow(clippy::result_large_err, reason = "a blocker is no rarer than a clearance")]

mod clearance;
mod meter;
pub mod money;
mod pace;
pub mod request;
mod route;
pub mod share;
#[cfg(test)]
mod tests;

pub use clearance::{Blocker, Cleared};
pub use meter::{Failure, Fault, Gauge, Meter, Polled, Presence, Status, flaw, never_lower};
pub use pace::Pace;
pub use request::RouteRequest;
pub use route::{Route, route};
