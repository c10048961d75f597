//! The `plan` command.

mod draft;

use std::num::NonZeroU32;
use std::path::PathBuf;

use crate::cli::ui::input::FollowArgs;
use crate::cli::ui::output::{self, Output};
use crate::cli::ui::views::PlanView;
use crate::cli::{open, open_despite_config, open_for_work};
use crate::error::{Exit, Result};
use crate::events::{Amount, EngineName, Role, TaskOptions};
use crate::runtime::resolve::TaskOrJob;
use crate::runtime::{Caller, Context, project};
use crate::tools::divide::{Workspace, labelled};
use crate::workflows::plan::{self, Run, Source, Started};
use crate::workflows::{driver, stop};

/// Draft a list of tasks from a goal, or run one in the order that its dependencies allow
#[derive(clap::Subcommand)]
#[command(
    after_help = "Examples:\n  lanelog plan draft \"Add gift cards\" --out plan.yaml\n  lanelog plan show plan.yaml\n  lanelog plan run plan.yaml --land"
)]
pub enum Command {
    Draft(draft::Args),
    /// Run a plan, or carry on with it; what has finished is never redone
    ///
    /// Exits 0 if every task has landed (or, without --land, is ready for review), 4 if the rest
    /// wait on you, 6 at a budget, and 5 otherwise.
    #[command(after_help = "A plan file:
  defaults: {engine: auto, fix: 1}
  tasks:
    schema:   {brief: Add a coupons table, lane: platform}
    checkout: {brief_file: briefs/checkout.md, lane: checkout, after: [schema], review: true}

A checklist, in a file that ends in .md:
  - [ ] Add a coupons table
  - [ ] Take coupons at checkout
    after: Add a coupons table

Examples:
  lanelog plan run plan.yaml --land
  lanelog plan run TODO.md --land
  lanelog plan run --tickets ready --land")]
    Run {
        /// The plan file, in YAML or as a Markdown checklist
        #[arg(required_unless_present = "tickets")]
        file: Option<PathBuf>,
        /// Run the tracker's open tickets that have this label, in place of a file
        #[arg(long, value_name = "LABEL", conflicts_with = "file")]
        tickets: Option<String>,
        /// The engine for each task that names none; the plan remembers it [default: auto]
        #[arg(long)]
        engine: Option<EngineName>,
        /// Land each task before those that depend on it start [default: land nothing, and start
        /// each on the branches that it depends on]
        #[arg(long)]
        land: bool,
        /// Open a pull request for each task, in place of landing it
        #[arg(long, conflicts_with = "land")]
        pr: bool,
        #[command(flatten)]
        follow: FollowArgs,
        /// Carry on in the background; `lanelog wait NAME` waits for it
        #[arg(long)]
        bg: bool,
        /// Run at most this many of the plan's tasks at once
        #[arg(long, value_name = "N")]
        max_parallel: Option<NonZeroU32>,
        /// Stop once all of the plan's jobs have cost this many dollars of paid use, as in 20, or this
        /// share of a subscription's weekly window, as in 10%; the plan remembers it
        #[arg(long, value_name = "AMOUNT")]
        budget: Option<Amount>,
        /// Try the tasks that have failed again, at their desks
        #[arg(long)]
        retry: bool,
        /// The plan's name [default: its file's]
        #[arg(long)]
        name: Option<String>,
    },
    /// Show the order that a plan would run in, or how each of its tasks stands
    #[command(
        after_help = "Examples:\n  lanelog plan show plan.yaml\n  lanelog plan show --mermaid"
    )]
    Show {
        /// A plan file, or the name of one that has been run [default: the latest]
        #[arg(value_name = "FILE|NAME")]
        plan: Option<String>,
        /// Show the plan that the open tickets with this label make
        #[arg(long, value_name = "LABEL", conflicts_with = "plan")]
        tickets: Option<String>,
        /// Print it as a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
    },
    /// Stop a plan and its tasks; their work is kept, and `plan run` carries on
    #[command(after_help = "Example:\n  lanelog plan stop")]
    Stop {
        /// The plan's file or name [default: the open plan]
        #[arg(value_name = "FILE|NAME")]
        plan: Option<String>,
    },
}

pub fn plan(command: Command, caller: Caller, out: &mut Output) -> Result<Exit> {
    match command {
        Command::Draft(args) => draft::draft(&args, caller, out),
        Command::Run {
            file,
            tickets,
            engine,
            land,
            pr,
            follow,
            bg,
            max_parallel,
            budget,
            retry,
            name,
        } => {
            follow.require_pr(pr)?;
            let source = match tickets {
                Some(label) => of_tickets(label, &caller)?,
                None => Source::File(file.unwrap_or_default()),
            };
            let delivery = TaskOptions {
                engine,
                land,
                pr,
                follow: follow.follows(),
                merge: follow.merge,
                ..TaskOptions::default()
            };
            run(&Run { source, name, delivery, max_parallel, retry, budget }, bg, caller, out)
        }
        Command::Show { plan, tickets, mermaid } => {
            let file = plan.as_ref().map(PathBuf::from).filter(|it| caller.cwd.join(it).is_file());
            let source = match tickets {
                Some(label) => Some(of_tickets(label, &caller)?),
                None => file.map(Source::File),
            };
            let view = show(&open(caller)?, source, plan.as_deref())?;
            out.report(&if mermaid { view.with_mermaid() } else { view }, Exit::Ok)
        }
        Command::Stop { plan } => {
            let wanted = plan.as_deref().map_or(stop::Wanted::OnlyPlan, stop::Wanted::Named);
            let on_record = stop_on_record(plan.as_deref(), caller.clone());
            super::stop::in_any_case(&caller, wanted, on_record, out)
        }
    }
}

fn of_tickets(label: String, caller: &Caller) -> Result<Source> {
    let workspace = Workspace::at(&caller.env, &caller.cwd)?;
    let ctx = open(caller.clone())?;
    let is_done = |number| plan::has_ticket_landed_elsewhere(&ctx, number, &label);
    let yaml = labelled::plan(&workspace, &label, &is_done, &mut |warning| output::warn(&warning))?;
    Ok(Source::Tickets { label, yaml })
}

/// Shows the plan in `source`, or else the run that has this `name`.
fn show(ctx: &Context, source: Option<Source>, name: Option<&str>) -> Result<PlanView> {
    let Some(source) = source else {
        let own = plan::find(ctx, name)?;
        return PlanView::of_run(ctx, &own)?.with_estimate(ctx, &own.project);
    };
    let view = PlanView::of_source(ctx, &source)?;
    match project::known(ctx, &ctx.located()?.repo) {
        Some(project) => view.with_estimate(ctx, &project),
        None => Ok(view),
    }
}

fn stop_on_record(name: Option<&str>, caller: Caller) -> Result<PlanView> {
    let mut ctx = open_despite_config(caller, Role::Lead)?;
    let id = plan::find(&ctx, name)?.id;
    let target = TaskOrJob::Task(id.clone());
    stop::require_free_ledger(&mut ctx, &target)?;
    stop::stop(&mut ctx, &target)?;
    PlanView::of_run(&ctx, &ctx.task(&id)?)
}

fn run(run: &Run, bg: bool, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let id = match plan::start(&mut ctx, run)? {
        Started::Running(id) => {
            if bg {
                driver::detach(&mut ctx, &id)?;
            } else {
                plan::run(&mut ctx, &id)?;
            }
            id
        }
        Started::Elsewhere(id) => {
            output::warn(
                "the plan is running already, in another process; it will use this version of the file, but whether it lands its tasks does not change",
            );
            id
        }
    };
    drop(spinner);
    let view = PlanView::of_run(&ctx, &ctx.task(&id)?)?;
    out.report(&view, if bg { Exit::Ok } else { view.exit })
}
