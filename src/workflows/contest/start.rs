//! Opens a contest, and queues a job for each contestant. Nothing is made until every engine can take it.

use std::str::FromStr;

use crate::commands::{contests, tasks};
use crate::effects::desk::place::DeskContext;
use crate::effects::desk::{self, Base, Unsaved};
use crate::effects::job::{self, Submission};
use crate::effects::usage::dispatch::{self, Dispatch};
use crate::effects::{gate, registration};
use crate::engines::{self, ModelOptions};
use crate::error::{Code, Result};
use crate::events::{
    Access, Budget, BudgetOwner, EngineName, Entrant, Scope, Slug, TaskId, TaskOpened, TaskOptions,
    Text,
};
use crate::platform::git::Located;
use crate::policy::brief::Brief;
use crate::policy::gate::GateCommand;
use crate::policy::usage::RouteRequest;
use crate::projections::Task;
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::{cleanup, driver, spawn};

/// One contestant as the user names it, which is `ENGINE[:MODEL][@TIER]`.
#[derive(Clone, Debug)]
pub struct Spec {
    pub engine: EngineName,
    pub model: Option<String>,
    pub tier: Option<String>,
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (rest, tier) = split_off(text.trim(), '@');
        let (engine, model) = split_off(rest, ':');
        let engine: EngineName = engine.parse()?;
        if engine.as_str() == EngineName::AUTO {
            return Err("name each contestant's engine".to_owned());
        }
        let is_word = |word: &String| {
            word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_ascii_graphic())
        };
        if !model.iter().chain(&tier).all(is_word) {
            return Err("expected ENGINE[:MODEL][@TIER]".to_owned());
        }
        Ok(Self { engine, model, tier })
    }
}

/// Returns the text before `mark`, and the text after it if there is such a mark.
fn split_off(text: &str, mark: char) -> (&str, Option<String>) {
    match text.split_once(mark) {
        Some((start, end)) => (start, Some(end.to_owned())),
        None => (text, None),
    }
}

/// What the user asks of a contest.
pub struct BestOf {
    pub specs: Vec<Spec>,
    pub brief: Brief,
    pub name: Option<Slug>,
    pub access: Access,
    /// The request for routing. Its engine is replaced by that of each contestant.
    pub ask: RouteRequest,
    pub model_options: ModelOptions,
    pub base: Option<String>,
    pub scope: Scope,
    pub gate: Option<GateCommand>,
    /// What is done with the contestant that is picked.
    pub order: TaskOptions,
}

/// A contestant whose engine has room.
pub struct Planned {
    pub label: Slug,
    pub dispatch: Dispatch,
    pub model_options: ModelOptions,
}

/// Gives each contestant a label, and checks that its engine can take the work. Nothing is made.
pub fn plan(ctx: &Context, best_of: &BestOf) -> Result<Vec<Planned>> {
    let most = ctx.config.best_of.max_contestants;
    if !(2..=most).contains(&best_of.specs.len()) {
        let error = Code::Usage.because(format!("--best-of takes from 2 to {most} contestants"));
        return Err(
            error.hint("as in --best-of claude,codex; `best_of.max_contestants` raises the limit")
        );
    }
    let project = ProjectRepo::of_folder(ctx, &ctx.located()?)?;
    let mut planned: Vec<Planned> = Vec::new();
    for Spec { engine, model, tier } in best_of.specs.iter().cloned() {
        if let Some(tier) = &tier {
            let named = engines::named(&engine, &ctx.config);
            if !named.capabilities().has_tiers {
                let error = Code::Usage.because(format!("{engine} has no tiers"));
                return Err(error.hint("name its model instead, as ENGINE:MODEL"));
            }
            named.check_tier(tier, &ctx.config)?;
        }
        let variant = model.as_deref().or(tier.as_deref()).unwrap_or_default();
        let stem = Slug::from_sentence(&format!("{engine} {variant}"));
        let label = stem.variants().find(|label| planned.iter().all(|other| other.label != *label));
        let request = RouteRequest {
            forced: Some(engine),
            any_account: false,
            failover: false,
            budgets: Vec::from_iter(
                best_of.order.budget.map(|cap| Budget::new(BudgetOwner::Task(stem.clone()), cap)),
            ),
            ..best_of.ask.clone()
        };
        let dispatch = dispatch::dispatch(ctx, &project, request).map_err(|error| {
            error.context(format!("the contestant {stem} cannot start, so none does"))
        })?;
        planned.push(Planned {
            label: label.unwrap_or(stem),
            dispatch,
            model_options: ModelOptions { model, tier, ..best_of.model_options.clone() },
        });
    }
    Ok(planned)
}

pub fn start(ctx: &mut Context, best_of: &BestOf) -> Result<TaskId> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    recovery::all(ctx)?;
    let desk_context = DeskContext::survey(ctx, &project, None, &best_of.scope)?;
    let base = Base::find(&located, &desk_context, best_of.base.as_deref())?;
    let mut scope = Scope::default();
    if best_of.access == Access::Write {
        project.require_identity()?;
        project.repo.require_signing()?;
        gate::check_ready(ctx, &project, best_of.gate.as_ref())?;
        scope = driver::check_boundary(ctx, &project, &desk_context.target, &best_of.scope, false)?;
    }
    let planned = plan(ctx, best_of)?;
    let contest = open(ctx, &desk_context, best_of, scope)?;
    let entry = Entry {
        best_of,
        contest: &contest,
        desk_context: &desk_context,
        located: &located,
        base: &base,
    };
    for contestant in &planned {
        if let Err(error) = entry.enter(ctx, contestant) {
            // Half a contest would only spend usage, so it is cleared. Whatever was done is saved.
            let _ = cleanup::clean_up(ctx, &contest.id, Unsaved::Save);
            return Err(error);
        }
    }
    Ok(contest.id)
}

/// Records the contest's own task. A name that lanelog made up gets a number if it is taken.
fn open(
    ctx: &mut Context,
    desk_context: &DeskContext,
    best_of: &BestOf,
    scope: Scope,
) -> Result<Task> {
    let task = TaskId::random();
    let project_id = registration::register(ctx, desk_context.project)?;
    let goal = Text::headline(best_of.brief.as_str());
    let brief = Some(ctx.home().store(best_of.brief.as_str())?);
    let gate = gate::store(ctx, best_of.gate.as_ref())?;
    let stem = best_of.name.clone().unwrap_or_else(|| Slug::from_sentence(goal.as_str()));
    for slug in stem.variants() {
        let opened = TaskOpened {
            task: task.clone(),
            project: project_id.clone(),
            slug,
            goal: goal.clone(),
            brief,
            target: desk_context.target.clone(),
        };
        let recorded = ctx.record(|state, _| {
            contests::open(state, opened, scope.clone(), gate, best_of.order.clone())
        });
        match recorded {
            Ok(()) => break,
            Err(error) if error.code == Code::NameTaken && best_of.name.is_none() => {}
            Err(error) => return Err(error),
        }
    }
    ctx.task(&task)
}

/// What every contestant of one contest starts from.
struct Entry<'a> {
    best_of: &'a BestOf,
    contest: &'a Task,
    desk_context: &'a DeskContext<'a>,
    located: &'a Located,
    base: &'a Base,
}

impl Entry<'_> {
    /// Queues one contestant's job. A contestant that writes gets a task and a desk of its own.
    fn enter(
        &self,
        ctx: &mut Context,
        Planned { label, dispatch, model_options }: &Planned,
    ) -> Result<()> {
        let Self { best_of, contest, desk_context, located, base } = *self;
        let own = match best_of.access {
            Access::Write => {
                Some(spawn::open_for_contestant(ctx, desk_context, contest, label, base)?)
            }
            Access::Read => None,
        };
        let worktree = match &own {
            Some(task) => desk::worktree_of(task)?,
            None => located.checkout.clone().ok_or_else(|| {
                Code::NotLinked
                    .because("a bare repository has no files to read")
                    .hint("pass --cd WORKTREE")
            })?,
        };
        let task = own.as_ref().unwrap_or(contest);
        tasks::check_free(ctx.state(), &task.id, &ctx.me)?;
        let submission = Submission {
            other_work: &[],
            reviews: None,
            project: &contest.project,
            task: Some(task),
            worktree: &worktree,
            name: contest.goal.clone(),
            brief: &driver::prompt_context(ctx, desk_context.project, task)?.tell(),
            dispatch,
            access: best_of.access,
            model_options,
            commit: task.branch().map(|branch| (branch.clone(), contest.goal.clone())),
            sequence: job::Sequence::Alone,
            batons: Default::default(),
        };
        let entrant = Entrant {
            label: label.clone(),
            job: job::submit(ctx, &submission)?,
            contestant: own.map(|task| task.id),
        };
        ctx.record(|state, _| contests::enter(state, &contest.id, entrant))
    }
}
