//! The integrator lock. A project has one holder, who lands a batch from the head of its queue.

use super::{Decision, ensure, free_task, open_task, outdated};
use crate::error::{Code, Result};
use crate::events::{Entry, Event, ProjectId, SessionId, TaskId, Text};
use crate::platform::process::Process;
use crate::projections::{State, Task};

/// The entries from the head on that can land together, up to `most`. It is empty while the head's
/// own driver is not ready.
pub fn batch<'a>(state: &'a State, project: &ProjectId, most: usize) -> Vec<&'a Task> {
    let tasks: Vec<&Task> = state
        .queues
        .entries_of(project)
        .filter_map(|entry| state.board.tasks.get(&entry.task))
        .take(most)
        .collect();
    let fits = |task: &&&Task| {
        let is_ready = task.driver.as_ref().is_none_or(|driver| driver.awaits_landing)
            && task.running_gate().is_none();
        is_ready && (&task.target, task.own_gate) == (&tasks[0].target, tasks[0].own_gate)
    };
    tasks.iter().take_while(fits).copied().collect()
}

pub fn acquire(
    state: &State,
    project: &ProjectId,
    most: usize,
    session: Option<SessionId>,
    by: &Process,
) -> Decision {
    require_free(state, project)?;
    let head = state
        .queues
        .entries_of(project)
        .next()
        .ok_or_else(|| outdated("the land queue is empty"))?;
    let tasks: Vec<TaskId> =
        batch(state, project, most).into_iter().map(|task| task.id.clone()).collect();
    if tasks.is_empty() {
        free_task(state, &head.task, by)?;
        return Err(outdated("the head of the land queue is not ready"));
    }
    Ok(vec![Event::IntegratorAcquired {
        project: project.clone(),
        tasks,
        process: by.clone(),
        session,
    }])
}

pub(super) fn require_free(state: &State, project: &ProjectId) -> Result<()> {
    if let Some(holder) = state.custody.integrators.get(project) {
        let slugs = holder
            .tasks
            .iter()
            .map(|id| Ok(open_task(state, id)?.slug.to_string()))
            .collect::<Result<Vec<_>>>()?;
        return Err(Code::IntegratorBusy
            .because(format!(
                "process {} is landing {} in this project",
                holder.process.pid,
                slugs.join(", ")
            ))
            .hint(
                "`lanelog land status` shows how far it is; run the command again when it is done",
            ));
    }
    Ok(())
}

/// `holder` is this process, or one that has been found dead. It may have let go already.
pub fn release(
    state: &State,
    project: &ProjectId,
    holder: &Process,
    broken: Option<Text>,
) -> Decision {
    let Some(integrator) =
        state.custody.integrators.get(project).filter(|it| it.process == *holder)
    else {
        return Ok(Vec::new());
    };
    ensure(
        integrator.intent.is_none() && !is_gating(state, &integrator.tasks),
        "the landing has not finished",
    )?;
    Ok(vec![Event::IntegratorReleased { project: project.clone(), broken }])
}

/// The lock goes with the last task of its batch.
pub(super) fn leaving(state: &State, project: &ProjectId, tasks: &[&TaskId]) -> Option<Event> {
    let is_last =
        state.custody.integrators.get(project)?.tasks.iter().all(|held| tasks.contains(&held));
    is_last.then(|| Event::IntegratorReleased { project: project.clone(), broken: None })
}

fn is_gating(state: &State, tasks: &[TaskId]) -> bool {
    tasks
        .iter()
        .filter_map(|id| state.board.tasks.get(id))
        .any(|task| task.running_gate().is_some())
}

/// The task and its entry, if `by` is its integrator and its fate is still open.
pub(super) fn deciding<'a>(
    state: &'a State,
    id: &TaskId,
    by: &Process,
) -> Result<(&'a Task, &'a Entry)> {
    let integrator = state.custody.integrator_of(id).filter(|it| it.process == *by);
    let integrator =
        integrator.ok_or_else(|| outdated("that process is not the task's integrator"))?;
    ensure(
        integrator.intent.is_none() && !is_gating(state, &integrator.tasks),
        "the landing is under way",
    )?;
    Ok((
        open_task(state, id)?,
        state.queues.entry(id).ok_or_else(|| outdated("the task has left the land queue"))?,
    ))
}
