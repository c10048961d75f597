//! Brings back a desk that was removed, as a new task with a new desk id and new ports.

use crate::commands::desks::{self, Spawn};
use crate::effects::desk::aside::SetAside;
use crate::effects::desk::former::Former;
use crate::effects::desk::place::DeskContext;
use crate::effects::desk::spec::{Base, DeskSpec, Purpose};
use crate::effects::desk::{Provisions, database, open};
use crate::effects::trust::authorship;
use crate::effects::usage::report::budgets_left;
use crate::error::{Code, Error, Result};
use crate::events::{BatonState, DeskId, Slug, TaskId, TaskOpened};
use crate::platform::git::Oid;
use crate::policy::desk::variables::TASK;
use crate::projections::{Desk, Message, Task};
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, resolve};

/// Where a reopened task starts, in place of where its desk left off.
pub struct Start {
    pub tip: Oid,
    /// The commit beneath the task's own.
    pub base: Oid,
}

/// Returns the slug and desk id of each of this repository's saved desks, oldest first, with its ref.
pub fn restorable(ctx: &Context) -> Result<Vec<(Slug, DeskId, String)>> {
    // A saved desk's ref ends in `SLUG/DESK-TASK`.
    let parse = |reference: String| {
        let mut parts = reference.rsplit('/');
        let (desk, _task) = parts.next()?.rsplit_once('-')?;
        let slug = parts.next()?;
        Some((slug.parse().ok()?, desk.to_owned().try_into().ok()?, reference.clone()))
    };
    Ok(ctx.located()?.repo.saved_refs()?.into_iter().filter_map(parse).collect())
}

/// Restores the desk `name`, a slug or a desk id. The new task is called `rename`, or else what the old one was.
pub fn restore(ctx: &mut Context, name: &str, rename: Option<Slug>) -> Result<TaskId> {
    recovery::all(ctx)?;
    let old = find(ctx, name).map_err(|error| offer_git(ctx, name, error))?;
    let slug = rename.unwrap_or(old.slug.clone());
    reopen(ctx, &old, slug, None).map_err(|error| match error.code {
        Code::NameTaken => error
            .hint(format!("bring it back under another name: lanelog restore {name} --name NEW")),
        _ => error,
    })
}

/// Opens a task called `slug`, whose desk has all that was kept of the removed desk of `old`: its files, its
/// database and its place in a stack. With no `start`, the desk has the old one's commits and edits too.
pub fn reopen(ctx: &mut Context, old: &Task, slug: Slug, start: Option<Start>) -> Result<TaskId> {
    let project = ProjectRepo::of_project(ctx, &old.project)?;
    let desk_context = DeskContext::survey(ctx, &project, Some(&old.target), &old.scope)?;
    let mut desk = old.work().former_desk.clone().ok_or_else(|| has_no_saved_desk(old))?;
    if let Some(saved) = &desk.saved
        && project.repo.resolve(&saved.reference)?.is_none()
    {
        ctx.warn(format!("{} has been deleted, so its edits are gone", saved.reference));
        desk.saved = None;
    }
    let (tip, base) = match &start {
        Some(start) => (start.tip.clone(), Base { commit: start.base.clone(), from_target: true }),
        None => where_it_left_off(&desk_context, old, &desk)?,
    };
    let databases = database::lock(ctx)?;
    ctx.store.refresh()?;
    let former = Former {
        task: old.id.clone(),
        has_database: database::can_be_inherited(ctx, &desk_context, desk.id),
        beneath: unlanded_beneath(ctx, old)?,
        starts_elsewhere: start.is_some(),
        desk,
        tip,
    };
    let is_open = ctx.state().board.task_named(&old.project, &slug).is_some();
    if is_open {
        return Err(Code::NameTaken.because(format!("an open task is named {slug} already")));
    } else if desk_context.tip(&desk_context.branch_for(&slug)?) == Some(&former.tip) {
        // The desk's own branch was kept, and is used again.
        desk_context.check_folder_free(ctx, &slug)?;
    } else {
        desk_context.check_free(ctx, &slug)?;
    }
    let opened = TaskOpened {
        task: TaskId::random(),
        project: old.project.clone(),
        slug: slug.clone(),
        goal: old.goal.clone(),
        brief: old.brief,
        target: old.target.clone(),
    };
    let given: Option<Provisions> =
        former.desk.furnishings.and_then(|digest| ctx.home().load_json(digest).ok());
    let text = given
        .and_then(|mut given| given.variables.remove(TASK))
        .unwrap_or_else(|| old.goal.to_string());
    let id = opened.task.clone();
    // The conversation does not come back, so what the user said in it is kept as feedback.
    let is_kept = |it: &&Message| it.answers.is_none() && !old.work().comments.are_done_with(it.id);
    let said = old.work().dialogue.messages.iter().filter(is_kept).map(|it| it.text);
    let spawn = Spawn {
        opened,
        scope: old.scope.clone(),
        command: old.work().command,
        gate: old.own_gate,
        budgets: budgets_left(ctx, old)?,
        feedback: old.work().feedback.iter().copied().chain(said).collect(),
        user: desks::DeskUser::Restorer,
    };
    let spec = DeskSpec {
        task: &id,
        slug: &slug,
        text: &text,
        base: &base,
        purpose: Purpose::Restoring(&former),
        capped: false,
    };
    open::reserve(ctx, &desk_context, &spec, |state, request, me| {
        desks::spawn(state, spawn.clone(), request, me)
    })?;
    drop(databases);
    authorship::inherit(ctx, &id, old)?;
    open::build(ctx, &desk_context, &spec)?;
    for loss in former.losses(ctx.home()) {
        ctx.warn(loss);
    }
    // The saved ref stays if it holds anything that is not put back, such as an unfinished merge or rebase.
    if let Some(saved) = &former.desk.saved
        && saved.pending.is_empty()
        && !former.starts_elsewhere
        && let Err(error) = project.repo.delete_saved(saved)
    {
        ctx.warn(format!("the saved copy is still there: {error}"));
    }
    Ok(id)
}

/// Adds a hint to `error` if git has a saved ref of that name which the ledger cannot account for, such
/// as one that another home saved.
fn offer_git(ctx: &Context, name: &str, error: Error) -> Error {
    let mut saved = restorable(ctx).unwrap_or_default().into_iter().rev();
    match saved.find(|(slug, desk, _)| slug.as_str() == name || desk.to_string() == name) {
        Some((.., reference)) => error.hint(format!(
            "its files are in {reference}: git worktree add --detach ../FOLDER {reference}"
        )),
        None => error,
    }
}

/// Finds the task whose desk is to be restored. Of several of one name, that is the latest of which anything
/// is kept, or else the latest.
fn find(ctx: &Context, name: &str) -> Result<Task> {
    let named = resolve::own_task(ctx, name)?;
    let history = ctx.history()?;
    let refs = ProjectRepo::of_project(ctx, &named.project)?.repo.saved_refs()?;
    let set_aside = SetAside::all(ctx.home());
    let mut latest = None;
    for namesake in history.tasks_named(&named.slug)? {
        // A slug means any task of that name, and a desk id only its own.
        if namesake.project == named.project
            && let Some(task) = history.task(&namesake.task)?
            && (name.ends_with(task.slug.as_str()) || task.id == named.id)
            && let Some(desk) = &task.work().former_desk
        {
            // A restore that was undone has left everything with the desk that it was restoring.
            if desk.restored && desk.git_dir.is_none() {
                continue;
            }
            let is_saved = desk.saved.as_ref().is_some_and(|saved| refs.contains(&saved.reference));
            let has_files =
                set_aside.iter().any(|it| it.is_of(&task.id, desk.id) && it.may_hold_anything());
            if is_saved || has_files || ctx.state().custody.database_of(desk.id).is_some() {
                return Ok(task);
            }
            if latest.is_none() {
                latest = Some(task);
            }
        }
    }
    // A desk that was saved, and whose ref is gone, has been restored already.
    let was_never_saved =
        |task: &Task| task.work().former_desk.as_ref().is_some_and(|desk| desk.saved.is_none());
    latest.filter(was_never_saved).ok_or_else(|| has_no_saved_desk(&named))
}

fn has_no_saved_desk(task: &Task) -> Error {
    let why = if task.desk().is_some() {
        "is open, so there is no desk to bring back"
    } else {
        "has no saved desk"
    };
    Code::NotFound
        .because(format!("{} {why}", task.slug))
        .hint("`lanelog restore` lists the desks that are saved")
}

/// Returns the tip of the removed desk's branch, and the commit beneath the task's own.
fn where_it_left_off(desk_context: &DeskContext, old: &Task, desk: &Desk) -> Result<(Oid, Base)> {
    let repo = &desk_context.project.repo;
    // A desk that was undone has its first commit as its tip, whatever was committed there since.
    let saved = desk.saved.as_ref().filter(|saved| saved.on.as_ref() == Some(&desk.branch));
    let tip = saved.map(|saved| &saved.head).or(desk.tip.as_ref()).unwrap_or(&desk.base);
    if !repo.has(tip)? {
        // Git has collected the commits, which happens once a forge has squashed them.
        let gone = || {
            Code::NotFound.because(format!(
                "git no longer has the commit {} of {}, nor the branch {}",
                tip.short(),
                old.slug,
                old.target
            ))
        };
        let commit = desk_context.tip(&old.target).ok_or_else(gone)?.clone();
        return Ok((commit.clone(), Base { commit, from_target: true }));
    }
    let base = match old.recorded_base() {
        Some(base) if repo.has(base)? => Base { commit: base.clone(), from_target: true },
        _ => Base { commit: desk.base.clone(), from_target: desk.from_target },
    };
    Ok((tip.clone(), base))
}

/// Returns the names of the tasks that `old` was stacked on, and that have still not landed.
fn unlanded_beneath(ctx: &Context, old: &Task) -> Result<Vec<Slug>> {
    let work = old.work();
    let Some(stack) = work.stack.as_ref().filter(|_| work.landing.is_none()) else {
        return Ok(Vec::new());
    };
    let mut names: Vec<Slug> = work.former_desk.iter().flat_map(|it| it.beneath.clone()).collect();
    for id in &stack.on {
        let slug = ctx.task(id)?.slug;
        if !names.contains(&slug) {
            names.push(slug);
        }
    }
    let mut unlanded = Vec::new();
    for name in names {
        if !has_landed_since(ctx, old, &name)? {
            unlanded.push(name);
        }
    }
    Ok(unlanded)
}

/// Returns whether a task called `name` has landed since `old` was opened. As on the board, a task that was
/// discarded counts as landed once another of its name has.
fn has_landed_since(ctx: &Context, old: &Task, name: &Slug) -> Result<bool> {
    let history = ctx.history()?;
    for namesake in history.tasks_named(name)? {
        if namesake.project == old.project
            && let Some(task) = history.task(&namesake.task)?
            && (task.work().landing.is_some() || task.baton.state == BatonState::Landed)
            && task.changed_at >= old.opened_at
        {
            return Ok(true);
        }
    }
    Ok(false)
}
