//! Keeps Claude's login alive for a confined job.
//!
//! Renewing a token means making files all over the user's home, which the job may not. So the CLI is
//! asked for its status from outside. That renews a token in its last five minutes, and the job picks it up.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::engines;
use crate::engines::Probe;
use crate::error::Result;
use crate::events::EngineName;
use crate::platform::child;
use crate::runtime::Context;

/// Until whoever started it is gone, or lets it go.
pub fn keep_login(ctx: &Context) -> Result<()> {
    let (env, (alive, released)) = (&ctx.caller.env, mpsc::channel::<()>());
    let claude = engines::find(&EngineName::claude(), &ctx.config, env, &ctx.caller.cwd)?;
    std::thread::spawn(move || {
        child::wait_for_release();
        drop(alive);
    });
    let pause = Duration::from_secs(ctx.config.meter.cache_ttl_s.clamp(1, 120));
    while released.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let _ = Probe::new(&claude, &ctx.config, env).map(|probe| probe.check_login());
    }
    Ok(())
}
