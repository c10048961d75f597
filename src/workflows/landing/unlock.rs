//! `lanelog land release` frees the integrator lock from a holder that has died.

use crate::error::{Code, Result};
use crate::events::{ProjectId, Text};
use crate::platform::process::Liveness;
use crate::recovery;
use crate::runtime::Context;

/// Frees the lock if its holder is provably dead and the user gave a reason. Returns false if nobody
/// holds the lock.
pub fn break_lock(ctx: &mut Context, project: &ProjectId, reason: Option<Text>) -> Result<bool> {
    let Some(held) = ctx.state().custody.integrators.get(project).cloned() else {
        return Ok(false);
    };
    let pid = held.process.pid;
    let slug = match held.tasks.first() {
        Some(id) => ctx.task(id)?.slug.to_string(),
        None => String::new(),
    };
    let (why, hint) = match held.process.liveness() {
        Liveness::Dead if reason.is_some() => {
            recovery::integrator(ctx, project, reason)?;
            return Ok(true);
        }
        Liveness::Dead => ("has died", "lanelog land release --break --reason \"...\"".to_owned()),
        Liveness::Alive => (
            "is still running, so the lock is never broken",
            format!("wait for it, or end it: kill {pid}"),
        ),
        Liveness::Unknown => (
            "cannot be seen from here, so the lock is never broken",
            format!("once you know that it is gone: lanelog stop {slug} --tree-gone"),
        ),
    };
    Err(Code::IntegratorBusy
        .because(format!("process {pid} holds the landing lock, and {why}"))
        .hint(hint))
}
