//! Picks the engine for a job that is about to be queued.

use super::meter::{self, Look};
use crate::effects::desk::place;
use crate::engines;
use crate::engines::Engine;
use crate::error::Result;
use crate::events::{EngineName, Scope, Text};
use crate::platform::clock::Timestamp;
use crate::platform::git::Branch;
use crate::platform::sandbox::Kernel;
use crate::policy::sandbox::{self, SandboxTarget};
use crate::policy::usage::{self, Meter, Route, RouteRequest};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// Where a job goes, and where else it could.
pub struct Dispatch {
    pub ask: RouteRequest,
    pub engine: EngineName,
    /// That one, and then the others that are installed.
    pub engines: Vec<Engine>,
    /// Those same ones, best first.
    pub order: Vec<EngineName>,
    pub reason: Text,
    pub warning: Option<String>,
    /// When it is to start, if it has to wait for a reset.
    pub until: Option<Timestamp>,
}

impl Dispatch {
    /// For a command of the user's own, which no meter concerns.
    pub fn shell(line: String) -> Self {
        let (name, kind) = (EngineName::spawn(), crate::events::Kind::Code);
        let (ask, reason) =
            (RouteRequest::new(kind, Some(name.clone())), Text::new("the desk's own command"));
        Self {
            ask,
            engine: name.clone(),
            engines: vec![Engine::Shell(line)],
            order: vec![name],
            reason,
            warning: None,
            until: None,
        }
    }
}

pub fn route(
    ctx: &Context,
    ask: &RouteRequest,
    engines: &[EngineName],
    look: Look,
) -> Result<(Route, Vec<Meter>)> {
    let meters = meter::read(ctx, engines, look)?;
    Ok((usage::route(ask, &meters, &ctx.config, Timestamp::now()), meters))
}

/// Refuses if no engine can take it, now or, where that was asked for, after a reset.
pub fn dispatch(ctx: &Context, ask: RouteRequest) -> Result<Dispatch> {
    ctx.tell(Progress::Stage("finding an engine".to_owned()));
    let candidates = ask.candidates(&ctx.config);
    let (route, _) = route(ctx, &ask, &candidates, Look::Dispatch)?;
    let (first, until) = match (&route.chosen, route.next_reset().filter(|_| ask.wait_for_reset)) {
        (Some(chosen), _) => (&chosen.engine, None),
        (None, Some((engine, until))) => (engine, Some(until)),
        (None, None) => return Err(route.refusal()),
    };
    // Whether Codex's own sandbox works is found out when it starts.
    if *first != EngineName::codex() {
        sandbox::choose(ctx.config.sandbox.mode, Kernel::here(), SandboxTarget::Program)?;
    }
    let find = |name| engines::find(name, &ctx.config, &ctx.caller.env, &ctx.caller.cwd).ok();
    let mut engines: Vec<Engine> = candidates.iter().filter_map(find).collect();
    let order = engines.iter().map(Engine::name).collect();
    engines.sort_by_key(|engine| engine.name() != *first);
    let waiting = until.map(|at| format!("{}; it waits until {}", route.reason, at.readable()));
    let warning = waiting.or_else(|| route.chosen.as_ref()?.warning.clone());
    Ok(Dispatch {
        ask,
        engine: first.clone(),
        engines,
        order,
        reason: Text::new(&route.reason),
        warning,
        until,
    })
}

/// The engines that the task's lanes ask for, and then its seat. A name that is no engine here is passed over.
pub fn preferred(
    ctx: &Context,
    project: &ProjectRepo,
    target: &Branch,
    scope: &Scope,
) -> Vec<EngineName> {
    let has_a_say = !scope.lanes.is_empty() || scope.seat.is_some();
    let Some(policy) = has_a_say
        .then(|| place::DeskContext::survey(ctx, project, Some(target), scope).ok())
        .flatten()
        .map(|it| it.policy)
    else {
        return Vec::new();
    };
    let lanes = scope.lanes.iter().filter_map(|lane| policy.lane(lane)?.harness.as_deref());
    let seat = scope.seat.as_ref().and_then(|seat| policy.seats.get(seat)?.harness.as_deref());
    lanes.chain(seat).filter_map(|harness| ctx.config.engine_for_harness(harness)).collect()
}
