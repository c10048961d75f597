//! lanelog runs several coding agents on one repository, from a sentence to gated, landed commits.
//!
//! This crate is the `lanelog` command. Its only API is [`reader`], which reads a ledger for auditors.
//! The other modules are public for the crate's own tests. Each module below imports only from those
//! after it, and `docs/architecture.md` is the map.

pub mod reader;

#[doc(hidden)]
pub mod cli;

#[doc(hidden)]
pub mod tools;

#[doc(hidden)]
pub mod workflows;

#[doc(hidden)]
pub mod recovery;

#[doc(hidden)]
pub mod effects;

#[doc(hidden)]
pub mod runtime;

#[doc(hidden)]
pub mod commands;

#[doc(hidden)]
pub mod engines;

#[doc(hidden)]
pub mod projections;

#[doc(hidden)]
pub mod policy;

#[doc(hidden)]
pub mod events;

#[doc(hidden)]
pub mod platform;

#[doc(hidden)]
pub mod error;

#[doc(hidden)]
pub mod limits;
