//! Checks that each thing has one holder, that nothing in use is released, and that waits form no cycle.

use super::Checked;
use super::Invariant::{OneHolder, Release, Waits};
use crate::events::{Access, Event, Need, Subject, TaskId, Wait};
use crate::policy::lanes::patterns_overlap;
use crate::projections::{State, Task};

pub(super) fn check(state: &State, event: &Event) -> Checked {
    let custody = &state.custody;
    let tasks = &state.board.tasks;
    match (event, event.subject()) {
        (Event::JobQueued(job), _) if job.access == Access::Write => {
            OneHolder.holds(
                !custody.writers.contains_key(&job.worktree.path),
                "its worktree has a writer already",
            )?;
            let mut gates = tasks.values().filter_map(Task::running_gate);
            OneHolder.holds(
                gates.all(|run| run.started.worktree != job.worktree.path),
                "a gate is running in its worktree",
            )
        }
        (Event::IntegratorAcquired { project, .. }, _) => OneHolder.holds(
            !custody.integrators.contains_key(project),
            "the project has an integrator already",
        ),
        (Event::IntegratorReleased { project, .. }, _) => {
            let is_idle =
                |id| tasks.get(id).is_none_or(|task: &Task| task.running_gate().is_none());
            let is_done = custody
                .integrators
                .get(project)
                .is_some_and(|holder| holder.intent.is_none() && holder.tasks.iter().all(is_idle));
            Release.holds(is_done, "the lock is not held, or its landing is under way")
        }
        (_, Subject::Task(id)) => match tasks.get(id) {
            Some(task) => check_task_event(state, task, event),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}

fn check_task_event(state: &State, task: &Task, event: &Event) -> Checked {
    let custody = &state.custody;
    let mut rivals = state
        .claims_in(&task.project)
        .filter(|(other, _)| other.id != task.id)
        .map(|(_, claim)| claim);
    match event {
        Event::LaneClaimed { lane, .. } => OneHolder
            .holds(rivals.all(|claim| !claim.lanes.contains(lane)), "another task holds the lane"),
        Event::PathsClaimed { patterns, .. } => {
            let overlaps =
                |theirs: &String| patterns.iter().any(|ours| patterns_overlap(ours, theirs));
            OneHolder.holds(
                !rivals.flat_map(|claim| &claim.patterns).any(overlaps),
                "another task holds such paths",
            )
        }
        Event::DeskRequested(new) => {
            OneHolder.holds(
                new.plan.ports.values().all(|port| !custody.ports.contains_key(port)),
                "another desk holds one of its ports",
            )?;
            OneHolder.holds(
                task.desk().is_none() && new.desk.0 > state.board.desks_made,
                "the task has a desk, or the id has been used",
            )
        }
        Event::DriverStarted { .. } => {
            OneHolder.holds(task.driver.is_none(), "the task has a driver already")
        }
        Event::GateStarted(gate) => {
            OneHolder.holds(
                !custody.writers.contains_key(&gate.worktree),
                "its worktree has a writer",
            )?;
            let is_holder =
                state.actor_for(task) == Some(&gate.process) && task.running_gate().is_none();
            OneHolder.holds(is_holder, "that process does not hold the task, or a gate is running")
        }
        Event::DeskRemovalStarted { .. } => Release.holds(
            task.worktree().is_some_and(|path| !custody.writers.contains_key(path)),
            "the desk has a writer",
        ),
        Event::TaskClosed { .. } => {
            let is_idle =
                task.desk().is_none() && task.driver.is_none() && task.running_gate().is_none();
            Release.holds(
                is_idle && !custody.claims.contains_key(&task.id),
                "the task still holds something",
            )
        }
        Event::WaitSet { on: Some(Wait::Task(first)), .. } => {
            Waits.holds(!leads_to(state, first, &task.id), "it closes a cycle of waits")
        }
        Event::ApprovalDecided { hold, .. } => {
            let is_asked = task
                .baton
                .pending_holds()
                .any(|held| held.id == *hold && matches!(held.need, Need::Approval { .. }));
            Waits.holds(is_asked, "this baton has asked for no such approval")
        }
        _ => Ok(()),
    }
}

/// Returns whether the chain of waits that starts at `first` reaches `wanted`.
fn leads_to(state: &State, first: &TaskId, wanted: &TaskId) -> bool {
    let tasks = &state.board.tasks;
    let awaited = |id: &&TaskId| match tasks.get(*id)?.baton.waits_on()? {
        Wait::Task(next) => Some(next),
        _ => None,
    };
    std::iter::successors(Some(first), awaited).take(tasks.len()).any(|id| id == wanted)
}
