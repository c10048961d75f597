//! Best-of runs. A contest is a task that holds the name and the lanes. Each contestant that writes
//! is a task of its own, with a desk, and the one that is picked takes the contest's place.

use super::{Decision, ensure, lanes, open_task, task_free_for, tasks};
use crate::error::Result;
use crate::events::{Digest, Entrant, Event, Scope, TaskId, TaskOpened, TaskOptions};
use crate::platform::process::Process;
use crate::projections::State;

/// Opens a contest. `options` say what is to be done with the contestant that is picked.
pub fn open(
    state: &State,
    opened: TaskOpened,
    scope: Scope,
    gate: Option<Digest>,
    options: TaskOptions,
) -> Decision {
    let task = opened.task.clone();
    let mut events = vec![tasks::open(state, opened)?];
    if let Some(command) = gate {
        events.push(Event::GateSet { task: task.clone(), command });
    }
    if scope != Scope::default() {
        events.push(Event::ScopeSet { task: task.clone(), scope });
    }
    events.push(Event::ContestOpened { task, order: options });
    Ok(events)
}

/// Puts a new task under the contest's claims.
pub(super) fn join(state: &State, task: &TaskId, contest: &TaskId) -> Result<Event> {
    require_contest(state, contest)?;
    Ok(Event::ContestJoined { task: task.clone(), contest: contest.clone() })
}

/// Lists an entrant on the contest, once its first job has been queued.
pub fn enter(state: &State, contest: &TaskId, entrant: Entrant) -> Decision {
    require_contest(state, contest)?;
    Ok(vec![Event::ContestEntered { task: contest.clone(), entrant }])
}

/// Closes the contest, and gives its name and claims to `winner`. Every other contestant must have
/// been closed first.
pub fn decide(state: &State, winner: &TaskId, by: &Process) -> Decision {
    let task = task_free_for(state, winner, by)?;
    let contest = open_task(state, task.claims_as())?;
    ensure(
        contest.id != *winner && state.contestants(&contest.id).count() == 1,
        "the contest has other contestants",
    )?;
    let mut events = tasks::closing(state, contest);
    events.push(Event::ContestDecided { task: winner.clone(), slug: contest.slug.clone() });
    if let Some(claim) = state.custody.claims.get(&contest.id) {
        events.extend(lanes::claim(state, winner, &claim.lanes, &claim.patterns));
    }
    Ok(events)
}

fn require_contest(state: &State, id: &TaskId) -> Result<()> {
    ensure(open_task(state, id)?.contest().is_some(), "that task is not a best-of run")
}
