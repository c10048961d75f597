//! Best-of: one brief for several engines. `start` enters them, `compare` lays their work side by
//! side, and `decide` takes one forward or clears them away. Nothing is picked for the user.

mod compare;
mod decide;
mod start;

pub use compare::{Contestant, compare, find, test};
pub use decide::{Discarded, discard, pick};
pub use start::{BestOf, Planned, Spec, plan, start};
