//! A driver's turn in the land queue. Whichever waiting driver gets the lock lands a batch for all.

use std::time::Duration;

use crate::commands::{integrators, landings};
use crate::effects::logged;
use crate::error::{Code, Result, Tolerate};
use crate::events::{Outcome, TaskId, Text};
use crate::platform::signals;
use crate::projections::{Finish, Task};
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};
use crate::workflows::integrator::{self, Landed};
use crate::workflows::landing::queue;

/// How soon the death of whoever is ahead is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(1);

/// Enqueues the task, and returns once it has landed, bounced or been postponed.
pub(super) fn land(ctx: &mut Context, project: &ProjectRepo, task: &Task) -> Result<Finish> {
    queue::enqueue_task(ctx, project, task, None)?;
    let mut wakeup = None;
    loop {
        if let Some(finish) = fate(ctx, &task.id)? {
            return Ok(finish);
        } else if signals::interrupted()
            && ctx.record(|state, me| landings::dequeue(state, &task.id, me)).is_ok()
        {
            return Err(logged::interrupted());
        }
        let Some(ahead) = obstacle(ctx, task) else {
            match turn(ctx, task)? {
                Some(why) => return Ok(Finish { outcome: Outcome::Queued, detail: Some(why) }),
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
        // A queue of one needs no watch. The first pass only sets one up.
        match &mut wakeup {
            None => wakeup = Some(ctx.wakeup()),
            Some(wakeup) => wakeup.sleep(RECHECK),
        }
        ctx.store.refresh()?;
    }
}

fn fate(ctx: &Context, id: &TaskId) -> Result<Option<Finish>> {
    let task = ctx.task(id)?;
    let is_decided = task.driver.is_none_or(|driver| !driver.awaits_landing)
        && ctx.state().custody.integrator_of(id).is_none();
    Ok(task.finish.filter(|_| is_decided))
}

/// A task whose process must act before this one can.
fn obstacle(ctx: &Context, task: &Task) -> Option<TaskId> {
    let state = ctx.state();
    match state.custody.integrators.get(&task.project) {
        Some(holder) => holder.tasks.first().cloned(),
        None if integrators::batch(state, &task.project, 1).is_empty() => {
            state.queues.entries_of(&task.project).next().map(|head| head.task.clone())
        }
        None => None,
    }
}

/// Lands a batch from the head. Returns why the task must stay queued, if one ahead of it is stuck.
fn turn(ctx: &mut Context, task: &Task) -> Result<Option<Text>> {
    let head = |ctx: &Context| {
        ctx.state().queues.entries_of(&task.project).next().map(|entry| entry.task.clone())
    };
    let behind = |ctx: &Context, other: &TaskId, why: &str| {
        ctx.task(other).map(|other| {
            Some(Text::new(&format!("{} is ahead of it, and cannot land: {why}", other.slug)))
        })
    };
    // Another process can get there first, and then we look again.
    let fates = match integrator::integrate(ctx, &task.project, None, None)
        .tolerate(Code::IntegratorBusy)
    {
        Ok(fates) => fates.unwrap_or_default(),
        Err(error) if matches!(error.code, Code::TaskBusy | Code::Outdated) => return Ok(None),
        Err(_) if fate(ctx, &task.id)?.is_some() => return Ok(None),
        Err(error) => match head(ctx) {
            Some(stuck) if stuck != task.id && error.code != Code::Interrupted => {
                return behind(ctx, &stuck, &error.to_string());
            }
            _ => return Err(error),
        },
    };
    for other in fates.iter().filter(|_| fates.iter().all(|it| it.task != task.id)) {
        if let Landed::Blocked(why) | Landed::TargetRed(why) = &other.landed {
            return behind(ctx, &other.task, why.as_str());
        }
    }
    Ok(None)
}
