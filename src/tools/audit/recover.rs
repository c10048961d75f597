//! `audit recover`: mends the chain, and then accepts the loss of any record that a git note names.

use std::time::Duration;

use super::verify::{Surroundings, verify};
use crate::commands::Store;
use crate::effects::anchors::Anchor;
use crate::error::Result;
use crate::events::ledger::Salvage;
use crate::events::{Actor, Event};
use crate::runtime::Caller;

/// So many hashes fit in a record.
const AT_ONCE: usize = 10_000;

pub struct Recovery {
    pub salvage: Option<Salvage>,
    /// Whether an invalid last line is set aside, as any writer would.
    pub tail_cut: bool,
    pub anchors_disowned: usize,
    /// Those that still name a record which the ledger lacks.
    pub anchors_adrift: usize,
}

/// Without a `writer` it only says what it would do. The anchors of the records that it loses are disowned,
/// and any others that the ledger lacks only with `disown`.
pub fn recover(
    caller: &Caller,
    writer: Option<(Actor, Duration)>,
    disown: bool,
) -> Result<Recovery> {
    let (home, ledger) = (&caller.home, caller.home.ledger());
    let salvage = match writer.filter(|_| ledger.exists()) {
        Some((by, patience)) => ledger.recover(patience, by)?,
        None => ledger.salvage()?,
    };
    let store = || Store::open(ledger.clone(), home.snapshot(), writer);
    let audit = || {
        verify(&ledger, Some(Surroundings { home, cwd: &caller.cwd, evidence: false }), &[], &drop)
    };
    let mut found = audit()?;
    // Damage that stops no writer can only be a last line beyond HEAD.
    let tail_cut = salvage.is_none() && found.problems.iter().any(|it| it.line.is_some());
    if tail_cut && writer.is_some() {
        store()?.transact(|_| Ok(Vec::new()))?;
        found = audit()?;
    }
    let is_checked = writer.is_some() || (salvage.is_none() && !tail_cut);
    let is_lost = |anchor: &&Anchor| {
        salvage.as_ref().is_some_and(|it| anchor.seq > it.recovered.kept) || (disown && is_checked)
    };
    let hashes: Vec<_> = found.adrift.iter().filter(is_lost).map(|anchor| anchor.hash).collect();
    for hashes in hashes.chunks(AT_ONCE).filter(|_| writer.is_some()) {
        store()?.transact(|_| Ok(vec![Event::AnchorsDisowned { hashes: hashes.to_vec() }]))?;
    }
    let anchors_adrift = if is_checked { found.adrift.len() - hashes.len() } else { 0 };
    Ok(Recovery { salvage, tail_cut, anchors_disowned: hashes.len(), anchors_adrift })
}
