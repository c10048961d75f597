//! `run`.

use std::path::PathBuf;

use super::compare::{self, Until};
use super::route;
use crate::cli::ui::input::{BriefArgs, EngineArgs};
use crate::cli::ui::output::Output;
use crate::cli::ui::views::ResultView;
use crate::cli::{enter, open_for_work};
use crate::effects::job::{Batons, Status};
use crate::effects::usage::meter::Look;
use crate::engines::ModelOptions;
use crate::error::{Code, Error, Exit, Result};
use crate::events::{Access, JobId, Kind, Slug};
use crate::policy::argv::{self, quote};
use crate::policy::brief::Brief;
use crate::policy::usage::RouteRequest;
use crate::recovery;
use crate::runtime::{Caller, Context, resolve};
use crate::workflows::contest::{BestOf, Spec};
use crate::workflows::jobs::follow;
use crate::workflows::jobs::resume::{self, Sequel};
use crate::workflows::jobs::run::{self, Run};

/// Run one job in a worktree that exists
///
/// The job is read-only unless you pass --write, which needs a linked worktree. Ctrl-C stops it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog run \"Explain how coupons are priced\"
  lanelog run --brief task.md --cd ../shop-fix --write --commit --bg
  lanelog run --continue-job 7f3a \"Also cover leap years\"
  lanelog run --best-of claude,codex@sol-high --brief task.md --write")]
pub struct Args {
    #[command(flatten)]
    brief: BriefArgs,
    /// The worktree to run in [default: the current one]
    #[arg(long, value_name = "DIR")]
    cd: Option<PathBuf>,
    /// Run at this task's desk
    #[arg(long, value_name = "SLUG", conflicts_with = "cd")]
    on: Option<String>,
    /// Let the job change files
    #[arg(long)]
    write: bool,
    /// Commit all that is uncommitted in the worktree when the job ends
    #[arg(long, requires = "write")]
    commit: bool,
    /// Return at once with the job's id
    #[arg(long)]
    pub bg: bool,
    /// The sort of work, which picks engine and effort [default: code with --write, else intel]
    #[arg(long)]
    kind: Option<Kind>,
    /// A label for listings [default: the brief's first line]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    engine: EngineArgs,
    /// The most turns that Claude may take
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Codex's tier, which names a model and an effort
    #[arg(long, value_parser = argv::word)]
    tier: Option<String>,
    /// Carry on with a job that has ended, in its worktree and its conversation; a brief adds to it
    #[arg(long, value_name = "JOB", conflicts_with_all = ["cd", "on", "commit", "kind", "name", "dry_run"])]
    continue_job: Option<String>,
    /// Continue this session of Claude's or Codex's
    #[arg(long, value_name = "SESSION", value_parser = argv::word, conflicts_with = "continue_job")]
    resume: Option<String>,
    /// Give the brief to each of these, as ENGINE[:MODEL][@TIER]; it returns at once, and `compare` follows
    #[arg(long, value_name = "LIST", value_delimiter = ',',
          conflicts_with_all = ["engine", "model", "tier", "on", "continue_job", "resume", "failover"])]
    best_of: Vec<Spec>,
    /// Start each contestant's desk here [default: HEAD]
    #[arg(long, value_name = "REF", requires_all = ["best_of", "write"])]
    base: Option<String>,
    /// List the job on this baton, and wake the lead through it when the job ends
    #[arg(long, value_name = "SLUG", conflicts_with = "best_of")]
    owner: Option<String>,
    /// Only list the job on this baton
    #[arg(long, value_name = "SLUG", conflicts_with = "best_of")]
    baton: Option<String>,
    /// Only say where it would go
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    fn tuning(&self) -> ModelOptions {
        ModelOptions { tier: self.tier.clone(), max_turns: self.max_turns, ..self.engine.tuning() }
    }

    fn access(&self) -> Access {
        if self.write { Access::Write } else { Access::Read }
    }

    fn ask(&self) -> Result<RouteRequest> {
        let (flags, kind) =
            (&self.engine, self.kind.unwrap_or(if self.write { Kind::Code } else { Kind::Intel }));
        let ask = RouteRequest::new(kind, flags.engine(&self.tuning())?);
        let failover = ask.failover && !flags.no_failover;
        Ok(RouteRequest {
            urgent: flags.urgent,
            failover,
            wait_for_reset: flags.wait_for_reset,
            ..ask
        })
    }

    fn contest(&self, brief: Brief) -> Result<BestOf> {
        Ok(BestOf {
            specs: self.best_of.clone(),
            brief,
            name: self
                .name
                .as_deref()
                .map(|name| name.parse().unwrap_or_else(|_| Slug::from_sentence(name))),
            access: self.access(),
            ask: self.ask()?,
            tuning: self.tuning(),
            base: Some(self.base.clone().unwrap_or_else(|| "HEAD".to_owned())),
            scope: Default::default(),
            gate: None,
            order: self.engine.order()?,
        })
    }

    fn request(&self, ctx: &Context, brief: Brief) -> Result<Run> {
        let mut ask = self.ask()?;
        let session = self
            .resume
            .as_ref()
            .map(|id| resume::find_session(ctx, id, ask.forced.as_ref()))
            .transpose()?;
        if let Some(session) = &session {
            (ask.forced, ask.failover) = (Some(session.engine.clone()), false);
        }
        let (name, on, tuning) =
            (self.name.clone(), self.on.clone(), ModelOptions { session, ..self.tuning() });
        Ok(Run {
            brief,
            name,
            on,
            ask,
            access: self.access(),
            commit: self.commit,
            tuning,
            batons: self.batons(ctx)?,
        })
    }

    fn batons(&self, ctx: &Context) -> Result<Batons> {
        let find = |name: &String| {
            let hint = format!("lanelog baton new {} --goal \"...\"", quote(name));
            let found = resolve::open_task(ctx, name).map(|task| task.id);
            found.map_err(
                |error| if error.code == Code::NotFound { error.hint(hint) } else { error },
            )
        };
        Ok(Batons {
            baton: self.baton.as_ref().map(find).transpose()?,
            owner: self.owner.as_ref().map(find).transpose()?,
        })
    }

    fn carry_on(&self, ctx: &mut Context, name: &str, brief: Option<Brief>) -> Result<JobId> {
        let (id, flags) = (resolve::job(ctx, name)?.id().clone(), &self.engine);
        let (engine, tuning, batons) =
            (flags.engine(&self.tuning())?, self.tuning(), self.batons(ctx)?);
        resume::carry_on(
            ctx,
            &id,
            &Sequel {
                brief,
                engine,
                tuning,
                write: self.write,
                urgent: flags.urgent,
                wait_for_reset: flags.wait_for_reset,
                batons,
            },
        )
    }
}

fn no_brief() -> Error {
    Code::BadBrief.because("a brief is needed").hint("lanelog run \"Explain this repository\"")
}

pub fn run(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (brief, caller) = (args.brief.read(&caller.cwd)?, enter(caller, args.cd.as_deref())?);
    if !args.best_of.is_empty() {
        let until = if args.dry_run { Until::Planned } else { Until::Queued };
        return compare::start(&args.contest(brief.ok_or_else(no_brief)?)?, until, caller, out);
    }
    let (mut ctx, spinner) = open_for_work(caller)?;
    args.tier.iter().try_for_each(|tier| ctx.config.codex.require_tier(tier))?;
    if args.continue_job.is_some() || args.resume.is_some() {
        recovery::all(&mut ctx)?;
    }
    let id = match &args.continue_job {
        Some(name) => args.carry_on(&mut ctx, name, brief)?,
        None => {
            let request = args.request(&ctx, brief.ok_or_else(no_brief)?)?;
            if args.dry_run {
                drop(spinner);
                return route::show_route(&ctx, &request.ask, &request.tuning, Look::Dispatch, out);
            }
            run::run(&mut ctx, &request)?
        }
    };
    if !args.bg {
        follow::to_its_end(&mut ctx, &id)?;
    }
    drop(spinner);
    let status = Status::of(&ctx, ctx.job(&id)?);
    let exit = if args.bg { Exit::Ok } else { status.state.exit() };
    out.report(&ResultView::new(&ctx, status, false)?, exit)
}
