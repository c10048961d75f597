//! Stacks a batch's entries on the target, each rebased onto the one before and validated there.

use super::{Integration, Landed};
use crate::commands::landings::{self, BounceReason};
use crate::commands::plans;
use crate::effects::gate::Subject;
use crate::effects::land::advance::Base;
use crate::effects::land::hold;
use crate::effects::land::rebase::{self, Placement, StackedEntry, bounce_reason};
use crate::effects::lanes::validate;
use crate::error::{Code, Result};
use crate::events::{Bounce, Part, TaskId};
use crate::platform::git::Oid;
use crate::policy::argv::quote;
use crate::policy::lanes::Findings;
use crate::projections::{State, Task};
use crate::runtime::Context;

/// What came of putting one entry on the stack.
enum Stacking {
    Stacked(Box<StackedEntry>),
    /// The commit beneath the entry has all of the entry's changes already.
    NoChange,
    /// The entry cannot land yet, for this reason.
    Postponed(String),
    Bounced(BounceReason),
}

impl Stacking {
    fn bounced(cause: Bounce, onto: &Oid, detail: &str) -> Self {
        Self::Bounced(bounce_reason(cause, onto, detail))
    }
}

impl Integration<'_> {
    /// Returns the entries that can be gated together, lowest first.
    ///
    /// An entry is bounced only when it lies directly on the target. Higher up, the fault may be with an
    /// entry beneath it that will not land, so the stack ends there.
    pub(super) fn stack(
        &mut self,
        ctx: &mut Context,
        batch: &[Task],
        base: &Base,
    ) -> Result<Vec<StackedEntry>> {
        let mut stack: Vec<StackedEntry> = Vec::new();
        for task in batch {
            let onto = stack.last().map_or(&base.tip, |top| &top.part.to).clone();
            let is_beneath = |id: &TaskId| stack.iter().any(|entry| entry.task.id == *id);
            let stacking = match plans::require_stack_order(ctx.state(), task, is_beneath) {
                Ok(()) => self.stack_one(ctx, task, &onto, batch.len() == 1)?,
                Err(error) if waits_for_queued_work(ctx.state(), task) => {
                    Stacking::Postponed(error.to_string())
                }
                Err(error) => Stacking::bounced(Bounce::Stacked, &onto, &error.to_string()),
            };
            match stacking {
                Stacking::Stacked(entry) => stack.push(*entry),
                _ if !stack.is_empty() => break,
                Stacking::NoChange if self.has_unpushed_commits(base) => {
                    self.postpone_until_pushed(ctx, task, base)?;
                    break;
                }
                Stacking::NoChange => {
                    ctx.record(|state, me| landings::skip(state, &task.id, base.tip.clone(), me))?;
                    self.report(task, Landed::Yes);
                }
                Stacking::Postponed(why) => {
                    self.postpone(ctx, task, Some(&base.tip), Landed::Blocked, &why)?;
                }
                Stacking::Bounced(reason) => self.bounce(ctx, task, reason)?,
            }
        }
        Ok(stack)
    }

    fn has_unpushed_commits(&self, base: &Base) -> bool {
        self.project.settings.land.push && base.remote_tip.as_ref() != Some(&base.tip)
    }

    fn postpone_until_pushed(&mut self, ctx: &mut Context, task: &Task, base: &Base) -> Result<()> {
        let target = &task.target;
        let remote = &self.project.settings.land.remote;
        let why = format!(
            "your {target} has its changes, but is ahead of {remote}: git push {remote} {}",
            quote(&target.to_string())
        );
        self.postpone(ctx, task, Some(&base.tip), Landed::Blocked, &why)
    }

    /// Rebases one entry onto `onto`, and makes every check of it apart from the gate.
    fn stack_one(
        &self,
        ctx: &mut Context,
        task: &Task,
        onto: &Oid,
        is_alone: bool,
    ) -> Result<Stacking> {
        let settings = &self.project.settings.land;
        let entry = rebase::queue_entry(ctx, task)?;
        let has_gate = settings.gate.is_some() || task.own_gate.is_some();
        if entry.requires.gate && !has_gate {
            let why = format!(
                "it was queued to pass a gate, but `land.gate` is no longer set; to land it with none: lanelog land run {}",
                task.slug
            );
            return Ok(Stacking::bounced(Bounce::GateCouldNotRun, onto, &why));
        }
        if entry.requires.ci && settings.ci.is_empty() {
            let why = format!(
                "it was queued to pass the forge's checks, but `land.ci` is no longer set; to land it without: lanelog land run {}",
                task.slug
            );
            return Ok(Stacking::bounced(Bounce::GateCouldNotRun, onto, &why));
        }
        let placement = match rebase::place(ctx, self.project, task, &entry, onto) {
            // The key may be unlocked later, and the work is not at fault.
            Err(error) if error.code == Code::CannotSign => {
                return Ok(Stacking::Postponed(error.to_string()));
            }
            placement => placement?,
        };
        let commit = match placement {
            Placement::At(commit) if commit == *onto => return Ok(Stacking::NoChange),
            Placement::At(commit) => commit,
            Placement::Bounced(reason) => return Ok(Stacking::Bounced(reason)),
        };
        let part =
            Part { task: task.id.clone(), slug: task.slug.clone(), from: onto.clone(), to: commit };
        let mut stacked = StackedEntry { task: task.clone(), part, is_validated: false };
        let command_rebases = settings.command.is_some() && settings.command_rebases;
        if is_alone && !command_rebases {
            rebase::move_branch(ctx, self.project, &stacked)?;
        }

        let subject = Subject { project: self.project, task, commit: &stacked.part.to, base: onto };
        let findings = validate::commit(ctx, &subject, onto)?;
        if let Some(reason) = reason_to_bounce(ctx, &subject, findings.as_ref())? {
            return Ok(Stacking::Bounced(reason));
        }
        stacked.is_validated = findings.is_some();
        Ok(Stacking::Stacked(Box::new(stacked)))
    }
}

/// Whether the task is stacked on work that has not landed, all of which is in the queue.
pub fn waits_for_queued_work(state: &State, task: &Task) -> bool {
    plans::require_stack_order(state, task, |_| false).is_err()
        && plans::require_stack_order(state, task, |id| state.queues.entry(id).is_some()).is_ok()
}

/// Whether the `go` that enqueued the task has just checked what its commit adds and leaves out. That check reads
/// the whole desk, so it is not made twice.
fn has_checked_contents(task: &Task) -> bool {
    let Some((driver, entry)) = task.driver.as_ref().zip(task.work().entry.as_ref()) else {
        return false;
    };
    let is_checked = driver.progress.as_ref().is_some_and(|(commit, _)| *commit == entry.commit);
    let is_for_pull_request = task.options.as_ref().is_some_and(|options| options.pr);
    driver.awaits_landing && is_checked && !is_for_pull_request
}

/// Returns why the commit must not land: it failed its validation, or a person must look at it first.
fn reason_to_bounce(
    ctx: &mut Context,
    subject: &Subject,
    findings: Option<&Findings>,
) -> Result<Option<BounceReason>> {
    let onto = subject.base;
    if let Some(findings) = findings {
        if let Some(why) = findings.headline() {
            let cause = if findings.in_bounds() { Bounce::Quality } else { Bounce::Lane };
            return Ok(Some(bounce_reason(cause, onto, &why)));
        }
        if let Some(why) = hold::for_capabilities(ctx, subject, onto, findings)? {
            return Ok(Some(bounce_reason(Bounce::Held, onto, why.as_str())));
        }
    }
    if !has_checked_contents(subject.task)
        && let Some(why) = hold::for_contents(ctx, subject)?
    {
        return Ok(Some(bounce_reason(Bounce::Held, onto, why.as_str())));
    }
    for check in [hold::for_ci, hold::for_recipe] {
        if let Some(why) = check(ctx, subject)? {
            return Ok(Some(bounce_reason(Bounce::Held, onto, why.as_str())));
        }
    }
    Ok(None)
}
