//! Rules with no I/O: the config, lanes, desks, usage, the guard, and how commands and briefs are put together.

pub mod argv;
pub mod backlog;
pub mod brief;
pub mod capacity;
pub mod config;
pub mod contents;
pub mod desk;
pub mod gate;
pub mod guard;
pub mod handoff;
pub mod hooks;
pub mod lanes;
pub mod manifest;
pub mod plan;
pub mod pull_request;
pub mod review;
pub mod sandbox;
pub mod schema;
pub mod shell_line;
pub mod spelling;
pub mod split;
pub mod target;
pub mod toolchain;
pub mod usage;
pub mod worker_env;
pub mod yaml;
