//! Opens a new task, with this process as its driver.

use super::go::Go;
use crate::commands::plans::{self, InPlan};
use crate::commands::tasks::{self, Drive, TaskRef};
use crate::effects::desk::place::DeskContext;
use crate::effects::desk::{self, Base};
use crate::effects::usage::dispatch;
use crate::effects::{forge, gate, registration};
use crate::error::{Code, Error, Result, Tolerate};
use crate::events::{Budget, BudgetOwner, Scope, Slug, TaskId, TaskOpened, Text};
use crate::platform::git::{Branch, Located, Oid};
use crate::policy::argv::quote;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::driver::{boundary, work};

/// A task that has been opened, and has no desk yet.
pub(super) struct Opened {
    pub task: TaskId,
    /// Where the task's desk is to start.
    pub base: Base,
}

pub(super) fn open(
    ctx: &mut Context,
    located: &Located,
    project: &ProjectRepo,
    go: &Go,
    in_plan: Option<InPlan>,
) -> Result<Opened> {
    let brief = go.brief.as_ref().ok_or_else(|| no_brief(go))?;
    let desk_context = DeskContext::survey(ctx, project, None, &go.scope)?;
    let target = &desk_context.target;
    let mut base = Base::find(located, &desk_context, go.base.as_deref())?;
    if go.order.follow && base.from_target {
        base.commit = project.repo.fetched_base(target)?.unwrap_or(base.commit);
    } else if base.from_target && in_plan.is_none() {
        forge::warn_if_target_is_behind(ctx, project, target)?;
    }
    // A plan makes these checks, and gives the warnings below, once for all of its tasks.
    if in_plan.is_none() {
        project.require_identity()?;
        project.repo.require_signing()?;
        gate::check_ready(ctx, project, go.gate.as_ref())?;
    }
    let scope = boundary::check(ctx, project, target, &go.scope, false)?;
    if let Some(name) = &go.name {
        desk_context.check_free(ctx, name)?;
    }
    // The engine is chosen again when the job starts. This call only refuses if there is none.
    let mut request = work::route_request(ctx, project, &go.order, (target, &scope));
    request.budgets = match &in_plan {
        Some(InPlan { plan, .. }) => ctx.state().budgets_over(&ctx.task(plan)?),
        // The task has no name yet, and all of its budget is for its first job.
        None => Vec::from_iter(go.order.budget.map(|cap| Budget::new(BudgetOwner::Job, cap))),
    };
    dispatch::dispatch(ctx, project, request)?;
    if in_plan.is_none() {
        match &go.base {
            Some(named) => warn_of_what_comes_along(ctx, &desk_context, named, &base.commit)?,
            None => warn_of_what_is_left_out(ctx, located, target)?,
        }
    }
    desk::supplies::mention_env_file_once(ctx, project)?;

    let project_id = registration::register(ctx, project)?;
    let id = TaskId::random();
    let goal = Text::headline(brief.as_str());
    let brief = ctx.home().store(brief.as_str())?;
    let gate = gate::store(ctx, go.gate.as_ref())?;
    let open_as = |ctx: &mut Context, slug: Slug| {
        desk_context.check_free(ctx, &slug)?;
        let opened = TaskOpened {
            task: id.clone(),
            project: project_id.clone(),
            slug,
            goal: goal.clone(),
            brief: Some(brief),
            target: target.clone(),
        };
        let drive = Drive {
            task: TaskRef::New(opened),
            feedback: None,
            gate,
            scope: Some(scope.clone()).filter(|scope| *scope != Scope::default()),
            order: go.order.clone(),
            process: ctx.me.clone(),
        };
        ctx.record(|state, _| match &in_plan {
            Some(place) => plans::enter(state, place.clone(), drive),
            None => tasks::drive(state, drive),
        })
    };
    match &go.name {
        Some(name) => open_as(ctx, name.clone())?,
        None => with_first_free_name(&goal, |slug| open_as(ctx, slug))?,
    }
    Ok(Opened { task: id, base })
}

fn no_brief(go: &Go) -> Error {
    let message = match &go.name {
        Some(name) => format!("a brief is needed, as there is no open task {name} to continue"),
        None => "a brief is needed".to_owned(),
    };
    Code::BadBrief.because(message).hint("say what to do: lanelog go \"Fix the failing test\"")
}

/// Calls `open_as` with one name for the goal after another, until a name is not taken.
fn with_first_free_name(goal: &Text, mut open_as: impl FnMut(Slug) -> Result<()>) -> Result<()> {
    let stem = Slug::from_sentence(goal.as_str());
    for slug in stem.variants() {
        if open_as(slug).tolerate(Code::NameTaken)?.is_some() {
            return Ok(());
        }
    }
    Err(Code::NameTaken.because("every name for this task is taken").hint("choose one with --name"))
}

/// Warns if the user's checkout differs from the target, since people expect a worker to see what they see.
pub fn warn_of_what_is_left_out(ctx: &Context, located: &Located, target: &Branch) -> Result<()> {
    let Some(checkout) = &located.checkout else { return Ok(()) };
    let branch = checkout.branch()?;
    if branch.as_ref() != Some(target) {
        let here = branch.map_or_else(|| "HEAD".to_owned(), |branch| quote(&branch.to_string()));
        ctx.warn(format!(
            "the desk starts from {target}, and you are on {here}; `--base {here}` would start there"
        ));
    }
    if !checkout.uncommitted()?.is_empty() {
        ctx.warn(format!(
            "your checkout has uncommitted changes; the desk starts from {target} without them"
        ));
    }
    Ok(())
}

/// Warns if the `--base` that the user `named` has commits which would land together with the task.
fn warn_of_what_comes_along(
    ctx: &Context,
    desk_context: &DeskContext,
    named: &str,
    base: &Oid,
) -> Result<()> {
    let target = &desk_context.target;
    if let Some(tip) = desk_context.tip(target)
        && !desk_context.project.repo.contains(tip, base)?
    {
        ctx.warn(format!(
            "{named} has commits that {target} lacks; they land together with this task"
        ));
    }
    Ok(())
}
