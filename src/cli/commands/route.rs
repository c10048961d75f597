//! The `route` command.

use crate::cli::open;
use crate::cli::ui::output::{self, Output};
use crate::cli::ui::views::RouteView;
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::engines::ModelOptions;
use crate::error::{Exit, Result};
use crate::events::{EngineName, Kind};
use crate::policy::usage::RouteRequest;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Caller, Context};

/// Say which engine would take a kind of work, and why
///
/// It starts no job, and exits 3 if no engine can take it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog route code\n  lanelog route review --urgent")]
pub struct Args {
    kind: Kind,
    /// Go past `thresholds.stop_pct`
    #[arg(long)]
    urgent: bool,
    /// Ask about this engine alone
    #[arg(long)]
    engine: Option<EngineName>,
    /// Take new readings first
    #[arg(long)]
    fresh: bool,
}

pub fn route(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let request = RouteRequest { urgent: args.urgent, ..RouteRequest::new(args.kind, args.engine) };
    let look = if args.fresh { Look::Fresh } else { Look::IfDue };
    show_route(&open(caller)?, &request, &ModelOptions::default(), look, out)
}

pub fn show_route(
    ctx: &Context,
    request: &RouteRequest,
    options: &ModelOptions,
    look: Look,
    out: &mut Output,
) -> Result<Exit> {
    let mut request = request.clone();
    // Finding the project takes a git process, which most configs do not need.
    let is_any_pinned = ctx.config.projects.values().any(|project| project.engines.is_some());
    if is_any_pinned && let Ok(located) = ctx.located() {
        request = request.within(&ProjectRepo::of_folder(ctx, &located)?.settings);
    }
    let (route, meters) = dispatch::route(ctx, &request, &request.candidates(&ctx.config), look)?;
    if let Some(chosen) = &route.chosen
        && let Some(warning) = &chosen.warning
    {
        output::warn(warning);
    }
    let exit = if route.chosen.is_some() { Exit::Ok } else { Exit::Refused };
    out.report(&RouteView::new(ctx, request.kind, options, route, &meters), exit)
}
