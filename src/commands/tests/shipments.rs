use super::kit::*;
use std::time::Duration;

use crate::commands::{Decision, shipments};

const LONGEST_AGE: Duration = Duration::from_secs(60);

fn run(mode: ShipMode) -> ShipStarted {
    ShipStarted {
        project: project(),
        manifest: digest("manifest"),
        mode,
        commands: digest("deploy"),
        run: "run".to_owned(),
        process: me(),
    }
}

fn ending(outcome: ShipOutcome) -> ShipEnded {
    ShipEnded { project: project(), manifest: digest("manifest"), outcome, detail: None, log: None }
}

fn started(mode: ShipMode) -> Event {
    Event::ShipStarted(run(mode))
}

fn rehearsed(outcome: ShipOutcome) -> Vec<Event> {
    events![started(ShipMode::DryRun), Event::ShipRehearsed(ending(outcome))]
}

fn start(state: &State, run: ShipStarted) -> Decision {
    shipments::start(state, run, later(1), LONGEST_AGE)
}

#[test]
fn a_shipment_is_planned_in_a_registered_project() {
    let planned = ShipPlanned {
        project: project(),
        manifest: digest("manifest"),
        label: text("v1"),
        base: commit(0),
        source: commit(1),
    };
    records(shipments::plan(&given![], planned.clone()), Event::ShipPlanned(planned.clone()));
    refuses(shipments::plan(&State::default(), planned), Code::Outdated, "not registered");
}

#[test]
fn a_project_runs_one_ship_command_at_a_time() {
    records(start(&given![], run(ShipMode::DryRun)), started(ShipMode::DryRun));
    refuses(
        start(&given![started(ShipMode::DryRun)], run(ShipMode::DryRun)),
        Code::StillRunning,
        "process 100",
    );
}

#[test]
fn a_dry_run_that_succeeded_allows_one_execution_whatever_comes_of_it() {
    let state = given![rehearsed(ShipOutcome::Succeeded)];
    records(start(&state, run(ShipMode::Execute)), started(ShipMode::Execute));
    let state = after(
        &state,
        events![started(ShipMode::Execute), Event::ShipExecuted(ending(ShipOutcome::Failed))],
    );
    refuses(start(&state, run(ShipMode::Execute)), Code::NoReceipt, "no dry run");
}

#[test]
fn no_other_dry_run_allows_an_execution() {
    for history in [Vec::new(), rehearsed(ShipOutcome::Failed), rehearsed(ShipOutcome::Unknown)] {
        refuses(start(&given![history], run(ShipMode::Execute)), Code::NoReceipt, "no dry run");
    }
}

#[test]
fn a_receipt_is_for_the_same_manifest_and_commands_and_it_expires() {
    let state = given![rehearsed(ShipOutcome::Succeeded)];
    let execute = run(ShipMode::Execute);
    refuses(
        start(&state, ShipStarted { manifest: digest("other"), ..execute.clone() }),
        Code::NoReceipt,
        "no dry run",
    );
    refuses(
        start(&state, ShipStarted { commands: digest("other"), ..execute.clone() }),
        Code::NoReceipt,
        "have changed",
    );
    refuses(
        shipments::start(&state, execute, later(61), LONGEST_AGE),
        Code::NoReceipt,
        "older than",
    );
}

#[test]
fn lost_records_void_every_receipt() {
    let recovered = Recovered {
        kept: 3,
        lost: 1,
        cause: text("damage"),
        saved_as: "damaged".to_owned(),
        desks_made: 0,
    };
    let state = given![rehearsed(ShipOutcome::Succeeded), Event::Recovered(recovered)];
    refuses(start(&state, run(ShipMode::Execute)), Code::NoReceipt, "no dry run");
}

#[test]
fn a_run_ends_in_its_own_mode_once_its_processes_are_gone() {
    let ended = ending(ShipOutcome::Succeeded);
    let finish = |mode, runner, tree| {
        shipments::finish(&given![started(mode)], ended.clone(), &runner, tree)
    };
    records(finish(ShipMode::DryRun, me(), Liveness::Dead), Event::ShipRehearsed(ended.clone()));
    records(finish(ShipMode::Execute, me(), Liveness::Dead), Event::ShipExecuted(ended.clone()));
    refuses(
        finish(ShipMode::Execute, me(), Liveness::Unknown),
        Code::StillRunning,
        "would not end",
    );
    refuses(finish(ShipMode::Execute, other(), Liveness::Dead), Code::Outdated, "not running");
}
