//! The `board` command. `past` has the board of an earlier moment, `since` has what has happened
//! since one, and `github` has the subcommand.

mod github;
mod past;
mod since;

use std::io::IsTerminal;
use std::time::Duration;

use past::PastBoard;
use since::Recap;

use crate::cli::open;
use crate::cli::ui::input;
use crate::cli::ui::output::Output;
use crate::cli::ui::views::{Board, Showing};
use crate::error::{Code, Exit, Result};
use crate::platform::clock::Timestamp;
use crate::runtime::Caller;
use crate::tools::audit::{self, Moment};

/// Show usage, what needs you, what is under way and what has landed, across projects
///
/// It is quick, and changes nothing.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog board\n  lanelog board --since 12h\n  lanelog board --md --all"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<github::BoardCommand>,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    md: bool,
    /// Show the whole inbox and every row, and also the notes of tasks that are parked or have landed
    #[arg(long)]
    all: bool,
    /// Show this many of the latest landings and finished jobs, up to 10 [default: 5]
    #[arg(long, value_name = "N")]
    finished: Option<usize>,
    /// Print the board again at this interval, until you press Ctrl-C
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    watch: Option<Duration>,
    /// Show the board of a past moment: a record's number from `lanelog log`, or a time (2h,
    /// 2026-12-01T09:00:00Z)
    #[arg(long, value_name = "SEQ|TIME", value_parser = moment, conflicts_with = "watch")]
    at: Option<Moment>,
    /// Show what has landed since then, what it cost, what is unpushed and what needs you (12h,
    /// 2026-12-01)
    #[arg(long, value_name = "WHEN", value_parser = input::since, conflicts_with_all = ["at", "watch", "finished"])]
    since: Option<Timestamp>,
}

fn moment(text: &str) -> std::result::Result<Moment, &'static str> {
    if let Ok(seq) = text.parse() {
        return Ok(Moment::Seq(seq));
    }
    input::since(text).ok().map(Moment::Time).ok_or(
        "expected a record's number from `lanelog log`, a span such as 2h, \
         or a time such as 2026-12-01T09:00:00Z",
    )
}

pub fn board(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    if let Some(command) = &args.command {
        return github::board(command, &caller, out);
    }
    let usual = if args.all { usize::MAX } else { Showing::default().finished };
    let showing =
        Showing { all: args.all, finished: args.finished.unwrap_or(usual), markdown: args.md };
    if let Some(since) = args.since {
        return out.report(&Recap::new(&open(caller)?, since, showing)?, Exit::Ok);
    }
    if let Some(moment) = args.at {
        let (then, at) = audit::replay(&caller.home.ledger(), moment)?;
        if matches!(moment, Moment::Seq(seq) if seq > then.seq()) {
            return Err(Code::NotFound
                .because(format!("the ledger ends at seq {}", then.seq()))
                .hint("to see each record's number (its seq): lanelog log"));
        }
        return out.report(&PastBoard::new(&then, at, showing), Exit::Ok);
    }
    let Some(pause) = args.watch else {
        return out.report(&Board::new(&open(caller)?, showing), Exit::Ok);
    };
    loop {
        let board = Board::new(&open(caller.clone())?, showing);
        if std::io::stdout().is_terminal() {
            out.clear_screen()?;
        }
        out.item(&board)?;
        std::thread::sleep(pause.max(Duration::from_millis(200)));
    }
}
