//! Many jobs on one machine. `host` measures it, `visits` finds people's own sessions, and `wip` looks
//! after what waits for a writer slot.

pub mod host;
mod visits;
pub mod wip;
