//! Lands the entry at the head of the queue: rebase, validate, gate, fast-forward.

use crate::commands::landings::{self, Candidate};
use crate::error::{Code, Result};
use crate::events::{Bounce, Entry, TaskId, Text};
use crate::flows::gate::{self, Subject};
use crate::flows::lanes::validate;
use crate::flows::project::Site;
use crate::flows::{Context, Progress, desk, exact};
use crate::platform::git::{Forwarded, Oid, Rebased, RepoPath};
use crate::platform::process::Process;
use crate::platform::signals;
use crate::projections::Task;

/// How many times to start over when someone else moves the target during the gate.
const ROUNDS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Landed {
    Yes,
    /// It has left the queue.
    Bounced(Bounce, Text),
    /// Something of the user's is in the way. It keeps its place.
    Blocked(Text),
}

pub fn integrate(ctx: &mut Context, id: &TaskId) -> Result<Landed> {
    let task = ctx.task(id)?;
    let site = Site::of_project(ctx, &task.project)?;
    ctx.record(|state, me| landings::acquire(state, id, me))?;
    let landed = (0..ROUNDS).find_map(|_| round(ctx, &site, &task).transpose());
    let me = ctx.me.clone();
    let released = release(ctx, id, &me);
    let landed = landed.unwrap_or_else(|| {
        Ok(Landed::Blocked(Text::new(&format!("{} keeps moving", task.target))))
    })?;
    released.map(|()| landed)
}

/// None if the target moved meanwhile.
fn round(ctx: &mut Context, site: &Site, task: &Task) -> Result<Option<Landed>> {
    ctx.tell(Progress::Stage(format!("landing {} on {}", task.slug, task.target)));
    let (from, to) = match prepare(ctx, site, task)? {
        Ok(range) => range,
        Err((cause, detail)) => return bounce(ctx, task, cause, &detail),
    };
    if from == to {
        ctx.record(|state, me| landings::skip(state, &task.id, from, me))?;
        return Ok(Some(Landed::Yes));
    }
    let subject = Subject { site, task, commit: &to, base: &from };
    let findings = validate::commit(ctx, &subject, &from)?;
    if let Some((findings, why)) =
        findings.as_ref().and_then(|findings| Some((findings, findings.headline()?)))
    {
        return bounce(
            ctx,
            task,
            if findings.in_bounds() { Bounce::Quality } else { Bounce::Lane },
            &why,
        );
    }
    let run = gate::judge(ctx, &subject)?;
    if let Some(red) = run.as_ref().filter(|run| run.is_red()) {
        return bounce(
            ctx,
            task,
            Bounce::Gate,
            red.detail().map_or("the gate failed", Text::as_str),
        );
    }
    if signals::interrupted() {
        return Err(gate::interrupted());
    }
    let (tree, commands) = (site.repo.tree_of(&to)?, run.map(|run| run.started.commands));
    let candidate = Candidate {
        from: from.clone(),
        to: to.clone(),
        tree,
        commands,
        validated: findings.is_some(),
    };
    ctx.record(|state, me| landings::start(state, &task.id, candidate, me))?;

    let (obstacle, landed) = match site.repo.fast_forward(&site.root, &task.target, &from, &to)? {
        Forwarded::Done => (None, Some(Landed::Yes)),
        Forwarded::Moved => (Some(Text::new(&format!("{} moved", task.target))), None),
        Forwarded::Blocked(why) => (Some(Text::new(&why)), Some(Landed::Blocked(Text::new(&why)))),
    };
    let me = ctx.me.clone();
    finish(ctx, site, (task, &to), &me, obstacle).map(|()| landed)
}

type Refusal = (Bounce, String);

/// Where the target is, and the commit that it would move to.
fn prepare(
    ctx: &mut Context,
    site: &Site,
    task: &Task,
) -> Result<std::result::Result<(Oid, Oid), Refusal>> {
    let (repo, target) = (&site.repo, &task.target);
    let entry = ctx
        .state()
        .queues
        .entry(&task.id)
        .cloned()
        .ok_or_else(|| Code::Outdated.because("the entry has left the queue"))?;
    let (Some(from), true) = (repo.tip(target)?, repo.has(&entry.commit)?) else {
        return Ok(Err((
            Bounce::Missing,
            format!("{target} or the commit {} is gone", entry.commit.short()),
        )));
    };
    if repo.contains(&entry.commit, &from)? {
        return Ok(Ok((from, entry.commit)));
    }
    site.require_identity()?;
    Ok(match repo.rebase(&entry.commit, &from)? {
        Rebased::Conflict(paths) => Err((
            Bounce::Conflict,
            format!("it conflicts with {target} in {}", RepoPath::sample(&paths)),
        )),
        Rebased::NotLinear => Err((
            Bounce::Merges,
            format!("{target} has moved, and a branch that holds a merge is never rebased"),
        )),
        Rebased::Onto(to) => {
            move_branch(ctx, (site, task), &entry, &from, &to)?;
            Ok((from, to))
        }
    })
}

/// Brings the entry's branch and worktree to the rebased commit, so that the gate runs with warm
/// caches and a worker sent to fix it sees what failed. A worktree that is in use is left alone.
fn move_branch(
    ctx: &mut Context,
    (site, task): (&Site, &Task),
    entry: &Entry,
    onto: &Oid,
    to: &Oid,
) -> Result<()> {
    let Some(worktree) = exact::exact_worktree(ctx, task, &entry.commit)? else { return Ok(()) };
    if worktree.branch()?.as_ref() != Some(&entry.branch)
        || !desk::move_to(site, task, &worktree, (&entry.commit, to))?
    {
        return Ok(());
    }
    ctx.tell(Progress::Step {
        ok: true,
        what: format!("rebased onto {} at {}", task.target, onto.short()),
    });
    ctx.record(|state, me| landings::rebased(state, &task.id, onto.clone(), to.clone(), me))
}

fn bounce(ctx: &mut Context, task: &Task, cause: Bounce, detail: &str) -> Result<Option<Landed>> {
    let detail = Text::new(detail);
    ctx.record(|state, me| landings::bounce(state, &task.id, cause, detail.clone(), me))?;
    Ok(Some(Landed::Bounced(cause, detail)))
}

/// Records the outcome, and anchors a landing's record in a git note: a chain that someone cut
/// short or recomputed would still verify by itself, but no longer match the note.
fn finish(
    ctx: &mut Context,
    site: &Site,
    (task, to): (&Task, &Oid),
    holder: &Process,
    obstacle: Option<Text>,
) -> Result<()> {
    let landed = obstacle.is_none();
    ctx.record(|state, _| landings::finish(state, &task.id, holder, obstacle))?;
    let Some(record) = ctx.store.position().filter(|_| landed) else { return Ok(()) };
    let note = format!("lanelog-anchor: {} {} {}", record.ledger, record.seq, record.hash);
    if let Err(error) = site.repo.add_note(to, &note) {
        ctx.tell(Progress::Warning(format!("{} landed, but got no git note: {error}", task.slug)));
    }
    ctx.tell(Progress::Step {
        ok: true,
        what: format!("{} landed on {} as {}", task.slug, task.target, to.short()),
    });
    Ok(())
}

/// Gives up the integrator lock, if `holder` has it for this task. A landing that it left open is
/// recorded as git shows it.
pub fn release(ctx: &mut Context, id: &TaskId, holder: &Process) -> Result<()> {
    let mut integrators = ctx.state().custody.integrators.values();
    let Some(integrator) = integrators.find(|held| held.task == *id && held.process == *holder)
    else {
        return Ok(());
    };
    if let Some(intent) = integrator.intent.clone() {
        let task = ctx.task(id)?;
        let site = Site::of_project(ctx, &task.project)?;
        let arrived = site
            .repo
            .tip(&intent.target)?
            .map_or(Ok(false), |tip| site.repo.contains(&tip, &intent.to))?;
        let obstacle =
            (!arrived).then(|| Text::new("the landing was cut off before the target moved"));
        finish(ctx, &site, (&task, &intent.to), holder, obstacle)?;
    }
    ctx.record(|state, _| landings::release(state, id, holder))
}
