//! `inbox`.

use serde::Serialize;

use super::baton::edits;
use crate::cli::open;
use crate::cli::ui::input::said;
use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::views::Inbox;
use crate::error::{Exit, Result};
use crate::events::{BatonState, Need, Slug, Text};
use crate::runtime::Caller;
use crate::tools::lead::inbox;

/// Show the questions, approvals and results that wait for you, across projects
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog inbox\n  lanelog inbox --all --json")]
pub struct Args {
    /// Show every item, and not only the first few
    #[arg(long)]
    all: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Answer an item; an answer is never an approval
    #[command(after_help = "Example:\n  lanelog inbox answer coupon:H1 --grant \"Yes, both\"")]
    #[command(group(clap::ArgGroup::new("reply").required(true)))]
    Answer {
        /// As the inbox names it: SLUG:H1
        item: String,
        /// Say yes, in these words
        #[arg(long, value_name = "WORDS", group = "reply", value_parser = said)]
        grant: Option<String>,
        /// Say no, for this reason
        #[arg(long, value_name = "REASON", group = "reply", value_parser = said)]
        deny: Option<String>,
    },
}

#[derive(Serialize)]
struct Answered {
    item: String,
    task: Slug,
    decision: &'static str,
    words: Text,
    live_write_approval: bool,
    state: BatonState,
}

impl Report for Answered {
    fn page(&self) -> Page {
        let Self { item, task, decision, state, .. } = self;
        plain(format!("Answered {decision} to {item}. {task} is {state}.")).into()
    }
}

pub fn inbox(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    let Some(Command::Answer { item, grant, deny }) = args.command else {
        return out.report(&Inbox::new(&ctx, args.all), Exit::Ok);
    };
    let reply = edits::reply(&grant, &deny);
    let (task, held) = inbox::answer(&mut ctx, &item, reply.clone())?;
    if matches!(held.need, Need::Approval { .. }) && reply.yes {
        output::warn(&format!(
            "an answer is no approval; to record one: lanelog baton set {} --resolve {} --grant \"WORDS\"",
            task.slug, held.id
        ));
    }
    let (decision, state) = (if reply.yes { "yes" } else { "no" }, task.baton.state);
    out.report(
        &Answered {
            item,
            task: task.slug,
            decision,
            words: reply.words,
            live_write_approval: false,
            state,
        },
        Exit::Ok,
    )
}
