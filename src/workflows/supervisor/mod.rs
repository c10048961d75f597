//! A job's supervisor: takes it through its attempts, and records the ending.

pub mod turn;

use std::fs;
use std::time::Duration;

use turn::Turn;

use crate::commands::{jobs, repairs};
use crate::effects::desk;
use crate::effects::job::verdict::{self, Judged};
use crate::effects::job::{AttemptResult, Cause, Request, attempt, conclude, record_ending};
use crate::error::{Code, Result, Tolerate};
use crate::events::{EndReason, EndState, JobId};
use crate::limits;
use crate::platform::lock::Lock;
use crate::platform::process::Liveness;
use crate::projections::Job;
use crate::runtime::Context;

pub fn supervise(ctx: &mut Context, id: &JobId) -> Result<()> {
    // Readers stop at HEAD, which the submitter may have died before moving.
    if !ctx.state().board.jobs.contains_key(id) {
        ctx.record(|_, _| Ok(Vec::new()))?;
    }
    let Some(job) =
        ctx.state().board.jobs.get(id).filter(|job| job.queued.supervisor == ctx.me).cloned()
    else {
        return discard_if_never_queued(ctx, id);
    };
    // It proves life to those who cannot see this process, as from a sandbox.
    let _life = Lock::acquire(&ctx.home().job(id).life(), Duration::from_secs(1));
    let mut aftermath = AttemptResult::new(Cause::Stopped);
    match attempts(ctx, &job, &mut aftermath) {
        Ok(Liveness::Dead) => {}
        Ok(_) => return ctx.record(|state, _| repairs::unresolved(state, id)),
        Err(_) if !job.queued.worktree.path.is_dir() => aftermath.cause = Cause::Vanished,
        Err(error) => aftermath.cause = Cause::Error(error.to_string()),
    }
    // The receipt is written first. If the ledger cannot be written, the next writer finds it.
    let job = ctx.job(id)?;
    let receipt = conclude(ctx, &job, aftermath)?;
    record_ending(ctx, &receipt, Liveness::Dead)?;
    match job.queued.task.filter(|_| !job.queued.worktree.path.is_dir()) {
        // A driver does this itself, once it has finished.
        Some(task) => desk::retire_if_deleted(ctx, &task).tolerate(Code::TaskBusy).map(drop),
        None => Ok(()),
    }
}

fn discard_if_never_queued(ctx: &Context, id: &JobId) -> Result<()> {
    if ctx.job(id).is_err_and(|error| error.code == Code::NotFound) {
        let _ = fs::remove_dir_all(ctx.home().job(id).path());
    }
    Ok(())
}

/// Returns whether any of an engine's processes is left.
fn attempts(ctx: &mut Context, job: &Job, aftermath: &mut AttemptResult) -> Result<Liveness> {
    let (id, request) = (job.id(), Request::of(ctx, job)?);
    loop {
        let refusal = match turn::take(ctx, id, &request)? {
            Turn::Started => prepare(ctx, &ctx.job(id)?, &request, aftermath)?,
            Turn::Stopped => Some(Cause::Stopped),
            Turn::Refused(why) => Some(Cause::Refused(why)),
        };
        let job = ctx.job(id)?;
        let (Some(attempt), None) = (job.running(), &refusal) else {
            aftermath.cause = refusal.unwrap_or(Cause::Stopped);
            return Ok(Liveness::Dead);
        };
        let ran = attempt::run(ctx, &job, attempt, &request)?;
        (aftermath.cause, aftermath.stripped) = (ran.cause, ran.stripped);
        if ran.tree != Liveness::Dead {
            return Ok(ran.tree);
        }
        let judged = verdict::judge(ctx, &job, attempt, Some(&request), &aftermath.cause)?;
        if !may_try_again(&judged, &request) {
            aftermath.judged = Some(judged);
            return Ok(Liveness::Dead);
        }
        ctx.record(|state, _| jobs::end_attempt(state, judged.ended, judged.spent, ran.tree))?;
    }
}

/// Returns a cause not to run the engine after all.
fn prepare(
    ctx: &mut Context,
    job: &Job,
    request: &Request,
    aftermath: &mut AttemptResult,
) -> Result<Option<Cause>> {
    let worktree = &job.queued.worktree;
    if let Some(missing) =
        request.needs.iter().find(|dir| worktree.path.is_dir() && !worktree.path.join(dir).is_dir())
    {
        return Ok(Some(Cause::Refused(format!(
            "its worktree no longer has {}",
            missing.display()
        ))));
    }
    if job.attempts.len() == 1 {
        match desk::catch_up(ctx, job) {
            Err(error) if error.code == Code::SetupFailed => {
                return Ok(Some(Cause::Refused(error.to_string())));
            }
            caught_up => caught_up?,
        }
        aftermath.before = request.commit.is_none().then(|| worktree.fingerprint()).transpose()?;
    }
    Ok(None)
}

/// Only a usage limit or a stall earns another attempt.
fn may_try_again(Judged { ended, .. }: &Judged, request: &Request) -> bool {
    let can_go_on = (request.ask.failover && request.order.len() > 1) || request.ask.wait_for_reset;
    let has_cause = ended.reason == Some(EndReason::Stalled)
        || (ended.state == EndState::LimitHit && can_go_on);
    has_cause && ended.attempt < limits::ATTEMPTS
}
