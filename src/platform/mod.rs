//! The operating system and git. Nothing here knows about tasks, jobs or the ledger.

pub mod ask;
pub mod child;
pub mod clock;
pub mod crash;
pub mod disk;
pub mod env;
pub mod files;
pub mod folders;
pub mod gh;
pub mod git;
pub mod host;
pub mod lines;
pub mod lock;
pub mod occupants;
mod os;
pub mod paths;
pub mod ports;
pub mod process;
pub mod random;
pub mod sandbox;
pub mod signals;
pub mod together;
pub mod tree;
pub mod wakeup;
