//! A whole backlog, unattended. Each task is a `go` with a driver of its own; no model schedules.
//!
//! `start` checks a plan file and freezes it. `standing` works out from the ledger how each task stands,
//! so that any process can show the plan or take it over. `run` is the runner, which starts whatever is
//! ready, once `engines` has one for it, and on the `stack` of work that has not landed.

mod engines;
mod run;
mod stack;
mod standing;
mod start;

pub use run::run;
pub use standing::{Halt, Roll, Standing};
pub use start::{Read, Run, Started, find, read, start};
