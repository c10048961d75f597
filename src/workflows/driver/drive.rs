//! A task's driver: observe, ask which step is next, perform it, and begin again.

use super::boundary::WaitEnd;
use super::control::{detach, give_up, take_up};
use super::observe::observe;
use super::{backlog, boundary, check, deliver, review, work};
use crate::commands::tasks::next::{Awaited, Step, next};
use crate::commands::{checks, jobs, messages, plans, tasks};
use crate::effects::{conflicts, desk, forge, gate, history, logged};
use crate::error::{Code, Result, Tolerate};
use crate::events::{Outcome, TaskId, TaskOptions};
use crate::platform::signals;
use crate::projections::{Finish, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::{integrator, plan};

/// Drives the task until it is where it was asked to go, or can get no further.
/// Behind a lane that only a person can free, it carries on in the background.
pub fn drive(ctx: &mut Context, id: &TaskId) -> Result<()> {
    match wait_to_start(ctx, id).map_err(|error| give_up(ctx, id, error))? {
        WaitEnd::NeedsPerson => detach(ctx, id),
        WaitEnd::Over => drive_to_the_end(ctx, id),
    }
}

/// Waits until the task's first job starts.
fn wait_to_start(ctx: &mut Context, id: &TaskId) -> Result<WaitEnd> {
    while ctx.state().queues.task(id).is_some() && ctx.task(id)?.desk().is_none() {
        let end = backlog::wait(ctx, id)?;
        if end == WaitEnd::NeedsPerson || signals::interrupted() {
            return Ok(end);
        }
        // The user may be editing the config just now, and the steps that follow say so.
        let _ = ctx.reload_config();
        let task = ctx.task(id)?;
        let base = work::base_of(&ProjectRepo::of_task(ctx, &task)?, &task)?;
        prepare(ctx, id, Some(&base))?;
    }
    boundary::wait_for_lanes(ctx, id)
}

/// Drives the task in the process that `--bg` starts. It leaves at once if the task was not handed to it.
pub fn drive_detached(ctx: &mut Context, id: &TaskId) -> Result<()> {
    if !is_driver(ctx, id) {
        // The parent may have died after it appended the handover, and before it moved HEAD.
        ctx.catch_up_under_lock()?;
    }
    if !is_driver(ctx, id) {
        Ok(())
    } else if ctx.task(id)?.plan().is_some() {
        plan::run(ctx, id)
    } else {
        drive_to_the_end(ctx, id)
    }
}

fn is_driver(ctx: &Context, id: &TaskId) -> bool {
    let driver = ctx.state().board.tasks.get(id).and_then(|task| task.driver.as_ref());
    driver.is_some_and(|driver| driver.process == ctx.me)
}

/// What `lanelog pr` was asked for.
pub struct Offer {
    pub follow: bool,
    pub merge: bool,
}

/// Checks the task's branch and opens its pull request. Unless that is to be followed, no worker is sent.
pub fn offer(ctx: &mut Context, task: &Task, Offer { follow, merge }: Offer) -> Result<()> {
    let project = ProjectRepo::of_task(ctx, task)?;
    plans::require_stack_order(ctx.state(), task, |_| false)?;
    if follow {
        forge::check_ready(ctx, &project, &task.target, true)?;
    } else {
        forge::connect(ctx, &project)?;
    }
    gate::check_ready(ctx, &project, gate::own_gate(ctx, task)?.as_ref())?;
    jobs::may_write(ctx.state(), &desk::worktree_of(task)?.path, &ctx.me)?;
    checks::require_picked_if_contestant(ctx.state(), task)?;
    let earlier = messages::options_to_go_on(task);
    // A `pr` with no flag leaves a followed pull request as it was.
    let merge = if follow { merge } else { task.is_followed() && earlier.merge };
    let follow = follow || task.is_followed();
    let options = TaskOptions {
        pr: true,
        land: false,
        no_worker: !follow,
        no_verify: false,
        follow,
        merge,
        ..earlier
    };
    take_up(ctx, &task.id, options)?;
    drive_to_the_end(ctx, &task.id)
}

/// Takes the quick first steps, which `--bg` takes too so that their errors reach the user.
/// A task with no desk gets one at `base`, unless it must wait for its turn.
pub(super) fn prepare(ctx: &mut Context, id: &TaskId, base: Option<&desk::Base>) -> Result<()> {
    let task = ctx.task(id)?;
    let project = ProjectRepo::of_task(ctx, &task)?;
    if let Some(base) = base {
        let named = work::named_base(&task).filter(|_| base.from_target);
        let base = named.as_ref().unwrap_or(base);
        if !backlog::ask_for_turn(ctx, &project, &task, base)? {
            return Ok(());
        }
        work::open_desk_at(ctx, &project, &task, base)?;
    }
    let task = ctx.task(id)?;
    if let Step::RunJob(reason) = next(ctx.state(), &task, &observe(ctx, &project, &task)?) {
        work::run_job(ctx, &project, &task, reason).tolerate(Code::Interrupted)?;
    }
    Ok(())
}

fn drive_to_the_end(ctx: &mut Context, id: &TaskId) -> Result<()> {
    match take_steps(ctx, id) {
        Ok(()) => Ok(()),
        // A person has attached to the worker, and their process drives the task now.
        Err(_) if !is_driver(ctx, id) && ctx.task(id)?.driver.is_some() => Ok(()),
        Err(error) if error.code == Code::Interrupted => {
            leave(ctx, id, Outcome::Stopped.into(), usize::MAX)
        }
        Err(error) => Err(give_up(ctx, id, error)),
    }
}

fn take_steps(ctx: &mut Context, id: &TaskId) -> Result<()> {
    // The job that `prepare` started is reported even if it has ended already.
    if let Some(job) = ctx.task(id)?.driver.and_then(|driver| driver.job) {
        work::wait_for_job(ctx, id, &job)?;
    }
    while is_driver(ctx, id) {
        // The user may be editing the config just now. The integrator lands nothing until it can be read.
        if let Err(error) = ctx.reload_config() {
            ctx.warn(format!("{error}\nthe task goes on with the settings as they were"));
        }
        let task = ctx.task(id)?;
        let project = ProjectRepo::of_task(ctx, &task)?;
        let step = next(ctx.state(), &task, &observe(ctx, &project, &task)?);
        log::debug!("the next step of {} is {step:?}", task.slug);
        let performed = perform(ctx, &project, &task, step);
        // The poller starts a new driver once the forge answers again.
        if let Err(error) = &performed
            && error.code == Code::Remote
            && task.is_followed()
        {
            let finish = Finish::because(Outcome::Following, &error.to_string());
            leave(ctx, id, finish, usize::MAX)?;
        } else if let Some(finish) = performed? {
            leave(ctx, id, finish, task.work().dialogue.messages.len())?;
        }
    }
    Ok(())
}

/// Performs one step, and records what came of it. Returns a finish if the driver can go no further.
fn perform(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    step: Step,
) -> Result<Option<Finish>> {
    match step {
        Step::OpenDesk => open_desk_or_sleep(ctx, project, task)?,
        Step::CatchUp => return deliver::catch_up(ctx, project, task),
        Step::RunJob(reason) => return work::run_job(ctx, project, task, reason),
        Step::Wait(Awaited::Job(job)) => work::wait_for_job(ctx, &task.id, &job)?,
        Step::RunHooks(commit) => history::hooks::run(ctx, project, task, &commit)?,
        Step::Squash(commit) => history::squash(ctx, project, task, &commit)?,
        Step::Validate(commit) => check::validate(ctx, project, task, &commit)?,
        Step::Wait(Awaited::Lanes(commit)) => {
            return check::wait_for_lanes(ctx, project, task, &commit);
        }
        Step::Gate(commit) => check::gate(ctx, project, task, &commit)?,
        Step::Review(commit) => {
            if let Err(error) = review::start(ctx, project, task, &commit) {
                return work::finish_if_over_budget(error);
            }
        }
        Step::Wait(Awaited::Review(job)) => return review::conclude(ctx, task, &job),
        Step::SendBack(failure) => {
            ctx.record(|state, me| tasks::start_fix(state, &task.id, failure, me))?
        }
        Step::OpenConflict => return check::open_conflict(ctx, project, task),
        Step::ResolveConflict => check::resolve_conflict(ctx, project, task)?,
        Step::OpenPullRequest(commit) => {
            return deliver::open_pull_request(ctx, project, task, &commit);
        }
        Step::Enqueue(commit) => deliver::enqueue(ctx, project, task, &commit)?,
        Step::Wait(Awaited::Landing) => return deliver::wait_for_landing(ctx, task),
        Step::ClearDesk => {
            integrator::clear_landed_desk(ctx, project, task);
            return Ok(Some(Outcome::Landed.into()));
        }
        Step::Finish(Finish { outcome: Outcome::Error, detail }) => {
            let error = Code::NotFound.because(detail.unwrap_or_default().to_string());
            return Err(error.hint("`git reflog` may still name its commit"));
        }
        Step::Finish(finish) => return Ok(Some(finish)),
    }
    Ok(None)
}

/// Opens the task's desk if its turn is near. Otherwise hands the task to a driver that sleeps until then.
fn open_desk_or_sleep(ctx: &mut Context, project: &ProjectRepo, task: &Task) -> Result<()> {
    if signals::interrupted() {
        return Err(logged::interrupted());
    }
    let base = work::base_of(project, task)?;
    if backlog::ask_for_turn(ctx, project, task, &base)? {
        work::open_desk_at(ctx, project, task, &base)
    } else {
        detach(ctx, &task.id)
    }
}

/// Records where the driver leaves the task. The driver stays if the task has had more messages than the
/// `messages_seen` when the finish was decided. Whoever sent the last one counts on this driver.
fn leave(ctx: &mut Context, id: &TaskId, finish: Finish, messages_seen: usize) -> Result<()> {
    let Finish { outcome, detail } = finish;
    let task = ctx.task(id)?;
    if outcome == Outcome::Review {
        conflicts::refresh(ctx, &task.project);
    }
    if matches!(outcome, Outcome::Review | Outcome::Held | Outcome::Queued | Outcome::Landed) {
        desk::deps::update_or_warn(ctx, &task);
    }
    ctx.record(|state, me| {
        tasks::finish_unless_told(state, id, me, Finish { outcome, detail }, messages_seen)
    })?;
    forge::poller::start(ctx, &task.project)?;
    // If a desk that the user has deleted cannot be retired now, `repair` says why.
    let _ = desk::retire_if_deleted(ctx, id);
    Ok(())
}
