//! Finishes or undoes what a dead process left open, from what git and the process table say now.
//!
//! A process that is alive, or cannot be judged, keeps all that it holds. Recovering twice changes
//! nothing more.

pub mod shipments;

use std::time::Duration;

use crate::commands::{jobs, repairs, tasks};
use crate::effects::job::{self, AttemptResult, Cause, Receipt, revive};
use crate::effects::{desk, forge, gate, land, registration, task_status};
use crate::error::Result;
use crate::events::{JobId, Outcome, ProjectId, TaskId, Text};
use crate::platform::lock::Lock;
use crate::platform::process::{Liveness, Process};
use crate::platform::tree::OrphanProcesses;
use crate::projections::{Integrator, Job, State, Task};
use crate::runtime::{Context, roster, sleepers};

/// What to do with an engine that has outlived its supervisor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Orphans {
    Leave,
    End,
}

/// Recovers all that dead processes have left. Every command that changes something calls this first.
///
/// A failure to recover one job or task is only a warning, since the command may not concern it.
pub fn all(ctx: &mut Context) -> Result<()> {
    ctx.store.check_writable()?;
    registration::note_move(ctx)?;
    let jobs: Vec<JobId> = ctx.state().board.jobs.keys().cloned().collect();
    let tasks: Vec<TaskId> = ctx.state().board.tasks.keys().cloned().collect();
    let mut results = Vec::new();
    for id in &jobs {
        results.push(job(ctx, id, Orphans::Leave));
    }
    for id in &tasks {
        results.push(task(ctx, id));
    }
    results.push(shipments::recover(ctx));
    for project in ctx.state().board.projects.keys() {
        results.push(land::waiting::start_retrier(ctx, project));
        results.push(forge::poller::start(ctx, project));
    }
    for error in results.into_iter().filter_map(Result::err) {
        ctx.warn(format!("work that a dead process left could not be recovered: {error}"));
    }
    Ok(())
}

/// Frees the slots and lanes that dead processes hold, for a caller that is waiting for one. Errors are
/// ignored, since another task's trouble is no reason to fail the caller.
pub(super) fn free_dead_holders(ctx: &mut Context) {
    let board = &ctx.state().board;
    let jobs: Vec<JobId> = board.jobs.keys().cloned().collect();
    let holders = board
        .tasks
        .values()
        .filter(|task| task.driver.as_ref().is_some_and(|it| it.has_slot || it.awaits_landing));
    let mut tasks: Vec<TaskId> = holders.map(|task| task.id.clone()).collect();
    tasks.extend(sleepers::front(ctx.state(), &ctx.config).dead);
    for id in &jobs {
        let _ = job(ctx, id, Orphans::Leave);
    }
    for id in &tasks {
        let _ = task(ctx, id);
    }
}

/// Recovers a job whose supervisor has died. A queued job may get a new supervisor. Any other has its
/// ending recorded, once all of its processes are gone.
pub fn job(ctx: &mut Context, id: &JobId, orphans: Orphans) -> Result<()> {
    let Some(job) = abandoned_job(ctx.state(), id) else { return Ok(()) };
    // A job with a process that would not end is left until a person confirms that it is gone.
    if job.unresolved && !job.confirmed_dead {
        return Ok(());
    }
    if !job.stop_requested && roster::was_stopped(ctx.home(), &job.queued.supervisor) {
        ctx.record(|state, _| jobs::request_stop(state, id))?;
    }
    if ctx.config.wip.autopump && revive::revive(ctx, id)? {
        return Ok(());
    }
    let supervisor = job.queued.supervisor;
    let processes = OrphanProcesses(&supervisor);
    let liveness = match orphans {
        Orphans::End => processes.end(),
        Orphans::Leave => processes.liveness(),
    };
    if !job.confirmed_dead {
        match liveness {
            Liveness::Dead => processes.await_helpers(),
            Liveness::Alive if !job.orphaned => {
                return ctx.record(|state, _| repairs::orphaned(state, id));
            }
            Liveness::Alive | Liveness::Unknown => return Ok(()),
        }
    }
    let _turn = lock_recovery(ctx)?;
    // Another process may have recovered the job while this one waited for its turn.
    let Some(job) =
        abandoned_job(ctx.state(), id).filter(|job| job.queued.supervisor == supervisor)
    else {
        return Ok(());
    };
    let receipt = match Receipt::left_in(&ctx.home().job(id), id) {
        Some(receipt) => receipt,
        None => job::conclude(ctx, &job, AttemptResult::new(Cause::of_loss(ctx, &job)))?,
    };
    job::record_ending(ctx, &receipt, Liveness::Dead)
}

fn abandoned_job(state: &State, id: &JobId) -> Option<Job> {
    let job = state.board.jobs.get(id);
    job.filter(|job| job.confirmed_dead || is_dead(&job.queued.supervisor)).cloned()
}

/// Recovers a task whose holder has died. It undoes or completes each step that was left open,
/// innermost first, and then frees the task.
pub fn task(ctx: &mut Context, id: &TaskId) -> Result<()> {
    if let Some((task, _)) = abandoned_task(ctx.state(), id) {
        integrator(ctx, &task.project, None)?;
    }
    if abandoned_task(ctx.state(), id).is_none() {
        return Ok(());
    }
    let _turn = lock_recovery(ctx)?;
    let Some((task, dead)) = abandoned_task(ctx.state(), id) else { return Ok(()) };
    end_orphans(&dead);
    gate::recover(ctx, &task, &dead)?;
    land::lock::tidy_after_kill(ctx, &task.project);
    desk::recover(ctx, &task, &dead)?;
    if task.driver.as_ref().is_some_and(|driver| driver.process == dead) {
        land::lock::release(ctx, &task.project, &dead, None)?;
        // `stop` may have ended the driver in its sleep, or while the ledger could not be written.
        let was_stopped = roster::was_stopped(ctx.home(), &dead);
        let outcome = if was_stopped { Outcome::Stopped } else { Outcome::Lost };
        let detail = (!was_stopped).then(|| Text::new(task_status::PROCESS_DIED));
        ctx.record(|state, _| tasks::finish_driving(state, id, &dead, outcome, detail))?;
    }
    Ok(())
}

/// Frees a project's integrator lock, if its holder is dead. `broken` is the reason that a person gave.
pub fn integrator(ctx: &mut Context, project: &ProjectId, broken: Option<Text>) -> Result<()> {
    let dead_holder = |state: &State| {
        let integrator = state.custody.integrators.get(project)?;
        has_died(state, integrator).then(|| integrator.process.clone())
    };
    if dead_holder(ctx.state()).is_none() {
        return Ok(());
    }
    let _turn = lock_recovery(ctx)?;
    let Some(dead) = dead_holder(ctx.state()) else { return Ok(()) };
    end_orphans(&dead);
    land::lock::release(ctx, project, &dead, broken)
}

/// Ends what a dead process was running, such as a quality command, and waits for its git calls to
/// finish.
fn end_orphans(dead: &Process) {
    OrphanProcesses(dead).end();
    OrphanProcesses(dead).await_helpers();
}

fn has_died(state: &State, integrator: &Integrator) -> bool {
    let mut tasks = integrator.tasks.iter().filter_map(|id| state.board.tasks.get(id));
    tasks.any(|task| task.confirmed_dead.as_ref() == Some(&integrator.process))
        || is_dead(&integrator.process)
}

/// Returns the task and the process that holds it, if that process has died.
pub(super) fn abandoned_task(state: &State, id: &TaskId) -> Option<(Task, Process)> {
    let task = state.board.tasks.get(id)?;
    if let Some(integrator) = state.custody.integrator_of(id)
        && has_died(state, integrator)
    {
        return Some((task.clone(), integrator.process.clone()));
    }
    let holder = state.process_holding(task)?;
    let is_gone = task.confirmed_dead.as_ref() == Some(holder) || is_dead(holder);
    is_gone.then(|| (task.clone(), holder.clone()))
}

fn is_dead(process: &Process) -> bool {
    process.liveness() == Liveness::Dead
}

/// Takes the recovery lock, and catches up with the ledger. Recovery has effects, so only one process
/// does it at a time, and from the newest state.
pub(super) fn lock_recovery(ctx: &mut Context) -> Result<Lock> {
    let (_, patience) = ctx.store.check_writable()?;
    let turn = Lock::acquire(&ctx.home().lock("settle")?, patience.max(Duration::from_secs(1)))?;
    // The dead process may have appended a record and died before moving HEAD.
    ctx.catch_up_under_lock()?;
    Ok(turn)
}
