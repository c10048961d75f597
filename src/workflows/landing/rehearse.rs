//! What `land run` would do with its first batch. It takes no lock, runs no command and moves nothing.

use super::drain::Drain;
use crate::commands::integrators;
use crate::commands::landings::BounceReason;
use crate::effects::desk;
use crate::effects::gate::{self, Subject};
use crate::effects::land::{branch, layer};
use crate::effects::lanes::validate;
use crate::error::{Code, Result};
use crate::events::{Entry, Slug};
use crate::platform::git::{Branch, Oid};
use crate::policy::gate::GateCommand;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

pub struct Rehearsal {
    pub target: Branch,
    pub from: Oid,
    pub steps: Vec<Step>,
    pub gate: Vec<GateCommand>,
    /// Whether the tree has passed that gate already.
    pub has_passed: bool,
    pub project: ProjectRepo,
}

pub struct Step {
    pub task: Slug,
    pub commit: Oid,
    pub commits: usize,
    pub needs_rebase: bool,
    pub objection: Option<BounceReason>,
}

/// None if the queue is empty.
pub fn rehearse(ctx: &Context, drain: &Drain) -> Result<Option<Rehearsal>> {
    let Some((project_id, unqueued)) = drain.aim(ctx)? else { return Ok(None) };
    let project = ProjectRepo::of_project(ctx, &project_id)?;
    let most = project.settings.land.largest_batch(drain.largest_batch());
    let tasks = unqueued
        .as_ref()
        .map_or_else(|| integrators::batch(ctx.state(), &project_id, most), |task| vec![task]);
    let Some(head) = tasks.first() else { return Ok(None) };
    gate::check_ready(ctx, &project, gate::own_gate(ctx, head)?.as_ref())?;
    let from = project.repo.tip(&head.target)?.ok_or_else(|| branch::missing(&head.target))?;
    let (mut tip, mut steps) = (from.clone(), Vec::new());
    for task in &tasks {
        let entry = entry_for(ctx, &project, task)?;
        let placed = match layer::place(&project, task, &entry, &tip)? {
            Ok(to) => validate::foresee(
                ctx,
                &Subject { project: &project, task, commit: &to, base: &tip },
            )?
            .map_or(Ok(to), |why| Err(layer::out_of_lane(&tip, &why))),
            refused => refused,
        };
        let to = placed.as_ref().unwrap_or(&tip).clone();
        steps.push(Step {
            task: task.slug.clone(),
            commits: project.repo.commits(&tip, &to)?.len(),
            needs_rebase: placed.is_ok() && to != entry.commit,
            commit: entry.commit,
            objection: placed.err(),
        });
        tip = to;
    }
    let (gate, has_passed) =
        gate::foresee(ctx, &Subject { project: &project, task: head, commit: &tip, base: &from })?;
    Ok(Some(Rehearsal { target: head.target.clone(), from, steps, gate, has_passed, project }))
}

/// The one that it has, or would get.
fn entry_for(ctx: &Context, project: &ProjectRepo, task: &Task) -> Result<Entry> {
    if let Some(entry) = ctx.state().queues.entry(&task.id) {
        return Ok(entry.clone());
    } else if task.work().conflict.is_some() {
        let error = Code::Conflicted.because(format!("{} has a conflict to resolve", task.slug));
        return Err(error.hint(format!("lanelog status {}", task.slug)));
    }
    let worktree = branch::linked_place(ctx, task).map_or_else(|| desk::worktree_of(task), Ok)?;
    let branch = task.branch().cloned().map_or_else(|| worktree.require_branch(), Ok)?;
    let commit = project.repo.tip(&branch)?.ok_or_else(|| branch::missing(&branch))?;
    Ok(Entry {
        task: task.id.clone(),
        project: task.project.clone(),
        worktree,
        branch,
        commit,
        session: None,
        requires: Default::default(),
    })
}
