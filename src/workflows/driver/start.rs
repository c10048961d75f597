//! Opens or continues a task. Nothing is made until all that can be checked has been.

use std::time::Duration;

use super::boundary;
use super::control::{self, detach, take_up};
use super::{drive, work};
use crate::commands::tasks::{self, Drive, Which};
use crate::commands::{checks, jobs, plans};
use crate::effects::desk::place::DeskContext;
use crate::effects::desk::{self, Base};
use crate::effects::usage::dispatch;
use crate::effects::{forge, gate, registration};
use crate::error::{Code, Result, Tolerate};
use crate::events::{
    BatonState, Digest, Scope, Slug, Stack, TaskId, TaskOpened, TaskOptions, Text,
};
use crate::platform::git::{Branch, Located, Oid, RepoPath};
use crate::platform::process::Liveness;
use crate::platform::signals;
use crate::policy::argv::quote;
use crate::policy::brief::Brief;
use crate::policy::gate::GateCommand;
use crate::projections::{State, Task};
use crate::recovery;
use crate::runtime::project::{self, ProjectRepo};
use crate::runtime::{Context, Progress};

pub struct Go {
    pub brief: Option<Brief>,
    pub name: Option<Slug>,
    pub base: Option<String>,
    pub gate: Option<GateCommand>,
    /// What is left empty stays as the task has it.
    pub scope: Scope,
    pub order: TaskOptions,
}

pub enum Started {
    /// This process drives the task, which has a desk and, if there is work to do, a job.
    Driving(TaskId),
    /// The task that the command means has landed already.
    Over(TaskId),
}

pub fn start(ctx: &mut Context, go: &Go) -> Result<Started> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    go.order.pr.then(|| forge::check_ready(ctx, &project, &project.target(ctx)?)).transpose()?;
    // Looked for before settling, which closes a task whose driver died with nothing left to do.
    let meant = existing(ctx, &project, go)?;
    recovery::all(ctx)?;
    meant.iter().try_for_each(|id| await_integrator(ctx, id))?;
    let (id, base) = match meant.map(|id| ctx.task(&id)).transpose()? {
        Some(task) if ctx.state().board.tasks.contains_key(&task.id) => {
            resume(ctx, &located, &project, go, &task)?
        }
        Some(task)
            if task.baton.state == BatonState::Landed
                && (go.brief.is_none() || is_rerun(&task, go)) =>
        {
            return Ok(Started::Over(task.id));
        }
        _ => begin(ctx, &located, &project, go, None)?,
    };
    let prepared = drive::prepare(ctx, &id, base.as_ref());
    prepared.map_err(|error| control::give_up(ctx, &id, error)).map(|()| Started::Driving(id))
}

/// A task of a plan.
pub enum Member<'a> {
    New { plan: &'a TaskId, stack: Option<Stack> },
    Open(&'a Task),
}

/// For a plan's runner, which must not be kept waiting: the task's own driver makes its desk.
pub fn start_member(
    ctx: &mut Context,
    (located, project): (&Located, &ProjectRepo),
    go: &Go,
    member: Member,
) -> Result<()> {
    let (id, _) = match member {
        Member::Open(open) => resume(ctx, located, project, go, open)?,
        Member::New { plan, stack } => begin(ctx, located, project, go, Some((plan, stack)))?,
    };
    detach(ctx, &id)
}

/// The task that the command means: the one it names, or one whose driver died while carrying out
/// this very brief.
fn existing(ctx: &Context, project: &ProjectRepo, go: &Go) -> Result<Option<TaskId>> {
    let Some(project_id) = project::known(ctx, &project.repo) else { return Ok(None) };
    let mut tasks = ctx.state().board.tasks.values().filter(|task| task.project == project_id);
    let open = tasks.find(|task| {
        go.name.as_ref().map_or_else(|| is_rerun(task, go), |name| task.slug == *name)
    });
    Ok(match (open, &go.name, &go.brief) {
        (None, Some(name), None) => ctx
            .history()?
            .tasks_named(name)?
            .into_iter()
            .find(|named| named.project == project_id)
            .map(|named| named.task),
        _ => open.map(|task| task.id.clone()),
    })
}

/// Someone else may be landing the entry that an earlier driver left in the queue.
fn await_integrator(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let is_landing = |state: &State| {
        state
            .board
            .tasks
            .get(id)
            .is_some_and(|task| task.driver.is_none() && state.holder_of(task).is_some())
    };
    let Some(mut wakeup) = is_landing(ctx.state()).then(|| ctx.wakeup()) else { return Ok(()) };
    ctx.tell(Progress::Stage(
        "waiting for its landing, which another process has begun".to_owned(),
    ));
    loop {
        ctx.store.refresh()?;
        recovery::task(ctx, id)?;
        if !is_landing(ctx.state()) || signals::interrupted() {
            return Ok(());
        }
        wakeup.sleep(Duration::from_secs(1));
    }
}

fn is_rerun(task: &Task, go: &Go) -> bool {
    let lost = task.driver_lost
        || task.driver.as_ref().is_some_and(|driver| driver.process.liveness() == Liveness::Dead);
    lost && task.instruction()
        == go.brief.as_ref().map(|brief| Digest::of(brief.as_str().as_bytes()))
}

fn begin(
    ctx: &mut Context,
    located: &Located,
    project: &ProjectRepo,
    go: &Go,
    planned: Option<(&TaskId, Option<Stack>)>,
) -> Result<(TaskId, Option<Base>)> {
    let brief = go.brief.as_ref().ok_or_else(|| {
        let name = go
            .name
            .as_ref()
            .map_or(String::new(), |name| format!(", as there is no open task {name} to continue"));
        Code::BadBrief
            .because(format!("a brief is needed{name}"))
            .hint("say what to do: lanelog go \"Fix the failing test\"")
    })?;
    let desk_context = DeskContext::survey(ctx, project, None, &go.scope)?;
    let (target, base) =
        (&desk_context.target, Base::find(located, &desk_context, go.base.as_deref())?);
    // A plan has seen to these, once for all of its tasks.
    if planned.is_none() {
        project.require_identity()?;
        gate::check_ready(ctx, project, go.gate.as_ref())?;
    }
    let scope = boundary::check(ctx, project, target, &go.scope, false)?;
    go.name.iter().try_for_each(|name| desk_context.check_free(ctx, name))?;
    let order = go.order.clone();
    dispatch::dispatch(ctx, work::ask(ctx, project, &order, (target, &scope)))?;
    match &go.base {
        _ if planned.is_some() => {}
        None => warn_of_what_is_left_out(ctx, located, target)?,
        Some(named) => warn_of_what_comes_along(ctx, &desk_context, named, &base.commit)?,
    }

    desk::supplies::mention_env_file_once(ctx, project)?;

    let (project_id, goal, id) =
        (registration::register(ctx, project)?, Text::headline(brief.as_str()), TaskId::random());
    let (brief, gate) =
        (Some(ctx.home().store(brief.as_str())?), gate::store(ctx, go.gate.as_ref())?);
    let open = |ctx: &mut Context, slug: Slug| {
        desk_context.check_free(ctx, &slug)?;
        let opened = TaskOpened {
            task: id.clone(),
            project: project_id.clone(),
            slug,
            goal: goal.clone(),
            brief,
            target: target.clone(),
        };
        let drive = Drive {
            task: Which::New(opened),
            feedback: None,
            gate,
            scope: Some(scope.clone()).filter(|scope| *scope != Scope::default()),
            order: order.clone(),
            process: ctx.me.clone(),
        };
        ctx.record(|state, _| match planned.clone() {
            Some((plan, stack)) => plans::enter(state, plan, drive, stack),
            None => tasks::drive(state, drive),
        })
    };
    match &go.name {
        Some(name) => open(ctx, name.clone())?,
        None => {
            let stem = Slug::from_sentence(goal.as_str());
            let mut names = stem.variants();
            names
                .find_map(|slug| open(ctx, slug).tolerate(Code::NameTaken).transpose())
                .unwrap_or_else(|| {
                    Err(Code::NameTaken
                        .because("every name for this task is taken")
                        .hint("choose one with --name"))
                })?;
        }
    }
    Ok((id, Some(base)))
}

fn resume(
    ctx: &mut Context,
    located: &Located,
    project: &ProjectRepo,
    go: &Go,
    task: &Task,
) -> Result<(TaskId, Option<Base>)> {
    if task.plan().is_some() {
        return Err(plans::not_a_task(task));
    } else if task.contest().is_some() {
        checks::require_decided(ctx.state(), task)?;
    } else if go.order.pr {
        plans::require_footing(ctx.state(), task, |_| false)?;
    } else if go.order.land {
        plans::require_footing(ctx.state(), task, |id| ctx.state().queues.entry(id).is_some())?;
    }
    let feedback = go.brief.as_ref().filter(|_| !is_rerun(task, go));
    let has_worktree = task.worktree().is_some();
    if has_worktree && go.base.is_some() && !is_rerun(task, go) {
        let error = Code::Usage
            .because(format!("{} has a desk already, so --base would do nothing", task.slug));
        return Err(error.hint("leave --base out, or start a new task"));
    }
    tasks::check_free(ctx.state(), &task.id, &ctx.me)?;
    if has_worktree {
        check_worktree(ctx, task, feedback.is_some())?;
    }
    let survey = || DeskContext::survey(ctx, project, Some(&task.target), &task.scope);
    let base =
        (!has_worktree).then(|| Base::find(located, &survey()?, go.base.as_deref())).transpose()?;
    project.require_identity()?;
    gate::check_ready(ctx, project, go.gate.clone().or(gate::own_gate(ctx, task)?).as_ref())?;
    let scope = boundary::check(
        ctx,
        project,
        &task.target,
        &merged(&go.scope, &task.scope),
        go.scope == Scope::default(),
    )?;
    let mut order = carried_over(go.order.clone(), task);
    // Leaving the flag out must not be a way past a block.
    order.review |= task.options.as_ref().is_some_and(|earlier| earlier.review);
    if go.gate.is_none() {
        order.folder = task.options.as_ref().and_then(|earlier| earlier.folder.clone());
    }
    // A contestant stays with its own engine.
    let own = task.work().writer.as_ref().filter(|_| *task.claims_as() != task.id);
    order.engine = order.engine.or(own.map(|(_, engine)| engine.clone()));
    if feedback.is_some() || task.work().job_due {
        dispatch::dispatch(ctx, work::ask(ctx, project, &order, (&task.target, &scope)))?;
    }

    registration::register(ctx, project)?;
    let (feedback, gate) = (
        feedback.map(|brief| ctx.home().store(brief.as_str())).transpose()?,
        gate::store(ctx, go.gate.as_ref())?,
    );
    let drive = Drive {
        task: Which::Open(task.id.clone()),
        feedback,
        gate,
        scope: Some(scope).filter(|scope| *scope != task.scope),
        order,
        process: ctx.me.clone(),
    };
    ctx.record(|state, _| tasks::drive(state, drive))?;
    Ok((task.id.clone(), base))
}

fn merged(given: &Scope, kept: &Scope) -> Scope {
    let Scope { lanes, allow, seat, .. } = given.clone();
    Scope {
        lanes: if lanes.is_empty() { kept.lanes.clone() } else { lanes },
        allow: if allow.is_empty() { kept.allow.clone() } else { allow },
        around: Vec::new(),
        seat: seat.or(kept.seat.clone()),
    }
}

/// A task keeps the engine that was named for it, and with it the model, effort and timeout, until others are named.
fn carried_over(order: TaskOptions, task: &Task) -> TaskOptions {
    let Some(earlier) = task
        .options
        .clone()
        .filter(|earlier| order.engine.is_none() || order.engine == earlier.engine)
    else {
        return order;
    };
    TaskOptions {
        engine: earlier.engine,
        model: order.model.or(earlier.model),
        effort: order.effort.or(earlier.effort),
        timeout_s: order.timeout_s.or(earlier.timeout_s),
        ..order
    }
}

fn check_worktree(ctx: &Context, task: &Task, has_feedback: bool) -> Result<()> {
    let worktree = desk::worktree_of(task)?;
    if let (Some(branch), false) =
        (task.branch(), ctx.state().custody.writers.contains_key(&worktree.path))
        && worktree.require_branch()? != *branch
    {
        let (path, branch) = (quote(&worktree.path.to_string_lossy()), quote(&branch.to_string()));
        let error = Code::WorktreeDirty
            .because(format!("the worktree of {} is on another branch", task.slug));
        return Err(error.hint(format!("git -C {path} switch {branch}")));
    }
    if has_feedback {
        return jobs::may_write(ctx.state(), &worktree.path, &ctx.me);
    }
    // A job would commit these. With none to run, they would be left out of the gate and the landing.
    let idle = !task.work().job_due && !ctx.state().custody.writers.contains_key(&worktree.path);
    let changes = if idle { worktree.modified()? } else { Vec::new() };
    if changes.is_empty() {
        return Ok(());
    }
    let (changes, path) = (RepoPath::sample(&changes), quote(&worktree.path.to_string_lossy()));
    Err(Code::WorktreeDirty
        .because(format!("the desk of {} has uncommitted changes: {changes}", task.slug))
        .hint(format!("commit or discard them; `git -C {path} status` shows them")))
}

/// People expect a worker to see what they see.
pub fn warn_of_what_is_left_out(ctx: &Context, located: &Located, target: &Branch) -> Result<()> {
    let Some(checkout) = &located.checkout else { return Ok(()) };
    let branch = checkout.branch()?;
    if branch.as_ref() != Some(target) {
        let here = branch.map_or_else(|| "HEAD".to_owned(), |branch| quote(&branch.to_string()));
        ctx.tell(Progress::Warning(format!("the desk starts from {target}, and you are on {here}; `--base {here}` would start there")));
    }
    if !checkout.uncommitted()?.is_empty() {
        ctx.tell(Progress::Warning(format!(
            "your checkout has uncommitted changes; the desk starts from {target} without them"
        )));
    }
    Ok(())
}

fn warn_of_what_comes_along(
    ctx: &Context,
    desk_context: &DeskContext,
    named: &str,
    base: &Oid,
) -> Result<()> {
    let (repo, target) = (&desk_context.project.repo, &desk_context.target);
    if !desk_context.tip(target).map_or(Ok(true), |tip| repo.contains(tip, base))? {
        ctx.tell(Progress::Warning(format!(
            "{named} has commits that {target} lacks; they land together with this task"
        )));
    }
    Ok(())
}

/// Carries on, in the background, with what the task's last driver was asked to do.
pub fn take_over(ctx: &mut Context, id: &TaskId) -> Result<()> {
    take_over_after(ctx, id, |_| Ok(()))
}

/// The same, with a step of the caller's first.
pub fn take_over_after<T>(
    ctx: &mut Context,
    id: &TaskId,
    first: impl FnOnce(&mut Context) -> Result<T>,
) -> Result<T> {
    let order =
        ctx.task(id)?.options.ok_or_else(|| Code::Outdated.because("the task had no driver"))?;
    take_up(ctx, id, order)?;
    let done = first(ctx).map_err(|error| control::give_up(ctx, id, error))?;
    detach(ctx, id).map(|()| done)
}
