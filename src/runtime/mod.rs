//! What every command needs before it can do anything: who called it, and where things are.
//!
//! A [`Context`] holds the config and the current state, records events, and waits for the ledger to
//! change. `home` and `settings` find lanelog's own files. `project` finds the repository, and `resolve`
//! finds the task or job that a typed name means. The `roster` names the running processes outside the ledger,
//! and `sleepers` wakes the drivers of queued tasks.

mod context;
pub mod home;
pub mod project;
pub mod resolve;
pub mod roster;
pub mod settings;
pub mod sleepers;

pub use context::{Caller, Context, Keyboard, Progress};
pub use home::{Home, JobFolder, to_json};
