//! A driver's turn in the land queue.

use std::time::Duration;

use crate::error::{Code, Result, Tolerate};
use crate::events::{TaskId, Text};
use crate::flows::land::{self, Landed};
use crate::flows::project::Site;
use crate::flows::{Context, Progress, gate, settle};
use crate::platform::signals;
use crate::projections::Task;

/// How soon the death of whoever is ahead is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(1);

/// Enqueues the task and lands it in its turn. An entry ahead of it that nobody is driving is
/// landed first, since someone enqueued it for that.
pub(super) fn land(ctx: &mut Context, site: &Site, task: &Task) -> Result<Landed> {
    land::enqueue_task(ctx, site, task)?;
    let mut bell = None;
    loop {
        if signals::interrupted() {
            return Err(gate::interrupted());
        }
        match next(ctx, task)? {
            Next::Take(head) => match turn(ctx, task, &head)? {
                Some(landed) => return Ok(landed),
                None => continue,
            },
            Next::Behind(other) => {
                ctx.tell(Progress::Stage(format!(
                    "waiting to land, behind {}",
                    ctx.task(&other)?.slug
                )));
                settle::task(ctx, &other)?;
            }
        }
        // A queue of one needs no watch. The first pass only sets one up.
        match &mut bell {
            None => bell = Some(ctx.bell()),
            Some(bell) => bell.sleep(RECHECK),
        }
        ctx.store.refresh()?;
    }
}

enum Next {
    Take(TaskId),
    Behind(TaskId),
}

fn next(ctx: &Context, task: &Task) -> Result<Next> {
    let state = ctx.state();
    if let Some(integrator) = state.custody.integrators.get(&task.project) {
        return Ok(Next::Behind(integrator.task.clone()));
    }
    let head = state
        .queues
        .entries_of(&task.project)
        .next()
        .ok_or_else(|| Code::Outdated.because("the land queue is empty"))?;
    let driven = state
        .board
        .tasks
        .get(&head.task)
        .is_some_and(|other| other.id != task.id && other.driver.is_some());
    Ok(if driven { Next::Behind(head.task.clone()) } else { Next::Take(head.task.clone()) })
}

/// Lands the head. None if the task has yet to have its own turn.
fn turn(ctx: &mut Context, task: &Task, head: &TaskId) -> Result<Option<Landed>> {
    let slug = ctx.task(head)?.slug;
    // Another process can get there first, and then we look again.
    let landed = land::integrate(ctx, head).tolerate(Code::IntegratorBusy);
    if *head == task.id {
        return landed;
    }
    let behind = |why: &str| {
        Some(Landed::Blocked(Text::new(&format!("{slug} is ahead of it, and cannot land: {why}"))))
    };
    match landed {
        Ok(Some(Landed::Blocked(why))) => Ok(behind(why.as_str())),
        Ok(Some(Landed::Bounced(_, why))) => {
            ctx.tell(Progress::Warning(format!(
                "{slug} was ahead in the land queue, and did not land: {why}"
            )));
            Ok(None)
        }
        Ok(_) => Ok(None),
        Err(error) if error.code == Code::Interrupted => Err(error),
        Err(_) if !matches!(next(ctx, task)?, Next::Take(still) if still == *head) => Ok(None),
        Err(error) => Ok(behind(&error.message)),
    }
}
