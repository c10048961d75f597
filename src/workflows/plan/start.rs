//! Starts a plan: checks all that could fail later, and freezes the plan into the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::Path;

use super::load::{Read, Reader, Source};
use super::repos;
use crate::commands::plans;
use crate::commands::tasks::TaskRef;
use crate::effects::desk::place::DeskContext;
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::effects::{forge, gate, registration};
use crate::error::{Code, Error, Result};
use crate::events::{
    Amount, BatonState, Budget, BudgetOwner, Kind, Members, PlanVersion, Scope, Slug, TaskId,
    TaskOpened, TaskOptions, Text,
};
use crate::platform::git::Located;
use crate::policy::argv::quote;
use crate::policy::plan::{Graph, Plan, Planned};
use crate::policy::usage::{Blocker, RouteRequest};
use crate::projections::Task;
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::home::to_json;
use crate::runtime::project::{self, ProjectRepo};
use crate::workflows::driver;

/// The options of `lanelog plan run`.
pub struct Run {
    pub source: Source,
    pub name: Option<String>,
    /// How each task is delivered: `land`, `pr`, `follow` and `merge` count.
    /// Its `engine` runs the tasks that do not name an engine of their own.
    pub delivery: TaskOptions,
    pub max_parallel: Option<NonZeroU32>,
    pub retry: bool,
    pub budget: Option<Amount>,
}

pub enum Started {
    /// This process is the plan's runner.
    Running(TaskId),
    /// Another process is the plan's runner, and has been given the new file.
    Elsewhere(TaskId),
}

/// Freezes the plan. This process becomes its runner, unless it has one already.
pub fn start(ctx: &mut Context, run: &Run) -> Result<Started> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    recovery::all(ctx)?;
    let desk_context = DeskContext::survey(ctx, &project, None, &Scope::default())?;
    let mut reader = Reader::new(ctx, &located, &desk_context, &run.source, run.name.as_deref())?;
    reader.engine = run.delivery.engine.clone().or(reader.engine);
    let read = reader.read(&run.source)?;
    let Reader { file, engine, .. } = reader;
    let mut projects = Vec::new();
    for root in BTreeSet::from_iter(read.plan.tasks.iter().map(|task| &task.repo)) {
        let Some(root) = root else {
            check_repository(ctx, &located, &desk_context, None, &read, run)?;
            continue;
        };
        let (located, project) = repos::open(ctx, root)?;
        DeskContext::survey(ctx, &project, None, &Scope::default())
            .and_then(|other| check_repository(ctx, &located, &other, Some(root), &read, run))
            .map_err(|error| in_other_repository(error, root))?;
        projects.push(project);
    }
    let Read { plan, slug, earlier } = read;
    let earlier_run = earlier.as_ref().and_then(Task::plan);
    let members = earlier_run.map(|run| run.members.clone()).unwrap_or_default();
    let earlier_version = earlier_run.map(|run| run.frozen.digest);
    let running = earlier.as_ref().filter(|task| task.driver.is_some());
    if let Some(earlier) = &earlier {
        warn_of_dropped_tasks(ctx, earlier, &plan);
    }
    warn_of_hidden_work(ctx, &project, &plan)?;
    let max_parallel = run.max_parallel.or_else(|| running?.plan()?.frozen.max_parallel);

    for other in &projects {
        registration::register(ctx, other)?;
    }
    let project_id = registration::register(ctx, &project)?;
    let digest = ctx.home().store(&to_json(&plan))?;
    let frozen = PlanVersion {
        file,
        tickets: run.source.label(),
        digest,
        tasks: plan.tasks.len(),
        max_parallel,
        retry: run.retry,
        budget: run.budget,
    };
    let open = earlier.filter(|task| ctx.state().board.tasks.contains_key(&task.id));
    let id = open.as_ref().map_or_else(TaskId::random, |task| task.id.clone());
    // A new run takes over the members of a closed one, so that finished work is not done again.
    let carried = if open.is_some() { Members::new() } else { members };
    let which = match open {
        Some(task) => TaskRef::Open(task.id),
        None => TaskRef::New(TaskOpened {
            task: id.clone(),
            project: project_id,
            slug,
            goal: Text::headline(&format!("Run {}", frozen.source())),
            brief: None,
            target: desk_context.target.clone(),
        }),
    };
    let options = TaskOptions { engine, ..run.delivery.clone() };
    ctx.record(|state, me| {
        // A follow-up that has been accepted since the plan was read would be lost.
        let now = state.board.tasks.get(&id).and_then(Task::plan).map(|run| run.frozen.digest);
        if now.is_some_and(|now| now != digest && Some(now) != earlier_version) {
            return Err(Code::Outdated.because("the plan has just changed").hint("run it again"));
        }
        plans::freeze(state, which, (frozen, carried), options, me)
    })?;
    let is_runner = ctx.task(&id)?.driver.is_some_and(|driver| driver.process == ctx.me);
    Ok(if is_runner { Started::Running(id) } else { Started::Elsewhere(id) })
}

/// Checks the plan's tasks in one repository. `root` is None for the plan's own.
fn check_repository(
    ctx: &Context,
    located: &Located,
    desk_context: &DeskContext,
    root: Option<&Path>,
    Read { plan, slug, earlier }: &Read,
    run: &Run,
) -> Result<()> {
    let members = earlier.as_ref().and_then(Task::plan).map(|run| &run.members);
    let mut new = Vec::new();
    for task in plan.tasks.iter().filter(|task| task.repo.as_deref() == root) {
        match members.and_then(|members| members.get(&task.key)) {
            Some(member) => check_has_not_moved(ctx, desk_context.project, member)?,
            None => new.push(task),
        }
    }
    check_names(ctx, desk_context, slug, &new)?;
    let kept = earlier.as_ref().and_then(|plan| ctx.state().budgets.tabs.get(&plan.id));
    let caps = kept.into_iter().flat_map(|tab| tab.caps.values().copied()).chain(run.budget);
    let budgets: Vec<Budget> =
        caps.map(|cap| Budget::new(BudgetOwner::Plan(slug.clone()), cap)).collect();
    check_ready(ctx, desk_context, &new, &budgets)?;
    if run.delivery.pr {
        check_pull_requests(ctx, desk_context, plan, run.delivery.follow)?;
    }
    driver::warn_of_what_is_left_out(ctx, located, &desk_context.target)
}

/// Says which repository the error is about, and makes each command in its hint go there.
fn in_other_repository(error: Error, root: &Path) -> Error {
    let there = format!("lanelog -C {} ", quote(&root.to_string_lossy()));
    let hint = error.hint.as_ref().map(|hint| hint.replace("lanelog ", &there));
    let mut error = error.context(format!("in {}", root.display()));
    error.hint = hint;
    error
}

/// Refuses a task whose `repo` has changed while it has a desk in the former one.
fn check_has_not_moved(ctx: &Context, project: &ProjectRepo, member: &TaskId) -> Result<()> {
    let Some(task) = ctx.state().board.tasks.get(member) else { return Ok(()) };
    let home = ctx.project(&task.project)?;
    if home.git_dir == project.repo.git_dir
        || project::known(ctx, &project.repo).as_ref() == Some(&task.project)
    {
        return Ok(());
    }
    Err(Code::BadPlan
        .because(format!("{} has begun in another repository, {}", task.slug, home.root.display()))
        .hint("give it that `repo` again, or a new name"))
}

/// A task cannot have its pull request before those that it depends on are merged, which only following finds out.
fn check_pull_requests(
    ctx: &Context,
    desk_context: &DeskContext,
    plan: &Plan,
    is_to_follow: bool,
) -> Result<()> {
    if let Some(task) = plan.tasks.iter().find(|task| !is_to_follow && !task.after.is_empty()) {
        return Err(Code::Usage
            .because(format!(
                "{} cannot have a pull request until its dependencies are merged",
                task.key
            ))
            .hint("add --follow"));
    }
    forge::check_ready(ctx, desk_context.project, &desk_context.target, is_to_follow)
}

/// Warns of each unlanded member of the `earlier` run that is not in the `new` file.
fn warn_of_dropped_tasks(ctx: &Context, earlier: &Task, new: &Plan) {
    for member in ctx.state().members(earlier) {
        let slug = &member.slug;
        if member.baton.state == BatonState::Landed
            || new.tasks.iter().any(|task| task.key == *slug)
        {
            continue;
        }
        ctx.warn(match member.driver {
            Some(_) => {
                format!("{slug} has left the file, but carries on; to end it: lanelog stop {slug}")
            }
            None => format!(
                "{slug} has left the plan, and keeps its desk; to drop it: lanelog cleanup {slug}"
            ),
        });
    }
}

/// Warns of each task whose engine may not see a task that it depends on.
fn warn_of_hidden_work(ctx: &Context, own: &ProjectRepo, plan: &Plan) -> Result<()> {
    let mut settings = BTreeMap::from([(&None, own.settings.clone())]);
    for repo in plan.tasks.iter().map(|task| &task.repo) {
        if let Some(root) = repo.as_ref().filter(|_| !settings.contains_key(repo)) {
            settings.insert(repo, repos::open(ctx, root)?.1.settings);
        }
    }
    let graph = Graph::of(plan);
    for (index, task) in plan.tasks.iter().enumerate() {
        for other in graph.after(index).map(|it| &plan.tasks[it]).filter(|it| it.repo != task.repo)
        {
            let Some(pinned) = &settings[&other.repo].engines else { continue };
            let request = RouteRequest::new(Kind::Code, task.order.engine.clone())
                .within(&settings[&task.repo]);
            if let Some(engine) =
                request.candidates(&ctx.config).iter().find(|it| !pinned.contains(it))
            {
                ctx.warn(format!(
                    "on {engine}, {} is told nothing of {}, since the `engines` of that project leave {engine} out",
                    task.key, other.key
                ));
            }
        }
    }
    Ok(())
}

/// Refuses the plan if the name of any new task is taken, and lists every such name.
fn check_names(
    ctx: &Context,
    desk_context: &DeskContext,
    plan_name: &Slug,
    new: &[&Planned],
) -> Result<()> {
    let project_id = project::known(ctx, &desk_context.project.repo);
    let board = &ctx.state().board;
    let mut taken = Vec::new();
    for Planned { key, .. } in new {
        if key == plan_name {
            taken.push(format!("{key} is the name of the plan itself"));
        } else if project_id.as_ref().is_some_and(|id| board.task_named(id, key).is_some()) {
            taken.push(format!("{key} is the name of another open task"));
        } else if let Err(error) = desk_context.check_free(ctx, key) {
            taken.push(error.to_string());
        }
    }
    if taken.is_empty() {
        return Ok(());
    }
    Err(Code::NameTaken.because(taken.join("\n")).hint(
        "nothing was started; rename the key in the plan, or land or clean up what has the name",
    ))
}

/// Refuses the plan if a task could never run. An engine that is only at its limit or signed out is no
/// reason to refuse, since the plan pauses for that.
fn check_ready(
    ctx: &Context,
    desk_context: &DeskContext,
    new: &[&Planned],
    budgets: &[Budget],
) -> Result<()> {
    let project = desk_context.project;
    let target = &desk_context.target;
    project.require_identity()?;
    project.repo.require_signing()?;
    gate::check_ready(ctx, project, None)?;
    // Only the first task with each combination of scope and engine needs checking.
    let kinds: BTreeMap<_, _> =
        new.iter().rev().map(|task| (to_json(&(&task.scope, &task.order.engine)), task)).collect();
    for task in kinds.into_values() {
        let of_task = |error: Error| error.context(task.key.as_str());
        let scope =
            driver::check_boundary(ctx, project, target, &task.scope, false).map_err(of_task)?;
        let mut request = driver::route_request(ctx, project, &task.order, (target, &scope));
        request.budgets = budgets.to_vec();
        let (route, _) =
            dispatch::route(ctx, &request, &request.candidates(&ctx.config), Look::IfDue)?;
        if route.chosen.is_none() && route.blockers.iter().all(Blocker::is_out_of_the_question) {
            return Err(of_task(route.refusal()));
        }
    }
    Ok(())
}
