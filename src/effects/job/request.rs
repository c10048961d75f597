//! The file `request.json`, which is written for a job's supervisor when the job is queued.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::other_work::OtherWork;
use crate::effects::usage::meter;
use crate::engines::{self, Launch};
use crate::error::{Code, Result};
use crate::events::{Digest, EngineName, Text};
use crate::platform::env::Env;
use crate::platform::git::{Branch, Oid};
use crate::policy::config;
use crate::policy::usage::RouteRequest;
use crate::projections::Job;
use crate::runtime::Context;
use crate::runtime::home::read_json;

/// All that the supervisor needs, so that a later edit of the config cannot change a queued job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub ask: RouteRequest,
    /// The engines that the job may run on, best first.
    pub order: Vec<EngineName>,
    pub(super) launches: BTreeMap<EngineName, Launch>,
    /// The worktree's HEAD when the job was queued.
    pub head: Option<Oid>,
    pub commit: Option<Commit>,
    /// The dependency folders without which the job must not start.
    pub needs: Vec<PathBuf>,
    /// The work in other projects that the job may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_work: Vec<OtherWork>,
    pub sandbox: config::Sandbox,
    /// The program that runs as the job's guard.
    pub lanelog: PathBuf,
    pub(super) guard: config::Guard,
    pub watchdog: config::Watchdog,
    /// What the job is told in place of its brief, if it can go on in the worker's own conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) follow_up: Option<String>,
    /// Whether the job is a person's session in that conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_attached: bool,
    /// The login of each engine in `order`.
    pub(super) accounts: Vec<Text>,
    /// A digest of `PATH`.
    pub(super) path: Digest,
    /// The variables that were set, among those that the launches let through.
    pub(super) variables: Vec<String>,
}

/// Where a job's work is to be committed, and under what subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    pub branch: Branch,
    pub subject: Text,
}

impl Request {
    /// Reads the job's request. If its desk has been advanced since, `head` is the new commit.
    pub fn of(ctx: &Context, job: &Job) -> Result<Self> {
        let request: Self = read_json(&ctx.home().job(job.id()).request(), job.queued.request)?;
        Ok(Self { head: job.advanced_to.clone().or(request.head), ..request })
    }

    pub fn launch(&self, engine: &EngineName) -> Result<&Launch> {
        self.launches
            .get(engine)
            .ok_or_else(|| Code::NoEngine.because(format!("the job was not set up for {engine}")))
    }

    /// Returns whether the engine takes messages while it runs this job.
    pub fn takes_messages(&self, engine: &EngineName) -> bool {
        engines::of_launch(engine, self.launches.get(engine)).capabilities().takes_messages
            && !self.is_attached
            && self.launch(engine).is_ok_and(|launch| !launch.adapter)
    }

    /// Returns whether a supervisor with this environment would have the logins, the `PATH` and the
    /// variables that the job was queued with. No other process has the terminal of an attached job.
    pub fn suits_environment(&self, ctx: &Context) -> bool {
        let env = &ctx.caller.env;
        !self.is_attached
            && self.accounts == accounts(ctx, &self.order)
            && self.path == path_digest(env)
            && self.variables.iter().all(|name| env.get(name).is_some())
    }
}

pub(super) fn accounts(ctx: &Context, engines: &[EngineName]) -> Vec<Text> {
    engines.iter().map(|engine| meter::account(ctx, engine)).collect()
}

pub(super) fn path_digest(env: &Env) -> Digest {
    Digest::of(env.get("PATH").unwrap_or_default().as_encoded_bytes())
}
