//! What is frozen for a job's supervisor when the job is queued.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::Serialize;

use crate::engines::{self, Dialect, Launch};
use crate::error::{Code, Result};
use crate::events::{Digest, EngineName, Text};
use crate::platform::env::Env;
use crate::platform::git::{Branch, Oid};
use crate::policy::config;
use crate::policy::usage::RouteRequest;
use crate::projections::Job;
use crate::runtime::Context;
use crate::runtime::home::read_json;

/// All that the supervisor needs, so that a config edited later cannot change a queued job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub ask: RouteRequest,
    /// The engines that it may run on, best first.
    pub order: Vec<EngineName>,
    pub(super) launches: BTreeMap<EngineName, Launch>,
    /// The worktree's HEAD when the job was queued.
    pub head: Option<Oid>,
    pub commit: Option<Commit>,
    /// The dependency folders without which it must not start.
    pub needs: Vec<PathBuf>,
    pub sandbox: config::Sandbox,
    /// Whether Codex's commands may use the network.
    pub network: bool,
    /// The program that is its guard.
    pub lanelog: PathBuf,
    pub(super) guard: config::Guard,
    pub(super) claudes_guard: config::Guard,
    pub watchdog: config::Watchdog,
    /// What a new supervisor must have too: each engine's login, `PATH`, and the variables that are let through.
    pub(super) accounts: Vec<Text>,
    pub(super) path: Digest,
    pub(super) variables: Vec<String>,
}

impl Request {
    pub fn launch(&self, engine: &EngineName) -> Result<&Launch> {
        self.launches
            .get(engine)
            .ok_or_else(|| Code::NoEngine.because(format!("the job was not set up for {engine}")))
    }

    pub fn fits(&self, env: &Env) -> bool {
        self.accounts == accounts(&self.order, env)
            && self.path == path(env)
            && self.variables.iter().all(|name| env.get(name).is_some())
    }

    pub fn guard(&self, dialect: Dialect) -> &config::Guard {
        if dialect == Dialect::Claude { &self.claudes_guard } else { &self.guard }
    }

    pub fn of(ctx: &Context, job: &Job) -> Result<Self> {
        let request: Self = read_json(&ctx.home().job(job.id()).request(), job.queued.request)?;
        Ok(Self { head: job.advanced_to.clone().or(request.head), ..request })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    pub branch: Branch,
    pub subject: Text,
}

pub(super) fn accounts(engines: &[EngineName], env: &Env) -> Vec<Text> {
    engines.iter().map(|engine| engines::account(engine, env)).collect()
}

pub(super) fn path(env: &Env) -> Digest {
    Digest::of(env.get("PATH").unwrap_or_default().as_encoded_bytes())
}
