//! The `usage` command.

use crate::cli::open;
use crate::cli::ui::input;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::UsageView;
use crate::effects::usage::report::{self, By};
use crate::error::{Exit, Result};
use crate::platform::clock::Timestamp;
use crate::runtime::Caller;

/// Show the tokens, time and share of each usage window that finished work took
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog usage --since 7d --by engine\n  lanelog usage --since 2026-12-01 --by day"
)]
pub struct Args {
    /// A span such as 90m, 48h or 7d, or a date in UTC [default: all time]
    #[arg(long, value_name = "WHEN", value_parser = input::since)]
    since: Option<Timestamp>,
    /// What to add it up by
    #[arg(long, default_value = "task")]
    by: By,
}

pub fn usage(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (groups, all) = report::report(&open(caller)?, args.since, args.by)?;
    out.report(&UsageView::new(args.since, args.by, groups, all), Exit::Ok)
}
