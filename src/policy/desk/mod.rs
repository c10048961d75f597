//! What a desk is given: its ports, its variables, and the files that carry them.
//!
//! `file` is how a project writes its `settings`. From those, `ports` and `variables` work out what one
//! desk gets, and `shell_file` writes that down. `tools` knows what package managers and builds leave behind.

pub(super) mod file;
pub mod names;
pub mod ports;
mod settings;
pub mod shell_file;
pub mod tools;
pub mod variables;

pub use settings::{Database, Settings};
