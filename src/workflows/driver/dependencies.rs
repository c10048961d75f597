//! What a plan's task is told of the tasks that it depends on.

use crate::effects::diff::Span;
use crate::effects::job::OtherWork;
use crate::effects::usage::dispatch::Dispatch;
use crate::error::Result;
use crate::events::Text;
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
        let mut place = Place::Here;
        if other.project != task.project {
            if let Some(pinned) = ProjectRepo::as_recorded(ctx, &other.project)?.settings.engines {
                if !pinned.contains(&dispatch.engine) {
                    told.push(Dependency::Hidden(other.slug));
                    continue;
                }
                dispatch.order.retain(|engine| pinned.contains(engine));
            }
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
        let summary = other.work().dialogue.summary.as_ref().map(Text::to_string);
        told.push(Dependency::Shown { task: other.slug, goal: other.goal, summary, place });
    }
    Ok((told, readable))
}
