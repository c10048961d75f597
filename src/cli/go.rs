//! `go`, and `diff` for what it has done.

use std::io::{self, IsTerminal, Write};

use super::compare::{self, Until};
use super::input::{self, BriefArgs, EngineArgs, ScopeArgs};
use super::output::Output;
use super::page::plain;
use super::views::{Changes, TaskView, patch_line};
use super::{open, open_for_work};
use crate::engines::Tuning;
use crate::error::{Code, Exit, Result};
use crate::events::{Access, Kind, Order, Slug};
use crate::flows::contest::{BestOf, Spec};
use crate::flows::go::{self, Go, Started, TaskStatus};
use crate::flows::lanes::validate;
use crate::flows::{self, Caller, resolve};
use crate::platform::git::Patch;
use crate::policy::argv::Argv;
use crate::policy::gate::GateCommand;
use crate::policy::usage::Ask;

/// Take a task from a sentence to a gated commit, and land it if asked
///
/// Makes a desk, runs an engine there, commits its work and runs the gate. Without --land it stops
/// for your review. Whatever fails, the work stays on its branch.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog go \"Fix the expired-coupon price\" --name coupon --gate \"cargo test\"
  lanelog go --name coupon \"Also cover leap years\"
  lanelog go --name coupon --land")]
pub struct Args {
    #[command(flatten)]
    brief: BriefArgs,
    /// The task's name; naming an open task continues it [default: from the brief]
    #[arg(long, value_name = "SLUG")]
    name: Option<Slug>,
    /// Take the brief, lane and seat from this ticket; a BRIEF adds to it
    #[arg(long, value_name = "N")]
    ticket: Option<u64>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// A line of shell that must pass, run in this folder, besides the project's `land.gate`; it stays with the task
    #[arg(long, value_name = "COMMAND")]
    gate: Option<String>,
    /// How many times a failed validation, gate or review, or a conflict, goes back to the worker
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=100))]
    fix: u32,
    /// Have the other engine review the work; a block goes back like a failed gate, and it stays with the task
    #[arg(long)]
    review: bool,
    /// Push the branch and open a pull request, in place of landing
    #[arg(long, conflicts_with = "land")]
    pr: bool,
    /// Land on the target branch, and clear the desk
    #[arg(long)]
    land: bool,
    /// Keep the desk after landing
    #[arg(long)]
    keep: bool,
    /// Carry on in the background; `lanelog wait SLUG` waits for it
    #[arg(long)]
    pub bg: bool,
    /// Start the desk here [default: the target branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Give the brief to each of these, as ENGINE[:MODEL][@TIER]; the rest waits for `compare --pick`
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with_all = ["engine", "model", "failover"])]
    best_of: Vec<Spec>,
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn go(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (name, brief, scope) = input::with_ticket(
        &caller,
        args.ticket,
        (args.name, args.brief.read(&caller.cwd)?, args.scope.into()),
    )?;
    let argv = args.gate.map(|line| Argv::from_line(&line, &caller.env)).transpose()?;
    let folder = flows::gate::folder_here(&caller.cwd)?;
    let request = Go {
        brief,
        name,
        base: args.base,
        scope,
        gate: argv.map(|argv| GateCommand { argv, folder: folder.clone() }),
        order: Order {
            fix: args.fix,
            review: args.review,
            pr: args.pr,
            land: args.land,
            keep: args.keep,
            folder: Some(folder).filter(|folder| !folder.is_empty()),
            ..args.engine.order()?
        },
    };
    if !args.best_of.is_empty() {
        let until = if args.bg { Until::Queued } else { Until::Compared };
        return compare::start(
            &contest(request, args.best_of, args.engine.tuning())?,
            until,
            caller,
            out,
        );
    }
    let (mut ctx, spinner) = open_for_work(caller)?;
    let id = match go::start(&mut ctx, &request)? {
        Started::Driving(id) if args.bg => go::detach(&mut ctx, &id).map(|()| id)?,
        Started::Driving(id) => go::drive(&mut ctx, &id).map(|()| id)?,
        Started::Over(id) => id,
    };
    drop(spinner);
    let status = TaskStatus::of(&ctx, ctx.task(&id)?);
    let exit = if args.bg { Exit::Ok } else { status.stage.exit() };
    out.report(&TaskView::in_full(&ctx, status), exit)
}

fn contest(
    Go { brief, name, base, gate, scope, order }: Go,
    specs: Vec<Spec>,
    tuning: Tuning,
) -> Result<BestOf> {
    let brief = brief.ok_or_else(|| {
        Code::BadBrief
            .because("a brief is needed")
            .hint("lanelog go \"Fix the failing test\" --best-of claude,codex")
    })?;
    let ask = Ask {
        urgent: order.urgent,
        wait_for_reset: order.wait_for_reset,
        ..Ask::new(Kind::Code, None)
    };
    Ok(BestOf { specs, brief, name, access: Access::Write, ask, tuning, base, scope, gate, order })
}

/// Show what a task or job changed, uncommitted edits included, with each file in or out of lane
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog diff coupon")]
pub struct DiffArgs {
    /// A task, desk or job
    name: String,
    /// List the files, without the patch
    #[arg(long)]
    stat: bool,
}

pub fn diff(args: &DiffArgs, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let thing = resolve::thing(&ctx, &args.name)?;
    let patch = flows::diff::patch(&ctx, &thing, &std::env::temp_dir())?;
    let findings = validate::paths_if_open(&ctx, &thing)?;
    let changes = Changes::from(patch.files()?).marked(findings.as_ref());
    out.item(&changes)?;
    if !out.json && !args.stat && !changes.files.is_empty() {
        out.page(&plain("").into())?;
        print_patch(&patch, out)?;
    }
    Ok(Exit::Ok)
}

/// A pipe gets the exact bytes, so that the patch applies. A terminal gets them defused.
fn print_patch(patch: &Patch, out: &mut Output) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = match stdout.is_terminal() {
        true => patch.write_to(&mut Painter(Vec::new()))?,
        false => patch.write_to(&mut stdout)?,
    };
    out.check(written.and_then(|()| stdout.flush()))
}

/// Colours a patch line by line. Holds what has come of the current line.
struct Painter(Vec<u8>);

impl Write for Painter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.0.extend(part);
            let Some(line) = self.0.strip_suffix(b"\n").map(String::from_utf8_lossy) else {
                continue;
            };
            writeln!(anstream::stdout(), "{}", patch_line(&line).render())?;
            self.0.clear();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
