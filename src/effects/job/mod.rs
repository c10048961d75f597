//! The steps of one job, which is one request to an engine.
//!
//! `submit` stores the job's `request`, queues the job, and starts its supervisor. Each `attempt` runs
//! the engine `sandboxed`. Its `briefing` resumes the worker's `conversation`, or includes a `handover` if
//! another attempt came before it. Meanwhile the `relay` passes on messages, and the questions that come over the
//! `ask_line`. The `money_watch` stops it short of paid usage, and the `budget_watch` once its `cost` nears a budget.
//! The `cause` that ended an attempt and the engine's own report make its `verdict`. After the last
//! attempt, `conclude` commits the `work` and writes the `receipt`.
//!
//! `status` tells any process how a job stands, and `revive` gives a queued job a new supervisor.

pub mod ask_line;
pub mod attempt;
mod briefing;
mod budget_watch;
mod cause;
pub mod conclude;
pub mod conversation;
mod cost;
mod guard_log;
pub mod handover;
mod money_watch;
mod other_work;
mod own_records;
mod receipt;
mod relay;
pub mod request;
pub mod revive;
mod sandboxed;
pub mod status;
mod submit;
pub mod verdict;
mod work;

pub use cause::Cause;
pub use conclude::{AttemptResult, conclude, record_ending};
pub use other_work::OtherWork;
pub use receipt::{AttemptReceipt, Receipt};
pub use request::{Commit, Request};
pub use status::{JobState, Status, Waiting, supervisor_liveness};
pub use submit::{Batons, Sequence, Submission, submit};

use crate::engines::{self, Engine, Stream};
use crate::events::{EngineName, JobId};
use crate::projections::Attempt;
use crate::runtime::Context;

/// Returns a reader for what the worker said and did in one attempt.
pub fn stream(ctx: &Context, job: &JobId, attempt: &Attempt) -> Stream {
    let output = ctx.home().job(job).attempt(attempt.number).output();
    engine_of(ctx, job, &attempt.engine).stream(&output.events)
}

/// Returns an engine as the job has it, although the config may have lost it since.
fn engine_of(ctx: &Context, job: &JobId, name: &EngineName) -> Box<dyn Engine> {
    if ctx.config.engine_names().contains(name) {
        return engines::named(name, &ctx.config);
    }
    let request = ctx.job(job).and_then(|job| Request::of(ctx, &job)).ok();
    engines::of_launch(name, request.as_ref().and_then(|request| request.launch(name).ok()))
}
