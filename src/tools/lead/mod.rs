//! What a lead works with. A `baton` is a task's record, the `inbox` is what batons ask of a person,
//! and a `handoff` sums one up for another engine. `watch` wakes the lead, for events and for
//! `crossings`. `sessions` are the agent CLIs' own, and `hook` is what `install` has them run.

pub mod baton;
pub mod crossings;
pub mod handoff;
pub mod hook;
pub mod inbox;
pub mod install;
pub mod sessions;
pub mod watch;
