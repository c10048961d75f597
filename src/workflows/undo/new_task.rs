//! Opens a task whose desk starts with commits that exist already.

use crate::commands::desks::{self, DeskUser, Spawn};
use crate::effects::desk::place::DeskContext;
use crate::effects::desk::spec::{DeskSpec, Purpose};
use crate::effects::desk::{self, Base, open};
use crate::effects::trust::authorship;
use crate::effects::usage::report::budgets_left;
use crate::error::{Code, Result};
use crate::events::{Slug, TaskId, TaskOpened, Text};
use crate::platform::git::Oid;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::restore::Start;

/// Returns `wanted`, or else the first of its variants that no task, branch or folder has.
pub(super) fn free_name(
    ctx: &Context,
    project: &ProjectRepo,
    like: &Task,
    wanted: &Slug,
) -> Result<Slug> {
    let desk_context = DeskContext::survey(ctx, project, Some(&like.target), &like.scope)?;
    for slug in wanted.variants() {
        match desk_context.check_free(ctx, &slug) {
            Err(error) if error.code != Code::NameTaken => return Err(error),
            Ok(()) if ctx.state().board.task_named(&like.project, &slug).is_none() => {
                return Ok(slug);
            }
            _ => {}
        }
    }
    Err(Code::NameTaken.because(format!("every name like {wanted} is taken")))
}

/// Opens a task with the target and the lanes of `like`. It takes that task's own gate too, but only if the
/// project has none, since such a gate tends to test just the work that is being taken back.
pub(super) fn create(
    ctx: &mut Context,
    project: &ProjectRepo,
    like: &Task,
    named: Named,
    start: &Start,
) -> Result<TaskId> {
    let Named { slug, goal } = named;
    let desk_context = DeskContext::survey(ctx, project, Some(&like.target), &like.scope)?;
    let id = TaskId::random();
    let opened = TaskOpened {
        task: id.clone(),
        project: like.project.clone(),
        slug: slug.clone(),
        goal: goal.clone(),
        brief: None,
        target: like.target.clone(),
    };
    let spawn = Spawn {
        opened,
        scope: like.scope.clone(),
        command: None,
        gate: like.own_gate.filter(|_| project.settings.land.gate.is_none()),
        budgets: budgets_left(ctx, like)?,
        feedback: Vec::new(),
        user: DeskUser::Restorer,
    };
    let spec = DeskSpec {
        task: &id,
        slug: &slug,
        text: goal.as_str(),
        base: &Base { commit: start.base.clone(), from_target: true },
        purpose: Purpose::Person,
        capped: false,
    };
    open::reserve(ctx, &desk_context, &spec, |state, request, me| {
        desks::spawn(state, spawn.clone(), request, me)
    })?;
    authorship::inherit(ctx, &id, like)?;
    open::build(ctx, &desk_context, &spec)?;
    move_desk(project, &ctx.task(&id)?, &start.base, &start.tip)?;
    Ok(id)
}

pub(super) struct Named {
    pub slug: Slug,
    pub goal: Text,
}

/// Moves the task's branch and files from one commit to another, and keeps any edits.
pub(super) fn move_desk(project: &ProjectRepo, task: &Task, from: &Oid, to: &Oid) -> Result<()> {
    let worktree = desk::worktree_of(task)?;
    if Some(&worktree.require_branch()?) == task.branch()
        && desk::move_to(project, task, &worktree, from, to)?
    {
        return Ok(());
    }
    Err(Code::WorktreeDirty
        .because(format!("the desk of {} has edits in the way, or is on another branch", task.slug))
        .hint("commit them on its own branch, and run `lanelog undo` again"))
}
