//! `meter`, `route` and `usage`.

use std::fs::File;
use std::path::Path;

use super::output::{self, Output};
use super::views::{Meters, RouteView, UsageView};
use super::{input, open};
use crate::engines;
use crate::error::{Code, Exit, Result};
use crate::events::{EngineName, Kind, Reading, Source};
use crate::flows::Caller;
use crate::flows::usage::dispatch;
use crate::flows::usage::meter::{self, Look};
use crate::flows::usage::report::{self, By};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::policy::usage::{self, Ask};

/// Show how much of each subscription is used
///
/// It asks each engine's own CLI, unless a reading is still fresh. No model is called.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog meter\n  lanelog meter --fresh --no-rollout --json")]
pub struct MeterArgs {
    /// Ask again, whatever is in the cache
    #[arg(long)]
    fresh: bool,
    /// The same as --fresh; each CLI renews its own login
    #[arg(long)]
    refresh: bool,
    /// Never fall back on Codex's session files
    #[arg(long)]
    no_rollout: bool,
    /// Show the cache, and start no process
    #[arg(long, conflicts_with_all = ["fresh", "refresh", "record_claude", "clear"])]
    dry_run: bool,
    /// Take Claude's reading from this JSON, such as its status line's input; @FILE and - work too
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    record_claude: Option<String>,
    /// Where that JSON came from
    #[arg(long, requires = "record_claude", value_parser = ["desktop", "statusline"])]
    source: Option<String>,
    /// Forget that this engine hit its limit, as after a change of plan
    #[arg(long, value_name = "ENGINE")]
    clear: Option<EngineName>,
}

pub fn meter(args: &MeterArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    ctx.config.meter.codex_rollout_fallback &= !args.no_rollout;
    if let Some(given) = &args.record_claude {
        let reading = given_reading(given, &ctx.caller.cwd)?;
        let source = if args.source.as_deref() == Some("statusline") {
            Source::Statusline
        } else {
            reading.source
        };
        meter::record(&ctx.caller, &EngineName::claude(), &Reading { source, ..reading })?;
    }
    args.clear.iter().try_for_each(|engine| meter::clear(&mut ctx, engine))?;
    let look = match args {
        MeterArgs { fresh: true, .. } | MeterArgs { refresh: true, .. } => Look::Fresh,
        // A status line runs this many times a minute.
        MeterArgs { dry_run: true, .. } | MeterArgs { record_claude: Some(_), .. } => Look::Cached,
        _ => Look::IfDue,
    };
    out.report(&Meters::new(&ctx, &meter::read(&ctx, &ctx.config.engine_names(), look)?), Exit::Ok)
}

fn given_reading(given: &str, cwd: &Path) -> Result<Reading> {
    let refuse = |why: String| {
        Code::Usage
            .because(format!("nothing was recorded: {why}"))
            .hint(r#"give Claude's own JSON, or: {"five_hour": {"utilization": 12}, "seven_day": {"utilization": 34}, "extra_usage": {"is_enabled": false}}"#)
    };
    let bytes = match (given, given.strip_prefix('@')) {
        ("-", _) => files::read_capped(std::io::stdin(), limits::CONFIG_BYTES),
        (_, Some(file)) => File::open(cwd.join(file))
            .and_then(|file| files::read_capped(file, limits::CONFIG_BYTES)),
        (text, None) => Ok(text.into()),
    };
    let bytes = bytes.map_err(|why| refuse(format!("cannot read {given}: {why}")))?;
    let json = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
    let now = Timestamp::now();
    let reading = engines::claude_reading(
        &json.map_err(|why| refuse(format!("that is not JSON: {why}")))?,
        now,
    )
    .map_err(refuse)?;
    usage::flaw(&reading, now).map_or(Ok(reading), |flaw| Err(refuse(flaw)))
}

/// Say which engine would take a kind of work, and why
///
/// It starts no job, and exits 3 if no engine can take it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog route code\n  lanelog route review --urgent")]
pub struct RouteArgs {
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

pub fn route(args: RouteArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ask = Ask { urgent: args.urgent, ..Ask::new(args.kind, args.engine) };
    show_route(
        &open(caller)?,
        &ask,
        &Default::default(),
        if args.fresh { Look::Fresh } else { Look::IfDue },
        out,
    )
}

pub fn show_route(
    ctx: &crate::flows::Context,
    ask: &Ask,
    tuning: &engines::Tuning,
    look: Look,
    out: &mut Output,
) -> Result<Exit> {
    let (route, meters) = dispatch::route(ctx, ask, &ask.candidates(&ctx.config), look)?;
    route.chosen.iter().filter_map(|chosen| chosen.warning.as_deref()).for_each(output::warn);
    let exit = if route.chosen.is_some() { Exit::Ok } else { Exit::Refused };
    out.report(&RouteView::new(ctx, ask.kind, tuning, route, &meters), exit)
}

/// Show the tokens, time and share of each usage window that finished work took
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog usage --since 7d --by engine\n  lanelog usage --since 2026-12-01 --by day"
)]
pub struct UsageArgs {
    /// A span such as 90m, 48h or 7d, or a date in UTC [default: all time]
    #[arg(long, value_name = "WHEN", value_parser = input::since)]
    since: Option<Timestamp>,
    /// What to add it up by
    #[arg(long, default_value = "task")]
    by: By,
}

pub fn usage(args: &UsageArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (groups, all) = report::report(&open(caller)?, args.since, args.by)?;
    out.report(&UsageView::new(args.since, args.by, groups, all), Exit::Ok)
}
