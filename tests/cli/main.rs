//! The `lanelog` binary, driven as a user would, with real git and real processes.

#![allow(clippy::unwrap_used, clippy::panic)]

mod bad_input;
mod config;
mod gate;
mod go;
mod jobs;
mod land;
mod ledger;
mod recovery;
mod screens;
#[path = "../support/mod.rs"]
mod support;
mod watch;
