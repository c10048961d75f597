//! Landing. `queue` puts a task in line, and `drain` works through the line as a person asks.
//!
//! `integrate` lands one batch: it takes the `lock`, has `stack` rebase and validate the entries, gates
//! them, and has `advance` move the target. `rehearse` says what that would do. A `conflict` can go back
//! to a worker, and `hold` keeps work back for a person. `card` sums up a branch for whoever decides, and `pull_request` offers it on GitHub.

mod advance;
pub(super) mod card;
pub(super) mod conflict;
mod drain;
pub(super) mod hold;
mod integrate;
pub mod lock;
pub(super) mod pull_request;
mod queue;
pub mod rehearse;
mod stack;

pub use card::{Card, GateStatus};
pub use drain::{Drain, Permit, drain};
pub use integrate::{Fate, Landed, integrate};
pub use queue::{dequeue, enqueue, enqueue_task, has_unlanded};
