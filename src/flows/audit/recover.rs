//! `audit recover`: mends the chain, and then accepts the loss of any record that a git note names.

use std::time::Duration;

use super::verify::{Surroundings, verify};
use crate::commands::Store;
use crate::error::Result;
use crate::events::ledger::Salvage;
use crate::events::{Actor, Event};
use crate::flows::Caller;

/// So many hashes fit in a record.
const AT_ONCE: usize = 10_000;

pub struct Recovery {
    pub salvage: Option<Salvage>,
    /// Whether an invalid last line is set aside, as any writer would.
    pub tail_cut: bool,
    pub anchors_disowned: usize,
}

/// Without a `writer` it only says what it would do.
pub fn recover(caller: &Caller, writer: Option<(Actor, Duration)>) -> Result<Recovery> {
    let (home, ledger) = (&caller.home, caller.home.ledger());
    let salvage = match writer.filter(|_| ledger.exists()) {
        Some((by, patience)) => ledger.recover(patience, by)?,
        None => ledger.salvage()?,
    };
    let report = ledger.verify(&mut |_| {})?;
    let tail_cut = salvage.is_none() && report.damage.or(report.torn_tail).is_some();
    let store = || Store::open(ledger.clone(), home.snapshot(), writer);
    if tail_cut && writer.is_some() {
        store()?.transact(|_| Ok(Vec::new()))?;
    }
    let adrift = verify(
        &ledger,
        Some(Surroundings { home, cwd: &caller.cwd, evidence: false }),
        &[],
        &drop,
    )?
    .adrift;
    for hashes in adrift.chunks(AT_ONCE).filter(|_| writer.is_some()) {
        store()?.transact(|_| Ok(vec![Event::AnchorsDisowned { hashes: hashes.to_vec() }]))?;
    }
    Ok(Recovery { salvage, tail_cut, anchors_disowned: adrift.len() })
}
