//! Commands that read or steer the workflows from above.
//!
//! `doctor` finds and mends what is amiss, and `patrol` looks for it while nobody watches. `audit` answers
//! from history. `divide` proposes lanes, `lead` serves whoever coordinates the work, and `demo` plays it
//! all with a scripted engine.

pub mod audit;
pub mod demo;
pub mod divide;
pub mod doctor;
pub mod lead;
pub mod patrol;
pub mod set_key;
