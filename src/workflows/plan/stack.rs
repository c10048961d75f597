//! Finds the commit that a plan's task starts from, when the tasks that it depends on have not landed.

use super::repos::PlanRepo;
use super::status::PlanMembers;
use crate::effects::land::branch::missing;
use crate::error::{Code, Error, Result};
use crate::events::{BatonState, Stack};
use crate::platform::git::{Branch, Oid, Replay, RepoPath};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// Returns the unlanded work that the task at `index` builds on in its own repository,
/// or `None` if all of it has landed.
///
/// Several dependencies are joined by merge commits. Those never land: only the task's own commits do.
pub(super) fn under(
    ctx: &Context,
    PlanRepo { project, target, .. }: &PlanRepo,
    plan_task: &Task,
    members: &PlanMembers,
    index: usize,
) -> Result<Option<Stack>> {
    let graph = &members.graph;
    let tasks = &members.plan.tasks;
    let is_here = |other: usize| tasks[other].repo == tasks[index].repo;
    let unlanded = |other| {
        let member = members.member(ctx, plan_task, other).filter(|_| is_here(other))?;
        ctx.state()
            .board
            .tasks
            .get(&member.id)
            .filter(|task| task.baton.state != BatonState::Landed)
    };
    let on: Vec<_> =
        graph.beneath(index).into_iter().filter_map(unlanded).map(|task| task.id.clone()).collect();
    if on.is_empty() {
        return Ok(None);
    }
    // A dependency that another dependency builds on needs no merge of its own.
    let nearest = graph.nearest(index, is_here);
    let implied: Vec<usize> = nearest.iter().flat_map(|other| graph.beneath(*other)).collect();
    let mut base = None;
    for dependency in nearest.into_iter().filter(|other| !implied.contains(other)) {
        let branch = unlanded(dependency).and_then(Task::branch).unwrap_or(target);
        let Some(tip) = project.repo.tip(branch)? else {
            return Err(Code::NotFound.because(format!("the branch {branch} is gone")));
        };
        base = Some(match base {
            Some(base) => merge(project, target, base, branch, &tip)?,
            None => tip,
        });
    }
    Ok(base.map(|base| Stack { base, on }))
}

/// Returns a commit that holds both `base` and `branch`, which is at `tip`.
fn merge(
    project: &ProjectRepo,
    target: &Branch,
    base: Oid,
    branch: &Branch,
    tip: &Oid,
) -> Result<Oid> {
    if project.repo.contains(&base, tip)? {
        return Ok(base);
    }
    let message = format!("Stack on {branch}");
    let target = project.tip_of_target(target)?.ok_or_else(|| missing(target))?;
    let replay = Replay { tip: &base, since: None, onto: tip, target: &target };
    let (merge, conflicts) = project.repo.merge_with_markers(replay, &message)?;
    if conflicts.is_empty() { Ok(merge) } else { Err(conflict(branch, &conflicts)) }
}

fn conflict(branch: &Branch, paths: &[RepoPath]) -> Error {
    Code::Conflicted
        .because(format!(
            "{branch} conflicts with its other dependencies, in {}",
            RepoPath::sample(paths)
        ))
        .hint("land them first")
}
