//! The steps of a landing.
//!
//! A `layer` is one queued entry, rebased onto what lies beneath it. `advance` moves the target while the
//! integrator has the `lock`. A `conflict` can go back to a worker, and `hold` keeps work back for a
//! person. The `card` sums up a `branch` for whoever decides.

pub mod advance;
pub mod branch;
pub mod card;
pub mod conflict;
pub mod hold;
pub mod layer;
pub mod lock;

pub use card::{Card, GateStatus};
