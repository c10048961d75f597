//! `land run`: the head of the queue, or batch after batch until it is empty.

use std::num::NonZeroUsize;

use super::queue::enqueue_task;
use super::unlock;
use crate::commands::{integrators, jobs, lanes, tasks};
use crate::effects::desk::{self, Unsaved};
use crate::effects::{contents, gate};
use crate::error::{Code, Result};
use crate::events::{ProjectId, SessionId, TaskId, TaskOptions, Text};
use crate::platform::git::Checkout;
use crate::platform::signals;
use crate::policy::config::Archive;
use crate::projections::Task;
use crate::recovery;
use crate::runtime::project::{self, ProjectRepo};
use crate::runtime::{Context, Progress, resolve};
use crate::workflows::driver;
use crate::workflows::integrator::{LandResult, Landed, integrate};
use crate::workflows::wt::{self, Prune};

/// A person's word that these paths may land, although they are out of lane, held or left out.
pub struct Permit {
    pub paths: Vec<String>,
    pub reason: Text,
}

pub struct Drain {
    /// It must be the head, or the queue empty.
    pub name: Option<String>,
    pub all: bool,
    pub batch: Option<NonZeroUsize>,
    pub permit: Option<Permit>,
    /// A reason to clear a dead integrator, for the record.
    pub broken: Option<Text>,
    /// Whether an entry that bounces goes back to a worker.
    pub fix: bool,
    pub session: Option<SessionId>,
}

impl Drain {
    pub(super) fn largest_batch(&self) -> Option<NonZeroUsize> {
        if self.all { self.batch } else { Some(NonZeroUsize::MIN) }
    }

    /// The project that it is for, and the named task if that has yet to be enqueued.
    pub(super) fn aim(&self, ctx: &Context) -> Result<Option<(ProjectId, Option<Task>)>> {
        let Some(task) =
            self.name.as_ref().map(|name| resolve::open_task(ctx, name)).transpose()?
        else {
            return Ok(project::current(ctx)?.map(|project| (project, None)));
        };
        let head = ctx.state().queues.entries_of(&task.project).next();
        match head.map(|head| ctx.task(&head.task)).transpose()? {
            Some(head) if head.id != task.id => Err(Code::NotNext
                .because(format!("{} is ahead of {} in the land queue", head.slug, task.slug))
                .hint(format!("land it with `lanelog land run`, or take it out with `lanelog land dequeue {}`", head.slug))),
            head => Ok(Some((task.project.clone(), head.is_none().then_some(task)))),
        }
    }
}

pub fn drain(ctx: &mut Context, drain: &Drain) -> Result<Vec<LandResult>> {
    if let Some((project_id, _)) = drain.aim(ctx)?.filter(|_| drain.broken.is_some()) {
        unlock::break_lock(ctx, &project_id, drain.broken.clone())?;
    }
    recovery::all(ctx)?;
    let Some((project_id, unqueued)) = drain.aim(ctx)? else { return Ok(Vec::new()) };
    let project = ProjectRepo::of_project(ctx, &project_id)?;
    let mut to_enqueue = unqueued;
    if let Some(permit) = &drain.permit {
        let head =
            ctx.state().queues.entries_of(&project_id).next().map(|entry| ctx.task(&entry.task));
        if let Some(task) = to_enqueue.clone().or(head.transpose()?)
            && commit_permitted(ctx, &task, permit)?
        {
            to_enqueue = Some(task);
        }
    }
    to_enqueue
        .iter()
        .try_for_each(|task| enqueue_task(ctx, &project, task, drain.session.as_ref()))?;
    let head = ctx.state().queues.entries_of(&project_id).next().map(|entry| entry.task.clone());
    if let Some((id, Permit { paths, reason })) = head.as_ref().zip(drain.permit.as_ref()) {
        ctx.record(|state, me| lanes::permit(state, id, paths.clone(), reason.clone(), me))?;
    }
    let mut fates: Vec<LandResult> = Vec::new();
    while ctx.state().queues.entries_of(&project_id).next().is_some() && !signals::interrupted() {
        ctx.reload_config()?;
        let project = ProjectRepo::of_project(ctx, &project_id)?;
        check_ready(ctx, &project, &project_id, drain)?;
        let batch = match integrate(ctx, &project_id, drain.largest_batch(), drain.session.as_ref())
        {
            // A `go --land` has taken over what is left.
            Err(error)
                if !fates.is_empty()
                    && matches!(
                        error.code,
                        Code::IntegratorBusy | Code::TaskBusy | Code::Outdated
                    ) =>
            {
                break;
            }
            other => other?,
        };
        batch.iter().for_each(|fate| follow_up(ctx, &project, fate, drain.fix));
        let is_stuck = batch
            .iter()
            .any(|fate| matches!(fate.landed, Landed::Blocked(_) | Landed::TargetRed(_)));
        fates.extend(batch);
        if is_stuck || !drain.all {
            break;
        }
    }
    Ok(fates)
}

/// Adds to the task's branch whatever was left out of its commits, and is now permitted.
fn commit_permitted(ctx: &Context, task: &Task, permit: &Permit) -> Result<bool> {
    let Some((worktree, branch)) = task.checkout().filter(Checkout::exists).zip(task.branch())
    else {
        return Ok(false);
    };
    tasks::check_free(ctx.state(), &task.id, &ctx.me)?;
    jobs::may_write(ctx.state(), &worktree.path, &ctx.me)?;
    if worktree.branch()?.as_ref() != Some(branch) {
        return Ok(false);
    }
    let subject = Text::headline(&format!("Add {}", permit.paths.join(", ")));
    let message = format!("{subject}\n\n{}\n\nLanelog-Task: {}\n", permit.reason, task.slug);
    contents::commit_permitted(&worktree, branch, &message, &permit.paths)
}

fn check_ready(
    ctx: &Context,
    project: &ProjectRepo,
    project_id: &ProjectId,
    drain: &Drain,
) -> Result<()> {
    let batch = integrators::batch(
        ctx.state(),
        project_id,
        project.settings.land.largest_batch(drain.largest_batch()),
    );
    batch.first().map_or(Ok(()), |head| {
        gate::check_ready(ctx, project, gate::own_gate(ctx, head)?.as_ref())
    })?;
    for entry in batch.iter().filter_map(|task| ctx.state().queues.entry(&task.id)) {
        if project.repo.tip(&entry.branch)?.is_some_and(|tip| tip != entry.commit) {
            ctx.warn(format!(
                "{} has moved since it was enqueued at {}; only that commit lands",
                entry.branch,
                entry.commit.short()
            ));
        }
    }
    Ok(())
}

/// Its fate is on record, so whatever fails here is only a warning. A driver sees to its own task.
fn follow_up(
    ctx: &mut Context,
    project: &ProjectRepo,
    LandResult { task: id, landed }: &LandResult,
    fix: bool,
) {
    let done = ctx.task(id).and_then(|task| match landed {
        _ if task.driver.is_some() || task.worktree().is_none() => Ok(()),
        Landed::Yes if project.settings.land.archive_worktree == Archive::Apply => {
            archive(ctx, project, &task)
        }
        Landed::Bounced(cause, _) if fix && cause.outcome().is_fixable() => {
            send_back(ctx, id, task)
        }
        _ => {
            desk::deps::update_or_warn(ctx, &task);
            Ok(())
        }
    });
    done.err().into_iter().for_each(|error| ctx.warn(error.to_string()));
}

fn send_back(ctx: &mut Context, id: &TaskId, task: Task) -> Result<()> {
    task.require_desk()?;
    let order = task.options.unwrap_or(TaskOptions { failover: true, ..TaskOptions::default() });
    driver::take_up(
        ctx,
        id,
        TaskOptions { land: true, pr: false, no_worker: false, fix: order.fix.max(1), ..order },
    )?;
    driver::detach(ctx, id)
}

/// Nothing is removed that `cleanup` or `wt prune` would refuse to.
fn archive(ctx: &mut Context, project: &ProjectRepo, task: &Task) -> Result<()> {
    let Some(worktree) = task.worktree() else { return Ok(()) };
    if task.desk().is_some() {
        let notes = desk::clear(ctx, project, &task.id, Unsaved::SaveEnv)?.notes();
        notes.into_iter().for_each(|what| ctx.tell(Progress::Step { ok: true, what }));
        return Ok(());
    }
    let mut project = project.clone();
    project.settings.wt.merged_min_age_s = 0.0;
    let prune = Prune {
        apply: true,
        include_empty: false,
        merged_only: true,
        build_output: false,
        only: vec![worktree.to_owned()],
    };
    for outcome in
        wt::prune(ctx, &project, &prune)?.into_iter().filter(|it| it.action != wt::Action::Removed)
    {
        ctx.warn(format!("{} is kept: {}", worktree.display(), outcome.notes.join("; ")));
    }
    Ok(())
}
