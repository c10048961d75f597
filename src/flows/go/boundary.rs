//! A task's boundary: checking it before work starts, telling the worker, and waiting for it.

use std::time::Duration;

use super::{Stage, TaskStatus};

use crate::commands::lanes::held_by_others;
use crate::error::Result;
use crate::events::{Scope, TaskId};
use crate::flows::job::{JobState, Status, Waiting};
use crate::flows::lanes::{scope, source};
use crate::flows::project::Site;
use crate::flows::{Context, Progress};
use crate::platform::git::Branch;
use crate::platform::signals;
use crate::policy::lanes::{self, Findings, boundary};
use crate::projections::{SlotHolder, Task};

/// How soon the death of a lane's holder is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(1);

/// Refuses a boundary that no work could pass, before any usage is spent on it. One that the task
/// has already, and so `is_kept`, may be in a lane that has retired since.
pub fn check(
    ctx: &Context,
    site: &Site,
    target: &Branch,
    scope: &Scope,
    is_kept: bool,
) -> Result<Scope> {
    let sources = source::on_target(&ctx.caller.env, site, target)?;
    source::require_committed(site, target, &sources, &source::layout(&ctx.caller.env)?)?;
    let rules = scope::Rules { always_seated: false, force: is_kept };
    scope::fit(ctx, site, &source::load_for(&sources, scope)?, scope, rules)
}

/// What the worker is told of its boundary, and of where its last work strayed.
pub(super) fn tell(
    ctx: &Context,
    site: &Site,
    task: &Task,
) -> Result<(Option<String>, Option<String>)> {
    let sources = source::on_target(&ctx.caller.env, site, &task.target)?;
    if lanes::is_unbounded(sources.digest(), &task.scope) {
        return Ok((None, None));
    }
    let described = boundary::describe(
        &source::load_for(&sources, &task.scope)?,
        &task.scope,
        &held_by_others(ctx.state(), task),
    );
    let failed = task.validation.as_ref().filter(|validation| !validation.ok);
    let complaint = failed.map(|failed| {
        ctx.home()
            .load_json::<Findings>(failed.findings)
            .map(|findings| boundary::complaint(&findings, &failed.base))
    });
    Ok((described, complaint.transpose()?))
}

/// Waits while the task's job is queued. True if it is behind a holder that only a person can move.
pub(super) fn is_stuck(ctx: &mut Context, id: &TaskId) -> Result<bool> {
    let task = ctx.task(id)?;
    let Some((job, _)) = task.writer else {
        return Ok(false);
    };
    let mut bell = ctx.bell();
    while !signals::interrupted() {
        ctx.store.refresh()?;
        let status = Status::of(ctx, ctx.job(&job)?);
        if status.state != JobState::Queued {
            break;
        }
        if let Some(Waiting::Lane { holder, .. }) = &status.waiting
            && let Some(holder) = ctx.state().board.task_named(&task.project, holder)
            && (holder.order.is_none()
                || matches!(
                    TaskStatus::of(ctx, holder.clone()).stage,
                    Stage::Over(..) | Stage::Idle(_) | Stage::Waiting(Waiting::Lane { .. })
                ))
        {
            return Ok(true);
        }
        let is_by_hand =
            |holder: &SlotHolder| matches!(holder, SlotHolder::Desk | SlotHolder::Baton);
        if matches!(status.waiting, Some(Waiting::Writers { .. }))
            && ctx.state().writer_slots().values().all(is_by_hand)
        {
            return Ok(true);
        }
        status.waiting.iter().for_each(|waiting| ctx.tell(Progress::Stage(waiting.to_string())));

        bell.sleep(RECHECK);
    }
    Ok(false)
}
