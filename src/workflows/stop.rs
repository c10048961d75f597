//! Stops a job, or a task with all that runs for it. The work done so far is kept.

use std::time::Duration;

use crate::commands::{jobs, repairs};
use crate::effects::{desk, job};
use crate::error::{Code, Error, Result};
use crate::events::{JobId, TaskId};
use crate::platform::clock::Deadline;
use crate::platform::process::{Liveness, Process};
use crate::projections::{Job, State, Task};
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::resolve::TaskOrJob;

/// The timeout leaves time to end a process tree that ignores SIGTERM, and to commit its work.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const RECHECK: Duration = Duration::from_millis(200);

/// Asks a job to stop. The request is recorded first, so that it holds even if the signal is lost.
pub(super) fn ask_job(ctx: &mut Context, id: &JobId) -> Result<()> {
    ctx.record(|state, _| jobs::request_stop(state, id))?;
    if let Some(job) = ctx.state().board.jobs.get(id) {
        job.queued.supervisor.terminate();
    }
    Ok(())
}

/// Stops a task or a job, and waits until it has stopped. Returns whether anything was running.
pub fn stop(ctx: &mut Context, target: &TaskOrJob) -> Result<bool> {
    let mut was_running = stop_one(ctx, target)?;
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
        if task.driver.is_some() || state.board.jobs_of(task).next().is_some() {
            busy.push(TaskOrJob::Task(task.id.clone()));
        }
    }
    for task in &busy {
        stop_one(ctx, task)?;
    }
    Ok(!busy.is_empty())
}

fn stop_one(ctx: &mut Context, target: &TaskOrJob) -> Result<bool> {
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
        let Some(first) = processes.first() else { return Ok(had_guests || !signalled.is_empty()) };
        if let Some(job) = jobs.iter().find(|job| job.unresolved) {
            return Err(unresolved(job.id()));
        }
        if deadline.passed() || first.liveness() == Liveness::Unknown {
            return Err(not_stopped(first));
        }

        if let Some(holder) = &holder
            && !signalled.contains(holder)
        {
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
                let may_stop_holder = task.driver.is_some() || !has_shared_integrator(state, id);
                Self {
                    holder: state.process_holding(task).filter(|_| may_stop_holder).cloned(),
                    jobs: state.board.jobs_of(task).cloned().collect(),
                }
            }
        }
    }
}

/// Whether the process that is landing the task works for other tasks too, and so must not be stopped.
fn has_shared_integrator(state: &State, id: &TaskId) -> bool {
    let Some(integrator) = state.custody.integrator_of(id) else { return false };
    let is_driven_by_it = |task: &Task| {
        task.driver.as_ref().is_some_and(|driver| driver.process == integrator.process)
    };
    integrator.process.liveness() == Liveness::Alive
        && (integrator.tasks.len() > 1 || state.board.tasks.values().any(is_driven_by_it))
}
