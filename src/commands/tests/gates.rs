use super::kit::*;
use crate::commands::gates;

#[test]
fn the_holder_of_a_task_starts_its_gate() {
    let state = given![worked("a", plain())];
    records(gates::start(&state, gate_run("a")), Event::GateStarted(gate_run("a")));
    refuses(
        gates::start(&state, GateStarted { process: other(), ..gate_run("a") }),
        Code::Outdated,
        "no longer holds",
    );
}

#[test]
fn gate_runs_are_numbered_and_run_one_at_a_time() {
    let second = GateStarted { gate: GateId(2), ..gate_run("a") };
    let running = given![worked("a", plain()), Event::GateStarted(gate_run("a"))];
    refuses(gates::start(&running, second.clone()), Code::Outdated, "another gate run");
    let finished = given![worked("a", plain()), gated("a", Verdict::Failed)];
    refuses(gates::start(&finished, gate_run("a")), Code::Outdated, "another gate run");
    records(gates::start(&finished, second.clone()), Event::GateStarted(second));
}

#[test]
fn no_gate_starts_beside_a_writer_or_during_a_landing() {
    let writing = given![worked("a", plain()), writer_queued("job", "a")];
    refuses(gates::start(&writing, gate_run("a")), Code::WorktreeBusy, "job job");
    let moving = given![in_queue("a"), lock_taken(&["a"]), Event::LandingStarted(landing("a"))];
    refuses(gates::start(&moving, gate_run("a")), Code::Outdated, "being landed");
}

#[test]
fn a_gate_finishes_once_and_only_when_its_processes_are_gone() {
    let result = gate_result("a", Verdict::Passed);
    let finish = |state: &State, tree| gates::finish(state, result.clone(), &me(), tree);
    let state = given![worked("a", plain()), Event::GateStarted(gate_run("a"))];
    refuses(finish(&state, Liveness::Alive), Code::StillRunning, "would not end");
    refuses(finish(&state, Liveness::Unknown), Code::StillRunning, "would not end");
    records(finish(&state, Liveness::Dead), Event::GateFinished(result.clone()));
    let state = after(&state, Event::GateFinished(result.clone()));
    refuses(finish(&state, Liveness::Dead), Code::Outdated, "not running");
}
