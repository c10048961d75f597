//! The steps of one job, which is one request to an engine.
//!
//! `submit` freezes its `request`, queues it, and starts its supervisor. Each `attempt` runs the engine
//! in an `enclosure`, and reads a `handover` if another came before it. The `verdict` says how an attempt
//! ended. `conclude` commits the work and writes the `receipt`. `status` judges a job from outside, and
//! `revive` gives a queued job a new supervisor.

pub mod attempt;
pub mod cause;
pub mod conclude;
mod enclosure;
pub mod handover;
mod receipt;
pub mod request;
pub mod revive;
pub mod status;
mod submit;
pub mod verdict;

pub use cause::Cause;
pub use conclude::{AttemptResult, conclude, record_ending};
pub use receipt::{AttemptReceipt, Receipt};
pub use request::{Commit, Request};
pub use status::{JobState, Status, Waiting, supervisor_liveness};
pub use submit::{Batons, Submission, submit};
