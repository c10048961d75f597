//! Stops a job, or a task with all that runs for it. The work done so far is kept.

use std::time::Duration;

use super::resolve::Thing;
use super::{Context, desk, settle};
use crate::commands::jobs;
use crate::error::{Code, Result};
use crate::events::JobId;
use crate::platform::clock::Deadline;
use crate::platform::process::{Liveness, Process};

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
pub fn stop(ctx: &mut Context, thing: &Thing) -> Result<bool> {
    ctx.store.check_writable()?;
    let task = if let Thing::Task(id) = thing { ctx.state().board.tasks.get(id) } else { None };
    let had_guests = task.is_some_and(desk::end_guests);
    let (mut bell, deadline, mut asked) = (ctx.bell(), Deadline::after(PATIENCE), Vec::new());
    loop {
        ctx.store.refresh()?;
        let (holder, jobs) = running(ctx, thing);
        let processes: Vec<Process> = holder
            .iter()
            .cloned()
            .chain(jobs.iter().map(|(_, supervisor)| supervisor.clone()))
            .collect();
        let Some(first) = processes.first() else { return Ok(had_guests || !asked.is_empty()) };
        if deadline.passed() || first.liveness() == Liveness::Unknown {
            return Err(Code::StillRunning
                .because(format!(
                    "process {} has not stopped, or cannot be seen from here",
                    first.pid
                ))
                .hint("run `lanelog stop` where the work was started"));
        }
        holder.iter().filter(|holder| !asked.contains(*holder)).for_each(Process::terminate);
        for (job, supervisor) in &jobs {
            if !asked.contains(supervisor) {
                ask_job(ctx, job)?;
            }
            settle::job(ctx, job, settle::Orphans::End)?;
        }
        if let Thing::Task(task) = thing {
            settle::task(ctx, task)?;
        }
        asked.extend(processes);
        bell.sleep(RECHECK);
    }
}

/// The process that holds the task, and the unfinished jobs with their supervisors.
fn running(ctx: &Context, thing: &Thing) -> (Option<Process>, Vec<(JobId, Process)>) {
    let state = ctx.state();
    let (holder, jobs): (_, Vec<_>) = match thing {
        Thing::Job(id) => (None, state.board.jobs.get(id).into_iter().collect()),
        Thing::Task(id) => match state.board.tasks.get(id) {
            Some(task) => (
                state
                    .holder_of(task)
                    .or(task.desk.as_ref().and_then(|desk| desk.stage.process()))
                    .cloned(),
                state.board.jobs_of(task).collect(),
            ),
            None => (None, Vec::new()),
        },
    };
    (
        holder,
        jobs.into_iter().map(|job| (job.id().clone(), job.queued.supervisor.clone())).collect(),
    )
}
