//! Which queued jobs can start. A job takes its engine slot and its task's lanes together or not
//! at all, and one that cannot start holds up no other.

use std::collections::BTreeMap;

use crate::events::{Access, EngineName, JobId, LaneName, ProjectId, Scope, TaskId};
use crate::policy::lanes::patterns_overlap;
use crate::projections::{State, Task};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Next,
    /// It has all that it needs, as has a job ahead of it, which starts first.
    Soon,
    /// Its place, from 1, among the jobs that need only a slot.
    Slot(usize),
    /// `what` is a lane or a pattern. `task` holds it, or is about to.
    Behind {
        task: TaskId,
        what: String,
    },
}

/// The task whose lanes a job needs.
pub fn claimant<'a>(state: &'a State, job: &JobId) -> Option<&'a Task> {
    let queued = &state.board.jobs.get(job)?.queued;
    state
        .board
        .tasks
        .get(queued.task.as_ref()?)
        .filter(|task| queued.access == Access::Write && task.scope.claims_anything())
}

/// None if the job is not queued.
pub fn standing(state: &State, job: &JobId) -> Option<Standing> {
    standings(state).find(|(queued, _)| *queued == job).map(|(_, standing)| standing)
}

/// Goes down the queue as admission would.
pub fn standings(state: &State) -> impl Iterator<Item = (&JobId, Standing)> {
    let mut ahead: BTreeMap<&EngineName, usize> = BTreeMap::new();
    let mut granted: Vec<&Task> = Vec::new();
    state.queues.jobs.iter().map(move |waiting| {
        let task = claimant(state, &waiting.job);
        let standing = task.and_then(|task| obstacle(state, task, &granted)).unwrap_or_else(|| {
            let place = *ahead.entry(&waiting.engine).and_modify(|count| *count += 1).or_insert(1);
            if state.custody.running_on(&waiting.engine).count() + place > waiting.slots as usize {
                return Standing::Slot(place);
            }
            granted.extend(task);
            if place == 1 { Standing::Next } else { Standing::Soon }
        });
        (&waiting.job, standing)
    })
}

/// A task that holds a lane or pattern that `scope` needs, and what that is.
pub(super) fn holder_in_the_way<'a>(
    state: &'a State,
    project: &ProjectId,
    scope: &Scope,
) -> Option<(&'a Task, String)> {
    state.claims_in(project).find_map(|(holder, claim)| {
        Some((holder, shared(scope, &claim.lanes.iter().collect::<Vec<_>>(), &claim.patterns)?))
    })
}

fn obstacle(state: &State, task: &Task, granted: &[&Task]) -> Option<Standing> {
    let holders = state
        .claims_in(&task.project)
        .map(|(other, claim)| (other, claim.lanes.iter().collect(), &claim.patterns));
    let next = granted.iter().filter(|other| other.project == task.project);
    let next = next.map(|other| {
        (*other, other.scope.lanes_to_claim().collect::<Vec<_>>(), &other.scope.allow)
    });
    holders.chain(next).filter(|(other, ..)| other.id != task.id).find_map(
        |(other, lanes, patterns)| {
            Some(Standing::Behind {
                task: other.id.clone(),
                what: shared(&task.scope, &lanes, patterns)?,
            })
        },
    )
}

fn shared(scope: &Scope, lanes: &[&LaneName], patterns: &[String]) -> Option<String> {
    let lane =
        scope.lanes_to_claim().find(|lane| lanes.contains(lane)).map(|lane| format!("lane {lane}"));
    let overlaps = |theirs: &&String| scope.allow.iter().any(|ours| patterns_overlap(ours, theirs));
    lane.or_else(|| patterns.iter().find(overlaps).map(|pattern| format!("`{pattern}`")))
}
