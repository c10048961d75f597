//! The `run` command.

use std::path::PathBuf;

use super::compare::{self, Until};
use super::route;
use crate::cli::ui::input::{BriefArgs, EngineArgs};
use crate::cli::ui::output::Output;
use crate::cli::ui::views::ResultView;
use crate::cli::{enter, open_for_work};
use crate::effects::job::{Batons, Status};
use crate::effects::usage::meter::Look;
use crate::engines::{self, ModelOptions};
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
    fn model_options(&self) -> ModelOptions {
        ModelOptions {
            tier: self.tier.clone(),
            max_turns: self.max_turns,
            ..self.engine.model_options()
        }
    }

    fn access(&self) -> Access {
        if self.write { Access::Write } else { Access::Read }
    }

    fn route_request(&self) -> Result<RouteRequest> {
        let usual_kind = if self.write { Kind::Code } else { Kind::Intel };
        self.engine.route_request(self.kind.unwrap_or(usual_kind), &self.model_options())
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
            ask: self.route_request()?,
            model_options: self.model_options(),
            base: Some(self.base.clone().unwrap_or_else(|| "HEAD".to_owned())),
            scope: Default::default(),
            gate: None,
            order: self.engine.order()?,
        })
    }

    fn request(&self, ctx: &Context, brief: Brief) -> Result<Run> {
        let mut route = self.route_request()?;
        let mut options = self.model_options();
        if let Some(id) = &self.resume {
            let conversation = resume::find_conversation(ctx, id, route.forced.as_ref())?;
            route.forced = Some(conversation.engine.clone());
            route.failover = false;
            options.session = Some(conversation);
        }
        Ok(Run {
            brief,
            name: self.name.clone(),
            on: self.on.clone(),
            ask: route,
            access: self.access(),
            commit: self.commit,
            model_options: options,
            batons: self.batons(ctx)?,
        })
    }

    fn batons(&self, ctx: &Context) -> Result<Batons> {
        let find = |name: &String| match resolve::open_task(ctx, name) {
            Ok(task) => Ok(task.id),
            Err(error) if error.code == Code::NotFound => {
                Err(error.hint(format!("lanelog baton new {} --goal \"...\"", quote(name))))
            }
            Err(error) => Err(error),
        };
        Ok(Batons {
            baton: self.baton.as_ref().map(find).transpose()?,
            owner: self.owner.as_ref().map(find).transpose()?,
        })
    }

    fn carry_on(&self, ctx: &mut Context, name: &str, brief: Option<Brief>) -> Result<JobId> {
        let earlier = resolve::own_job(ctx, name)?;
        let sequel = Sequel {
            brief,
            engine: self.engine.engine(&self.model_options())?,
            any_account: self.engine.is_implied_by(&self.model_options()),
            model_options: self.model_options(),
            write: self.write,
            urgent: self.engine.urgent,
            wait_for_reset: self.engine.wait_for_reset,
            budget: self.engine.budget,
            batons: self.batons(ctx)?,
        };
        resume::carry_on(ctx, earlier.id(), &sequel)
    }
}

fn no_brief() -> Error {
    Code::BadBrief.because("a brief is needed").hint("lanelog run \"Explain this repository\"")
}

pub fn run(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let brief = args.brief.read(&caller.cwd)?;
    let caller = enter(caller, args.cd.as_deref())?;
    if !args.best_of.is_empty() {
        let until = if args.dry_run { Until::Planned } else { Until::Queued };
        return compare::start(&args.contest(brief.ok_or_else(no_brief)?)?, until, caller, out);
    }
    let (mut ctx, spinner) = open_for_work(caller)?;
    if let Some(tier) = &args.tier {
        engines::check_tier(tier, &ctx.config)?;
    }
    if args.continue_job.is_some() || args.resume.is_some() {
        recovery::all(&mut ctx)?;
    }
    let id = match &args.continue_job {
        Some(name) => args.carry_on(&mut ctx, name, brief)?,
        None => {
            let request = args.request(&ctx, brief.ok_or_else(no_brief)?)?;
            if args.dry_run {
                drop(spinner);
                return route::show_route(
                    &ctx,
                    &request.ask,
                    &request.model_options,
                    Look::Dispatch,
                    out,
                );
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
