//! One request to an engine.
//!
//! `submit` queues it and starts its supervisor, which is `supervise`. `conclude` commits the work
//! and writes the `receipt`. `status` judges a job from outside, and `follow` waits for one.

mod conclude;
pub mod follow;
mod receipt;
mod run;
mod status;
mod submit;
mod supervise;

pub(super) use conclude::{Aftermath, Cause, conclude, record_ending};
pub use receipt::Receipt;
pub use run::{Run, collect, run};
pub use status::{JobState, Status, Waiting};
pub use submit::{Commit, Request, Submission, submit};
pub use supervise::supervise;
