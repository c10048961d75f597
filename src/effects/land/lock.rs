//! The integrator lock, from outside: its heartbeat, and letting go of it.
//!
//! The heartbeat only informs. A holder loses the lock by being provably dead, and in no other way.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::advance;
use crate::commands::integrators;
use crate::effects::gate;
use crate::error::Result;
use crate::events::{ProjectId, Text};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::process::Process;
use crate::projections::Integrator;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// It beats until it is dropped.
pub struct Heartbeat {
    _stop: mpsc::Sender<()>,
}

impl Heartbeat {
    pub fn start(ctx: &Context, project: &ProjectRepo, project_id: &ProjectId) -> Self {
        let ((_stop, stopped), path) = (mpsc::channel(), heartbeat_file(ctx, project_id));
        let pause = Duration::from_secs(project.settings.land.heartbeat_s.get());
        // Without a thread there is only a stale heartbeat.
        let _ = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let _ = files::make_private_dir(files::parent(&path))
                    .and_then(|()| files::replace(&path, Timestamp::now().to_string().as_bytes()));
            }
        });
        Self { _stop }
    }
}

fn heartbeat_file(ctx: &Context, project: &ProjectId) -> PathBuf {
    ctx.home().path().join(format!("cache/heartbeats/{project}"))
}

pub fn last_beat(ctx: &Context, project: &ProjectId, holder: &Integrator) -> Timestamp {
    let written = std::fs::read_to_string(heartbeat_file(ctx, project))
        .ok()
        .and_then(|at| at.try_into().ok());
    written.unwrap_or(holder.since).max(holder.since)
}

/// Gives up the lock, if `holder` has it. A gate or a landing that it left open is settled first.
pub(crate) fn release(
    ctx: &mut Context,
    project: &ProjectId,
    holder: &Process,
    broken: Option<Text>,
) -> Result<()> {
    let Some(held) =
        ctx.state().custody.integrators.get(project).filter(|it| it.process == *holder).cloned()
    else {
        return Ok(());
    };
    if *holder != ctx.me {
        held.tasks.iter().try_for_each(|id| gate::recover(ctx, &ctx.task(id)?, holder))?;
    }
    held.intent.iter().try_for_each(|intent| advance::recover(ctx, project, holder, intent))?;
    ctx.record(|state, _| integrators::release(state, project, holder, broken))
}
