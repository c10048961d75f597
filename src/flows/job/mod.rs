//! One request to an engine.
//!
//! `submit` queues it and starts its supervisor, which is `supervise`. That waits for a `turn` and
//! makes an `attempt`; after a limit, a second one, with a `handover`. `conclude` commits the work
//! and writes the `receipt`. `status` judges a job from outside, and `follow` waits for one.
//! One that lost its supervisor is for `revive` or `resume`, and an old one for `archive`.

pub mod archive;
mod attempt;
mod conclude;
mod enclosure;
pub mod follow;
mod handover;
mod receipt;
pub mod resume;
pub mod revive;
mod run;
mod status;
mod submit;
mod supervise;
mod turn;
mod verdict;

pub(super) use attempt::Cause;
pub(super) use conclude::{Aftermath, conclude, record_ending};
pub use receipt::{AttemptReceipt, Receipt};
pub use run::{Run, collect, run};
pub use status::{JobState, Status, Waiting, supervisor_liveness};
pub use submit::{Batons, Commit, Request, Submission, submit};
pub use supervise::supervise;
