//! A shipment executes at most once for each dry run of the same manifest and commands.

use std::time::Duration;

use super::{Decision, ensure, outdated};
use crate::error::{Code, Result};
use crate::events::{Event, ShipEnded, ShipMode, ShipPlanned, ShipStarted};
use crate::platform::clock::Timestamp;
use crate::platform::process::{Liveness, Process};
use crate::projections::State;

pub fn plan(state: &State, planned: ShipPlanned) -> Decision {
    ensure(state.board.projects.contains_key(&planned.project), "the project is not registered")?;
    Ok(vec![Event::ShipPlanned(planned)])
}

/// Records that a ship command is about to run. An execution uses up its dry run's receipt, whatever
/// comes of it.
pub fn start(
    state: &State,
    started: ShipStarted,
    now: Timestamp,
    longest_age: Duration,
) -> Decision {
    ensure(state.board.projects.contains_key(&started.project), "the project is not registered")?;
    if let Some(other) = state.custody.shipping.get(&started.project) {
        let error = Code::StillRunning.because(format!(
            "a ship command that process {} started is still running",
            other.process.pid
        ));
        return Err(error.hint("wait for it to end, then run the command again"));
    }
    if started.mode == ShipMode::Execute {
        check_receipt(state, &started, now, longest_age)?;
    }
    Ok(vec![Event::ShipStarted(started)])
}

fn check_receipt(
    state: &State,
    started: &ShipStarted,
    now: Timestamp,
    longest_age: Duration,
) -> Result<()> {
    let why = match state.custody.receipts.iter().find(|it| it.run.manifest == started.manifest) {
        None => "this manifest has no dry run that succeeded and is unused",
        Some(receipt) if receipt.run.commands != started.commands => {
            "the ship commands have changed since its dry run"
        }
        Some(receipt) if receipt.at > now || now.since(receipt.at) >= longest_age => {
            "its dry run is older than `ship.dry_run_max_age_s`"
        }
        Some(_) => return Ok(()),
    };
    Err(Code::NoReceipt
        .because(format!("nothing was shipped: {why}"))
        .hint("run it again without --execute, for a new dry run"))
}

/// Records how a ship command ended. `runner` is this process, or one that has been found dead. `tree`
/// says whether the command's processes are gone.
pub fn finish(state: &State, ended: ShipEnded, runner: &Process, tree: Liveness) -> Decision {
    let running = state
        .custody
        .shipping
        .get(&ended.project)
        .filter(|started| started.process == *runner && started.manifest == ended.manifest);
    let mode = running.ok_or_else(|| outdated("that shipment is not running"))?.mode;
    if tree != Liveness::Dead {
        return Err(Code::StillRunning
            .because("a process of the ship command would not end")
            .hint("end it, then run `lanelog repair`"));
    }
    Ok(vec![if mode == ShipMode::Execute {
        Event::ShipExecuted(ended)
    } else {
        Event::ShipRehearsed(ended)
    }])
}
