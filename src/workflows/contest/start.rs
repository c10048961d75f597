//! Opens a contest, and queues a job for each contestant. Nothing is made until every engine can take it.

use std::str::FromStr;

use crate::commands::{contests, tasks};
use crate::effects::desk::place::DeskContext;
use crate::effects::desk::{self, Base, Unsaved};
use crate::effects::job::{self, Submission};
use crate::effects::usage::dispatch::{self, Dispatch};
use crate::effects::{gate, registration};
use crate::engines::ModelOptions;
use crate::error::{Code, Result, Tolerate};
use crate::events::{
    Access, EngineName, Entrant, Scope, Slug, TaskId, TaskOpened, TaskOptions, Text,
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

/// `ENGINE[:MODEL][@TIER]`
#[derive(Clone, Debug)]
pub struct Spec {
    pub engine: EngineName,
    pub model: Option<String>,
    pub tier: Option<String>,
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let split = |text: &str, mark| {
            text.split_once(mark).map_or((text.to_owned(), None), |(start, end)| {
                (start.to_owned(), Some(end.to_owned()))
            })
        };
        let (rest, tier) = split(text.trim(), '@');
        let (engine, model) = split(&rest, ':');
        let is_word = |word: &String| {
            word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_ascii_graphic())
        };
        match engine.parse::<EngineName>()? {
            engine if engine.as_str() == EngineName::AUTO => {
                Err("name each contestant's engine".to_owned())
            }
            engine if tier.is_some() && engine != EngineName::codex() => {
                Err("only codex has tiers".to_owned())
            }
            engine if model.iter().chain(&tier).all(is_word) => Ok(Self { engine, model, tier }),
            _ => Err("expected ENGINE[:MODEL][@TIER]".to_owned()),
        }
    }
}

pub struct BestOf {
    pub specs: Vec<Spec>,
    pub brief: Brief,
    pub name: Option<Slug>,
    pub access: Access,
    /// Its engine is each contestant's.
    pub ask: RouteRequest,
    pub tuning: ModelOptions,
    pub base: Option<String>,
    pub scope: Scope,
    pub gate: Option<GateCommand>,
    /// What is done with the one that is picked.
    pub order: TaskOptions,
}

pub struct Planned {
    pub label: Slug,
    pub dispatch: Dispatch,
    pub tuning: ModelOptions,
}

pub fn plan(ctx: &Context, best_of: &BestOf) -> Result<Vec<Planned>> {
    let most = ctx.config.best_of.max_contestants;
    if !(2..=most).contains(&best_of.specs.len()) {
        let error = Code::Usage.because(format!("--best-of takes from 2 to {most} contestants"));
        return Err(
            error.hint("as in --best-of claude,codex; `best_of.max_contestants` raises the limit")
        );
    }
    let mut planned: Vec<Planned> = Vec::new();
    for Spec { engine, model, tier } in best_of.specs.iter().cloned() {
        tier.iter().try_for_each(|tier| ctx.config.codex.require_tier(tier))?;
        let stem = Slug::from_sentence(&format!(
            "{engine} {}",
            model.as_ref().or(tier.as_ref()).map_or("", String::as_str)
        ));
        let label = stem.variants().find(|label| planned.iter().all(|it| it.label != *label));
        let dispatch = dispatch::dispatch(
            ctx,
            RouteRequest { forced: Some(engine), failover: false, ..best_of.ask.clone() },
        )
        .map_err(|error| {
            error.context(format!("the contestant {stem} cannot start, so none does"))
        })?;
        planned.push(Planned {
            label: label.unwrap_or(stem),
            dispatch,
            tuning: ModelOptions { model, tier, ..best_of.tuning.clone() },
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
        gate::check_ready(ctx, &project, best_of.gate.as_ref())?;
        scope = driver::check_boundary(ctx, &project, &desk_context.target, &best_of.scope, false)?;
    }
    let planned = plan(ctx, best_of)?;
    let contest = open(ctx, &desk_context, best_of, scope)?;
    let entered = planned
        .iter()
        .try_for_each(|one| enter(ctx, (&desk_context, &located), &contest, (best_of, &base), one));
    if entered.is_err() {
        // Half a contest would only spend usage. Whatever was done is saved.
        let _ = cleanup::clean_up(ctx, &contest.id, Unsaved::Save);
    }
    entered.map(|()| contest.id)
}

fn open(
    ctx: &mut Context,
    desk_context: &DeskContext,
    best_of: &BestOf,
    scope: Scope,
) -> Result<Task> {
    let (task, project_id, goal) = (
        TaskId::random(),
        registration::register(ctx, desk_context.project)?,
        Text::headline(best_of.brief.as_str()),
    );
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
        if if best_of.name.is_some() {
            recorded.map(Some)
        } else {
            recorded.tolerate(Code::NameTaken)
        }?
        .is_some()
        {
            break;
        }
    }
    ctx.task(&task)
}

fn enter(
    ctx: &mut Context,
    (desk_context, located): (&DeskContext, &Located),
    contest: &Task,
    (best_of, base): (&BestOf, &Base),
    Planned { label, dispatch, tuning }: &Planned,
) -> Result<()> {
    let own = (best_of.access == Access::Write)
        .then(|| spawn::open_for_contestant(ctx, desk_context, contest, label, base))
        .transpose()?;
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
        reviews: None,
        project: &contest.project,
        task: Some(task),
        worktree: &worktree,
        name: contest.goal.clone(),
        brief: &driver::story(ctx, desk_context.project, task)?.tell(),
        dispatch,
        access: best_of.access,
        tuning,
        commit: task.branch().map(|branch| (branch.clone(), contest.goal.clone())),
        continues: None,
        batons: Default::default(),
    };
    let entrant = Entrant {
        label: label.clone(),
        job: job::submit(ctx, &submission)?,
        contestant: own.map(|task| task.id),
    };
    ctx.record(|state, _| contests::enter(state, &contest.id, entrant))
}
