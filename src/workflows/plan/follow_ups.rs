//! Accepts or declines the work that a plan's workers propose.
//!
//! An accepted follow-up is in the stored plan and in no file, so each later run of the file takes it over.

use super::status::{PlanMembers, run_of};
use crate::commands::follow_ups::{self, Extension};
use crate::effects::desk::place::DeskContext;
use crate::error::{Code, Result};
use crate::events::{HoldId, Scope, Slug, TaskId, TaskOptions, Text};
use crate::limits;
use crate::policy::plan::{Plan, Planned, first_free_name};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::workflows::driver;

/// A follow-up in the inbox.
pub struct Proposal<'a> {
    pub hold: HoldId,
    pub brief: &'a Text,
    /// The task whose worker proposed it.
    pub from: &'a TaskId,
}

/// Adds the follow-up to the plan, and returns its task's name. `words` are the user's answer. They join the
/// brief if `says_more` than yes.
pub fn accept(
    ctx: &mut Context,
    plan_task: &Task,
    proposal: &Proposal,
    words: &Text,
    says_more: bool,
) -> Result<Slug> {
    let run = run_of(plan_task)?;
    let mut plan = PlanMembers::load(ctx, plan_task)?.plan;
    if plan.tasks.len() >= limits::PLAN_TASKS {
        let error = Code::TooMany.because("the plan is at the limit of 2,000 tasks");
        return Err(error.hint("decline it, and give its brief to `lanelog go`"));
    }
    let from = ctx.task(proposal.from)?;
    let project = ProjectRepo::of_project(ctx, &from.project)?;
    let desks = DeskContext::survey(ctx, &project, Some(&from.target), &Scope::default())?;
    let is_planned = |name: &Slug| plan.tasks.iter().any(|task| task.key == *name);
    let key = first_free_name(proposal.brief.as_str(), |name| {
        is_planned(name)
            || run.members.contains_key(name)
            || ctx.state().board.task_named(&from.project, name).is_some()
            || desks.check_free(ctx, name).is_err_and(|error| error.code == Code::NameTaken)
    });
    let mut brief = proposal.brief.to_string();
    if says_more {
        brief += &format!("\n\nThe user has accepted this with the words: {words}");
    }
    let repo = (from.project != plan_task.project).then(|| project.root.clone());
    let default_place =
        plan.default_place.clone().filter(|(default_repo, _)| *default_repo == repo);
    let scope = default_place.map(|(_, scope)| scope).unwrap_or_default();
    plan.tasks.push(Planned {
        key: key.clone(),
        brief,
        after: Vec::from_iter(Some(from.slug.clone()).filter(is_planned)),
        scope: Scope { seat: from.scope.seat.clone(), ..scope },
        order: options_like(&from),
        repo,
        is_follow_up: true,
    });
    let digest = ctx.home().store(&to_json(&plan))?;
    let extension = Extension { before: run.frozen.digest, digest, key: key.clone() };
    let id = &plan_task.id;
    let answer = (proposal.hold, words.clone());
    ctx.record(|state, me| follow_ups::accept(state, id, answer, extension, me))?;
    if ctx.task(id)?.driver.is_some_and(|driver| driver.process == ctx.me) {
        driver::detach(ctx, id)?;
    }
    Ok(key)
}

/// A follow-up is worked on and checked as the task that proposed it was.
fn options_like(task: &Task) -> TaskOptions {
    let TaskOptions { engine, any_account, model, effort, timeout_s, fix, review, .. } =
        task.options.clone().unwrap_or_default();
    // The brief may quote another project, so it stays with the engine that wrote it.
    let writer = task.work().writer.as_ref().filter(|_| !task.work().upstream.is_empty());
    TaskOptions {
        engine: writer.map(|(_, engine)| engine.clone()).or(engine),
        any_account: any_account && writer.is_none(),
        model,
        effort,
        timeout_s,
        fix,
        review,
        failover: true,
        wait_for_reset: true,
        ..TaskOptions::default()
    }
}

pub fn decline(ctx: &mut Context, plan_task: &Task, hold: HoldId, words: &Text) -> Result<()> {
    ctx.record(|state, _| follow_ups::decline(state, &plan_task.id, hold, words.clone()))
}

/// Adds the follow-ups of the plan's last run to `new`, except those that are over, because they have landed or
/// been cleaned up.
pub(super) fn carry_over(
    ctx: &Context,
    earlier: &Task,
    earlier_plan: &Plan,
    new: &mut Plan,
) -> Result<()> {
    let members = &run_of(earlier)?.members;
    for task in earlier_plan.tasks.iter().filter(|task| task.is_follow_up) {
        let is_planned = |name: &Slug| new.tasks.iter().any(|other| other.key == *name);
        let is_over =
            members.get(&task.key).is_some_and(|id| !ctx.state().board.tasks.contains_key(id));
        if !is_over && !is_planned(&task.key) {
            let after = task.after.iter().filter(|name| is_planned(name)).cloned().collect();
            new.tasks.push(Planned { after, ..task.clone() });
        }
    }
    Ok(())
}
