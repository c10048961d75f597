//! Stacks a batch's entries on the target, each rebased onto the one before and validated there.

use super::{Integration, LandResult, Landed};
use crate::commands::landings::{self, BounceReason};
use crate::commands::plans;
use crate::effects::gate::Subject;
use crate::effects::land::advance::Base;
use crate::effects::land::hold;
use crate::effects::land::layer::{Layer, entry, move_branch, objection, place};
use crate::effects::lanes::validate;
use crate::error::Result;
use crate::events::{Bounce, Part, TaskId};
use crate::platform::git::Oid;
use crate::policy::argv::quote;
use crate::projections::Task;
use crate::runtime::Context;

impl Integration<'_> {
    /// An entry is turned away only on top of the real target. Higher up, its trouble may be the fault
    /// of one beneath it that will not land, so the stack ends there.
    pub(super) fn stack(
        &mut self,
        ctx: &mut Context,
        members: &[Task],
        Base { tip: base, remote_tip }: &Base,
    ) -> Result<Vec<Layer>> {
        let (mut layers, land) = (Vec::<Layer>::new(), &self.project.settings.land);
        for task in members {
            let from = layers.last().map_or(base, |last| &last.part.to).clone();
            let is_beneath = |id: &TaskId| layers.iter().any(|it| it.task.id == *id);
            let layer = match plans::require_footing(ctx.state(), task, is_beneath) {
                Ok(()) => self.layer(ctx, task, from, members.len() == 1)?,
                Err(error) => Err(objection(Bounce::Stacked, &from, &error.to_string())),
            };
            match layer {
                Ok(Some(layer)) => layers.push(layer),
                _ if !layers.is_empty() => break,
                Ok(None) if land.push && remote_tip.as_ref() != Some(base) => {
                    let (target, remote) = (&task.target, &land.remote);
                    let why = format!(
                        "your {target} has its changes, but is ahead of {remote}: git push {remote} {}",
                        quote(&target.to_string())
                    );
                    self.postpone(ctx, task, Some(base), Landed::Blocked, &why)?;
                    break;
                }
                Ok(None) => {
                    ctx.record(|state, me| landings::skip(state, &task.id, base.clone(), me))?;
                    self.fates.push(LandResult { task: task.id.clone(), landed: Landed::Yes });
                }
                Err(objection) => self.bounce(ctx, task, objection)?,
            }
        }
        Ok(layers)
    }

    /// None if it would change nothing.
    fn layer(
        &self,
        ctx: &mut Context,
        task: &Task,
        from: Oid,
        is_alone: bool,
    ) -> Result<std::result::Result<Option<Layer>, BounceReason>> {
        let entry = entry(ctx, task)?;
        let has_gate = self.project.settings.land.gate.is_some() || task.own_gate.is_some();
        if entry.requires.gate && !has_gate {
            let why = format!(
                "it was queued to pass a gate, but `land.gate` is no longer set; to land it with none: lanelog land run {}",
                task.slug
            );
            return Ok(Err(objection(Bounce::GateCouldNotRun, &from, &why)));
        }
        let to = match place(self.project, task, &entry, &from)? {
            Ok(to) if to != from => to,
            other => return Ok(other.map(|_| None)),
        };
        let part = Part { task: task.id.clone(), slug: task.slug.clone(), from, to };
        let layer = Layer { task: task.clone(), part, is_validated: false };
        if is_alone
            && !(self.project.settings.land.command.is_some()
                && self.project.settings.land.command_rebases)
        {
            move_branch(ctx, self.project, &layer)?;
        }
        let Part { from, to, .. } = &layer.part;
        let subject = Subject { project: self.project, task, commit: to, base: from };
        let findings = validate::commit(ctx, &subject, from)?;
        if let Some(findings) = &findings
            && let Some(why) = findings.headline()
        {
            let cause = if findings.in_bounds() { Bounce::Quality } else { Bounce::Lane };
            return Ok(Err(objection(cause, from, &why)));
        }
        if let Some(findings) = &findings
            && let Some(why) = hold::for_capabilities(ctx, &subject, from, findings)?
        {
            return Ok(Err(objection(Bounce::Held, from, why.as_str())));
        }
        for check in [hold::for_contents, hold::for_recipe] {
            if let Some(why) = check(ctx, &subject)? {
                return Ok(Err(objection(Bounce::Held, from, why.as_str())));
            }
        }
        Ok(Ok(Some(Layer { is_validated: findings.is_some(), ..layer })))
    }
}
