//! Work that takes time. A flow gathers facts, records its intent, acts, and records the outcome.
//!
//! `job` runs one request to an engine, `land` moves a target, and `go` joins them with `desk`,
//! `lanes`, `usage` and `gate`. `toolchain` installs what a worktree needs, and `contents` picks what a
//! commit holds. `settle` finishes what a dead process left open. `doctor` finds what else
//! is amiss, and `wt` looks after worktrees that are no longer needed. `load` and `patrol` keep many
//! jobs in order, and a `contest` runs one brief several times. `lead` is for whoever coordinates it all.
//! `conflicts` looks ahead of a landing, `ship` releases one, and `audit` reads history.
//! `divide` proposes lanes, and a `plan` runs a whole backlog through `go`.

pub mod audit;
pub mod conflicts;
pub mod contents;
pub mod contest;
mod context;
pub mod demo;
pub mod desk;
pub mod diff;
pub mod divide;
pub mod doctor;
pub mod gate;
pub mod go;
mod home;
pub mod job;
pub mod land;
pub mod lanes;
pub mod lead;
mod litter;
pub mod load;
mod logged;
pub mod patrol;
pub mod plan;
pub mod project;
pub mod resolve;
pub mod settings;
pub mod settle;
pub mod ship;
pub mod stop;
pub mod toolchain;
pub mod trust;
pub mod usage;
pub mod wait;
pub mod wt;

pub use context::{Caller, Context, Progress};
pub use home::{Home, JobFolder, to_json};
