//! Claims on lanes and paths, the verdicts of validation, and a person's exceptions.

use std::collections::BTreeSet;

use super::{Decision, admission, open_task, task_free_for, task_held_by};
use crate::error::{Code, Error};
use crate::events::{Event, HeldWork, LaneName, TaskId, Text, Validation};
use crate::platform::process::Process;
use crate::policy::lanes::{Held, clash};
use crate::projections::{Claim, State, Task};

/// Returns what the project's other tasks hold, apart from those of the task's own stack.
pub fn held_by_others(state: &State, task: &Task) -> Held {
    let mut held = Held::default();
    for (other, claim) in state.claims_in(&task.project) {
        if other.id == *task.claims_as() || state.board.share_a_stack(other, task) {
            continue;
        }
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
    claim_events(task, lanes.cloned().collect(), patterns.cloned().collect())
}

fn claim_events(task: &TaskId, lanes: Vec<LaneName>, patterns: Vec<String>) -> Vec<Event> {
    let mut events = Vec::new();
    for lane in lanes {
        events.push(Event::LaneClaimed { task: task.clone(), lane });
    }
    if !patterns.is_empty() {
        events.push(Event::PathsClaimed { task: task.clone(), patterns });
    }
    events
}

/// Returns the events by which the other tasks of a stack give up what this task needs. They keep
/// the rest of their claims.
pub(super) fn inherit(state: &State, task: &Task) -> Vec<Event> {
    let scope = &task.scope;
    let mut events = Vec::new();
    let holders = admission::holders_in_the_way(state, &task.project, scope);
    for (holder, _) in holders.filter(|(holder, _)| holder.id != task.id) {
        let Claim { mut lanes, mut patterns } =
            state.custody.claims.get(&holder.id).cloned().unwrap_or_default();
        lanes.retain(|lane| clash(scope, &[lane], &[]).is_none());
        patterns.retain(|pattern| clash(scope, &[], std::slice::from_ref(pattern)).is_none());
        events.extend(release(state, holder));
        events.extend(claim_events(&holder.id, lanes, patterns));
    }
    events
}

/// Makes the refusal for a task that needs `what`, a lane or pattern of `holder`'s.
pub(super) fn held_by(holder: &Task, what: &str) -> Error {
    Code::LaneHeld
        .because(format!("the task {} holds {what}", holder.slug))
        .hint(format!("land it, park it or clean it up first: lanelog status {}", holder.slug))
}

/// Returns the event that releases the task's claims, if it has any.
pub(super) fn release(state: &State, task: &Task) -> Option<Event> {
    let has_claims = state.custody.claims.contains_key(&task.id);
    has_claims.then(|| Event::ClaimsReleased { task: task.id.clone() })
}

/// Records a validation. A pass that the task's driver or integrator records also claims the lanes
/// that the work has `touched`.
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
    for (lane, holder) in held_by_others(state, task).lanes {
        if touched.contains(&lane) {
            return Err(Code::LaneHeld
                .because(format!("the task {holder} holds lane {lane}"))
                .hint(format!("lanelog wait {holder}")));
        }
    }
    // A lane that another task of the same stack holds stays with that task.
    let is_free = |lane: &&LaneName| {
        state.claims_in(&task.project).all(|(_, claim)| !claim.lanes.contains(lane))
    };
    let mut events = claim(state, task.claims_as(), touched.iter().filter(is_free), &[]);
    events.push(Event::Validated(validation));
    Ok(events)
}

/// Records that the work may land only once a person has permitted these paths.
pub fn hold(state: &State, held: HeldWork, by: &Process) -> Decision {
    task_held_by(state, &held.task, by)?;
    Ok(vec![Event::WorkHeld(held)])
}

/// Records a person's exception for these paths, which lasts until the branch gets another commit.
pub fn permit(
    state: &State,
    id: &TaskId,
    paths: Vec<String>,
    reason: Text,
    by: &Process,
) -> Decision {
    task_free_for(state, id, by)?;
    Ok(vec![Event::PermitGranted { task: id.clone(), paths, reason }])
}
