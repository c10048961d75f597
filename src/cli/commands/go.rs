//! The `go` command.

use super::compare::{self, Until};
use crate::cli::open_for_work;
use crate::cli::ui::input::{self, BriefArgs, EngineArgs, ScopeArgs};
use crate::cli::ui::output::Output;
use crate::cli::ui::views::TaskView;
use crate::effects::gate;
use crate::effects::task_status::TaskStatus;
use crate::engines::ModelOptions;
use crate::error::{Code, Exit, Result};
use crate::events::{Access, Kind, Slug, TaskOptions};
use crate::policy::argv::Argv;
use crate::policy::gate::GateCommand;
use crate::policy::usage::RouteRequest;
use crate::runtime::Caller;
use crate::workflows::contest::{BestOf, Spec};
use crate::workflows::driver::{self, Go, Started};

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
    let folder = gate::folder_here(&caller.cwd)?;
    let request = Go {
        brief,
        name,
        base: args.base,
        scope,
        gate: argv.map(|argv| GateCommand { argv, folder: folder.clone() }),
        order: TaskOptions {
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
    let id = match driver::start(&mut ctx, &request)? {
        Started::Driving(id) if args.bg => driver::detach(&mut ctx, &id).map(|()| id)?,
        Started::Driving(id) => driver::drive(&mut ctx, &id).map(|()| id)?,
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
    tuning: ModelOptions,
) -> Result<BestOf> {
    let brief = brief.ok_or_else(|| {
        Code::BadBrief
            .because("a brief is needed")
            .hint("lanelog go \"Fix the failing test\" --best-of claude,codex")
    })?;
    let ask = RouteRequest {
        urgent: order.urgent,
        wait_for_reset: order.wait_for_reset,
        ..RouteRequest::new(Kind::Code, None)
    };
    Ok(BestOf { specs, brief, name, access: Access::Write, ask, tuning, base, scope, gate, order })
}
