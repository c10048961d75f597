//! Makes this process, or a detached one, a task's driver, and ends that.

use crate::commands::tasks::{self, Drive, Which};
use crate::error::{Error, Exit, Result};
use crate::events::{Outcome, TaskId, TaskOptions, Text};
use crate::platform::{child, files};
use crate::runtime::Context;

/// Records why driving ended, and hands the error back.
pub fn give_up(ctx: &mut Context, id: &TaskId, error: Error) -> Error {
    let outcome =
        if error.code.exit() == Exit::Refused { Outcome::Refused } else { Outcome::Error };
    let detail = Some(Text::new(&error.to_string()));
    // If this fails too, the task is settled as lost once this process has gone.
    let _ = ctx.record(|state, me| tasks::finish_driving(state, id, me, outcome, detail));
    error
}

/// Hands the task to a driver that outlives this process.
pub fn detach(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let mut hand_over = || {
        let folder = ctx.home().task(id);
        files::make_private_dir(&folder)?;
        let driver =
            child::detach(ctx.caller.lanelog(&["drive", id.as_str()]), &folder.join("driver.log"))?;
        ctx.record(|state, me| tasks::hand_over(state, id, me, &driver.process))
    };
    hand_over().map_err(|error| give_up(ctx, id, error))
}

/// Makes this process the driver of an open task.
pub fn take_up(ctx: &mut Context, id: &TaskId, order: TaskOptions) -> Result<()> {
    let task = Which::Open(id.clone());
    let drive =
        Drive { task, feedback: None, gate: None, scope: None, order, process: ctx.me.clone() };
    ctx.record(|state, _| tasks::drive(state, drive))
}
