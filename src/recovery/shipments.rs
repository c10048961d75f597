//! Recovers ship commands whose lanelog process has died.

use crate::commands::shipments;
use crate::effects::shipment::ending;
use crate::error::Result;
use crate::events::{ShipMode, ShipOutcome, ShipStarted};
use crate::platform::process::Liveness;
use crate::platform::tree::OrphanProcesses;
use crate::projections::State;
use crate::runtime::Context;

/// Returns the runs of which no process is left. A command that has outlived lanelog is left to finish.
pub fn abandoned(state: &State) -> Vec<ShipStarted> {
    let is_over = |run: &&ShipStarted| {
        run.process.liveness() == Liveness::Dead
            && OrphanProcesses(&run.process).liveness() == Liveness::Dead
    };
    state.custody.shipping.values().filter(is_over).cloned().collect()
}

/// Records the outcome of each abandoned run as unknown. No command is run again.
pub fn recover(ctx: &mut Context) -> Result<()> {
    if abandoned(ctx.state()).is_empty() {
        return Ok(());
    }
    let _turn = super::lock_recovery(ctx)?;
    for run in abandoned(ctx.state()) {
        let ended = ending(ctx, &run, ShipOutcome::Unknown, Some("the process that ran it died"));
        ctx.record(|state, _| shipments::finish(state, ended, &run.process, Liveness::Dead))?;
        if run.mode == ShipMode::Execute {
            ctx.warn(format!(
                "a shipment was cut off, and its outcome is unknown; see {}",
                ctx.home().shipment(&run.run).display()
            ));
        }
    }
    Ok(())
}
