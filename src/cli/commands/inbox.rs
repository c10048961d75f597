//! The `inbox` command.

use serde::Serialize;

use super::baton::edits;
use crate::cli::open;
use crate::cli::ui::input::said;
use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::views::Inbox;
use crate::cli::ui::words;
use crate::error::{Code, Exit, Result};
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
    /// Answer a question with yes or no
    ///
    /// This does not grant a request for approval. For those, the inbox shows the command to use.
    #[command(after_help = "Example:\n  lanelog inbox answer coupon:H1 --grant \"Yes, both\"")]
    #[command(group(clap::ArgGroup::new("reply").required(true)))]
    Answer {
        /// The item, as the inbox names it: TASK:H1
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
    /// Always false, because an answer never grants an approval.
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
    let (task, held) = match inbox::answer(&mut ctx, &item, reply.clone()) {
        Err(error) if error.code == Code::NotFound => {
            return Err(error.hint("to list the open items: lanelog inbox --all"));
        }
        answered => answered?,
    };
    if matches!(held.need, Need::Approval { .. }) && reply.yes {
        output::warn(&format!(
            "your answer is recorded, but it does not grant the approval; to grant it: lanelog baton set {} --resolve {} --grant \"WORDS\"",
            task.slug, held.id
        ));
    }
    let answered = Answered {
        item,
        task: task.slug,
        decision: words::yes_or_no(reply.yes),
        words: reply.words,
        live_write_approval: false,
        state: task.baton.state,
    };
    out.report(&answered, Exit::Ok)
}
