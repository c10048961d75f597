//! The commands of whoever leads, be that a person or an agent.

pub mod baton;
mod edits;
pub mod handoff;
pub mod hook;
pub mod inbox;
pub mod install;
pub mod mcp;
pub mod sessions;
mod tools;
pub mod watch;
