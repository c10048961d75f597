//! Stacks a batch's entries on the target, each rebased onto the one before and validated there.

use super::advance::Base;
use super::hold;
use super::integrate::{Fate, Integration, Landed};
use crate::commands::landings::{self, Objection};
use crate::commands::plans;
use crate::error::{Code, Result};
use crate::events::{Bounce, Entry, Part, TaskId, Text};
use crate::flows::gate::Subject;
use crate::flows::lanes::validate;
use crate::flows::project::Site;
use crate::flows::{Context, Progress, desk};
use crate::platform::git::{Checkout, Oid, Rebased, RepoPath};
use crate::platform::together;
use crate::policy::argv::quote;
use crate::projections::Task;

pub(super) struct Layer {
    pub task: Task,
    pub part: Part,
    /// False where there is no policy to validate it by.
    pub is_validated: bool,
}

pub(super) fn entry(ctx: &Context, task: &Task) -> Result<Entry> {
    ctx.state()
        .queues
        .entry(&task.id)
        .cloned()
        .ok_or_else(|| Code::Outdated.because("the entry has left the queue"))
}

fn objection(cause: Bounce, onto: &Oid, detail: &str) -> Objection {
    Objection { cause, onto: Some(onto.clone()), detail: Text::new(detail), evidence: None }
}

pub(super) fn out_of_lane(onto: &Oid, why: &str) -> Objection {
    objection(Bounce::Lane, onto, why)
}

/// The commit that the entry would be on top of `onto`. It is `onto` itself if that has every change.
pub(super) fn place(
    site: &Site,
    task: &Task,
    entry: &Entry,
    onto: &Oid,
) -> Result<std::result::Result<Oid, Objection>> {
    let (repo, target) = (&site.repo, &task.target);
    let failed: Vec<String> =
        task.failed_criteria().map(|it| format!("{} ({})", it.id, it.criterion)).collect();
    if !failed.is_empty() {
        return Ok(Err(objection(
            Bounce::Acceptance,
            onto,
            &format!("acceptance has failed: {}", failed.join(", ")),
        )));
    }
    let (is_there, is_ahead) =
        together::both(|| is_still_there(site, entry), || repo.contains(&entry.commit, onto));
    if !is_there? {
        let detail =
            format!("the branch {} is gone; it was enqueued at {}", entry.branch, entry.commit);
        return Ok(Err(objection(Bounce::Missing, onto, &detail)));
    }
    let mut since = None;
    if task.recorded_base().is_some_and(|base| base != onto) {
        since = site.fork(task, &entry.commit, onto)?.filter(|base| base != onto);
    }
    if since.is_none() && is_ahead? {
        return Ok(Ok(entry.commit.clone()));
    }
    site.require_identity()?;
    Ok(match repo.rebase(&entry.commit, since.as_ref(), onto)? {
        Rebased::Onto(to) => Ok(to),
        Rebased::Conflict(paths) => {
            let evidence = Some(Text::new(
                &paths.iter().map(RepoPath::to_string).collect::<Vec<_>>().join(", "),
            ));
            Err(Objection {
                evidence,
                ..objection(
                    Bounce::Conflict,
                    onto,
                    &format!("it conflicts with {target} in {}", RepoPath::sample(&paths)),
                )
            })
        }
        Rebased::NotLinear => Err(objection(
            Bounce::Merges,
            onto,
            &format!("{target} has moved, and a branch that holds a merge is never rebased"),
        )),
    })
}

fn is_still_there(site: &Site, entry: &Entry) -> Result<bool> {
    Ok(site.repo.tip(&entry.branch)?.is_some()
        && site.repo.unless_lost(Some(entry.commit.clone()))?.is_some())
}

impl Integration<'_> {
    /// An entry is turned away only on top of the real target. Higher up, its trouble may be the fault
    /// of one beneath it that will not land, so the stack ends there.
    pub(super) fn stack(
        &mut self,
        ctx: &mut Context,
        members: &[Task],
        Base { tip: base, remote_tip }: &Base,
    ) -> Result<Vec<Layer>> {
        let (mut layers, land) = (Vec::<Layer>::new(), &self.site.settings.land);
        for task in members {
            let from = layers.last().map_or(base, |last| &last.part.to).clone();
            let is_beneath = |id: &TaskId| layers.iter().any(|it| it.task.id == *id);
            let layer = match plans::require_footing(ctx.state(), task, is_beneath) {
                Ok(()) => self.layer(ctx, task, from, members.len() == 1)?,
                Err(error) => Err(objection(Bounce::Stacked, &from, &error.message)),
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
                    self.fates.push(Fate { task: task.id.clone(), landed: Landed::Yes });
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
    ) -> Result<std::result::Result<Option<Layer>, Objection>> {
        let to = match place(self.site, task, &entry(ctx, task)?, &from)? {
            Ok(to) if to != from => to,
            other => return Ok(other.map(|_| None)),
        };
        let part = Part { task: task.id.clone(), slug: task.slug.clone(), from, to };
        let layer = Layer { task: task.clone(), part, is_validated: false };
        if is_alone
            && !(self.site.settings.land.command.is_some()
                && self.site.settings.land.command_rebases)
        {
            move_branch(ctx, self.site, &layer)?;
        }
        let Part { from, to, .. } = &layer.part;
        let subject = Subject { site: self.site, task, commit: to, base: from };
        let findings = validate::commit(ctx, &subject, from)?;
        if let Some(findings) = &findings
            && let Some(why) = findings.headline()
        {
            let cause = if findings.in_bounds() { Bounce::Quality } else { Bounce::Lane };
            return Ok(Err(objection(cause, from, &why)));
        }
        for check in [hold::for_contents, hold::for_recipe] {
            if let Some(why) = check(ctx, &subject)? {
                return Ok(Err(objection(Bounce::Held, from, why.as_str())));
            }
        }
        Ok(Ok(Some(Layer { is_validated: findings.is_some(), ..layer })))
    }
}

/// Brings the entry's branch and worktree to the rebased commit, so that a worker sent to fix it
/// sees what failed. A worktree that is in use, or has edits, is left alone.
pub(super) fn move_branch(
    ctx: &mut Context,
    site: &Site,
    Layer { task, part, .. }: &Layer,
) -> Result<()> {
    let entry = entry(ctx, task)?;
    if entry.commit == part.to {
        return Ok(());
    }
    let is_idle =
        |it: &Checkout| it.exists() && !ctx.state().custody.writers.contains_key(&it.path);
    let Some(worktree) = task.checkout().filter(is_idle) else { return Ok(()) };
    if worktree.branch()?.as_ref() != Some(&entry.branch)
        || worktree.head()?.as_ref() != Some(&entry.commit)
        || !worktree.modified()?.is_empty()
        || !desk::move_to(site, task, &worktree, (&entry.commit, &part.to))?
    {
        return Ok(());
    }
    ctx.tell(Progress::Step {
        ok: true,
        what: format!("{} rebased onto {}", task.slug, part.from.short()),
    });
    ctx.record(|state, me| {
        landings::rebased(state, &task.id, part.from.clone(), part.to.clone(), me)
    })
}
