//! Claims on lanes, verdicts, and a person's exceptions.

use std::collections::BTreeSet;

use super::{Decision, admission, free_task, held_task, open_task};
use crate::error::{Code, Error};
use crate::events::{Event, HeldWork, LaneName, TaskId, Text, Validation};
use crate::platform::process::Process;
use crate::policy::lanes::{Held, clash};
use crate::projections::{Claim, State, Task};

/// What the project's other tasks hold, apart from those of its own stack.
pub fn held_by_others(state: &State, task: &Task) -> Held {
    let mut held = Held::default();
    let is_other =
        |other: &Task| other.id != *task.claims_as() && !state.board.share_a_stack(other, task);
    for (other, claim) in state.claims_in(&task.project).filter(|(other, _)| is_other(other)) {
        held.lanes.extend(claim.lanes.iter().map(|lane| (lane.clone(), other.slug.clone())));
        held.patterns.extend(
            claim.patterns.iter().filter_map(|text| Some((text.parse().ok()?, other.slug.clone()))),
        );
    }
    held
}

/// Claims whichever of these the task does not hold yet. The caller has found them free.
pub(super) fn claim<'a>(
    state: &State,
    task: &TaskId,
    lanes: impl IntoIterator<Item = &'a LaneName>,
    patterns: &[String],
) -> Vec<Event> {
    let held = state.custody.claims.get(task).cloned().unwrap_or_default();
    let lanes = lanes.into_iter().filter(|lane| !held.lanes.contains(lane));
    let patterns = patterns.iter().filter(|pattern| !held.patterns.contains(pattern));
    claims(task, lanes.cloned().collect(), patterns.cloned().collect())
}

fn claims(task: &TaskId, lanes: Vec<LaneName>, patterns: Vec<String>) -> Vec<Event> {
    let paths =
        (!patterns.is_empty()).then(|| Event::PathsClaimed { task: task.clone(), patterns });
    lanes
        .into_iter()
        .map(|lane| Event::LaneClaimed { task: task.clone(), lane })
        .chain(paths)
        .collect()
}

/// Takes what the task needs from the others of its stack, who keep the rest.
pub(super) fn inherit(state: &State, task: &Task) -> Vec<Event> {
    let (scope, mut events) = (&task.scope, Vec::new());
    let holders = admission::holders_in_the_way(state, &task.project, scope);
    for (holder, _) in holders.filter(|(holder, _)| holder.id != task.id) {
        let Claim { mut lanes, mut patterns } =
            state.custody.claims.get(&holder.id).cloned().unwrap_or_default();
        lanes.retain(|lane| clash(scope, &[lane], &[]).is_none());
        patterns.retain(|pattern| clash(scope, &[], std::slice::from_ref(pattern)).is_none());
        events.extend(release(state, holder));
        events.extend(claims(&holder.id, lanes, patterns));
    }
    events
}

pub(super) fn held_by(holder: &Task, what: &str) -> Error {
    let error = Code::LaneHeld.because(format!("the task {} holds {what}", holder.slug));
    error.hint(format!("land it, park it or clean it up first: lanelog status {}", holder.slug))
}

pub(super) fn release(state: &State, task: &Task) -> Option<Event> {
    state
        .custody
        .claims
        .contains_key(&task.id)
        .then(|| Event::ClaimsReleased { task: task.id.clone() })
}

/// A pass that the task's driver or integrator records also claims the lanes that it `touched`.
pub fn record_verdict(
    state: &State,
    validation: Validation,
    touched: &BTreeSet<LaneName>,
    by: &Process,
) -> Decision {
    let task = open_task(state, &validation.task)?;
    if !validation.ok || state.actor_for(task) != Some(by) {
        return Ok(vec![Event::Validated(validation)]);
    }
    if let Some((lane, holder)) =
        held_by_others(state, task).lanes.into_iter().find(|(lane, _)| touched.contains(lane))
    {
        return Err(Code::LaneHeld
            .because(format!("the task {holder} holds lane {lane}"))
            .hint(format!("lanelog wait {holder}")));
    }
    let is_free =
        |lane: &&LaneName| state.claims_in(&task.project).all(|(_, it)| !it.lanes.contains(lane));
    Ok([
        claim(state, task.claims_as(), touched.iter().filter(is_free), &[]),
        vec![Event::Validated(validation)],
    ]
    .concat())
}

pub fn hold(state: &State, held: HeldWork, by: &Process) -> Decision {
    held_task(state, &held.task, by)?;
    Ok(vec![Event::WorkHeld(held)])
}

/// The exception holds until the branch gets another commit.
pub fn permit(
    state: &State,
    id: &TaskId,
    paths: Vec<String>,
    reason: Text,
    by: &Process,
) -> Decision {
    free_task(state, id, by)?;
    Ok(vec![Event::PermitGranted { task: id.clone(), paths, reason }])
}
