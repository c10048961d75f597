//! `land release`: frees the integrator lock from a holder that has died.

use crate::error::{Code, Result};
use crate::events::{ProjectId, Text};
use crate::platform::process::Liveness;
use crate::recovery;
use crate::runtime::Context;

/// Clears a holder that is provably dead. False if nobody holds the lock.
pub fn break_lock(ctx: &mut Context, project: &ProjectId, reason: Option<Text>) -> Result<bool> {
    let Some(held) = ctx.state().custody.integrators.get(project).cloned() else {
        return Ok(false);
    };
    let (pid, slug) = (
        held.process.pid,
        held.tasks
            .first()
            .map(|id| ctx.task(id))
            .transpose()?
            .map(|it| it.slug.to_string())
            .unwrap_or_default(),
    );
    let (why, hint) = match held.process.liveness() {
        Liveness::Dead if reason.is_some() => {
            return recovery::integrator(ctx, project, reason).map(|()| true);
        }
        Liveness::Dead => ("has died", "lanelog land release --break --reason \"...\"".to_owned()),
        Liveness::Alive => {
            ("is alive, so it is never broken", format!("wait for it, or end it: kill {pid}"))
        }
        Liveness::Unknown => (
            "cannot be seen from here, so it is never broken",
            format!("once you know that it is gone: lanelog stop {slug} --tree-gone"),
        ),
    };
    Err(Code::IntegratorBusy
        .because(format!("process {pid} holds the integrator lock, and {why}"))
        .hint(hint))
}
