//! Claims on lanes, verdicts, and a person's exceptions.

use std::collections::BTreeSet;

use super::{Decision, free_task, open_task};
use crate::error::{Code, Error};
use crate::events::{Event, LaneName, TaskId, Text, Validation};
use crate::platform::process::Process;
use crate::policy::lanes::Held;
use crate::projections::{State, Task};

/// What the project's other tasks hold.
pub fn held_by_others(state: &State, task: &Task) -> Held {
    let mut held = Held::default();
    for (other, claim) in
        state.claims_in(&task.project).filter(|(other, _)| other.id != *task.claims_as())
    {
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
    let patterns: Vec<String> =
        patterns.iter().filter(|pattern| !held.patterns.contains(pattern)).cloned().collect();
    let paths =
        (!patterns.is_empty()).then(|| Event::PathsClaimed { task: task.clone(), patterns });
    lanes
        .map(|lane| Event::LaneClaimed { task: task.clone(), lane: lane.clone() })
        .chain(paths)
        .collect()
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
    Ok([claim(state, task.claims_as(), touched, &[]), vec![Event::Validated(validation)]].concat())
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
