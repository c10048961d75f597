//! The `watch` command.

use std::time::Duration;

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::input;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{DIM, Page, plain, styled};
use crate::cli::ui::views::EventView;
use crate::error::{Exit, Result};
use crate::events::Slug;
use crate::platform::clock::{Deadline, Timestamp};
use crate::runtime::Caller;
use crate::tools::lead::crossings::Crossing;
use crate::tools::lead::watch::{self, News, Watch};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3300);

/// Wait until something needs the agent that leads the work
///
/// It wakes when a job or a `go` ends, a task waits on the lead, a question is asked, work lands or
/// fails to, or usage or a session's context passes a threshold. It prints what has happened since
/// this name last looked, and exits. A new name gets what is still pending. Each event is delivered
/// at least once.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog watch --name lead --timeout 600 --json\n  lanelog watch --all --from 1 --follow"
)]
pub struct Args {
    /// Who is watching; lanelog remembers how far each name has read
    #[arg(long, default_value = "lead")]
    name: Slug,
    /// Exit after this long with nothing to show [default: 3300, or none with --follow]
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    timeout: Option<Duration>,
    /// How often to check usage and context against their thresholds, and to look for dead
    /// processes
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds, default_value = "5")]
    interval: Duration,
    /// Keep printing, in place of exiting at the first events
    #[arg(short, long)]
    follow: bool,
    /// Wake for every event; a new name starts at the ledger's first
    #[arg(long)]
    all: bool,
    /// Start at this record's number, without changing how far the name has read
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,
}

/// News that is not in the ledger. Its JSON is shaped like an event's, with `seq` and `n` null.
#[derive(Serialize)]
struct Unrecorded<T> {
    seq: (),
    n: (),
    at: Timestamp,
    #[serde(flatten)]
    what: T,
}

fn unrecorded<T>(what: T) -> Unrecorded<T> {
    Unrecorded { seq: (), n: (), at: Timestamp::now(), what }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "timeout")]
struct TimedOut {}

impl Report for Unrecorded<TimedOut> {
    fn page(&self) -> Page {
        plain("Nothing happened before the timeout.").into()
    }
}

impl Report for Unrecorded<Crossing> {
    fn page(&self) -> Page {
        let (r#type, gist) = match &self.what {
            Crossing::Meter { engine, window, threshold, pct, .. } => {
                ("meter.crossed", format!("{engine} is at {pct} in {window}, past {threshold}"))
            }
            Crossing::Context { task, session, threshold, pct, .. } => {
                ("context.crossed", format!("{task}  {session} is at ~{pct}, past {threshold}"))
            }
        };
        styled(DIM, format!("{:>4} {} ", "-", self.at.readable()))
            .plain(format!("{:<20} {gist}", r#type))
            .into()
    }
}

pub fn watch(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let Args { name, timeout, interval, follow, all, from } = args;
    let deadline = match timeout {
        Some(timeout) => Deadline::after(timeout),
        None if follow => Deadline::NEVER,
        None => Deadline::after(DEFAULT_TIMEOUT),
    };
    let watch = Watch {
        name,
        deadline,
        interval: interval.max(Duration::from_millis(50)),
        follow,
        all,
        from,
    };
    let mut show = |news| match news {
        News::Event(logged) => out.item(&EventView::from(*logged)),
        News::Crossing(crossing) => out.item(&unrecorded(crossing)),
    };
    let had_news = watch::watch(&mut open(caller)?, &watch, &mut show)?;
    if had_news { Ok(Exit::Ok) } else { out.report(&unrecorded(TimedOut {}), Exit::Ok) }
}
