//! What a driver does with finished work: validate, gate, review, and then land it or offer it.

use super::drive::Driver;
use super::{deliver, review};
use crate::effects::desk::{self, Unsaved};
use crate::effects::gate::{self, Subject};
use crate::effects::land::{card, conflict, hold};
use crate::effects::lanes::validate;
use crate::effects::{contents, forge};
use crate::error::{Code, Result};
use crate::events::{BatonState, Outcome, Text};
use crate::platform::git::Oid;
use crate::policy::lanes::Findings;
use crate::projections::{Finish, Task};
use crate::runtime::{Context, Progress};

/// A task's branch, where it left the target, and the target's own tip.
struct Range {
    base: Oid,
    tip: Oid,
    target: Oid,
}

impl Driver {
    pub fn judge_and_deliver(&self, ctx: &mut Context) -> Result<Finish> {
        let marked = conflict::conclude(ctx, &self.project, &ctx.task(&self.id)?)?;
        if !marked.is_empty() {
            let detail =
                Some(Text::new(&format!("conflict markers are left in {}", marked.join(", "))));
            return Ok(Finish { outcome: Outcome::Conflict, detail });
        }
        let task = ctx.task(&self.id)?;
        let Range { base, tip, target } = self.range(&task)?;
        let subject = Subject { project: &self.project, task: &task, commit: &tip, base: &base };
        let is_unchanged = task.desk().is_some_and(|desk| desk.base == tip)
            || self.project.repo.tree_of(&base)? == self.project.repo.tree_of(&tip)?;
        if is_unchanged && task.baton.state == BatonState::Landed {
            return self.clear_desk(ctx);
        }
        // A pull request is looked at by a person anyway.
        if !self.order.pr
            && let Some(why) = hold::for_contents(ctx, &subject)?
        {
            return Ok(Finish { outcome: Outcome::Held, detail: Some(why) });
        }
        if is_unchanged {
            return Ok(Outcome::NoChange.into());
        }
        let findings = validate::commit(ctx, &subject, &target)?;
        if let Some(fault) = self.fault(ctx, &subject, findings.as_ref())? {
            return Ok(fault);
        } else if self.order.pr {
            forge::open(ctx, &self.project, &ctx.task(&self.id)?, &tip, findings.as_ref())?;
        }
        match self.order.land.then(|| deliver::land(ctx, &self.project, &task)).transpose()? {
            Some(Finish { outcome: Outcome::Landed, .. }) => self.clear_desk(ctx),
            other => Ok(other.unwrap_or(Outcome::Review.into())),
        }
    }

    /// The cheapest check comes first.
    fn fault(
        &self,
        ctx: &mut Context,
        subject: &Subject,
        findings: Option<&Findings>,
    ) -> Result<Option<Finish>> {
        if let Some(findings) = findings.filter(|findings| !findings.ok()) {
            let outcome =
                if findings.in_bounds() { Outcome::QualityFailed } else { Outcome::OutOfLane };
            return Ok(Some(Finish {
                outcome,
                detail: findings.headline().as_deref().map(Text::new),
            }));
        } else if let Some(red) = gate::judge(ctx, subject)?.filter(|run| run.is_red()) {
            return Ok(Some(gate::blame(ctx, subject, &red, false)?.into()));
        }
        if !self.order.pr
            && let Some(why) = hold::for_recipe(ctx, subject)?
        {
            return Ok(Some(Finish { outcome: Outcome::Held, detail: Some(why) }));
        }
        // Nobody will see the card of work that lands at once.
        let deleted = card::deleted_tests(&self.project.repo, subject.base, subject.commit)?;
        if self.order.land && !deleted.is_empty() {
            ctx.warn(format!("the work deletes tests: {}", deleted.join(", ")));
        }
        if self.order.review { review::review(ctx, subject, &self.order) } else { Ok(None) }
    }

    fn range(&self, task: &Task) -> Result<Range> {
        let repo = &self.project.repo;
        let tip = task.branch().map_or(Ok(None), |branch| repo.tip(branch))?;
        let Some((tip, target)) = tip.zip(self.project.tip_of_target(&task.target)?) else {
            let error = Code::NotFound.because(format!(
                "the branch of {} or its target {} is gone",
                task.slug, task.target
            ));
            return Err(error.hint("`git reflog` may still name its commit"));
        };
        let base = self.project.fork(task, &tip, &target)?.unwrap_or_else(|| target.clone());
        Ok(Range { base, tip, target })
    }

    /// The work has landed, so a desk that cannot be cleared is only a warning.
    fn clear_desk(&self, ctx: &mut Context) -> Result<Finish> {
        let task = ctx.task(&self.id)?;
        if task.desk().is_some() && self.order.land && !self.order.keep {
            let desk = task.checkout().and_then(|desk| contents::left_out(&desk).ok());
            let has_left_out = desk.is_some_and(|left_out| !left_out.is_empty());
            match desk::clear(ctx, &self.project, &self.id, Unsaved::SaveEnv) {
                Ok(removed) => removed
                    .notes()
                    .into_iter()
                    .for_each(|what| ctx.tell(Progress::Step { ok: true, what })),
                Err(_) if has_left_out => {
                    ctx.warn(
                        "the desk is kept, since what was left out exists only there".to_owned(),
                    );
                }
                Err(error) => ctx.warn(format!("the desk is kept: {error}")),
            }
        }
        Ok(Outcome::Landed.into())
    }
}
