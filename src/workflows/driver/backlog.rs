//! Has a task wait for its turn before it gets a desk, with its ports and its dependencies.
//!
//! Only the few tasks at the front of the line have desks and jobs. The driver of any other sleeps, as
//! `runtime::sleepers` describes. A plan needs none of this, since it starts only the tasks that have room.

use std::collections::BTreeMap;
use std::time::Duration;

use super::boundary::{self, WaitEnd};
use super::work;
use crate::commands::admission::{self, Standing, Waiter};
use crate::commands::tasks;
use crate::effects::desk::Base;
use crate::effects::desk::place::DeskContext;
use crate::effects::job::Waiting;
use crate::effects::usage::dispatch;
use crate::error::Result;
use crate::events::{TaskId, TaskQueued};
use crate::limits;
use crate::platform::wakeup::Wakeup;
use crate::platform::{files, signals};
use crate::policy::capacity::Capacity;
use crate::projections::{State, Task};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress, sleepers};

/// How often a person who waits is told the task's place.
const REDRAW: Duration = Duration::from_secs(2);

/// Has the task join the line if many others wait, and returns whether it may make its desk now.
/// `base` is where its desk would start.
pub(super) fn ask_for_turn(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    base: &Base,
) -> Result<bool> {
    let earlier = ctx.state().queues.task(&task.id).cloned();
    if task.work().member_of.is_some() || (earlier.is_none() && !is_crowded(ctx.state(), task)) {
        return Ok(true);
    }
    // The engine is chosen again at each turn, since the one that the task waited for may have no room left.
    let options = task.options.clone().unwrap_or_default();
    let mut request = work::route_request(ctx, project, &options, (&task.target, &task.scope));
    request.budgets = ctx.state().budgets_over(task);
    let engine = dispatch::dispatch_task(ctx, project, task, request)?.engine;
    let queued = TaskQueued {
        task: task.id.clone(),
        slots: ctx.config.slots_of(&engine),
        engine,
        max_desks: max_desks(ctx, project, task)?,
        base: (!base.from_target).then(|| base.commit.clone()),
    };
    if earlier.as_ref() != Some(&queued) {
        ctx.record(|state, me| tasks::queue(state, queued, me))?;
    }
    Ok(!must_wait(ctx, &task.id))
}

fn max_desks(ctx: &Context, project: &ProjectRepo, task: &Task) -> Result<Option<usize>> {
    let desk_context = DeskContext::survey(ctx, project, Some(&task.target), &task.scope)?;
    Ok(desk_context.policy.desks.max_desks())
}

/// Reads again how many desks each project has room for, if tasks wait for one. The user may have made room.
pub fn refresh_desk_limits(ctx: &mut Context) -> Result<()> {
    let state = ctx.state();
    let capacity = Capacity::new(&ctx.config, None);
    let mut waiting = BTreeMap::new();
    for (waiter, standing) in admission::standings(state, &capacity, admission::line(state)) {
        if let (Waiter::Task(queued), Standing::DesksFull(_)) = (waiter, standing) {
            let task = ctx.task(&queued.task)?;
            waiting.insert((task.project.clone(), task.target.clone()), task);
        }
    }
    for task in waiting.values() {
        let most = max_desks(ctx, &ProjectRepo::of_task(ctx, task)?, task)?;
        ctx.record(|state, _| tasks::set_desk_limit(state, &task.project, &task.target, most))?;
    }
    Ok(())
}

/// Whether enough others wait, or are about to, that the task may be far from its turn.
fn is_crowded(state: &State, task: &Task) -> bool {
    if !state.queues.tasks.is_empty() {
        return true;
    }
    let waiting_jobs = state.board.jobs.values().filter(|job| !job.has_slots);
    let is_starting = |other: &&Task| {
        other.id != task.id
            && other.driver.is_some()
            && other.jobs.is_empty()
            && other.plan().is_none()
    };
    let starting_tasks = state.board.tasks.values().filter(is_starting);
    waiting_jobs.count() + starting_tasks.count() >= limits::READY_WAITERS
}

/// Whether the task is in the line with no desk, and is not yet due to make one.
pub(super) fn must_wait(ctx: &Context, id: &TaskId) -> bool {
    let state = ctx.state();
    let has_no_desk = state.board.tasks.get(id).is_some_and(|task| task.desk().is_none());
    has_no_desk
        && state.queues.task(id).is_some()
        && !sleepers::front(state, &ctx.config).due.contains(id)
}

/// Waits in the foreground while the task must.
pub(super) fn wait(ctx: &mut Context, id: &TaskId) -> Result<WaitEnd> {
    if !must_wait(ctx, id) {
        return Ok(WaitEnd::Over);
    }
    let mut wakeup = Wakeup::for_signals();
    signals::wake_when_resumed();
    let task = ctx.task(id)?;
    while !signals::interrupted() {
        // The file comes before the look at the ledger, so that no wakeup is missed between the two.
        mark_asleep(ctx, id)?;
        ctx.store.refresh()?;
        if !must_wait(ctx, id) {
            break;
        }
        if let Some(waiting) = Waiting::of_task(ctx, id) {
            if boundary::waits_for_person(ctx, &task, &waiting) {
                return Ok(WaitEnd::NeedsPerson);
            }
            ctx.tell(Progress::Stage(waiting.to_string()));
        }
        wakeup.sleep(REDRAW);
        sleepers::check_line_if_due(&ctx.home().line_checked());
    }
    mark_awake(ctx, id);
    Ok(WaitEnd::Over)
}

pub(super) fn mark_asleep(ctx: &Context, id: &TaskId) -> Result<()> {
    let asleep = ctx.home().asleep(id);
    if asleep.exists() {
        return Ok(());
    }
    files::make_private_dir(files::parent(&asleep))?;
    files::replace(&asleep, b"")
}

pub(super) fn mark_awake(ctx: &Context, id: &TaskId) {
    let _ = std::fs::remove_file(ctx.home().asleep(id));
}
