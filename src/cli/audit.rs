//! The commands that read the ledger itself: `log` and `audit`.

use std::path::PathBuf;

use serde::Serialize;

use super::output::{self, Output, Report};
use super::page::{BAD, BUSY, GOOD, NOTE, Page, plain, styled};
use super::views::EventView;
use super::{open, words};
use crate::error::{Error, Exit, Result};
use crate::events::ledger::{self, Ledger};
use crate::events::{Digest, LedgerId};
use crate::flows::{Caller, resolve};
use crate::projections::history::Filter;

/// Show the ledger's events, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog log --task coupon --type gate")]
pub struct LogArgs {
    /// Only those of this task and its jobs
    #[arg(long, value_name = "SLUG")]
    task: Option<String>,
    /// Only this type (`job.ended`) or family (`job`); may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
}

pub fn log(args: LogArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let task = args.task.map(|name| resolve::task(&ctx, &name)).transpose()?.map(|task| task.id);
    let mut any = false;
    ctx.history()?.events(
        &Filter { task, types: args.types, ..Filter::default() },
        &mut |logged| {
            any = true;
            out.item(&EventView::from(logged))
        },
    )?;
    if !any && !out.json {
        output::to_stderr(
            &plain(
                "No event matches. `lanelog log` with no filter shows them all, with their types.",
            )
            .into(),
        );
    }
    Ok(Exit::Ok)
}

/// Check the ledger
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  lanelog audit verify")]
pub enum Command {
    /// Check every record against its hash, the record before it, and HEAD
    #[command(after_help = "Example:\n  lanelog audit verify --json")]
    Verify,
}

#[derive(Serialize)]
pub struct Verified {
    pub ok: bool,
    records: u64,
    /// The hash of the last record that verified.
    head: Option<Digest>,
    ledger: Option<LedgerId>,
    problems: Vec<Problem>,
    /// What a crash can leave. None of it is damage.
    notes: Vec<String>,
    #[serde(skip)]
    hint: Option<String>,
}

#[derive(Serialize)]
struct Problem {
    seq: u64,
    message: String,
    file: PathBuf,
    line: u64,
}

impl Verified {
    pub fn new(ledger: &Ledger) -> Result<Self> {
        let ledger::Report { last, damage, torn_tail, head_fault, tails_cut } = ledger.verify()?;
        let mut notes = Vec::new();
        notes.extend(torn_tail.map(|torn| {
            format!("half a line follows seq {}; the next writer sets it aside", torn.seq - 1)
        }));
        notes.extend(head_fault.map(|fault| {
            format!(
                "HEAD is {fault}, so a cut tail cannot be ruled out; the next writer rebuilds it"
            )
        }));
        notes.extend(
            tails_cut.iter().map(|seq| format!("an invalid last line was set aside at seq {seq}")),
        );
        let problem = |damage: &ledger::Damage| Problem {
            seq: damage.seq,
            message: damage.to_string(),
            file: damage.file.clone(),
            line: damage.line,
        };
        Ok(Self {
            ok: damage.is_none(),
            records: last.as_ref().map_or(0, |last| last.seq),
            head: last.as_ref().map(|last| last.hash),
            ledger: last.map(|last| last.ledger),
            problems: damage.iter().map(problem).collect(),
            notes,
            hint: damage.and_then(|damage| Error::from(damage).hint),
        })
    }
}

impl Report for Verified {
    fn page(&self) -> Page {
        let records = words::count(usize::try_from(self.records).unwrap_or(usize::MAX), "record");
        let mut page = Page::from(match (self.ok, self.head) {
            (true, Some(head)) => styled(GOOD, "ledger verified")
                .plain(format!(": {records} in one chain, head {:.12}", head.to_string())),
            (true, None) => plain("The ledger is empty."),
            (false, _) => {
                styled(BAD, "ledger damaged").plain(format!(", after {records} that verified"))
            }
        });
        self.problems.iter().for_each(|problem| page.labelled(BAD, "problem", &problem.message));
        self.notes.iter().for_each(|note| page.labelled(NOTE, "note", note));
        self.hint.iter().for_each(|hint| page.labelled(BUSY, "hint", hint));
        page
    }
}

/// It reads no config and no cache, so that it works when they do not.
pub fn audit(Command::Verify: &Command, caller: &Caller, out: &mut Output) -> Result<Exit> {
    let verified = Verified::new(&caller.home.ledger())?;
    out.report(&verified, if verified.ok { Exit::Ok } else { Exit::Failed })
}
