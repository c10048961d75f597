//! What a task starts from when those that it depends on have not landed.

use super::Roll;
use crate::error::{Code, Result};
use crate::events::{BatonState, Stack};
use crate::platform::git::{Branch, RepoPath};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// None if all of them have. Several are joined by merges, which never land: only the task's own commits do.
pub(super) fn under(
    ctx: &Context,
    project: &ProjectRepo,
    (own, roll): (&Task, &Roll),
    place: usize,
) -> Result<Option<Stack>> {
    let open = |place| {
        let task = roll.member(ctx, own, place).and_then(|it| ctx.state().board.tasks.get(&it.id));
        task.filter(|it| it.baton.state != BatonState::Landed)
    };
    let beneath = roll.graph.beneath(place);
    let on: Vec<_> = beneath.iter().filter_map(|it| Some(open(*it)?.id.clone())).collect();
    if on.is_empty() {
        return Ok(None);
    }
    // What another of them is built on is there already.
    let implied: Vec<usize> =
        roll.graph.after(place).flat_map(|it| roll.graph.beneath(it)).collect();
    let branch = |place| open(place).and_then(Task::branch).unwrap_or(&own.target);
    let mut base = None;
    for branch in roll.graph.after(place).filter(|it| !implied.contains(it)).map(branch) {
        let tip = project
            .repo
            .tip(branch)?
            .ok_or_else(|| Code::NotFound.because(format!("the branch {branch} is gone")))?;
        base = Some(match base {
            Some(base) if project.repo.contains(&base, &tip)? => base,
            Some(base) => {
                match project.repo.merge_with_markers(
                    &base,
                    None,
                    &tip,
                    &format!("Stack on {branch}"),
                )? {
                    (merge, paths) if paths.is_empty() => merge,
                    (_, paths) => return Err(conflict(branch, &paths)),
                }
            }
            None => tip,
        });
    }
    Ok(base.map(|base| Stack { base, on }))
}

fn conflict(branch: &Branch, paths: &[RepoPath]) -> crate::error::Error {
    Code::Conflicted
        .because(format!(
            "{branch} conflicts with its other dependencies, in {}",
            RepoPath::sample(paths)
        ))
        .hint("land them first")
}
