//! The `inbox` command.

use std::ffi::OsString;

use serde::Serialize;

use super::say::Delivery;
use crate::cli::open;
use crate::cli::ui::input::{self, said};
use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{BUSY, Page, plain};
use crate::cli::ui::views::Inbox;
use crate::cli::ui::words;
use crate::commands::batons::Edit;
use crate::error::{Code, Exit, Result};
use crate::events::{BatonState, HoldId, MessageId, Need, Reply, Slug, Text};
use crate::policy::dialogue;
use crate::projections::Held;
use crate::runtime::{Caller, Context, resolve};
use crate::tools::lead::baton;
use crate::workflows::plan::follow_ups::{self, Proposal};
use crate::workflows::talk;

/// Show all that needs you, across projects, each with the command that deals with it
///
/// That is questions, approvals, follow-ups, work to review, failed tasks and plans, held work, denied hosts and
/// a blocked land queue. An item goes when its cause does.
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
    /// Answer a question
    ///
    /// A worker that asked gets the answer, and goes on. A follow-up joins its plan if the answer is
    /// yes, and the words of --grant join its brief. An answer never grants a request for
    /// approval. For those, the inbox shows the command to use.
    #[command(after_help = "Examples:
  lanelog inbox answer coupon:H1 \"Keep both names\"
  lanelog inbox answer coupon:H1 --grant \"Yes, both\"")]
    Answer(AnswerArgs),
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("reply")))]
struct AnswerArgs {
    /// The item, as the inbox names it: TASK:H1
    item: String,
    /// Your answer, or the number of one of the question's options; `-` reads stdin [default: ask
    /// for it, at a terminal]
    #[arg(group = "reply")]
    text: Option<OsString>,
    /// Say yes, in these words
    #[arg(long, value_name = "WORDS", group = "reply", value_parser = said)]
    grant: Option<String>,
    /// Say no, for this reason
    #[arg(long, value_name = "REASON", group = "reply", value_parser = said)]
    deny: Option<String>,
    /// Refuse any item but a worker's question
    #[arg(long, hide = true)]
    worker: bool,
}

#[derive(Serialize)]
struct Answered {
    item: String,
    task: Slug,
    /// This is null for an answer that is neither a yes nor a no.
    decision: Option<&'static str>,
    words: Text,
    /// Always false, because an answer never grants an approval.
    live_write_approval: bool,
    state: BatonState,
    /// How the answer reaches the worker, if it was a worker that asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery: Option<talk::Route>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<MessageId>,
    /// The task that an accepted follow-up has become.
    #[serde(skip_serializing_if = "Option::is_none")]
    follow_up: Option<Slug>,
    #[serde(skip)]
    to_worker: Option<Delivery>,
}

impl Report for Answered {
    fn page(&self) -> Page {
        let Self { item, task, decision, state, .. } = self;
        if let Some(delivery) = &self.to_worker {
            return delivery.page();
        }
        if let Some(follow_up) = &self.follow_up {
            let mut page = Page::from(plain(format!("{follow_up} has joined {task}.")));
            page.labelled(BUSY, "next", &format!("lanelog plan show {task}"));
            return page;
        }
        let how = decision.map(|decision| format!("{decision} to ")).unwrap_or_default();
        plain(format!("Answered {how}{item}. {task} is {state}.")).into()
    }
}

pub fn inbox(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let mut ctx = open(caller)?;
    match args.command {
        None => out.report(&Inbox::new(&ctx, args.all), Exit::Ok),
        Some(Command::Answer(args)) => {
            let answered = answer(&mut ctx, args, input::is_attended(out))?;
            out.report(&answered, Exit::Ok)
        }
    }
}

fn answer(ctx: &mut Context, args: AnswerArgs, is_attended: bool) -> Result<Answered> {
    let AnswerArgs { item, text, grant, deny, worker } = args;
    let (name, hold) = parse_item(&item)?;
    let task = resolve::open_task(ctx, name)?;
    let held = task.baton.holds.iter().find(|held| held.id == hold);
    let need = held.map(|held| &held.need);
    let is_from_worker = matches!(need, Some(Need::WorkerQuestion { .. }));
    if worker && held.is_some() && !is_from_worker {
        let error = Code::Usage.because(format!("{item} is for the user, and no worker asked it"));
        return Err(error.hint("leave it in the inbox"));
    }
    let mut yes = (grant.is_some() || deny.is_some()).then_some(grant.is_some());
    let said = match text.or(grant.or(deny).map(OsString::from)) {
        Some(text) => input::message(text)?,
        None if is_attended => {
            let question = held.and_then(|held| held.question());
            input::typed_answer(question.map_or(item.as_str(), Text::as_str))?
        }
        None => {
            let error = Code::Usage.because("an answer is needed: a text, --grant or --deny");
            return Err(error.hint(format!("lanelog inbox answer {item} \"YOUR ANSWER\"")));
        }
    };

    let words = Text::whole(said.as_str());
    let mut posted = None;
    let mut follow_up = None;
    if let Some(Need::FollowUp { text, from, .. }) =
        need.filter(|_| held.is_some_and(Held::is_pending))
    {
        let plain = dialogue::yes_or_no(said.as_str());
        let says_more = plain.is_none();
        yes = yes.or(plain);
        let proposal = Proposal { hold, brief: text, from };
        match yes {
            Some(true) => {
                follow_up = Some(follow_ups::accept(ctx, &task, &proposal, &words, says_more)?)
            }
            Some(false) => follow_ups::decline(ctx, &task, hold, &words)?,
            None => {
                let error = Code::Usage
                    .because(format!("{item} is a follow-up, which takes a yes or a no"));
                return Err(error.hint(format!(
                    "lanelog inbox answer {item} yes   # or no, or --grant \"WORDS FOR ITS BRIEF\""
                )));
            }
        }
    } else if is_from_worker {
        posted = Some(talk::answer(ctx, &task.id, hold, yes, &said)?);
    } else {
        baton::set(ctx, name, vec![Edit::Answer(hold, Reply { yes, words: words.clone() })])?;
    }
    if matches!(need, Some(Need::Approval { .. })) && yes != Some(false) {
        output::warn(&format!(
            "your answer is recorded, but it does not grant the approval; to grant it: lanelog baton set {} --resolve {hold} --grant \"WORDS\"",
            task.slug
        ));
    }
    Ok(Answered {
        state: ctx.task(&task.id)?.baton.state,
        item,
        task: task.slug,
        decision: yes.map(words::yes_or_no),
        words,
        live_write_approval: false,
        delivery: posted.as_ref().map(|posted| posted.route),
        message: posted.as_ref().map(|posted| posted.message),
        follow_up,
        to_worker: posted.map(Delivery::from),
    })
}

/// Splits an item such as `coupon:H1` into its task's name and its hold.
fn parse_item(item: &str) -> Result<(&str, HoldId)> {
    let parts = item.rsplit_once(':');
    let parsed = parts.and_then(|(name, id)| Some((name, HoldId::try_from(id.to_owned()).ok()?)));
    parsed.ok_or_else(|| {
        Code::Usage
            .because(format!("`{item}` is not an item that takes an answer, such as coupon:H1"))
            .hint("`lanelog inbox` shows the command for each item")
    })
}
