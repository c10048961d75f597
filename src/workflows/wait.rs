//! Waits for jobs and tasks, from outside. It appends nothing.

use std::time::Duration;

use crate::effects::job::{Status, revive};
use crate::effects::task_status::TaskStatus;
use crate::error::{Exit, Result};
use crate::platform::clock::Deadline;
use crate::platform::signals;
use crate::runtime::Context;
use crate::runtime::resolve::TaskOrJob;

/// How soon a death is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(2);

pub enum Waited {
    Job(Box<Status>),
    Task(Box<TaskStatus>),
}

impl Waited {
    pub fn look_at(ctx: &Context, thing: &TaskOrJob) -> Result<Self> {
        Ok(match thing {
            TaskOrJob::Job(id) => Self::Job(Box::new(Status::of(ctx, ctx.job(id)?))),
            TaskOrJob::Task(id) => Self::Task(Box::new(TaskStatus::of(ctx, ctx.task(id)?))),
        })
    }

    pub fn is_over(&self) -> bool {
        match self {
            Self::Job(status) => status.state.ended().is_some(),
            Self::Task(status) => status.stage.outcome().is_some(),
        }
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::Job(status) => status.state.exit(),
            Self::Task(status) => status.stage.exit(),
        }
    }
}

/// Returns how each one stands once all are over, or `any` is, or the deadline has passed.
pub fn wait(
    ctx: &mut Context,
    things: &[TaskOrJob],
    any: bool,
    deadline: Deadline,
) -> Result<Vec<Waited>> {
    let mut wakeup = ctx.wakeup();
    loop {
        ctx.store.refresh()?;
        let seq = ctx.store.position().cloned();
        let seen: Vec<Waited> =
            things.iter().map(|thing| Waited::look_at(ctx, thing)).collect::<Result<_>>()?;
        let over =
            if any { seen.iter().any(Waited::is_over) } else { seen.iter().all(Waited::is_over) };
        // With no supervisor left to pump the queue, nothing would ever come.
        let jobs = || ctx.state().board.jobs.values();
        let wait_for_lanes = jobs().next().is_some()
            && jobs().all(|job| revive::is_stranded(ctx, job))
            && ctx.state().board.tasks.values().all(|task| task.driver.is_none());
        if !over && !wait_for_lanes && !deadline.passed() && !signals::interrupted() {
            wakeup.sleep(RECHECK.min(deadline.left()));
            continue;
        }
        // A process that recorded its ending and left since the ledger was read only looks dead.
        ctx.store.refresh()?;
        if ctx.store.position() == seq.as_ref() {
            return Ok(seen);
        }
    }
}
