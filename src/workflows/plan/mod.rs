//! Runs a whole backlog unattended. Each task is a `go` with a driver of its own, and no model schedules.
//!
//! `load` reads a plan file, `find` finds an earlier run, and `start` checks the plan and *freezes* it,
//! which stores a copy that the ledger names. A plan is itself a task, whose driver is the `runner`. The
//! tasks that it opens are its *members*, and the code names each by its index in the file.
//!
//! `status` works out each member's status from the ledger, so any process can show the plan or take it
//! over. The runner starts a member once `engines` has an engine for it, on the `stack` of the work that
//! it depends on, in whichever of the plan's `repos` it is.
//!
//! `draft` has a model write a plan file, and `follow_ups` adds the work that workers propose.

mod draft;
mod engines;
mod find;
pub mod follow_ups;
mod load;
mod repos;
mod runner;
mod stack;
mod standing;
mod start;
mod status;

pub use draft::{Draft, Drafted, draft};
pub use find::{find, has_ticket_landed_elsewhere};
pub use load::{Read, Source, read};
pub use runner::run;
pub use standing::current_stage;
pub use start::{Run, Started, start};
pub use status::{HaltReason, MemberStatus, PlanMembers};
