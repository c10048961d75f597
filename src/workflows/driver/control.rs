//! Changes which process is a task's driver: this one, a detached one, or none.

use super::backlog;
use crate::commands::tasks::next::has_desk_to_clear;
use crate::commands::tasks::{self, Drive, TaskRef};
use crate::error::{Code, Error, Exit, Result};
use crate::events::{Outcome, TaskId, TaskOptions, Text};
use crate::platform::{child, files};
use crate::projections::Task;
use crate::runtime::{Context, sleepers};
use crate::workflows::landing::queue;

/// Records that this process stops driving the task because of `error`, and returns that error.
pub fn give_up(ctx: &mut Context, id: &TaskId, error: Error) -> Error {
    let outcome =
        if error.code.exit() == Exit::Refused { Outcome::Refused } else { Outcome::Error };
    let detail = Some(Text::new(&error.to_string()));
    // If this fails too, recovery records the task as lost once this process has exited.
    let _ = ctx.record(|state, me| tasks::finish_driving(state, id, me, outcome, detail));
    error
}

/// Hands the task to a driver that outlives this process.
pub fn detach(ctx: &mut Context, id: &TaskId) -> Result<()> {
    hand_over(ctx, id).map_err(|error| give_up(ctx, id, error))
}

fn hand_over(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let folder = ctx.home().task(id);
    files::make_private_dir(&folder)?;
    let log = folder.join("driver.log");
    // With no file, a new driver whose handover is never recorded does not sleep, and leaves.
    backlog::mark_awake(ctx, id);
    if !backlog::must_wait(ctx, id) {
        let driver = child::detach(ctx.caller.lanelog(&["drive", id.as_str()]), &log)?;
        return ctx.record(|state, me| tasks::hand_over(state, id, me, &driver.process));
    }
    let mut sleeper = ctx.caller.lanelog(&[sleepers::COMMAND]);
    sleeper.arg(ctx.home().asleep(id)).arg(ctx.home().line_checked()).args(["drive", id.as_str()]);
    let driver = child::detach(sleeper, &log)?;
    ctx.record(|state, me| tasks::hand_over(state, id, me, &driver.process))?;
    // A driver that finds no file looks at the ledger itself, so a failure here loses nothing.
    let _ = backlog::mark_asleep(ctx, id);
    // The task may have become due before its file was there.
    ctx.store.refresh()?;
    ctx.wake_due_tasks();
    Ok(())
}

/// Makes this process the driver of an open task.
pub fn take_up(ctx: &mut Context, id: &TaskId, order: TaskOptions) -> Result<()> {
    let task = TaskRef::Open(id.clone());
    let drive =
        Drive { task, feedback: None, gate: None, scope: None, order, process: ctx.me.clone() };
    ctx.record(|state, _| tasks::drive(state, drive))
}

/// Carries on, in the background, with what the task's last driver was asked to do.
pub fn take_over(ctx: &mut Context, id: &TaskId) -> Result<()> {
    take_over_after(ctx, id, |_| Ok(()))
}

/// Like [`take_over`], but runs `first` while this process is the driver, and returns its result.
pub fn take_over_after<T>(
    ctx: &mut Context,
    id: &TaskId,
    first: impl FnOnce(&mut Context) -> Result<T>,
) -> Result<T> {
    let Some(options) = ctx.task(id)?.options else {
        return Err(Code::Outdated
            .because("the task was not started by `go`, so there is nothing to carry on"));
    };
    take_up(ctx, id, options)?;
    let result = first(ctx).map_err(|error| give_up(ctx, id, error))?;
    detach(ctx, id)?;
    Ok(result)
}

/// Whether a new driver would do no more than clear the desk that a dead one has left. If a person has
/// committed there since, it would land their commits too, and nobody has asked for that.
pub fn has_left_desk(ctx: &Context, task: &Task) -> bool {
    has_desk_to_clear(ctx.state(), task) && queue::has_unlanded(ctx, task) == Ok(false)
}
