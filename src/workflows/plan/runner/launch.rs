//! Starts one task of a plan, or starts it again, with a driver of its own.

use super::Runner;
use crate::commands::plans::{self, InPlan};
use crate::error::{Code, Error, Exit, Result};
use crate::events::{Digest, Scope, TaskOptions};
use crate::limits;
use crate::policy::brief::Brief;
use crate::policy::plan::Planned;
use crate::projections::Task;
use crate::runtime::Context;
use crate::workflows::driver::{self, Go, Member};
use crate::workflows::plan::stack;
use crate::workflows::plan::status::run_of;

impl Runner {
    /// Starts the task at `index`, and counts the try. If the task cannot start, the runner gives up on
    /// it, unless the cause is temporary and the task has restarts left.
    pub(super) fn launch(&self, ctx: &mut Context, plan_task: &Task, index: usize) -> Result<()> {
        let key = self.key(index).clone();
        let starts = run_of(plan_task)?.starts_of(&key) + 1;
        match self.start_driver(ctx, plan_task, index) {
            Ok(()) => {}
            // Another process is landing the task, so this does not count as a try.
            Err(error) if error.code == Code::TaskBusy => return Ok(()),
            Err(error) if is_temporary(&error) && starts <= limits::PLAN_RESTARTS => {}
            Err(error) => {
                let why = match &error.hint {
                    Some(hint) if error.code != Code::NameTaken => format!("{error}; {hint}"),
                    _ => error.to_string(),
                };
                self.give_up(ctx, index, &why)?;
            }
        }
        // The event that opens a new member counts as a start. Any other try needs an event of its own.
        if run_of(&ctx.task(&self.id)?)?.starts_of(&key) < starts {
            ctx.record(|state, me| plans::restart(state, &self.id, key, me))?;
        }
        Ok(())
    }

    fn start_driver(&self, ctx: &mut Context, plan_task: &Task, index: usize) -> Result<()> {
        let planned = &self.members.plan.tasks[index];
        let begun = self.members.member(ctx, plan_task, index);
        let open = begun.and_then(|task| ctx.state().board.tasks.get(&task.id)).cloned();
        let go = go_command(plan_task, planned, open.as_ref())?;
        let repo = self.repo(index);
        let member = match &open {
            Some(task) => Member::Open(task),
            None => {
                let member = |other| self.members.member(ctx, plan_task, other);
                let after: Vec<&Task> =
                    self.members.graph.after(index).filter_map(member).collect();
                let projects = after
                    .iter()
                    .flat_map(|task| task.work().upstream.iter().chain([&task.project]));
                Member::New(InPlan {
                    plan: self.id.clone(),
                    after: after.iter().map(|task| task.id.clone()).collect(),
                    upstream: projects.cloned().collect(),
                    stack: stack::under(ctx, repo, plan_task, &self.members, index)?,
                })
            }
        };
        driver::start_member(ctx, &repo.located, &repo.project, &go, member)
    }
}

fn is_temporary(error: &Error) -> bool {
    matches!(error.code, Code::NoEngine | Code::NoRoom | Code::Budget | Code::Outdated)
        || error.code.exit() == Exit::Pending
}

/// Returns the `go` that starts the planned task, or that continues it if it is `open`.
fn go_command(plan_task: &Task, planned: &Planned, open: Option<&Task>) -> Result<Go> {
    // A brief that was edited after its task began reaches the worker as feedback.
    let sends_brief = open.is_none_or(|task| !has_had(task, &planned.brief));
    let brief =
        if sends_brief { Some(Brief::parse(planned.brief.clone().into_bytes())?) } else { None };
    // A person may have widened the task. That stands until they edit its boundary in the plan.
    let is_as_planned = |scope: &Scope| {
        scope.lanes == planned.scope.lanes
            && scope.allow == planned.scope.allow
            && (planned.scope.seat.is_none() || scope.seat == planned.scope.seat)
    };
    let keeps_scope = open.is_some_and(|task| {
        is_as_planned(&task.scope) || is_as_planned(&task.work().planned_scope)
    });
    let TaskOptions { land, pr, follow, merge, .. } = plan_task.options.clone().unwrap_or_default();
    Ok(Go {
        brief,
        name: Some(planned.key.clone()),
        base: None,
        gate: None,
        scope: if keeps_scope { Scope::default() } else { planned.scope.clone() },
        order: TaskOptions { land, pr, follow, merge, ..planned.order.clone() },
    })
}

fn has_had(task: &Task, brief: &str) -> bool {
    let digest = Digest::of(brief.as_bytes());
    task.brief == Some(digest) || task.work().feedback.contains(&digest)
}
