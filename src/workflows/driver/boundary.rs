//! A task's boundary: checking it before work starts, telling the worker, and waiting for it.

use std::time::Duration;

use crate::commands::lanes::held_by_others;
use crate::effects::job::{JobState, Status, Waiting};
use crate::effects::lanes::{scope, source, validate};
use crate::effects::logged;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::error::Result;
use crate::events::{Outcome, Scope, TaskId};
use crate::platform::git::Branch;
use crate::platform::signals;
use crate::policy::lanes::{Findings, Reason, boundary};
use crate::projections::{SlotHolder, Task};
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// How soon the death of a lane's holder is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(1);

/// Refuses a boundary that no work could pass, before any usage is spent on it. One that the task
/// has already, and so `is_kept`, may be in a lane that has retired since.
pub fn check(
    ctx: &Context,
    project: &ProjectRepo,
    target: &Branch,
    scope: &Scope,
    is_kept: bool,
) -> Result<Scope> {
    let sources = source::on_target(&ctx.caller.env, project, target)?;
    source::require_committed(project, target, &sources, &source::layout(&ctx.caller.env)?)?;
    let rules = scope::Rules { always_seated: false, force: is_kept };
    scope::fit(ctx, project, &source::load_for(&sources, scope)?, scope, rules)
}

/// What the worker is told of its boundary, and of where its last work strayed.
pub(super) fn tell(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
) -> Result<(Option<String>, Option<String>)> {
    let sources = source::on_target(&ctx.caller.env, project, &task.target)?;
    if validate::is_unbounded(ctx, task, sources.digest()) {
        return Ok((None, None));
    }
    let described = boundary::describe(
        &source::load_for(&sources, &task.scope)?,
        &task.scope,
        &held_by_others(ctx.state(), task),
    );
    let failed = task.work().validation.as_ref().filter(|validation| !validation.ok);
    let complaint = failed.map(|failed| {
        ctx.home()
            .load_json::<Findings>(failed.findings)
            .map(|findings| boundary::complaint(&findings, &failed.base))
    });
    Ok((described, complaint.transpose()?))
}

/// Waits while the task's job is queued. True if it is behind a holder that only a person can move.
pub(super) fn wait_for_lanes(ctx: &mut Context, id: &TaskId) -> Result<bool> {
    let task = ctx.task(id)?;
    let Some((job, _)) = task.work().writer.clone() else {
        return Ok(false);
    };
    let mut wakeup = ctx.wakeup();
    while !signals::interrupted() {
        ctx.store.refresh()?;
        let status = Status::of(ctx, ctx.job(&job)?);
        if status.state != JobState::Queued {
            break;
        }
        if status.waiting.as_ref().is_some_and(|it| is_behind_a_person(ctx, &task, it)) {
            return Ok(true);
        }
        status.waiting.iter().for_each(|waiting| ctx.tell(Progress::Stage(waiting.to_string())));

        wakeup.sleep(RECHECK);
    }
    Ok(false)
}

pub fn is_behind_a_person(ctx: &Context, task: &Task, waiting: &Waiting) -> bool {
    let is_by_hand = |holder: &SlotHolder| matches!(holder, SlotHolder::Desk | SlotHolder::Baton);
    match waiting {
        Waiting::Lane { holder, .. } => ctx
            .state()
            .board
            .task_named(&task.project, holder)
            .is_some_and(|it| only_a_person_moves(ctx, it)),
        Waiting::Writers { .. } => ctx.state().writer_slots().values().all(is_by_hand),
        _ => false,
    }
}

pub fn only_a_person_moves(ctx: &Context, holder: &Task) -> bool {
    holder.options.is_none()
        || matches!(
            TaskStatus::of(ctx, holder.clone()).stage,
            Stage::Over(..) | Stage::Idle(_) | Stage::Waiting(Waiting::Lane { .. })
        )
}

/// Whether all that kept its work out was that other tasks hold the lanes.
pub fn met_only_claims(ctx: &Context, task: &Task, outcome: Outcome) -> bool {
    let verdict = task.work().validation.as_ref().filter(|_| outcome == Outcome::OutOfLane);
    verdict.and_then(|it| ctx.home().load_json::<Findings>(it.findings).ok()).is_some_and(|it| {
        it.problems.is_empty()
            && !it.violations.is_empty()
            && it.violations.iter().all(|it| it.reason == Reason::LaneHeld)
    })
}

/// True once its work would meet no claim. False if none will go without a person, or if it holds one that
/// another could be waiting for in turn.
pub(super) fn await_release(ctx: &mut Context, task: &Task) -> Result<bool> {
    let (mut wakeup, mut judged_by) = (ctx.wakeup(), None);
    ctx.tell(Progress::Stage("waiting for a lane that its work has touched".to_owned()));
    loop {
        recovery::the_dead(ctx);
        let claims = Some(ctx.state().custody.claims.clone());
        if claims != judged_by
            && validate::paths(ctx, &ctx.task(&task.id)?)?
                .is_none_or(|it| it.violations.iter().all(|it| it.reason != Reason::LaneHeld))
        {
            return Ok(true);
        } else if signals::interrupted() {
            return Err(logged::interrupted());
        }
        let holders =
            Vec::from_iter(ctx.state().claims_in(&task.project).map(|(holder, _)| holder));
        if holders.iter().any(|it| it.id == task.id)
            || holders.iter().all(|it| only_a_person_moves(ctx, it))
        {
            return Ok(false);
        }
        judged_by = claims;
        wakeup.sleep(RECHECK);
        ctx.store.refresh()?;
    }
}
