//! The steps that deliver checked work: a pull request, or a turn in the land queue.
//!
//! No process owns the queue. Whichever waiting driver gets the lock lands a batch for all of them.

use std::time::Duration;

use crate::commands::{integrators, landings};
use crate::effects::forge::{self, CaughtUp};
use crate::effects::land::{rebase, waiting};
use crate::effects::logged;
use crate::error::{Code, Result};
use crate::events::{Outcome, TaskId};
use crate::platform::git::Oid;
use crate::platform::signals;
use crate::policy::lanes::Findings;
use crate::projections::{Finish, Task};
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};
use crate::workflows::integrator::{self, BatchOptions};
use crate::workflows::landing::queue;

/// How soon the death of whoever is ahead is noticed. Every other change wakes the driver at once.
const RECHECK: Duration = Duration::from_secs(1);

/// Returns a finish if the task's pull request has ended meanwhile.
pub(super) fn catch_up(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
) -> Result<Option<Finish>> {
    let is_too_late = forge::catch_up(ctx, project, task)? == CaughtUp::TooLate;
    Ok(is_too_late.then(|| Outcome::Following.into()))
}

/// Pushes the commit, unless the branch has to move first. A new commit starts the checks again.
pub(super) fn open_pull_request(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    commit: &Oid,
) -> Result<Option<Finish>> {
    if task.is_followed() {
        match forge::catch_up(ctx, project, task)? {
            CaughtUp::Unchanged => {}
            CaughtUp::Moved => return Ok(None),
            CaughtUp::TooLate => return Ok(Some(Outcome::Following.into())),
        }
    }
    if rebase::leave_out_dropped_commits(ctx, project, task, commit)? {
        return Ok(None);
    }
    let findings: Option<Findings> = match &task.work().validation {
        Some(validation) if validation.commit == *commit => {
            Some(ctx.home().load_json(validation.findings)?)
        }
        _ => None,
    };
    forge::publish(ctx, project, task, commit, findings.as_ref())?;
    Ok(None)
}

/// Enqueues the very commit that was checked, whatever has been added to the branch since.
pub(super) fn enqueue(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    commit: &Oid,
) -> Result<()> {
    queue::enqueue_commit(ctx, project, task, commit, None)
}

/// Returns once the queue has answered, or with a finish if an entry ahead of the task is stuck.
pub(super) fn wait_for_landing(ctx: &mut Context, task: &Task) -> Result<Option<Finish>> {
    let mut wakeup = None;
    while !has_answer(ctx, &task.id)? {
        if signals::interrupted()
            && ctx.record(|state, me| landings::dequeue(state, &task.id, me)).is_ok()
        {
            return Err(logged::interrupted());
        }
        let Some(ahead) = task_in_the_way(ctx, task) else {
            match land_batch(ctx, task)? {
                Some(stuck) => return Ok(Some(stuck)),
                None => continue,
            }
        };
        if ahead != task.id {
            ctx.tell(Progress::Stage(format!(
                "waiting to land, behind {}",
                ctx.task(&ahead)?.slug
            )));
        }
        recovery::task(ctx, &ahead)?;
        // Watching the ledger has a cost, so the watch is set up only once there is someone to wait for.
        match &mut wakeup {
            None => wakeup = Some(ctx.wakeup()),
            Some(wakeup) => {
                waiting::resume_integrator(ctx, &task.project);
                wakeup.sleep(RECHECK);
            }
        }
        ctx.store.refresh()?;
    }
    Ok(None)
}

fn has_answer(ctx: &Context, id: &TaskId) -> Result<bool> {
    Ok(!ctx.task(id)?.awaits_landing() && ctx.state().custody.integrator_of(id).is_none())
}

/// Returns a task whose process must act before this one can land a batch.
fn task_in_the_way(ctx: &Context, task: &Task) -> Option<TaskId> {
    let state = ctx.state();
    match state.custody.integrators.get(&task.project) {
        Some(holder) => holder.tasks.first().cloned(),
        None if integrators::batch(state, &task.project, 1, &[]).is_empty() => {
            head_of_queue(ctx, task)
        }
        None => None,
    }
}

fn head_of_queue(ctx: &Context, task: &Task) -> Option<TaskId> {
    ctx.state().queues.in_line(&task.project).next().map(|entry| entry.task.clone())
}

/// Lands a batch from the head of the queue. Returns a finish if the task is behind one that is stuck.
fn land_batch(ctx: &mut Context, task: &Task) -> Result<Option<Finish>> {
    let head = head_of_queue(ctx, task);
    let Err(error) = integrator::integrate(ctx, &task.project, BatchOptions::default()) else {
        return Ok(None);
    };
    // Another process may have got there first, so the caller looks again.
    let was_beaten = matches!(error.code, Code::IntegratorBusy | Code::TaskBusy | Code::Outdated);
    if was_beaten || has_answer(ctx, &task.id)? {
        return Ok(None);
    }
    if error.code == Code::BadConfig {
        return Ok(Some(Finish::because(Outcome::Queued, &error.to_string())));
    }
    match head_of_queue(ctx, task) {
        _ if error.code == Code::Interrupted => Err(error),
        now if now != head => Ok(None),
        Some(other) if other != task.id => {
            let detail =
                format!("{} is ahead of it, and cannot land: {error}", ctx.task(&other)?.slug);
            Ok(Some(Finish::because(Outcome::Queued, &detail)))
        }
        _ => Err(error),
    }
}
