//! Gives a queued job whose supervisor died a new one. It has done nothing yet, so nothing is repeated.

use super::{Receipt, Request};
use crate::commands::repairs;
use crate::error::{Code, Result, Tolerate};
use crate::events::JobId;
use crate::platform::child;
use crate::platform::process::Liveness;
use crate::projections::Job;
use crate::runtime::Context;

/// After a reboot its time has passed, and it is for `resume`.
pub fn is_stranded(ctx: &Context, job: &Job) -> bool {
    let supervisor = &job.queued.supervisor;
    job.can_be_revived()
        && supervisor.boot == ctx.me.boot
        && supervisor.liveness() == Liveness::Dead
        && Receipt::left_in(&ctx.home().job(job.id()), job.id()).is_none()
}

pub fn stranded(ctx: &Context) -> Vec<JobId> {
    ctx.state()
        .board
        .jobs
        .values()
        .filter(|job| is_stranded(ctx, job))
        .map(|job| job.id().clone())
        .collect()
}

/// False if the job is not stranded, or this process has other logins or variables than it was queued with.
pub fn revive(ctx: &mut Context, id: &JobId) -> Result<bool> {
    ctx.store.check_writable()?;
    let Some(job) = ctx.state().board.jobs.get(id).filter(|job| is_stranded(ctx, job)).cloned()
    else {
        return Ok(false);
    };
    if !Request::of(ctx, &job)?.fits(&ctx.caller.env) {
        return Ok(false);
    }
    let new = child::detach(
        ctx.caller.lanelog(&["supervise", id.as_str()]),
        &ctx.home().job(id).supervisor_log(),
    )?;
    // If another process was quicker, the job has its supervisor all the same, and ours leaves.
    ctx.record(|state, _| repairs::revive(state, id, &job.queued.supervisor, new.process.clone()))
        .tolerate(Code::Outdated)?;
    Ok(true)
}
