//! Adds tasks to the land queue, and takes them out.

use std::path::Path;

use crate::commands::tasks::{self, TaskRef};
use crate::commands::{landings, plans};
use crate::effects::history::by_hand;
use crate::effects::land::branch::{linked_place, missing, tip_of};
use crate::effects::land::conflict;
use crate::effects::trust::authorship;
use crate::effects::{desk, registration};
use crate::error::{Code, Result};
use crate::events::{Entry, Requirements, SessionId, Slug, TaskId, TaskOpened, Text};
use crate::platform::git::{Branch, Checkout, Commit, Located, Merged, Oid, RepoPath};
use crate::projections::Task;
use crate::recovery;
use crate::runtime::project::{self, ProjectRepo};
use crate::runtime::{Context, Progress, resolve};

/// Enqueues the open task `name`, or else the branch of a linked worktree under that name.
pub fn enqueue(
    ctx: &mut Context,
    name: &str,
    worktree: Option<&Path>,
    session: Option<&SessionId>,
) -> Result<TaskId> {
    recovery::all(ctx)?;
    if worktree.is_none()
        && let Some(task) = task_to_enqueue(ctx, name)?
    {
        let project = ProjectRepo::of_project(ctx, &task.project)?;
        enqueue_task(ctx, &project, &task, session)?;
        return Ok(task.id);
    }
    let dir = ctx.caller.cwd.join(worktree.unwrap_or(Path::new(".")));
    enqueue_worktree(ctx, name, &dir, session)
}

/// Returns the open task `name`, or `None` if the worktree that the command was run in is meant.
fn task_to_enqueue(ctx: &Context, name: &str) -> Result<Option<Task>> {
    match resolve::open_task(ctx, name) {
        Ok(task) => {
            resolve::require_in_this_project(ctx, &task, name)?;
            // Notes that were started in the main checkout have no worktree, and take the current one.
            let takes_this_worktree = task.is_only_notes()
                && in_linked_worktree(ctx)
                && linked_place(ctx, &task).is_none();
            Ok(if takes_this_worktree { None } else { Some(task) })
        }
        Err(error) if error.code != Code::NotFound => Err(error),
        Err(_) if in_linked_worktree(ctx) => Ok(None),
        Err(error) => Err(error.hint(format!(
            "to land a branch of your own: lanelog land enqueue {name} --worktree DIR"
        ))),
    }
}

fn in_linked_worktree(ctx: &Context) -> bool {
    ctx.located().is_ok_and(|located| located.linked().is_some())
}

/// Enqueues the commit that the task's branch is at.
pub fn enqueue_task(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    session: Option<&SessionId>,
) -> Result<()> {
    tasks::check_free(ctx.state(), &task.id, &ctx.me)?;
    conflict::squash_resolution(ctx, project, task)?;
    if task.plan().is_some() {
        return Err(plans::not_a_task(task));
    }
    if let Some(place) = linked_place(ctx, task) {
        enqueue_worktree(ctx, task.slug.as_str(), &place.path, session)?;
        return Ok(());
    }
    if task.is_only_notes() {
        let error =
            Code::NotLinked.because(format!("{} has no linked worktree to land from", task.slug));
        return Err(error.hint(format!("lanelog land enqueue {} --worktree DIR", task.slug)));
    }
    if task.checkout().is_none() {
        // This call fails, with the reason that the task has no worktree.
        desk::worktree_of(task)?;
    }
    if task.work().comments.blocking().next().is_some() {
        ctx.warn(format!("{0} has open comments; `lanelog review {0}` shows them", task.slug));
    }
    let commit = tip_of(project, task)?;
    if let Some(worktree) = task.checkout() {
        warn_of_uncommitted(ctx, &worktree)?;
    }
    enqueue_commit(ctx, project, task, &commit, session)
}

/// Enqueues one commit of the task's own branch.
pub fn enqueue_commit(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    commit: &Oid,
    session: Option<&SessionId>,
) -> Result<()> {
    let Some((worktree, branch)) = task.checkout().zip(task.branch()) else {
        return Err(Code::NothingToLand.because(format!("{} has no branch", task.slug)));
    };
    commits_to_land(project, branch, commit, &task.target)?;
    let mut entry = Entry {
        task: task.id.clone(),
        project: task.project.clone(),
        worktree,
        branch: branch.clone(),
        commit: commit.clone(),
        session: session.cloned(),
        requires: requirements(project),
    };
    let which = by_hand::require_hooks(ctx, project, TaskRef::Open(task.id.clone()), &mut entry)?;
    ctx.record(|state, me| landings::enqueue(state, which, entry, me))?;
    authorship::record(ctx, &task.id)
}

/// Returns what the project requires of every entry. The handler adds what the task requires.
fn requirements(project: &ProjectRepo) -> Requirements {
    let land = &project.settings.land;
    Requirements { gate: land.gate.is_some(), ci: !land.ci.is_empty(), ..Requirements::default() }
}

/// Enqueues the branch of a worktree that the user made. A task is opened for it, unless one has the
/// name.
fn enqueue_worktree(
    ctx: &mut Context,
    name: &str,
    dir: &Path,
    session: Option<&SessionId>,
) -> Result<TaskId> {
    let slug: Slug = name
        .parse()
        .map_err(|why: String| Code::Usage.because(why).hint("choose a name such as fix-price"))?;
    let located = Located::from_dir(dir)?;
    let worktree = located.linked().cloned().ok_or_else(|| {
        Code::NotLinked
            .because(format!("{} is not a linked worktree", dir.display()))
            .hint("pass one that `git worktree add` made")
    })?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    let branch = worktree.require_branch()?;
    let known = project::known(ctx, &project.repo)
        .and_then(|project_id| ctx.state().board.task_named(&project_id, &slug))
        .cloned();
    let target = match &known {
        Some(task) => {
            conflict::squash_resolution(ctx, &project, task)?;
            task.target.clone()
        }
        None => project.target(ctx)?,
    };
    let commit = project.repo.tip(&branch)?.ok_or_else(|| missing(&branch))?;
    let commits = commits_to_land(&project, &branch, &commit, &target)?;
    warn_of_uncommitted(ctx, &worktree)?;
    let project_id = registration::register(ctx, &project)?;
    let id = known.as_ref().map_or_else(TaskId::random, |task| task.id.clone());
    let which = match known {
        Some(_) => TaskRef::Open(id.clone()),
        None => {
            let goal = Text::headline(commits.first().map_or("", |commit| &commit.subject));
            TaskRef::New(TaskOpened {
                task: id.clone(),
                project: project_id.clone(),
                slug,
                goal,
                brief: None,
                target,
            })
        }
    };
    let mut entry = Entry {
        task: id.clone(),
        project: project_id,
        worktree,
        branch,
        commit,
        session: session.cloned(),
        requires: requirements(&project),
    };
    let which = by_hand::require_hooks(ctx, &project, which, &mut entry)?;
    ctx.record(|state, me| landings::enqueue(state, which, entry, me))?;
    authorship::record(ctx, &id)?;
    Ok(id)
}

/// Returns the commits that landing `commit` would bring, and refuses if there are none.
fn commits_to_land(
    project: &ProjectRepo,
    branch: &Branch,
    commit: &Oid,
    target: &Branch,
) -> Result<Vec<Commit>> {
    let onto = project.repo.tip(target)?.ok_or_else(|| missing(target))?;
    let commits = project.repo.commits(&onto, commit)?;
    if commits.is_empty() {
        let error =
            Code::NothingToLand.because(format!("{branch} has no commit that {target} lacks"));
        return Err(error.hint("only commits land, so commit the work first"));
    }
    Ok(commits)
}

fn warn_of_uncommitted(ctx: &Context, worktree: &Checkout) -> Result<()> {
    let left_out = if worktree.exists() { worktree.uncommitted()? } else { Vec::new() };
    if !left_out.is_empty() {
        ctx.tell(Progress::Warning(format!(
            "only commits land, and these are not committed: {}",
            RepoPath::sample(&left_out)
        )));
    }
    Ok(())
}

/// Takes the task out of the land queue.
pub fn dequeue(ctx: &mut Context, name: &str) -> Result<TaskId> {
    recovery::all(ctx)?;
    let id = resolve::own_open_task(ctx, name)?.id;
    ctx.record(|state, me| landings::dequeue(state, &id, me))?;
    Ok(id)
}

/// Whether the task's branch holds work that the target lacks, as it does after an earlier commit landed.
pub fn has_unlanded(ctx: &Context, task: &Task) -> Result<bool> {
    let project = ProjectRepo::as_recorded(ctx, &task.project)?.for_task(task);
    let Some(branch) = task.branch() else { return Ok(false) };
    let tips = project.repo.tip(branch)?.zip(project.tip_of_target(&task.target)?);
    let Some((tip, target)) = tips else { return Ok(false) };
    Ok(project.repo.merged(&tip, &target)? == Merged::No)
}
