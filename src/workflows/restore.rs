//! Brings back a desk that was removed, as a new task with a new desk id and new ports.

use crate::commands::desks::{self, Spawn};
use crate::effects::desk::former::Former;
use crate::effects::desk::place::DeskContext;
use crate::effects::desk::spec::{Base, DeskSpec, Purpose};
use crate::effects::desk::{Provisions, open};
use crate::error::{Code, Error, Result};
use crate::events::{DeskId, Slug, TaskId, TaskOpened};
use crate::policy::argv::quote;
use crate::policy::desk::variables::TASK;
use crate::projections::{Desk, Task};
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, resolve};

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
    let (old, desk) = find(ctx, name).map_err(|error| offer_git(ctx, name, error))?;
    let project = ProjectRepo::of_project(ctx, &old.project)?;
    let desk_context = DeskContext::survey(ctx, &project, Some(&old.target), &old.scope)?;
    let slug = rename.unwrap_or(old.slug.clone());
    let former = former(ctx, &project, &old, desk)?;
    let is_open = ctx.state().board.task_named(&old.project, &slug).is_some();
    let name_is_free = if is_open {
        Err(Code::NameTaken.because(format!("an open task is named {slug} already")))
    } else if desk_context.tip(&desk_context.branch_for(&slug)?) == Some(&former.tip) {
        // The desk's own branch was kept, and is used again.
        desk_context.check_folder_free(ctx, &slug)
    } else {
        desk_context.check_free(ctx, &slug)
    };
    name_is_free.map_err(|error| {
        error.hint(format!("bring it back under another name: lanelog restore {name} --name NEW"))
    })?;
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
    let base = Base { commit: former.desk.base.clone(), from_target: false };
    let spawn = Spawn {
        opened,
        scope: old.scope.clone(),
        command: old.work().command,
        gate: old.own_gate,
        feedback: old.work().feedback.clone(),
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
    open::build(ctx, &desk_context, &spec)?;
    // The saved ref stays if it holds an unfinished merge or rebase, which is not put back.
    if let Some(saved) = &former.desk.saved
        && saved.pending.is_empty()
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

/// Finds the desk to restore. Of several of one name, that is the latest that is still saved, or else the latest.
fn find(ctx: &Context, name: &str) -> Result<(Task, Desk)> {
    let named = resolve::task(ctx, name)?;
    let history = ctx.history()?;
    let refs = ProjectRepo::of_project(ctx, &named.project)?.repo.saved_refs()?;
    let mut desks = Vec::new();
    for namesake in history.tasks_named(&named.slug)? {
        // A slug means any task of that name, and a desk id only its own.
        if namesake.project == named.project
            && let Some(task) = history.task(&namesake.task)?
            && (name.ends_with(task.slug.as_str()) || task.id == named.id)
            && let Some(desk) = task.work().former_desk.clone()
        {
            desks.push((task, desk));
        }
    }
    let is_saved =
        |desk: &Desk| desk.saved.as_ref().is_some_and(|saved| refs.contains(&saved.reference));
    let found = desks.into_iter().min_by_key(|(_, desk)| !is_saved(desk));
    found.filter(|(_, desk)| is_saved(desk) || desk.saved.is_none()).ok_or_else(|| {
        let why = if named.desk().is_some() {
            "is open, so there is no desk to bring back"
        } else {
            "has no saved desk"
        };
        Code::NotFound
            .because(format!("{} {why}", named.slug))
            .hint("`lanelog restore` lists the desks that are saved")
    })
}

fn former(ctx: &Context, project: &ProjectRepo, old: &Task, desk: Desk) -> Result<Former> {
    // A desk that was undone has its first commit as its tip, whatever was committed there since.
    let head = desk
        .saved
        .as_ref()
        .filter(|saved| saved.on.as_ref() == Some(&desk.branch))
        .map(|saved| &saved.head);
    let tip = head.or(desk.tip.as_ref()).unwrap_or(&desk.base).clone();
    if !project.repo.has(&tip)? {
        let error = Code::NotFound.because(format!(
            "git no longer has the commit {} of {}",
            tip.short(),
            old.slug
        ));
        return Err(error.hint(format!(
            "its work had landed; see `git log {}`",
            quote(&old.target.to_string())
        )));
    }
    Ok(Former { desk, tip, ignored: ctx.home().task(&old.id).join("ignored") })
}
