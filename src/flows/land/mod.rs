//! Landing. `queue` puts a task in line, `integrate` lands the one at the head, and `card` sums
//! up a branch for whoever decides.

mod card;
mod integrate;
mod queue;

pub use card::{Card, GateStatus};
pub(super) use integrate::release;
pub use integrate::{Landed, integrate};
pub use queue::{Permit, dequeue, enqueue, enqueue_task, run};
