//! How a ship command ended, as the ledger records it.

use crate::events::{Digest, ShipEnded, ShipOutcome, ShipStarted, Text};
use crate::runtime::Context;

/// Returns the ending to record for a run, with the digest of its log.
pub fn ending(
    ctx: &Context,
    started: &ShipStarted,
    outcome: ShipOutcome,
    detail: Option<&str>,
) -> ShipEnded {
    let log = Digest::of_file(&ctx.home().shipment_log(&started.run)).ok();
    ShipEnded {
        project: started.project.clone(),
        manifest: started.manifest,
        outcome,
        detail: detail.map(Text::new),
        log,
    }
}
