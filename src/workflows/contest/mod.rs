//! Best-of: one brief for several engines. `start` enters them, `compare` lays their work side by
//! side, and `settle` takes one forward or clears them away. Nothing is picked for the user.

mod compare;
mod settle;
mod start;

pub use compare::{Contestant, compare, find, test};
pub use settle::{Discarded, discard, pick};
pub use start::{BestOf, Planned, Spec, plan, start};
