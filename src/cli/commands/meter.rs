//! The `meter` command.

use std::fs::File;
use std::path::Path;

use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::Meters;
use crate::effects::usage::meter::{self, Look};
use crate::engines;
use crate::error::{Code, Exit, Result};
use crate::events::{EngineName, Reading, Source};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::policy::usage;
use crate::runtime::Caller;

/// Show how much of each subscription is used
///
/// It asks each engine's own CLI, unless a reading is still fresh. No model is called.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog meter\n  lanelog meter --fresh --no-rollout --json")]
pub struct Args {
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

pub fn meter(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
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
        Args { fresh: true, .. } | Args { refresh: true, .. } => Look::Fresh,
        // A status line runs this many times a minute.
        Args { dry_run: true, .. } | Args { record_claude: Some(_), .. } => Look::Cached,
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
