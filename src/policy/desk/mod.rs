//! What a desk is given: its ports, its variables, and the files that carry them.
//!
//! `settings` reads the project's wishes. `ports` and `variables` work them out for one desk, and
//! `shell_file` writes them down. `tools` knows what package managers and builds leave behind.

pub mod names;
pub mod ports;
mod settings;
pub mod shell_file;
pub mod tools;
pub mod variables;

pub use settings::{Database, Settings};
