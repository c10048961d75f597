//! `audit recover`: mends the chain, and then accepts the loss of any record that a git note names.

use std::time::Duration;

use super::verify::{Surroundings, verify};
use crate::commands::Store;
use crate::effects::anchors::Anchor;
use crate::error::Result;
use crate::events::ledger::Salvage;
use crate::events::{Actor, Event};
use crate::runtime::Caller;

/// How many hashes fit in one record.
const HASHES_PER_RECORD: usize = 10_000;

pub struct Recovery {
    pub salvage: Option<Salvage>,
    /// Whether an invalid last line is set aside, as any writer would.
    pub tail_cut: bool,
    pub anchors_disowned: usize,
    /// How many anchors still name a record that the ledger lacks.
    pub anchors_adrift: usize,
}

/// Mends the chain, or without a `writer` only says what that would do. The anchors of the records
/// that the mending loses are disowned. Other anchors that the ledger lacks need `disown`.
pub fn recover(
    caller: &Caller,
    writer: Option<(Actor, Duration)>,
    disown: bool,
) -> Result<Recovery> {
    let home = &caller.home;
    let ledger = home.ledger();
    let salvage = match writer.filter(|_| ledger.exists()) {
        Some((by, patience)) => ledger.recover(patience, by)?,
        None => ledger.salvage()?,
    };
    let store = || Store::open(ledger.clone(), home.snapshot(), writer);
    let surroundings = Surroundings { home, cwd: &caller.cwd, evidence: false };
    let audit = || verify(&ledger, Some(surroundings), &[], &drop);
    let mut found = audit()?;
    // Damage that stops no writer can only be a last line beyond HEAD.
    let tail_cut = salvage.is_none() && found.problems.iter().any(|it| it.line.is_some());
    if tail_cut && writer.is_some() {
        store()?.transact(|_| Ok(Vec::new()))?;
        found = audit()?;
    }
    // A dry run leaves the chain broken, and a broken chain confirms no anchor.
    let is_whole = writer.is_some() || (salvage.is_none() && !tail_cut);
    let is_to_disown = |anchor: &&Anchor| {
        let is_lost = salvage.as_ref().is_some_and(|salvage| anchor.seq > salvage.recovered.kept);
        is_lost || (disown && is_whole)
    };
    let hashes: Vec<_> =
        found.unconfirmed.iter().filter(is_to_disown).map(|anchor| anchor.hash).collect();
    if writer.is_some() {
        for hashes in hashes.chunks(HASHES_PER_RECORD) {
            store()?.transact(|_| Ok(vec![Event::AnchorsDisowned { hashes: hashes.to_vec() }]))?;
        }
    }
    let anchors_adrift = if is_whole { found.unconfirmed.len() - hashes.len() } else { 0 };
    Ok(Recovery { salvage, tail_cut, anchors_disowned: hashes.len(), anchors_adrift })
}
