//! How busy the machine is. `host` measures it, and `visits` finds people's own sessions.

pub mod host;
mod visits;
