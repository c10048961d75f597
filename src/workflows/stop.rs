//! Stops a job, or a task with all that runs for it. The work done so far is kept.

use std::time::Duration;

use crate::commands::{jobs, repairs};
use crate::effects::{desk, job};
use crate::error::{Code, Error, Result};
use crate::events::{JobId, TaskId};
use crate::platform::clock::Deadline;
use crate::platform::process::{Liveness, Process};
use crate::projections::{Job, Task};
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::resolve::TaskOrJob;

/// Enough to end a tree that ignores SIGTERM, and to commit.
const PATIENCE: Duration = Duration::from_secs(60);
const RECHECK: Duration = Duration::from_millis(200);

/// Records the request, so that it holds even if the signal does not arrive.
pub(super) fn ask_job(ctx: &mut Context, id: &JobId) -> Result<()> {
    ctx.record(|state, _| jobs::request_stop(state, id))?;
    ctx.state().board.jobs.get(id).into_iter().for_each(|job| job.queued.supervisor.terminate());
    Ok(())
}

/// Returns once it has stopped. False if nothing was running.
pub fn stop(ctx: &mut Context, thing: &TaskOrJob) -> Result<bool> {
    let was_running = stop_one(ctx, thing)?;
    // A plan's runner stops its members, unless it has died.
    Ok(if let TaskOrJob::Task(id) = thing { members(ctx, id)? || was_running } else { was_running })
}

/// Stops the tasks of a plan, all at once.
pub(super) fn members(ctx: &mut Context, plan: &TaskId) -> Result<bool> {
    let state = ctx.state();
    let members = state.board.tasks.get(plan).into_iter().flat_map(|plan| state.members(plan));
    let busy: Vec<&Task> = members
        .filter(|it| it.driver.is_some() || state.board.jobs_of(it).next().is_some())
        .collect();
    busy.iter().flat_map(|it| &it.driver).for_each(|driver| driver.process.terminate());
    let busy: Vec<TaskOrJob> = busy.into_iter().map(|it| TaskOrJob::Task(it.id.clone())).collect();
    busy.iter().try_for_each(|task| stop_one(ctx, task).map(drop)).map(|()| !busy.is_empty())
}

fn stop_one(ctx: &mut Context, thing: &TaskOrJob) -> Result<bool> {
    ctx.store.check_writable()?;
    let task = if let TaskOrJob::Task(id) = thing { ctx.state().board.tasks.get(id) } else { None };
    let had_guests = task.is_some_and(desk::end_guests);
    let (mut wakeup, deadline, mut asked) = (ctx.wakeup(), Deadline::after(PATIENCE), Vec::new());
    loop {
        ctx.store.refresh()?;
        let (holder, jobs) = running(ctx, thing);
        let processes: Vec<Process> = holder
            .iter()
            .cloned()
            .chain(jobs.iter().map(|(_, supervisor)| supervisor.clone()))
            .collect();
        let Some(first) = processes.first() else { return Ok(had_guests || !asked.is_empty()) };
        if let Some((job, _)) = jobs
            .iter()
            .find(|(job, _)| ctx.state().board.jobs.get(job).is_some_and(|it| it.unresolved))
        {
            return Err(unresolved(job));
        } else if deadline.passed() || first.liveness() == Liveness::Unknown {
            return Err(Code::StillRunning
                .because(format!(
                    "process {} has not stopped, or cannot be seen from here",
                    first.pid
                ))
                .hint("run `lanelog stop` where the work was started; or if you know that it is gone, add --tree-gone"));
        }
        holder.iter().filter(|holder| !asked.contains(*holder)).for_each(Process::terminate);
        for (job, supervisor) in &jobs {
            if !asked.contains(supervisor) {
                ask_job(ctx, job)?;
            }
            recovery::job(ctx, job, recovery::Orphans::End)?;
        }
        if let TaskOrJob::Task(task) = thing {
            recovery::task(ctx, task)?;
        }
        asked.extend(processes);
        wakeup.sleep(RECHECK);
    }
}

pub(super) fn unresolved(job: &JobId) -> Error {
    Code::StillRunning
        .because(format!(
            "a process of job {job} would not end, so the job keeps its worktree and its slot"
        ))
        .hint(format!(
            "once you have seen that all of them are gone: lanelog stop {job} --tree-gone"
        ))
}

/// A person's word that processes which cannot be judged are gone. False if there are none such.
pub fn confirm_dead(ctx: &mut Context, thing: &TaskOrJob) -> Result<bool> {
    let is_beyond_proof =
        |job: &Job| job.unresolved || job::supervisor_liveness(ctx, job) != Liveness::Alive;
    let ids: Vec<JobId> = running(ctx, thing).1.into_iter().map(|(id, _)| id).collect();
    let ids: Vec<JobId> = ids
        .into_iter()
        .filter(|id| ctx.state().board.jobs.get(id).is_some_and(is_beyond_proof))
        .collect();
    for id in &ids {
        ctx.record(|state, _| {
            Ok([jobs::request_stop(state, id)?, repairs::confirm_dead(state, id)?].concat())
        })?;
        recovery::job(ctx, id, recovery::Orphans::End)?;
    }
    let unseen = running(ctx, thing).0.filter(|holder| holder.liveness() == Liveness::Unknown);
    if let (TaskOrJob::Task(id), Some(holder)) = (thing, &unseen) {
        ctx.record(|state, _| repairs::confirm_holder_dead(state, id, holder))?;
        recovery::task(ctx, id)?;
    }
    Ok(!ids.is_empty() || unseen.is_some())
}

/// The process that holds the task, and the unfinished jobs with their supervisors.
fn running(ctx: &Context, thing: &TaskOrJob) -> (Option<Process>, Vec<(JobId, Process)>) {
    let state = ctx.state();
    let (holder, jobs): (_, Vec<_>) = match thing {
        TaskOrJob::Job(id) => (None, state.board.jobs.get(id).into_iter().collect()),
        TaskOrJob::Task(id) => match state.board.tasks.get(id) {
            Some(task) => {
                // An integrator that is landing other tasks too is not this one's to stop.
                let is_shared = state.custody.integrator_of(id).is_some_and(|it| {
                    let is_driver = |other: &Task| {
                        other.driver.as_ref().is_some_and(|driver| driver.process == it.process)
                    };
                    it.process.liveness() == Liveness::Alive
                        && (it.tasks.len() > 1 || state.board.tasks.values().any(is_driver))
                });
                (
                    state.keeper_of(task).filter(|_| task.driver.is_some() || !is_shared).cloned(),
                    state.board.jobs_of(task).collect(),
                )
            }
            None => (None, Vec::new()),
        },
    };
    (
        holder,
        jobs.into_iter().map(|job| (job.id().clone(), job.queued.supervisor.clone())).collect(),
    )
}
