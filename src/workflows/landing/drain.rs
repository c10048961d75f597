//! `lanelog land run` lands the head of the queue, or with `--all`, batch after batch until it is
//! empty.

use std::num::NonZeroUsize;

use super::queue::enqueue_task;
use super::unlock;
use crate::commands::{integrators, jobs, lanes, tasks};
use crate::effects::desk::{self, Unsaved};
use crate::effects::land::waiting;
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
use crate::workflows::integrator::{BatchOptions, LandResult, Landed, integrate};
use crate::workflows::wt::{self, Prune};

/// A person's permission for these paths to land, although they are out of lane, held or left out.
pub struct Permit {
    pub paths: Vec<String>,
    pub reason: Text,
}

/// The options of `lanelog land run`.
pub struct LandOptions {
    /// The task to land. No entry may be ahead of it in the queue, but for postponed ones.
    pub name: Option<String>,
    pub all: bool,
    pub batch: Option<NonZeroUsize>,
    pub permit: Option<Permit>,
    /// The user's reason for breaking the lock of a dead integrator, which is recorded.
    pub broken: Option<Text>,
    /// Whether an entry that bounces goes back to a worker.
    pub fix: bool,
    pub session: Option<SessionId>,
}

/// The land queue that a `land run` is about.
pub(super) struct Selection {
    pub project_id: ProjectId,
    /// The task that the user named, if it has yet to be enqueued.
    pub unqueued: Option<Task>,
    /// The postponed entries to try again.
    pub retry: Vec<TaskId>,
}

impl Selection {
    fn head(&self, ctx: &Context) -> Option<TaskId> {
        let mut line = integrators::line(ctx.state(), &self.project_id, &self.retry);
        line.next().map(|entry| entry.task.clone())
    }

    pub fn batch<'a>(&self, ctx: &'a Context, largest: usize) -> Vec<&'a Task> {
        integrators::batch(ctx.state(), &self.project_id, largest, &self.retry)
    }
}

impl LandOptions {
    pub(super) fn largest_batch(&self) -> Option<NonZeroUsize> {
        if self.all { self.batch } else { Some(NonZeroUsize::MIN) }
    }

    /// Finds the queue to land from. Returns `None` in a repository that lanelog has no record of.
    pub(super) fn select(&self, ctx: &Context) -> Result<Option<Selection>> {
        let Some(name) = &self.name else {
            let Some(project_id) = project::current(ctx)? else { return Ok(None) };
            let retry = ctx.state().queues.passed_over(&project_id);
            return Ok(Some(Selection { project_id, unqueued: None, retry }));
        };
        let task = resolve::open_task(ctx, name)?;
        if ctx.state().queues.entry(&task.id).is_none() {
            resolve::require_in_this_project(ctx, &task, name)?;
        }
        let selection = Selection {
            project_id: task.project.clone(),
            unqueued: None,
            retry: vec![task.id.clone()],
        };
        let Some(head) = selection.head(ctx) else {
            return Ok(Some(Selection { unqueued: Some(task), ..selection }));
        };
        if head != task.id {
            let head = ctx.task(&head)?.slug;
            return Err(Code::NotNext
                .because(format!("{head} is ahead of {} in the land queue", task.slug))
                .hint(format!("land it with `lanelog land run`, or take it out with `lanelog land dequeue {head}`")));
        }
        Ok(Some(selection))
    }
}

/// Lands what `options` asks for, and returns the result of each entry that was tried.
pub fn drain(ctx: &mut Context, options: &LandOptions) -> Result<Vec<LandResult>> {
    // Recovery would free a dead integrator's lock too, but without recording the user's reason.
    if let Some(selection) = options.select(ctx)?
        && options.broken.is_some()
    {
        unlock::break_lock(ctx, &selection.project_id, options.broken.clone())?;
    }
    recovery::all(ctx)?;
    let Some(selection) = options.select(ctx)? else { return Ok(Vec::new()) };
    waiting::resume_integrator(ctx, &selection.project_id);
    prepare_head(ctx, &selection, options)?;
    land_batches(ctx, selection, options)
}

/// Enqueues the named task if it is not queued, and applies the user's permit to the head of the queue.
fn prepare_head(ctx: &mut Context, selection: &Selection, options: &LandOptions) -> Result<()> {
    let project_id = &selection.project_id;
    let project = ProjectRepo::of_project(ctx, project_id)?;
    let mut to_enqueue = selection.unqueued.clone();
    if let Some(permit) = &options.permit {
        let head = selection.head(ctx).map(|id| ctx.task(&id)).transpose()?;
        // An entry stands for one commit, so a task that gains a commit is enqueued again.
        if let Some(task) = to_enqueue.clone().or(head)
            && commit_permitted(ctx, &task, permit)?
        {
            to_enqueue = Some(task);
        }
    }
    if let Some(task) = &to_enqueue {
        enqueue_task(ctx, &project, task, options.session.as_ref())?;
    }
    if let Some(Permit { paths, reason }) = &options.permit
        && let Some(head) = selection.head(ctx)
    {
        ctx.record(|state, me| lanes::permit(state, &head, paths.clone(), reason.clone(), me))?;
    }
    Ok(())
}

fn land_batches(
    ctx: &mut Context,
    mut selection: Selection,
    options: &LandOptions,
) -> Result<Vec<LandResult>> {
    let project_id = &selection.project_id.clone();
    // These codes mean that another process, such as a `go --land`, has taken over the rest of the queue.
    let is_taken_over =
        |code| matches!(code, Code::IntegratorBusy | Code::TaskBusy | Code::Outdated);
    let mut results = Vec::new();
    while selection.head(ctx).is_some() && !signals::interrupted() {
        ctx.reload_config()?;
        let project = ProjectRepo::of_project(ctx, project_id)?;
        check_ready(ctx, &project, &selection, options)?;
        let wanted = BatchOptions {
            largest: options.largest_batch(),
            retry: &selection.retry,
            session: options.session.as_ref(),
        };
        let batch = match integrate(ctx, project_id, wanted) {
            Ok(batch) => batch,
            Err(error) if !results.is_empty() && is_taken_over(error.code) => break,
            Err(error) => return Err(error),
        };
        for result in &batch {
            // The result is recorded already, so a failure after it is only a warning.
            if let Err(error) = follow_up(ctx, &project, result, options.fix) {
                ctx.warn(error.to_string());
            }
        }
        selection.retry.retain(|id| batch.iter().all(|result| result.task != *id));
        results.extend(batch);
        if !options.all {
            break;
        }
    }
    Ok(results)
}

/// Commits the permitted files that were left out of the task's commits. Returns whether there were
/// any.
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

/// Refuses a gate that could never run, and warns of each branch that has moved since it was enqueued.
fn check_ready(
    ctx: &Context,
    project: &ProjectRepo,
    selection: &Selection,
    options: &LandOptions,
) -> Result<()> {
    let largest = project.settings.land.largest_batch(options.largest_batch());
    let batch = selection.batch(ctx, largest);
    if let Some(head) = batch.first() {
        gate::check_ready(ctx, project, gate::own_gate(ctx, head)?.as_ref())?;
    }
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

/// Attends to a task's desk after a landing was tried. A task that has a driver is left to that driver.
pub(super) fn follow_up(
    ctx: &mut Context,
    project: &ProjectRepo,
    result: &LandResult,
    fix: bool,
) -> Result<()> {
    let task = ctx.task(&result.task)?;
    if task.driver.is_some() || task.worktree().is_none() {
        return Ok(());
    }
    match &result.landed {
        Landed::Yes if project.settings.land.archive_worktree == Archive::Apply => {
            archive(ctx, project, &task)
        }
        Landed::Bounced(cause, _) if fix && cause.outcome().is_fixable() => send_back(ctx, task),
        _ => {
            desk::deps::update_or_warn(ctx, &task);
            Ok(())
        }
    }
}

/// Starts a driver in the background, which has a worker fix the task and then lands it.
fn send_back(ctx: &mut Context, task: Task) -> Result<()> {
    task.require_desk()?;
    let earlier =
        task.options.clone().unwrap_or(TaskOptions { failover: true, ..TaskOptions::default() });
    // The rounds that a dead driver used still count, so one more is allowed for.
    let fix = earlier.fix.max(task.work().fixes_used + 1);
    let options = TaskOptions { land: true, pr: false, no_worker: false, fix, ..earlier };
    driver::take_up(ctx, &task.id, options)?;
    driver::detach(ctx, &task.id)
}

/// Removes a landed task's worktree, unless `cleanup` or `wt prune` would refuse to.
fn archive(ctx: &mut Context, project: &ProjectRepo, task: &Task) -> Result<()> {
    let Some(worktree) = task.worktree() else { return Ok(()) };
    if task.desk().is_some() {
        let notes = desk::clear(ctx, project, &task.id, Unsaved::SaveEnv)?.notes();
        for what in notes {
            ctx.tell(Progress::Step { ok: true, what });
        }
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
    for outcome in wt::prune(ctx, &project, &prune)? {
        if outcome.action == wt::Action::Removed {
            for what in outcome.notes {
                ctx.tell(Progress::Step { ok: true, what });
            }
        } else {
            ctx.warn(format!("{} is kept: {}", worktree.display(), outcome.notes.join("; ")));
        }
    }
    Ok(())
}
