//! Why an attempt is over.

use crate::policy::usage::money::Stop;
use crate::projections::Job;
use crate::runtime::Context;

/// Why the engine is no longer running, or never ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Stopped,
    /// The money guard stopped it.
    Guarded(Stop),
    /// The CLI began its work without having run the guard's hooks.
    Unguarded,
    /// It said nothing for this many seconds.
    Stalled(u64),
    /// The supervisor died.
    Lost,
    Rebooted,
    /// Its worktree was deleted or moved.
    Vanished,
    Refused(String),
    Error(String),
}

impl Cause {
    pub fn unstored(why: &str) -> Self {
        Self::Error(format!("the engine's output could not be stored: {why}"))
    }

    /// For a job whose supervisor is gone.
    pub fn of_loss(ctx: &Context, job: &Job) -> Self {
        match job.queued.supervisor.boot == ctx.me.boot {
            _ if job.stop_requested => Self::Stopped,
            true => Self::Lost,
            false => Self::Rebooted,
        }
    }
}
