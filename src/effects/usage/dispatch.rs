//! Picks the engine for a job that is about to be queued.

use super::meter::{self, Look};
use crate::effects::desk::place::DeskContext;
use crate::effects::trust::sandbox;
use crate::error::{Code, Error, Result};
use crate::events::{EngineName, Kind, Scope, Text};
use crate::platform::clock::Timestamp;
use crate::platform::git::Branch;
use crate::policy::usage::{self, Meter, Presence, Route, RouteRequest};
use crate::projections::Task;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// Where a job goes, and where else it could go later.
pub struct Dispatch {
    pub ask: RouteRequest,
    pub engine: EngineName,
    /// The candidates that are installed, best first.
    pub order: Vec<EngineName>,
    /// The user's own line from `spawn --command`, if the job runs that in place of an engine.
    pub user_command: Option<String>,
    /// Why the job goes to `engine`.
    pub reason: Text,
    pub warning: Option<String>,
    /// Whether the engine's login is paid by use.
    pub uses_key: bool,
    /// When the job is to start, if it has to wait for a reset.
    pub until: Option<Timestamp>,
}

impl Dispatch {
    /// Returns the dispatch of a command of the user's own, which concerns no meter.
    pub fn shell(line: String) -> Self {
        let name = EngineName::spawn();
        Self {
            ask: RouteRequest::new(Kind::Code, Some(name.clone())),
            engine: name.clone(),
            order: vec![name],
            user_command: Some(line),
            reason: Text::new("the desk's own command"),
            warning: None,
            uses_key: false,
            until: None,
        }
    }
}

/// Chooses among `engines`, and returns the choice with the meters that it rests on. The day's budget counts
/// besides those of the request.
pub fn route(
    ctx: &Context,
    request: &RouteRequest,
    engines: &[EngineName],
    look: Look,
) -> Result<(Route, Vec<Meter>)> {
    let meters = meter::read(ctx, engines, look)?;
    let now = Timestamp::now();
    let mut request = request.clone();
    request.budgets.extend(ctx.state().daily_budget(ctx.config.budget.daily_usd, now));
    Ok((usage::route(&request, &meters, &ctx.config, now), meters))
}

/// Picks an engine. Fails if none can take the job, either now or after a reset that it may wait for.
pub fn dispatch(ctx: &Context, project: &ProjectRepo, request: RouteRequest) -> Result<Dispatch> {
    pick(ctx, project, request, None)
}

/// Like [`dispatch`], but a queued task stays with its engine if there is no other. Its job then waits for a
/// login, or is refused, as any queued job is.
pub fn dispatch_task(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    request: RouteRequest,
) -> Result<Dispatch> {
    let queued_for = ctx.state().queues.task(&task.id).map(|queued| &queued.engine);
    pick(ctx, project, request, queued_for)
}

fn pick(
    ctx: &Context,
    project: &ProjectRepo,
    request: RouteRequest,
    queued_for: Option<&EngineName>,
) -> Result<Dispatch> {
    let request = request.within(&project.settings);
    ctx.tell(Progress::Stage("finding an engine".to_owned()));
    let (route, meters) = route(ctx, &request, &request.candidates(&ctx.config), Look::Dispatch)?;
    let (engine, until) = match (&route.chosen, route.next_reset(), queued_for) {
        (Some(chosen), _, _) => (&chosen.engine, None),
        (None, Some((engine, until)), _) if request.wait_for_reset => (engine, Some(until)),
        (None, _, Some(engine)) => (engine, None),
        (None, _, None) if request.forced.is_some() => return Err(route.refusal()),
        (None, _, None) => return Err(suggest_own_engine(ctx, route.refusal())),
    };
    sandbox::of_workers(ctx)?;
    let warning = match until {
        Some(at) => Some(format!("{}; it waits until {}", route.reason, at.readable())),
        None => route.chosen.as_ref().and_then(|chosen| chosen.warning.clone()),
    };
    let uses_key =
        meters.iter().any(|meter| meter.engine == *engine && meter.polled.payer.is_some());
    let installed =
        meters.into_iter().filter(|meter| !matches!(meter.presence, Presence::Absent(_)));
    Ok(Dispatch {
        ask: request,
        engine: engine.clone(),
        order: installed.map(|meter| meter.engine).collect(),
        user_command: None,
        reason: Text::new(&route.reason),
        warning,
        uses_key,
        until,
    })
}

/// Returns the engines that the task's lanes ask for, and then the one that its seat asks for. A name
/// that is not an engine here is skipped. Which of a vendor's accounts is used is for the user's routing order to say.
pub fn preferred(
    ctx: &Context,
    project: &ProjectRepo,
    target: &Branch,
    scope: &Scope,
) -> Vec<EngineName> {
    if scope.lanes.is_empty() && scope.seat.is_none() {
        return Vec::new();
    }
    let Ok(desk) = DeskContext::survey(ctx, project, Some(target), scope) else {
        return Vec::new();
    };
    let policy = desk.policy;
    let lanes = scope.lanes.iter().filter_map(|lane| policy.lane(lane)?.harness.as_deref());
    let seat = scope.seat.as_ref().and_then(|seat| policy.seats.get(seat)?.harness.as_deref());
    let config = &ctx.config;
    let order = RouteRequest::new(Kind::Code, None).within(&project.settings).order(config);
    let named = lanes.chain(seat).filter_map(|harness| config.engine_for_harness(harness));
    let mut preferred = Vec::new();
    for engine in named {
        let vendor = config.vendor_of(&engine);
        let mut accounts: Vec<_> =
            order.iter().filter(|it| config.vendor_of(it) == vendor).cloned().collect();
        if order.contains(&engine) || (accounts.is_empty() && *vendor == engine) {
            accounts = vec![engine];
        }
        preferred.extend(accounts);
    }
    preferred
}

/// Routing uses the user's own engines only when told to, which someone who has just set one up may not know.
fn suggest_own_engine(ctx: &Context, refusal: Error) -> Error {
    let Some(name) = ctx.config.engines.keys().next() else { return refusal };
    if refusal.code != Code::NoEngine {
        return refusal;
    }
    let usual = refusal.hint.clone().unwrap_or_default();
    refusal.hint(format!("you have set up {name}; to use it, pass --engine {name}\n{usual}"))
}
