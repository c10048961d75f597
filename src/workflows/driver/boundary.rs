//! A task's boundary is the lanes and paths that it may change. This module checks the boundary before
//! work starts, describes it to the worker, and waits while other tasks hold parts of it.

use std::time::Duration;

use crate::commands::lanes::held_by_others;
use crate::commands::tasks;
use crate::effects::job::{JobState, Status, Waiting};
use crate::effects::lanes::{scope, source, validate};
use crate::effects::logged;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::error::Result;
use crate::events::{Outcome, Scope, Slug, TaskId};
use crate::platform::git::Branch;
use crate::platform::signals;
use crate::policy::lanes::{Findings, boundary};
use crate::projections::{SlotHolder, Task};
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// How soon the death of a lane's holder is noticed. Any other change is in the ledger, and ends the
/// sleep.
const RECHECK: Duration = Duration::from_secs(1);

/// Refuses a boundary that no work could pass, before any usage is spent on it, and returns it
/// completed. `is_kept` says that the task has this boundary already, so it may name a lane that has
/// since retired.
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

/// The parts of a worker's prompt that are about its boundary.
#[derive(Default)]
pub(super) struct BoundaryText {
    pub description: Option<String>,
    /// What was wrong with the task's work, if its latest validation failed.
    pub complaint: Option<String>,
}

pub(super) fn describe(ctx: &Context, project: &ProjectRepo, task: &Task) -> Result<BoundaryText> {
    let sources = source::on_target(&ctx.caller.env, project, &task.target)?;
    if validate::is_unbounded(ctx, task, sources.digest()) {
        return Ok(BoundaryText::default());
    }
    let policy = source::load_for(&sources, &task.scope)?;
    let description = boundary::describe(&policy, &task.scope, &held_by_others(ctx.state(), task));
    let complaint = match &task.work().validation {
        Some(validation) if !validation.ok => {
            let findings: Findings = ctx.home().load_json(validation.findings)?;
            Some(boundary::complaint(&findings, &validation.base))
        }
        _ => None,
    };
    Ok(BoundaryText { description, complaint })
}

/// Why a task's wait in the foreground has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitEnd {
    /// The task may go on, or the wait was interrupted.
    Over,
    /// Only a person can free what the task waits for.
    NeedsPerson,
}

/// Waits while the task's job is queued.
pub(super) fn wait_for_lanes(ctx: &mut Context, id: &TaskId) -> Result<WaitEnd> {
    let task = ctx.task(id)?;
    let Some((job, _)) = task.work().writer.clone() else {
        return Ok(WaitEnd::Over);
    };
    let mut wakeup = ctx.wakeup();
    while !signals::interrupted() {
        ctx.store.refresh()?;
        let status = Status::of(ctx, ctx.job(&job)?);
        if status.state != JobState::Queued {
            break;
        }
        if let Some(waiting) = &status.waiting {
            if waits_for_person(ctx, &task, waiting) {
                return Ok(WaitEnd::NeedsPerson);
            }
            ctx.tell(Progress::Stage(waiting.to_string()));
        }
        wakeup.sleep(RECHECK);
    }
    Ok(WaitEnd::Over)
}

/// Whether the lane, writer slot or desk that the task is `waiting` for will be freed only if a person acts.
pub fn waits_for_person(ctx: &Context, task: &Task, waiting: &Waiting) -> bool {
    let is_by_hand = |holder: &SlotHolder| matches!(holder, SlotHolder::Desk | SlotHolder::Baton);
    match waiting {
        Waiting::Lane { holder, .. } => ctx
            .state()
            .board
            .task_named(&task.project, holder)
            .is_some_and(|holder| moves_only_by_hand(ctx, holder)),
        Waiting::Writers { .. } => ctx.state().writer_slots().values().all(is_by_hand),
        Waiting::Desks(_) => {
            let mut tasks = ctx.state().board.desks().map(|(other, _)| other);
            tasks.all(|other| other.project != task.project || other.driver.is_none())
        }
        _ => false,
    }
}

/// Whether no process is on its way to landing `holder`, so that its lanes stay held until a person
/// acts.
pub fn moves_only_by_hand(ctx: &Context, holder: &Task) -> bool {
    holder.options.is_none()
        || matches!(
            TaskStatus::of(ctx, holder.clone()).stage,
            Stage::Over(..) | Stage::Idle(_) | Stage::Waiting(Waiting::Lane { .. })
        )
}

/// Whether the task's work failed its validation only because other tasks hold the lanes that it touched.
pub fn failed_only_on_held_lanes(ctx: &Context, task: &Task, outcome: Outcome) -> bool {
    if outcome != Outcome::OutOfLane {
        return false;
    }
    let Some(validation) = &task.work().validation else { return false };
    let findings = ctx.home().load_json::<Findings>(validation.findings);
    findings.is_ok_and(|findings| findings.is_only_held_up())
}

/// Waits until no other task holds a lane that the task's work has touched, and then returns true.
///
/// Returns false if only a person can free one of the lanes. It does so too if the task holds a lane itself,
/// since another task could be waiting for that one in turn.
pub(super) fn await_release(ctx: &mut Context, task: &Task) -> Result<bool> {
    let mut wakeup = ctx.wakeup();
    let mut checked_claims = None;
    let mut in_the_way = Vec::new();
    ctx.tell(Progress::Stage("waiting for a lane that its work has touched".to_owned()));
    loop {
        recovery::free_dead_holders(ctx);
        // Checking the paths runs git, so it is done only when the claims have changed.
        let claims = Some(ctx.state().custody.claims.clone());
        if claims != checked_claims {
            in_the_way = holders_of_touched_lanes(ctx, &task.id)?;
        }
        if in_the_way.is_empty() {
            return Ok(true);
        }
        if signals::interrupted() {
            return Err(logged::interrupted());
        }
        let holders =
            Vec::from_iter(ctx.state().claims_in(&task.project).map(|(holder, _)| holder));
        let awaited = Vec::from_iter(holders.iter().filter(|it| in_the_way.contains(&it.slug)));
        if holders.iter().any(|holder| holder.id == task.id)
            || awaited.is_empty()
            || awaited.iter().any(|holder| moves_only_by_hand(ctx, holder))
        {
            return Ok(false);
        }
        if checked_claims.is_none() {
            // The lane's holder may need this slot for a fix, before it can land.
            ctx.record(|state, me| tasks::release_slot(state, &task.id, me))?;
        }
        checked_claims = claims;
        wakeup.sleep(RECHECK);
        ctx.store.refresh()?;
    }
}

fn holders_of_touched_lanes(ctx: &Context, id: &TaskId) -> Result<Vec<Slug>> {
    let findings = validate::paths(ctx, &ctx.task(id)?)?.unwrap_or_default();
    Ok(findings.violations.into_iter().filter_map(|violation| violation.holder).collect())
}
