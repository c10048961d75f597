//! Many jobs on one machine. `host` measures it, and `wip` looks after what waits for a writer slot.

pub mod host;
pub mod wip;
