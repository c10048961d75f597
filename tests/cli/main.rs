//! The `lanelog` binary, driven as a user would, with real git and real processes.

#![allow(clippy::unwrap_used, clippy::panic)]

mod bad_input;
mod check;
mod config;
mod gate;
mod go;
mod jobs;
mod land;
mod lanes;
mod ledger;
mod recovery;
mod screens;
#[path = "../support/mod.rs"]
mod support;
mod watch;
