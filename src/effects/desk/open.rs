//! Makes a desk. All or nothing: if a step fails, or this process dies, those before it are undone.

use std::path::Path;

use super::aside::{Origin, Remakeable, SetAside};
use super::former::Former;
use super::place::{self, DeskContext};
use super::remove::{self, Removed};
use super::spec::{Base, DeskSpec, Purpose};
use super::unsaved_work::UnsavedWork;
use super::{database, deps, provision};
use crate::commands::desks::{self, Request};
use crate::commands::{Decision, admission};
use crate::effects::toolchain::neighbours::Neighbours;
use crate::effects::toolchain::survey::Survey;
use crate::effects::trust::authorship;
use crate::error::{Code, Result};
use crate::events::{Access, DeskPlan, TaskId};
use crate::platform::git::{Checkout, Oid, RepoPath, WorktreeSpec};
use crate::platform::process::Process;
use crate::platform::{files, ports};
use crate::policy::desk;
use crate::projections::{Job, State, Task};
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// Makes a desk for the task that this process drives.
pub fn open(ctx: &mut Context, project: &ProjectRepo, task: &Task, base: &Base) -> Result<()> {
    let desk_context = DeskContext::survey(ctx, project, Some(&task.target), &task.scope)?;
    desk_context.check_free(ctx, &task.slug)?;
    let spec = DeskSpec {
        task: &task.id,
        slug: &task.slug,
        text: task.goal.as_str(),
        base,
        purpose: Purpose::Worker,
        capped: true,
    };
    reserve(ctx, &desk_context, &spec, |state, request, me| {
        desks::request(state, &task.id, request, me)
    })?;
    build(ctx, &desk_context, &spec)
}

/// Takes the desk's id, folder and ports by running `handler`. A refusal leaves nothing behind.
pub fn reserve(
    ctx: &mut Context,
    desk_context: &DeskContext,
    spec: &DeskSpec,
    handler: impl Fn(&State, Request, &Process) -> Decision,
) -> Result<()> {
    let project = desk_context.project;
    let settings = &desk_context.policy.desks;
    let neighbours =
        Neighbours::of(project, &Survey::of(ctx, project, &spec.base.commit)?, Vec::new());
    if neighbours.room_in(&project.root) == project.root && neighbours.has(spec.slug.as_str()) {
        let error =
            format!("the project uses ../{}, which a desk of that name would hide", spec.slug);
        return Err(Code::NameTaken.because(error).hint("choose another name with --name"));
    }
    let request = |ctx: &Context, root: &Path| -> Result<Request> {
        let is_free = |port| !ctx.state().custody.ports.contains_key(&port) && ports::is_free(port);
        let plan = DeskPlan {
            worktree: neighbours.room_in(root).join(spec.slug.as_str()),
            branch: desk_context.branch_for(spec.slug)?,
            base: spec.base.commit.clone(),
            from_target: spec.base.from_target,
            ports: desk::ports::choose(settings, is_free)?,
            restores: spec.purpose.former().map(Former::restored),
        };
        Ok(Request { plan, cap: settings.max_agents.filter(|_| spec.capped) })
    };
    // The handler is tried first without recording, so that a refusal does not make the folder.
    let usual_root = place::roots(ctx, project, settings).swap_remove(0);
    handler(ctx.state(), request(ctx, &usual_root)?, &ctx.me)?;
    let root = place::make_root(ctx, project, settings)?;
    loop {
        let reserved = request(ctx, &root)
            .and_then(|request| ctx.record(|state, me| handler(state, request, me)));
        match reserved {
            Ok(()) => return Ok(()),
            // Another desk took a port between the probe and the record.
            Err(error) if error.code == Code::PortTaken => {}
            Err(error) => {
                place::tidy_root(project);
                return Err(error);
            }
        }
    }
}

/// Makes the desk that has been reserved, or undoes what there is of it.
pub fn build(ctx: &mut Context, desk_context: &DeskContext, spec: &DeskSpec) -> Result<()> {
    ctx.tell(Progress::Stage("making a desk".to_owned()));
    let Err(error) = make(ctx, desk_context, spec) else { return Ok(()) };
    let me = ctx.me.clone();
    Err(match undo(ctx, spec.task, &me) {
        Ok(()) => error.context("no desk was made"),
        Err(also) => error
            .context(format!(
                "no desk was made, and what there is of it could not be removed ({also})"
            ))
            .hint("mend that, then run `lanelog repair`"),
    })
}

fn make(ctx: &mut Context, desk_context: &DeskContext, spec: &DeskSpec) -> Result<()> {
    let project = desk_context.project;
    let task = ctx.task(spec.task)?;
    let desk = task.require_desk()?;
    let start = desk.tip.as_ref().unwrap_or(&desk.base);
    if !desk.restored || desk_context.tip(&desk.branch) != Some(start) {
        project.repo.move_branch(&desk.branch, None, start, "open a desk")?;
    }
    let filling = WorktreeSpec {
        commit: start,
        branch: Some(&desk.branch),
        skip_lfs: project.settings.wt.skip_lfs,
    };
    let worktree = project.repo.add_worktree(&desk.worktree, filling)?;
    authorship::record(ctx, spec.task)?;
    let task = ctx.task(spec.task)?;
    if task.took_over_worker_code {
        worktree.note_worker()?;
    }
    let renamed = database::context_with_own_name(ctx, desk_context, &task, spec)?;
    let provided =
        provision::provision(ctx, renamed.as_ref().unwrap_or(desk_context), &task, &worktree, spec);
    let search = provided.is_err() || project.settings.wt.setup_command.is_some();
    let recorded = deps::record_pristine(project, &worktree, search);
    let provisions = provided?;
    recorded?;
    let lent = match spec.purpose.former() {
        Some(former) => former.lend_files(ctx, desk, &worktree, &provisions)?,
        None => None,
    };
    let what =
        format!("desk {} on {}, from {}", desk.worktree.display(), desk.branch, desk.base.short());
    ctx.tell(Progress::Step { ok: true, what });
    let made = Some((worktree.git_dir, ctx.home().store(&to_json(&provisions))?));
    ctx.record(|state, me| desks::finish_opening(state, spec.task, me, made))?;
    if let Some(lent) = lent {
        lent.finish(ctx);
    }
    Ok(())
}

/// Takes back what `opener` has made of a desk. Whatever someone has done there meanwhile is saved.
pub(super) fn undo(ctx: &mut Context, id: &TaskId, opener: &Process) -> Result<()> {
    let task = ctx.task(id)?;
    let project = ProjectRepo::of_task(ctx, &task)?;
    let desk = task.require_desk()?;
    let listed = project
        .repo
        .linked()
        .into_iter()
        .map(|linked| linked.checkout)
        .find(|it| it.path == desk.worktree);
    let filled = listed.clone().filter(|worktree| worktree.git_dir.join("index").exists());
    let is_ours = |worktree: &Checkout| {
        worktree.is_marked(id.as_str())
            || worktree.branch().is_ok_and(|on| on.as_ref() == Some(&desk.branch))
    };
    if filled.as_ref().is_none_or(is_ours) {
        SetAside::take_back(ctx.home(), desk)?;
        if let Some(worktree) = filled.filter(Checkout::exists) {
            rescue(ctx, &project, &task, &worktree, opener)?;
        } else if let Some(worktree) = listed.filter(|it| it.exists() && *opener != ctx.me) {
            // The checkout never finished, but the folder has stood there since its maker died.
            let origin = Origin { desk: None, ..Origin::of_desk(&task, desk) };
            let aside = SetAside::take(ctx.home(), origin, &worktree, &Remakeable::default())?;
            warn_of(
                ctx,
                &task,
                &Removed { set_aside: aside.sweep_soon(ctx), ..Removed::default() },
            );
        }
        project.repo.discard_worktree(&desk.worktree)?;
    }
    place::tidy_root(&project);
    if let Some(why) =
        remove::delete_branch(ctx, &project, &task.target, &desk.branch, desk.tip.as_ref())?
    {
        ctx.warn(format!("the branch {} is kept: {why}", desk.branch));
    }
    ctx.record(|state, _| desks::finish_opening(state, id, opener, None))?;
    database::release_or_warn(ctx, desk.id);
    Ok(())
}

/// Keeps what someone has done at an unfinished desk, and removes its folder. Commits stay on their branch.
/// Edits go to the task's folder, so that a failed spawn leaves nothing in the repository.
fn rescue(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    worktree: &Checkout,
    opener: &Process,
) -> Result<()> {
    let desk = task.require_desk()?;
    let mut unsaved_work = UnsavedWork::of_desk(ctx, project, task, Some(worktree))?;
    let mut removed = Removed::default();
    // The reflog of a restored desk starts with commits that the former desk's ref still has.
    let has_own_reflog = !desk.restored && !unsaved_work.left_behind.is_empty();
    if unsaved_work.head != unsaved_work.tip || unsaved_work.unfinished.is_some() || has_own_reflog
    {
        let except = unsaved_work.outside_git(worktree)?;
        let worktree = Some(worktree);
        removed.saved =
            Some(remove::save(ctx, project, task, worktree, &unsaved_work, &except, opener)?);
    }
    let edits = std::mem::take(&mut unsaved_work.edits);
    let edits = [&unsaved_work.nested[..], &edits, &unsaved_work.env_files].concat();
    removed.remark = move_out(worktree, &edits, &ctx.home().task(&task.id).join("undone"))?;
    let mut origin = Origin::of_desk(task, desk);
    // `restore` knows an unfinished desk only by its saved ref.
    origin.desk.take_if(|_| removed.saved.is_none() || desk.restored);
    let remakeable = Remakeable::of(worktree, &unsaved_work, &[])?;
    removed.set_aside = SetAside::take(ctx.home(), origin, worktree, &remakeable)?.sweep_soon(ctx);
    warn_of(ctx, task, &removed);
    Ok(())
}

fn warn_of(ctx: &Context, task: &Task, removed: &Removed) {
    for note in removed.notes() {
        ctx.warn(format!("from the unfinished desk of {}: {note}", task.slug));
    }
}

/// Moves those of `paths` that exist to `folder`. Returns a note that says so, if any was moved.
fn move_out(worktree: &Checkout, paths: &[RepoPath], folder: &Path) -> Result<Option<String>> {
    let mut moved = Vec::new();
    for path in paths.iter().map(|path| RepoPath::from(path.as_path())) {
        if worktree.path.join(path.as_path()).symlink_metadata().is_ok() {
            files::relocate(&worktree.path.join(path.as_path()), &folder.join(path.as_path()))?;
            moved.push(path);
        }
    }
    Ok((!moved.is_empty())
        .then(|| format!("{} moved to {}", RepoPath::sample(&moved), folder.display())))
}

/// Moves a desk that nobody has worked at yet to the tip of its target. A job that waited for a lane, or
/// for its turn in a plan, should start from what has landed meanwhile.
pub fn catch_up(ctx: &mut Context, job: &Job) -> Result<()> {
    let own = job.queued.task.as_ref().and_then(|task| ctx.state().board.tasks.get(task));
    let planned =
        own.filter(|task| task.work().member_of.is_some() && job.queued.access == Access::Write);
    let Some(task) = admission::claimant(ctx.state(), job.id()).or(planned).cloned() else {
        return Ok(());
    };
    let Some(desk) = task.desk().filter(|desk| desk.from_target && task.driver.is_some()) else {
        return Ok(());
    };
    let worktree = &job.queued.worktree;
    let project = ProjectRepo::of_task(ctx, &task)?;
    let Some(tip) = project.tip_of_target(&task.target)? else { return Ok(()) };
    let can_move = tip != desk.base
        && worktree.is_clean_at(&desk.base)?
        && worktree.branch()?.as_ref() == Some(&desk.branch);
    if !can_move {
        return Ok(());
    }
    if move_to(&project, &task, worktree, &desk.base, &tip)? {
        ctx.record(|state, _| desks::advanced(state, job.id(), tip))?;
        deps::update(ctx, &task)?;
    }
    Ok(())
}

/// Moves a clean worktree together with its submodules, and returns whether it did. A submodule that
/// was left behind would be committed as a step back, so in that case nothing moves.
pub fn move_to(
    project: &ProjectRepo,
    task: &Task,
    worktree: &Checkout,
    from: &Oid,
    to: &Oid,
) -> Result<bool> {
    if !project.repo.move_checkout(worktree, from, to)? {
        return Ok(false);
    }
    if !worktree.has_submodules() {
        return Ok(true);
    }
    let donor = project.working_copy(&task.target)?;
    worktree.fill_submodules(donor.as_deref())?;
    if worktree.modified()?.is_empty() {
        return Ok(true);
    }
    project.repo.move_checkout(worktree, to, from)?;
    worktree.fill_submodules(donor.as_deref())?;
    Ok(false)
}
