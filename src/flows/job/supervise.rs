//! A job's supervisor: waits for a slot, runs the engine, ends its tree and records the ending.

use std::fs::{self, File};
use std::time::Duration;

use super::{Aftermath, Cause, Request, conclude, record_ending};
use crate::commands::admission::{self, Standing};
use crate::commands::jobs;
use crate::error::{Code, IoContext, Result, Tolerate};
use crate::events::JobId;
use crate::flows::{Caller, Context, Home, desk, settle};
use crate::platform::clock::Deadline;
use crate::platform::env::Env;
use crate::platform::process::Liveness;
use crate::platform::tree::{End, Tree};
use crate::platform::{child, signals};
use crate::policy::worker_env;
use crate::projections::Job;

/// How often a job looks at what rings no bell: whether those ahead of it are alive, and whether
/// its worktree is still there.
const RECHECK: Duration = Duration::from_secs(2);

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
    let mut aftermath = Aftermath::new(Cause::Stopped);
    match attempt(ctx, &job, &mut aftermath) {
        Ok(Liveness::Dead) => {}
        Ok(_) => return Err(Code::StillRunning.because("a process of the job would not end")),
        Err(error) => aftermath.cause = Cause::Error(error.message),
    }
    if !job.queued.worktree.path.is_dir() && aftermath.cause != Cause::Stopped {
        aftermath.cause = Cause::Vanished;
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

/// Returns whether any of the engine's processes is left.
fn attempt(ctx: &mut Context, job: &Job, aftermath: &mut Aftermath) -> Result<Liveness> {
    let request = Request::of(ctx, job)?;
    if !admitted(ctx, job.id())? {
        return Ok(Liveness::Dead);
    }
    if let Some(missing) =
        request.needs.iter().find(|dir| !job.queued.worktree.path.join(dir).is_dir())
    {
        aftermath.cause =
            Cause::Refused(format!("its worktree no longer has {}", missing.display()));
        return Ok(Liveness::Dead);
    }
    desk::catch_up(ctx, job)?;
    let (launch, folder, worktree) =
        (&request.launch, ctx.home().job(job.id()), &job.queued.worktree);
    aftermath.before = request.commit.is_none().then(|| worktree.fingerprint()).transpose()?;
    let (env, stripped) = environment(ctx, job, &request);
    aftermath.stripped = stripped;

    let input = if request.prompted { folder.prompt() } else { folder.brief() };
    let mut command = child::command_in(&worktree.path, launch.argv.program(), launch.argv.args());
    command.env_clear().envs(env.iter()).stdin(File::open(&input).cannot("read", &input)?);
    let (stdout, stderr) = launch.dialect.sinks(&folder.output())?;
    let tree = Tree::spawn(command, &ctx.me, stdout, Some(stderr))
        .cannot("start", launch.argv.program().as_ref())?;

    let deadline = Deadline::after(Duration::from_secs(launch.timeout_s));
    let finished = tree.finish_while(deadline, RECHECK, || worktree.path.is_dir());
    aftermath.cause = match (finished.end, finished.lost_output) {
        (End::Interrupted, _) => Cause::Stopped,
        (End::TimedOut, _) => Cause::TimedOut,
        (End::CalledOff, _) => Cause::Vanished,
        (_, Some(why)) => Cause::Error(format!("the engine's output could not be stored: {why}")),
        (End::Exited(code), _) => Cause::Exited(code),
        (End::Signalled(signal), _) => Cause::Signalled(signal),
    };
    Ok(finished.tree)
}

/// Waits for the job's turn. False if it is stopped first.
fn admitted(ctx: &mut Context, id: &JobId) -> Result<bool> {
    let mut bell = None;
    let mut recheck = Deadline::after(Duration::ZERO);
    loop {
        if admission::standing(ctx.state(), id) == Some(Standing::Next) && !signals::interrupted() {
            ctx.record(|state, _| jobs::admit(state, id))?;
        }
        let job = ctx.job(id)?;
        if job.started_at.is_some() || job.stop_requested || signals::interrupted() {
            return Ok(job.started_at.is_some());
        }
        if recheck.passed() {
            let (state, engine) = (ctx.state(), &job.queued.engine);
            let next = admission::standings(state)
                .filter(|(_, standing)| *standing == Standing::Next)
                .map(|(job, _)| job);

            let ahead: Vec<JobId> = state.custody.running_on(engine).chain(next).cloned().collect();
            // Another job's trouble is no reason to fail this one.
            ahead.iter().for_each(|ahead| drop(settle::job(ctx, ahead, settle::Orphans::Leave)));
            recheck = Deadline::after(RECHECK);
        }
        // Most jobs start at once, and need no watch. The first pass only sets one up.
        match &mut bell {
            None => bell = Some(ctx.bell()),
            Some(bell) => bell.sleep(recheck.left()),
        }
        ctx.store.refresh()?;
    }
}

/// The worker's environment, and the names that were kept from it.
fn environment(ctx: &Context, job: &Job, request: &Request) -> (Env, Vec<String>) {
    let worker_env::Filtered { mut env, mut stripped } =
        worker_env::filter(&ctx.caller.env, request.launch.let_through.as_deref());
    request.launch.set.iter().for_each(|(name, value)| env.set(name, value));
    env.set("PWD", &job.queued.worktree.path);
    env.set(Home::VARIABLE, ctx.home().path());
    env.set(Caller::JOB, job.id().as_str());
    env.set("LANELOG_TASK", job.slug.as_ref().map_or("", |slug| slug.as_str()));
    stripped.retain(|name| env.get(name).is_none());
    (env, stripped)
}
