//! Gate runs. A task has one at a time, and no job writes in a worktree while it is being gated.

use super::{Decision, checks, ensure, task_held_by};
use crate::error::Code;
use crate::events::{Event, GateFinished, GateId, GateStarted};
use crate::platform::process::{Liveness, Process};
use crate::projections::{State, Task};

/// Returns the id that the task's next gate run must have.
pub fn next_id(task: &Task) -> GateId {
    GateId(task.gate_runs().map(|run| run.started.gate.0).max().unwrap_or(0) + 1)
}

/// Records that the task's driver or integrator is about to run the gate.
pub fn start(state: &State, started: GateStarted) -> Decision {
    let task = task_held_by(state, &started.task, &started.process)?;
    ensure(
        task.running_gate().is_none() && started.gate == next_id(task),
        "another gate run has started",
    )?;
    ensure(
        state.custody.integrator_of(&task.id).is_none_or(|integrator| integrator.intent.is_none()),
        "the task is being landed",
    )?;
    checks::require_no_writer(state, &started.worktree)?;
    Ok(vec![Event::GateStarted(started)])
}

/// Records a gate run's verdict. `runner` is this process, or one that has been found dead. `tree`
/// says whether the gate's own processes are gone, which they must be.
pub fn finish(state: &State, finished: GateFinished, runner: &Process, tree: Liveness) -> Decision {
    let task = task_held_by(state, &finished.task, runner)?;
    ensure(
        task.running_gate().is_some_and(|gate| gate.started.gate == finished.gate),
        "that gate is not running",
    )?;
    if tree != Liveness::Dead {
        return Err(Code::StillRunning
            .because(format!("a process of the gate of {} would not end", task.slug))
            .hint("end that process, then run the command again"));
    }
    Ok(vec![Event::GateFinished(finished)])
}
