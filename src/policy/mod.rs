//! Rules with no I/O: what the config means, and how commands and briefs are put together.

pub mod argv;
pub mod brief;
pub mod config;
pub mod target;
pub mod worker_env;
