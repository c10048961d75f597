//! Makes a task's desk, and clears it once nothing there can be lost.

use std::fs;
use std::path::{Path, PathBuf};

use super::project::Site;
use super::{Context, Progress, settle};
use crate::commands::desks::{self, Plan};
use crate::commands::{admission, tasks};
use crate::error::{Code, Error, IoContext, Result};
use crate::events::{Slug, TaskId, Text};
use crate::limits;
use crate::platform::files;
use crate::platform::git::{Branch, Checkout, Oid, Rebased, RepoPath};
use crate::platform::process::Process;
use crate::policy::argv::quote;
use crate::projections::{Desk, DeskStage, Job, Task};

pub fn branch_for(slug: &Slug) -> Result<Branch> {
    Branch::try_from(format!("lanelog/{slug}")).map_err(|why| Code::Usage.because(why))
}

/// The folders that could hold a project's desks, best first.
fn roots(ctx: &Context, site: &Site) -> Vec<PathBuf> {
    match &site.settings.wt.root {
        Some(root) => vec![site.root.join(ctx.caller.env.expand_tilde(root))],
        None => vec![
            format!("{}.desks", site.root.display()).into(),
            site.root.join(".lanelog/worktrees"),
        ],
    }
}

/// Makes the folder for a project's desks, and returns its real path.
pub(super) fn make_root(ctx: &Context, site: &Site) -> Result<PathBuf> {
    let _lock = site.repo.lock()?;
    let make = |root: &Path| {
        fs::create_dir_all(root).and_then(|()| fs::canonicalize(root)).cannot("create", root)
    };
    let mut roots = roots(ctx, site).into_iter();
    let first = make(&roots.next().unwrap_or_default());
    let root = roots.fold(first, |made, next| made.or_else(|_| make(&next)))?;
    if root.starts_with(&site.root) && root != site.root && !root.join(".gitignore").exists() {
        files::replace(&root.join(".gitignore"), b"*\n")?;
    }
    Ok(root)
}

/// Removes the default folder for desks if it is empty.
pub(super) fn tidy_root(site: &Site, worktree: &Path) {
    if let (None, Ok(_lock)) = (&site.settings.wt.root, site.repo.lock()) {
        let _ = fs::remove_dir(files::parent(worktree));
    }
}

/// Refuses a name whose branch or folder is there already, since those are not ours to take.
pub fn check_free(ctx: &Context, site: &Site, slug: &Slug) -> Result<()> {
    let taken = |what: String| {
        Err(Code::NameTaken
            .because(format!("{what} exists already"))
            .hint("choose another name with --name"))
    };
    let branch = branch_for(slug)?;
    let branches = site.repo.branches()?;
    if let Some(other) =
        branches.iter().find(|other| branch.full().starts_with(&format!("{}/", other.full())))
    {
        let error = Code::BadConfig
            .because(format!("git cannot make {branch} while there is a branch named {other}"));
        return Err(error.hint(format!("rename it: git branch -m {other} NEW-NAME")));
    }
    if branches.contains(&branch) {
        return taken(format!("the branch {branch}"));
    }
    let folder = roots(ctx, site)
        .into_iter()
        .map(|root| root.join(slug.as_str()))
        .find(|path| path.symlink_metadata().is_ok());
    folder.map_or(Ok(()), |folder| taken(folder.display().to_string()))
}

/// Where a desk starts.
pub struct Base {
    pub commit: Oid,
    pub from_target: bool,
}

/// All or nothing: if a step fails, those before it are undone.
pub fn open(
    ctx: &mut Context,
    site: &Site,
    task: &Task,
    Base { commit: base, from_target }: &Base,
) -> Result<()> {
    ctx.tell(Progress::Stage("making a desk".to_owned()));
    check_free(ctx, site, &task.slug)?;
    let worktree = make_root(ctx, site)?.join(task.slug.as_str());
    let plan = Plan {
        worktree,
        branch: branch_for(&task.slug)?,
        base: base.clone(),
        from_target: *from_target,
    };
    ctx.record(|state, me| desks::request(state, &task.id, plan.clone(), me))?;
    let branched = site.repo.move_branch(&plan.branch, None, base, "open a desk");
    let made = branched.inspect_err(|_| tidy_root(site, &plan.worktree)).and_then(|()| {
        site.repo
            .add_worktree(&plan.worktree, base, Some(&plan.branch))
            .or_else(|error| undo(site, &plan).and(Err(error)))
    });
    let git_dir = made.as_ref().ok().map(|checkout| checkout.git_dir.clone());
    ctx.record(|state, me| desks::finish_opening(state, &task.id, me, git_dir))?;
    made?;
    let what =
        format!("desk {} on {}, from {}", plan.worktree.display(), plan.branch, base.short());
    ctx.tell(Progress::Step { ok: true, what });
    Ok(())
}

fn undo(site: &Site, plan: &Plan) -> Result<()> {
    site.repo.discard_worktree(&plan.worktree)?;
    tidy_root(site, &plan.worktree);
    delete_branch_at(site, &plan.branch, Some(&plan.base))
}

/// Keeps a branch that has moved, or that someone has checked out.
fn delete_branch_at(site: &Site, branch: &Branch, tip: Option<&Oid>) -> Result<()> {
    match tip {
        Some(tip)
            if site.repo.tip(branch)?.as_ref() == Some(tip)
                && site.repo.holder_of(branch, &site.root)?.is_none() =>
        {
            site.repo.delete_branch(branch, tip)
        }
        _ => Ok(()),
    }
}

/// A job that waited for a lane should start from what the lane's last holder landed, so a desk
/// that nobody has worked at yet catches up with its target.
pub(super) fn catch_up(ctx: &mut Context, job: &Job) -> Result<()> {
    let Some(task) = admission::claimant(ctx.state(), job.id()).cloned() else { return Ok(()) };
    let (Some(desk), worktree) = (task.desk.filter(|desk| desk.from_target), &job.queued.worktree)
    else {
        return Ok(());
    };
    if let Some(tip) = worktree.resolve(&task.target.full())?.filter(|tip| *tip != desk.base)
        && worktree.holds_exactly(&desk.base)?
        && worktree.branch()? == Some(desk.branch)
        && worktree.move_to(&tip).is_ok()
    {
        return ctx.record(|state, _| desks::advanced(state, job.id(), tip));
    }
    Ok(())
}

/// The task's worktree, which must still be there.
pub fn worktree_of(task: &Task) -> Result<Checkout> {
    task.checkout().filter(Checkout::exists).ok_or_else(|| {
        if let Some(path) = task.worktree().filter(|path| path.exists()) {
            let error = Code::WorktreeMissing.because(format!("git no longer knows {} as a worktree", path.display()));
            return error.hint("run `git worktree repair` with that path in the repository, or move the folder aside");
        }
        let error = Code::WorktreeMissing.because(format!("the worktree of {} is gone", task.slug));
        match task.worktree().zip(task.branch()) {
            Some((path, branch)) => error.hint(format!(
                "bring it back: git worktree prune && git worktree add {} {}",
                quote(&path.to_string_lossy()),
                quote(&branch.to_string())
            )),
            None => error.hint(format!("lanelog go --name {}", task.slug)),
        }
    })
}

pub fn dirty(task: &Task, worktree: &Checkout, paths: &[RepoPath]) -> Error {
    let path = quote(&worktree.path.to_string_lossy());
    Code::WorktreeDirty
        .because(format!(
            "the desk of {} has uncommitted changes: {}",
            task.slug,
            RepoPath::sample(paths)
        ))
        .hint(format!("commit or discard them; `git -C {path} status` shows them"))
}

/// Removes the desk and its branch. Refuses if they hold anything that has not landed.
pub fn clear(ctx: &mut Context, site: &Site, task: &Task, desk: &Desk) -> Result<()> {
    ctx.tell(Progress::Stage("clearing the desk".to_owned()));
    let tip = site.repo.tip(&desk.branch)?;
    let mut heads = Vec::from_iter(tip.clone());
    if desk.worktree.exists() {
        let worktree = worktree_of(task)?;
        let changes = worktree.uncommitted()?;
        if !changes.is_empty() {
            return Err(dirty(task, &worktree, &changes));
        }
        heads.extend(worktree.head()?.filter(|head| Some(head) != tip.as_ref()));
    }
    heads.iter().try_for_each(|head| require_landed(site, task, desk, head))?;
    ctx.record(|state, me| desks::start_removal(state, &task.id, tip.clone(), me))?;
    let me = ctx.me.clone();
    remove(ctx, site, (&task.id, desk), tip.as_ref(), &me)
}

fn require_landed(site: &Site, task: &Task, desk: &Desk, head: &Oid) -> Result<()> {
    if let Some(target) = site.repo.tip(&task.target)?
        && (site.repo.contains(&target, head)?
            || matches!(site.repo.rebase(head, &target)?, Rebased::Onto(tip) if tip == target))
    {
        return Ok(());
    }
    let (slug, path) = (&task.slug, quote(&desk.worktree.to_string_lossy()));
    Err(Code::Unlanded.because(format!("{slug} has commits that are not on {}", task.target)).hint(format!(
        "land them: lanelog land run {slug}\nor drop them: git worktree remove {path} && git branch -D {} && lanelog cleanup {slug}",
        desk.branch
    )))
}

fn remove(
    ctx: &mut Context,
    site: &Site,
    (id, desk): (&TaskId, &Desk),
    tip: Option<&Oid>,
    remover: &Process,
) -> Result<()> {
    let removed =
        save_ignored_files(ctx, id, desk).and_then(|()| site.repo.remove_worktree(&desk.worktree));
    if removed.is_ok() {
        tidy_root(site, &desk.worktree);
        if let Err(error) = delete_branch_at(site, &desk.branch, tip) {
            ctx.tell(Progress::Warning(format!("the branch {} is kept: {error}", desk.branch)));
        }
    }
    let obstacle = removed.as_ref().err().map(|error| Text::new(&error.message));
    ctx.record(|state, _| desks::finish_removal(state, id, remover, obstacle))?;
    removed
}

/// Git would delete an ignored `.env` without a word. What is large is taken for build output.
fn save_ignored_files(ctx: &Context, id: &TaskId, desk: &Desk) -> Result<()> {
    let Some(worktree) = desk.checkout().filter(Checkout::exists) else { return Ok(()) };
    let folder = ctx.home().task(id).join("ignored");
    for ignored in worktree.ignored()? {
        let path = ignored.as_path();
        let what = match files::copy_if_small(
            &worktree.path.join(path),
            &folder.join(path),
            limits::SAVED_BYTES,
        )? {
            true => format!("ignored {ignored} saved in {}", folder.display()),
            false => format!("ignored {ignored} is over 2 MiB, and goes with the desk"),
        };
        ctx.tell(Progress::Step { ok: true, what });
    }
    Ok(())
}

/// Takes a task off the board, and clears its desk if it has one.
pub fn clean_up(ctx: &mut Context, id: &TaskId) -> Result<()> {
    settle::all(ctx)?;
    let task = ctx.task(id)?;
    if let Some(desk) = &task.desk {
        clear(ctx, &Site::of_project(ctx, &task.project)?, &task, desk)?;
    }
    ctx.record(|state, me| tasks::close(state, id, me))
}

/// Undoes an opening, or finishes a removal, that `dead` had begun.
pub(super) fn settle(ctx: &mut Context, task: &Task, dead: &Process) -> Result<()> {
    let Some(desk) = task.desk.as_ref().filter(|desk| desk.stage.process() == Some(dead)) else {
        return Ok(());
    };
    let site = Site::of_project(ctx, &task.project)?;
    if let DeskStage::Removing { tip, .. } = &desk.stage {
        // If git refuses, the desk is recorded as kept, and that is settled too.
        return remove(ctx, &site, (&task.id, desk), tip.as_ref(), dead).or_else(
            |error| match error.code {
                Code::Git => Ok(()),
                _ => Err(error),
            },
        );
    }
    undo(
        &site,
        &Plan {
            worktree: desk.worktree.clone(),
            branch: desk.branch.clone(),
            base: desk.base.clone(),
            from_target: desk.from_target,
        },
    )?;
    ctx.record(|state, _| desks::finish_opening(state, &task.id, dead, None))
}
