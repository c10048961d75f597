//! What the commands share: reading their `input`, the `views` that several of them print, and how
//! text and JSON reach the terminal.

pub mod input;
pub mod output;
pub mod page;
pub mod progress;
pub mod views;
pub mod words;
