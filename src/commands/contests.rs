//! Best-of. A contest is a task that holds the name and the lanes. Each contestant that writes is a
//! task of its own, with a desk, and the one that is picked takes the contest's place.

use super::{Decision, ensure, free_task, lanes, open_task, tasks};
use crate::error::Result;
use crate::events::{Digest, Entrant, Event, Scope, TaskId, TaskOpened, TaskOptions};
use crate::platform::process::Process;
use crate::projections::State;

pub fn open(
    state: &State,
    opened: TaskOpened,
    scope: Scope,
    gate: Option<Digest>,
    order: TaskOptions,
) -> Decision {
    let task = opened.task.clone();
    let mut events = vec![tasks::open(state, opened)?];
    events.extend(gate.map(|command| Event::GateSet { task: task.clone(), command }));
    events
        .extend((scope != Scope::default()).then(|| Event::ScopeSet { task: task.clone(), scope }));
    events.push(Event::ContestOpened { task, order });
    Ok(events)
}

pub(super) fn join(state: &State, task: &TaskId, contest: &TaskId) -> Result<Event> {
    ensure(open_task(state, contest)?.contest().is_some(), "that task is no contest")?;
    Ok(Event::ContestJoined { task: task.clone(), contest: contest.clone() })
}

pub fn enter(state: &State, contest: &TaskId, entrant: Entrant) -> Decision {
    ensure(open_task(state, contest)?.contest().is_some(), "that task is no contest")?;
    Ok(vec![Event::ContestEntered { task: contest.clone(), entrant }])
}

/// Every other contestant must be gone.
pub fn decide(state: &State, winner: &TaskId, by: &Process) -> Decision {
    let task = free_task(state, winner, by)?;
    let contest = open_task(state, task.claims_as())?;
    ensure(
        contest.id != *winner && state.contestants(&contest.id).count() == 1,
        "the contest has other contestants",
    )?;
    let claim = state.custody.claims.get(&contest.id).cloned().unwrap_or_default();
    let decided = Event::ContestDecided { task: winner.clone(), slug: contest.slug.clone() };
    Ok([
        tasks::closing(state, contest),
        vec![decided],
        lanes::claim(state, winner, &claim.lanes, &claim.patterns),
    ]
    .concat())
}
