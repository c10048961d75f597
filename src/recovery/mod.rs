//! Finishes or undoes what a dead process left open, from what git and the process table say now.
//!
//! A process that is alive, or cannot be judged, keeps all that it holds. Recovering twice changes
//! nothing more.

pub mod shipments;

use std::time::Duration;

use crate::commands::{repairs, tasks};
use crate::effects::job::{self, AttemptResult, Cause, Receipt, revive};
use crate::effects::{desk, gate, land, registration};
use crate::error::Result;
use crate::events::{JobId, Outcome, ProjectId, TaskId, Text};
use crate::platform::lock::Lock;
use crate::platform::process::{Liveness, Process};
use crate::platform::tree::OrphanProcesses;
use crate::projections::{Integrator, State, Task};
use crate::runtime::{Context, Progress};

/// What to do with an engine that has outlived its supervisor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Orphans {
    Leave,
    End,
}

/// What every command that changes something does first. One thing that cannot be settled is only
/// a warning, since the command may not concern it.
pub fn all(ctx: &mut Context) -> Result<()> {
    ctx.store.check_writable()?;
    registration::note_move(ctx)?;
    let jobs: Vec<JobId> = ctx.state().board.jobs.keys().cloned().collect();
    let tasks: Vec<TaskId> = ctx.state().board.tasks.keys().cloned().collect();
    let mut results: Vec<Result<()>> = jobs.iter().map(|id| job(ctx, id, Orphans::Leave)).collect();
    results.extend(tasks.iter().map(|id| task(ctx, id)));
    results.push(shipments::recover(ctx));
    for error in results.into_iter().filter_map(Result::err) {
        ctx.tell(Progress::Warning(format!(
            "work that a dead process left could not be settled: {error}"
        )));
    }
    Ok(())
}

/// For a job that waits behind them. Another's trouble is no reason to fail this one.
pub(super) fn the_dead(ctx: &mut Context) {
    let board = &ctx.state().board;
    let jobs: Vec<JobId> = board.jobs.keys().cloned().collect();
    let holders = board
        .tasks
        .values()
        .filter(|task| task.driver.as_ref().is_some_and(|driver| driver.has_slot));
    let tasks: Vec<TaskId> = holders.map(|task| task.id.clone()).collect();
    jobs.iter().for_each(|id| drop(job(ctx, id, Orphans::Leave)));
    tasks.iter().for_each(|id| drop(task(ctx, id)));
}

pub fn job(ctx: &mut Context, id: &JobId, orphans: Orphans) -> Result<()> {
    let abandoned = |state: &State| {
        state
            .board
            .jobs
            .get(id)
            .filter(|job| job.confirmed_dead || is_dead(&job.queued.supervisor))
            .cloned()
    };
    let Some(job) = abandoned(ctx.state()).filter(|job| job.confirmed_dead || !job.unresolved)
    else {
        return Ok(());
    };
    if ctx.config.wip.autopump && revive::revive(ctx, id)? {
        return Ok(());
    }
    let remains = OrphanProcesses(&job.queued.supervisor);
    match if orphans == Orphans::End { remains.end() } else { remains.liveness() } {
        _ if job.confirmed_dead => {}
        Liveness::Dead => remains.await_helpers(),
        Liveness::Alive if !job.orphaned => {
            return ctx.record(|state, _| repairs::orphaned(state, id));
        }
        Liveness::Alive | Liveness::Unknown => return Ok(()),
    }
    let _turn = take_turn(ctx)?;
    let Some(job) =
        abandoned(ctx.state()).filter(|now| now.queued.supervisor == job.queued.supervisor)
    else {
        return Ok(());
    };
    let receipt = match Receipt::left_in(&ctx.home().job(id), id) {
        Some(receipt) => receipt,
        None => job::conclude(ctx, &job, AttemptResult::new(Cause::of_loss(ctx, &job)))?,
    };
    job::record_ending(ctx, &receipt, Liveness::Dead)
}

/// Undoes or completes a dead holder's effects, innermost first, and then frees the task.
pub fn task(ctx: &mut Context, id: &TaskId) -> Result<()> {
    if let Some((task, _)) = abandoned_task(ctx.state(), id) {
        integrator(ctx, &task.project, None)?;
    }
    if abandoned_task(ctx.state(), id).is_none() {
        return Ok(());
    }
    let _turn = take_turn(ctx)?;
    let Some((task, dead)) = abandoned_task(ctx.state(), id) else { return Ok(()) };
    end_remains(&dead);
    gate::recover(ctx, &task, &dead)?;
    desk::recover(ctx, &task, &dead)?;
    if task.driver.as_ref().is_some_and(|driver| driver.process == dead) {
        land::lock::release(ctx, &task.project, &dead, None)?;
        let detail = Some(Text::new("its driver died"));
        ctx.record(|state, _| tasks::finish_driving(state, id, &dead, Outcome::Lost, detail))?;
    }
    Ok(())
}

/// Frees a project's integrator lock, if its holder is dead. `broken` is a person's reason.
pub fn integrator(ctx: &mut Context, project: &ProjectId, broken: Option<Text>) -> Result<()> {
    let holder = |state: &State| {
        state
            .custody
            .integrators
            .get(project)
            .filter(|it| has_died(state, it))
            .map(|it| it.process.clone())
    };
    if holder(ctx.state()).is_none() {
        return Ok(());
    }
    let _turn = take_turn(ctx)?;
    let Some(dead) = holder(ctx.state()) else { return Ok(()) };
    end_remains(&dead);
    land::lock::release(ctx, project, &dead, broken)
}

/// It may have been running a quality command, and git may still be at work for it.
fn end_remains(dead: &Process) {
    OrphanProcesses(dead).end();
    OrphanProcesses(dead).await_helpers();
}

fn has_died(state: &State, integrator: &Integrator) -> bool {
    let mut tasks = integrator.tasks.iter().filter_map(|id| state.board.tasks.get(id));
    tasks.any(|task| task.confirmed_dead.as_ref() == Some(&integrator.process))
        || is_dead(&integrator.process)
}

pub(super) fn abandoned_task(state: &State, id: &TaskId) -> Option<(Task, Process)> {
    let task = state.board.tasks.get(id)?;
    let integrator =
        state.custody.integrator_of(id).filter(|it| has_died(state, it)).map(|it| &it.process);
    let keeper = || {
        state.keeper_of(task).filter(|it| task.confirmed_dead.as_ref() == Some(it) || is_dead(it))
    };
    integrator.or_else(keeper).map(|dead| (task.clone(), dead.clone()))
}

fn is_dead(process: &Process) -> bool {
    process.liveness() == Liveness::Dead
}

/// Settling has effects, so only one process does it at a time, and from the newest state.
pub(super) fn take_turn(ctx: &mut Context) -> Result<Lock> {
    let (_, patience) = ctx.store.check_writable()?;
    let turn = Lock::acquire(&ctx.home().lock("settle")?, patience.max(Duration::from_secs(1)))?;
    // The dead process may have appended a record and died before moving HEAD.
    ctx.record(|_, _| Ok(Vec::new())).map(|()| turn)
}
