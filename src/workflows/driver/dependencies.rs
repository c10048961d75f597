//! What a plan's task is told of the tasks that it depends on.

use crate::effects::diff::Span;
use crate::effects::job::OtherWork;
use crate::effects::usage::dispatch::Dispatch;
use crate::error::Result;
use crate::events::ProjectId;
use crate::policy::plan::dependency::{Dependency, Place};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// Returns what the job is told, and the work in other projects that it may read. It is told nothing of a project
/// that its engine may not see, and it cannot go on with an engine that may not see what it has been told.
pub(super) fn gather(
    ctx: &Context,
    task: &Task,
    dispatch: &mut Dispatch,
) -> Result<(Vec<Dependency>, Vec<OtherWork>)> {
    let mut told = Vec::new();
    let mut readable = Vec::new();
    for id in &task.work().after {
        let other = ctx.task(id)?;
        if !admit(ctx, std::slice::from_ref(&other.project), dispatch)? {
            told.push(Dependency::Hidden);
            continue;
        }
        let mut place = Place::Here;
        if other.project != task.project {
            let Span { base, tip, .. } = Span::of(ctx, &other)?;
            let work =
                OtherWork { project: other.project.clone(), task: other.slug.clone(), base, tip };
            place = Place::Elsewhere {
                project: ctx.project(&other.project)?.name(),
                files: work.folder(ctx, &task.id),
                diff: work.diff_file(ctx, &task.id),
            };
            readable.push(work);
        }
        let summary = report_of(ctx, &other, dispatch)?;
        told.push(Dependency::Shown { task: other.slug, goal: other.goal, summary, place });
    }
    Ok((told, readable))
}

/// Returns the last report of the task's worker, unless that may quote a project that the job's engine may not see.
pub(super) fn report_of(
    ctx: &Context,
    task: &Task,
    dispatch: &mut Dispatch,
) -> Result<Option<String>> {
    let Some(summary) = &task.work().dialogue.summary else { return Ok(None) };
    Ok(admit(ctx, &task.work().upstream, dispatch)?.then(|| summary.to_string()))
}

/// Returns whether the job's engine may see all of these projects. If it may, keeps the job to engines that may.
pub(super) fn admit(
    ctx: &Context,
    projects: &[ProjectId],
    dispatch: &mut Dispatch,
) -> Result<bool> {
    let mut order = dispatch.order.clone();
    for project in projects {
        if let Some(pinned) = ProjectRepo::as_recorded(ctx, project)?.settings.engines {
            if !pinned.contains(&dispatch.engine) {
                return Ok(false);
            }
            order.retain(|engine| pinned.contains(engine));
        }
    }
    dispatch.order = order;
    Ok(true)
}
