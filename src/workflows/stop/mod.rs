//! Stops a job, or a task with all that runs for it. The work done so far is kept.
//!
//! A stop is recorded, and waits until the ledger shows that the work has ended. When the ledger is
//! damaged, locked or cannot be written, `unrecorded` ends the same processes without it.

mod unrecorded;

use std::time::Duration;

pub use unrecorded::{Stopped, Wanted, stop_unrecorded};

use crate::commands::{following, jobs, landings, repairs};
use crate::effects::{desk, job};
use crate::error::{Code, Error, Result, Tolerate};
use crate::events::{JobId, TaskId};
use crate::platform::clock::Deadline;
use crate::platform::process::{Liveness, Process};
use crate::projections::{Job, State, Task};
use crate::recovery;
use crate::runtime::resolve::TaskOrJob;
use crate::runtime::{Context, roster};

/// The timeout leaves time to end a process tree that ignores SIGTERM, and to commit its work.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const RECHECK: Duration = Duration::from_millis(200);
/// How long work may run on while a stop waits for the ledger's lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// Asks a job to stop. The request is recorded first if the ledger allows, so that it holds even if the
/// signal is lost. The signal is sent in any case.
pub(super) fn ask_job(ctx: &mut Context, id: &JobId) -> Result<()> {
    let recorded = ctx.store.transact_within(LOCK_PATIENCE, |state| jobs::request_stop(state, id));
    if let Some(job) = ctx.state().board.jobs.get(id) {
        job.queued.supervisor.terminate();
    }
    if recorded.tolerate(Code::LockHeld)?.is_none() {
        ctx.record(|state, _| jobs::request_stop(state, id))?;
    }
    Ok(())
}

/// Fails if something is running for the target, and the ledger is damaged or its lock stays held.
pub fn require_free_ledger(ctx: &mut Context, target: &TaskOrJob) -> Result<()> {
    let Running { holder, jobs } = Running::of(ctx.state(), target);
    if holder.is_none() && jobs.is_empty() {
        return Ok(());
    }
    ctx.store.transact_within(LOCK_PATIENCE, |_| Ok(Vec::new()))
}

/// Stops a task or a job, and waits until it has stopped. Returns whether anything was running.
pub fn stop(ctx: &mut Context, target: &TaskOrJob) -> Result<bool> {
    let mut was_running = unfollow(ctx, target)?;
    was_running |= stop_one(ctx, target)?;
    // A plan's runner stops the plan's tasks itself, but the runner may have died.
    if let TaskOrJob::Task(id) = target {
        was_running |= plan_members(ctx, id)?;
    }
    Ok(was_running)
}

/// Stops the tasks of a plan, all at once. Returns whether any of them was running.
pub(super) fn plan_members(ctx: &mut Context, plan: &TaskId) -> Result<bool> {
    let state = ctx.state();
    let Some(plan) = state.board.tasks.get(plan) else { return Ok(false) };
    let mut busy = Vec::new();
    for task in state.members(plan) {
        if let Some(driver) = &task.driver {
            driver.process.terminate();
        }
        let is_queued = state.queues.entry(&task.id).is_some();
        let has_job = state.board.jobs_of(task).next().is_some();
        if task.driver.is_some() || is_queued || has_job || task.is_followed() {
            busy.push(TaskOrJob::Task(task.id.clone()));
        }
    }
    for task in &busy {
        unfollow(ctx, task)?;
        stop_one(ctx, task)?;
    }
    Ok(!busy.is_empty())
}

/// Stops following a task's pull request, so that no new work starts for it. Returns whether it was followed.
fn unfollow(ctx: &mut Context, target: &TaskOrJob) -> Result<bool> {
    let TaskOrJob::Task(id) = target else { return Ok(false) };
    let is_followed = ctx.state().board.tasks.get(id).is_some_and(Task::is_followed);
    if is_followed {
        ctx.record(|state, _| following::unfollow(state, id))?;
    }
    Ok(is_followed)
}

/// Stops what runs for a task or a job. A pull request stays followed.
pub(super) fn stop_one(ctx: &mut Context, target: &TaskOrJob) -> Result<bool> {
    ctx.store.check_writable()?;
    let had_guests = match target {
        TaskOrJob::Task(id) => ctx.state().board.tasks.get(id).is_some_and(desk::end_guests),
        TaskOrJob::Job(_) => false,
    };
    let mut wakeup = ctx.wakeup();
    let deadline = Deadline::after(STOP_TIMEOUT);
    let mut signalled = Vec::new();
    loop {
        ctx.store.refresh()?;
        let Running { holder, jobs } = Running::of(ctx.state(), target);
        let supervisors = jobs.iter().map(|job| &job.queued.supervisor);
        let processes: Vec<Process> = holder.iter().chain(supervisors).cloned().collect();
        let Some(first) = processes.first() else {
            let was_queued = leave_land_queue(ctx, target)?;
            return Ok(had_guests || was_queued || !signalled.is_empty());
        };
        if let Some(job) = jobs.iter().find(|job| job.unresolved) {
            return Err(unresolved(job.id()));
        }
        if deadline.passed() || first.liveness() == Liveness::Unknown {
            return Err(not_stopped(first));
        }

        if let Some(holder) = &holder
            && !signalled.contains(holder)
        {
            roster::mark_stopped(ctx.home(), std::slice::from_ref(holder));
            holder.terminate();
        }
        for job in &jobs {
            if !signalled.contains(&job.queued.supervisor) {
                ask_job(ctx, job.id())?;
            }
            recovery::job(ctx, job.id(), recovery::Orphans::End)?;
        }
        if let TaskOrJob::Task(task) = target {
            recovery::task(ctx, task)?;
        }
        signalled.extend(processes);
        wakeup.sleep(RECHECK);
    }
}

/// Takes a task out of the land queue, where it would land with no driver. Returns whether it did.
fn leave_land_queue(ctx: &mut Context, target: &TaskOrJob) -> Result<bool> {
    let TaskOrJob::Task(id) = target else { return Ok(false) };
    if ctx.state().queues.entry(id).is_none() {
        return Ok(false);
    }
    // The task may have landed meanwhile, or the target may be moving to it, which cannot be called back.
    let dequeued = ctx.record(|state, me| landings::dequeue(state, id, me));
    Ok(dequeued.tolerate(Code::NotFound).tolerate(Code::Outdated)?.flatten().is_some())
}

fn not_stopped(process: &Process) -> Error {
    Code::StillRunning
        .because(format!("process {} has not stopped, or cannot be seen from here", process.pid))
        .hint("run `lanelog stop` where the work was started; or if you know that it is gone, add --tree-gone")
}

/// Returns the error for a job that has a process whose death could not be confirmed.
pub(super) fn unresolved(job: &JobId) -> Error {
    Code::StillRunning
        .because(format!(
            "a process of job {job} would not end, so the job keeps its worktree and its slot"
        ))
        .hint(format!(
            "once you have seen that all of them are gone: lanelog stop {job} --tree-gone"
        ))
}

/// Records that a person has confirmed the death of processes that lanelog cannot judge, and recovers
/// their work. Returns whether there were any such processes.
pub fn confirm_dead(ctx: &mut Context, target: &TaskOrJob) -> Result<bool> {
    let mut doubtful = Running::of(ctx.state(), target).jobs;
    doubtful.retain(|job| job.unresolved || job::supervisor_liveness(ctx, job) != Liveness::Alive);
    for id in doubtful.iter().map(Job::id) {
        ctx.record(|state, _| {
            Ok([jobs::request_stop(state, id)?, repairs::confirm_dead(state, id)?].concat())
        })?;
        recovery::job(ctx, id, recovery::Orphans::End)?;
    }
    if let TaskOrJob::Task(id) = target
        && let Some(holder) = Running::of(ctx.state(), target).holder
        && holder.liveness() == Liveness::Unknown
    {
        ctx.record(|state, _| repairs::confirm_holder_dead(state, id, &holder))?;
        recovery::task(ctx, id)?;
        return Ok(true);
    }
    Ok(!doubtful.is_empty())
}

/// What has to end before a task or a job has stopped.
#[derive(Default)]
struct Running {
    /// The process that holds the task.
    holder: Option<Process>,
    jobs: Vec<Job>,
}

impl Running {
    fn of(state: &State, target: &TaskOrJob) -> Self {
        match target {
            TaskOrJob::Job(id) => {
                Self { holder: None, jobs: Vec::from_iter(state.board.jobs.get(id).cloned()) }
            }
            TaskOrJob::Task(id) => {
                let Some(task) = state.board.tasks.get(id) else { return Self::default() };
                // An integrator that works for other tasks too is left alone, unless it has died.
                let is_gone = |holder: &&Process| holder.liveness() != Liveness::Alive;
                let holder = roster::own_holder(state, task)
                    .or_else(|| state.process_holding(task).filter(is_gone));
                Self { holder: holder.cloned(), jobs: state.board.jobs_of(task).cloned().collect() }
            }
        }
    }
}
