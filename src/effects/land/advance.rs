//! Moves the target: by a fast-forward, by a push and then a fast-forward, or by `land.command`.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use super::layer::{self, Layer};
use crate::commands::landings::{self, Arrival, BounceReason, Candidate};
use crate::effects::anchors::Anchor;
use crate::effects::gate::Subject;
use crate::effects::logged;
use crate::error::{IoContext, Result};
use crate::events::{Bounce, Landing, ProjectId, Text, Via};
use crate::platform::clock::Deadline;
use crate::platform::git::{Branch, Forwarded, Merged, Oid, Pushed, Remote};
use crate::platform::process::Process;
use crate::platform::tree::{End, Tree};
use crate::platform::{child, files};
use crate::policy::argv::Template;
use crate::projections::GateKey;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// What a batch is stacked on.
pub struct Base {
    pub tip: Oid,
    /// With `land.push`, where the remote had the target.
    pub remote_tip: Option<Oid>,
}

pub enum NoBase {
    Gone,
    Blocked(String),
}

pub enum Moved {
    Yes,
    /// Someone else moved it first.
    Elsewhere,
    Blocked(String),
    Failed(BounceReason),
}

impl Base {
    /// After a landing.
    pub fn at(self, tip: &Oid) -> Self {
        Self { tip: tip.clone(), remote_tip: self.remote_tip.and(Some(tip.clone())) }
    }
}

/// With `land.push` the remote is fetched first, and whichever tip holds the other counts.
pub fn base(
    ctx: &Context,
    project: &ProjectRepo,
    target: &Branch,
) -> Result<std::result::Result<Base, NoBase>> {
    let (repo, land) = (&project.repo, &project.settings.land);
    let Some(local) = repo.tip(target)? else { return Ok(Err(NoBase::Gone)) };
    let fetched = land.push.then(|| {
        repo.require_remote(&land.remote)
            .and_then(|()| repo.fetch(&project.root, &land.remote, target))
    });
    let remote_tip = match fetched.transpose() {
        Ok(tip) => tip.flatten(),
        Err(error) => return Ok(Err(NoBase::Blocked(error.to_string()))),
    };
    let tip = match &remote_tip {
        Some(theirs) if repo.contains(theirs, &local)? => {
            follow(ctx, project, target, theirs)?;
            theirs.clone()
        }
        Some(theirs) if !repo.contains(&local, theirs)? => {
            return Ok(Err(NoBase::Blocked(format!(
                "{target} here and on {} have diverged; rebase yours onto theirs",
                land.remote
            ))));
        }
        Some(_) => {
            ctx.warn(format!(
                "{target} has commits that {} lacks; they are pushed with this landing",
                land.remote
            ));
            local
        }
        None => local,
    };
    Ok(Ok(Base { tip, remote_tip }))
}

/// The remote is the truth, so a checkout that cannot follow it is only behind.
fn follow(ctx: &Context, project: &ProjectRepo, target: &Branch, to: &Oid) -> Result<()> {
    let Some(local) = project.repo.tip(target)? else { return Ok(()) };
    if local != *to
        && project.repo.contains(to, &local)?
        && let Forwarded::Blocked(why) =
            project.repo.fast_forward(&project.root, target, &local, to)?
    {
        ctx.warn(format!("your {target} stays behind {}: {why}", project.settings.land.remote));
    }
    Ok(())
}

pub fn land(
    ctx: &mut Context,
    project: &ProjectRepo,
    layers: &[Layer],
    passed: Option<GateKey>,
    base: &Base,
) -> Result<Moved> {
    let (Some(last), settings) = (layers.last(), &project.settings.land) else {
        return Ok(Moved::Yes);
    };
    let (task, to) = (&last.task, &last.part.to);
    if settings.command.is_some()
        && !settings.command_rebases
        && project.repo.tip(&layer::entry(ctx, task)?.branch)?.as_ref() != Some(to)
    {
        return Ok(Moved::Blocked(format!(
            "`land.command` needs the branch of {} at {}, and its worktree is in use",
            task.slug,
            to.short()
        )));
    }
    let via = match &settings.command {
        Some(_) => Via::Command,
        None if settings.push => Via::Push(settings.remote.clone()),
        None => Via::FastForward,
    };
    let parts = layers.iter().map(|layer| (layer.part.clone(), layer.is_validated)).collect();
    let candidate = Candidate { parts, tree: project.repo.tree_of(to)?, gate: passed, via };
    ctx.record(|state, me| landings::start(state, candidate, me))?;
    let (moved, arrival) = match &settings.command {
        Some(command) => by_command(ctx, project, last, command)?,
        None if settings.push => {
            plainly(by_push(ctx, project, (&settings.remote, &task.target), to, base)?)
        }
        None => plainly(
            match project.repo.fast_forward(&project.root, &task.target, &base.tip, to)? {
                Forwarded::Done => Moved::Yes,
                Forwarded::Moved => Moved::Elsewhere,
                Forwarded::Blocked(why) => Moved::Blocked(why),
            },
        ),
    };
    if matches!(arrival, Arrival::AsIntended) {
        layers.iter().try_for_each(|layer| layer::move_branch(ctx, project, layer))?;
    }
    let me = ctx.me.clone();
    finish(ctx, project, &task.project, &me, arrival).map(|()| moved)
}

fn plainly(moved: Moved) -> (Moved, Arrival) {
    let arrival = match &moved {
        Moved::Yes => Arrival::AsIntended,
        Moved::Elsewhere => Arrival::None(Text::new("someone else moved the target")),
        Moved::Blocked(why) => Arrival::None(Text::new(why)),
        Moved::Failed(objection) => Arrival::None(objection.detail.clone()),
    };
    (moved, arrival)
}

/// A push can fail after the remote has taken it, so a failure is checked by looking there.
fn by_push(
    ctx: &Context,
    project: &ProjectRepo,
    (remote, target): (&Remote, &Branch),
    to: &Oid,
    base: &Base,
) -> Result<Moved> {
    ctx.tell(Progress::Stage(format!("pushing {target} to {remote}")));
    if let Pushed::Refused(why) = project.repo.push(&project.root, remote, to, target) {
        match project.repo.fetch(&project.root, remote, target)? {
            Some(theirs) if project.repo.contains(&theirs, to)? => {}
            theirs if theirs != base.remote_tip => return Ok(Moved::Elsewhere),
            _ => return Ok(Moved::Blocked(format!("{remote} did not take it: {why}"))),
        }
    }
    follow(ctx, project, target, to).map(|()| Moved::Yes)
}

/// It is the user's own, so it runs in the main checkout, where no worker can have changed it.
fn by_command(
    ctx: &Context,
    project: &ProjectRepo,
    Layer { task, part, .. }: &Layer,
    command: &Template,
) -> Result<(Moved, Arrival)> {
    if project.repo.tip(&task.target)?.as_ref() != Some(&part.from) {
        return Ok(plainly(Moved::Elsewhere));
    }
    let (subject, entry) =
        (Subject { project, task, commit: &part.to, base: &part.from }, layer::entry(ctx, task)?);
    let (argv, log) = (
        command.fill(&ctx.caller.env, &subject.placeholders(&entry.worktree.path))?,
        command_log(ctx, &part.task)?,
    );
    ctx.tell(Progress::Stage(format!("land.command: {argv}")));
    let mut process = child::command_in(&project.root, argv.program(), argv.args());
    process.envs(subject.variables());
    let deadline = Deadline::after(Duration::from_secs(project.settings.land.gate_timeout_s.get()));
    let end = Tree::spawn_onto(process, &ctx.me, File::create(&log).cannot("create", &log)?)
        .map(|tree| tree.finish(deadline).end);
    let has_succeeded = matches!(end, Ok(End::Exited(0)));
    let what = match (
        end,
        arrival_by_command(project, &task.target, (&part.from, &part.to), has_succeeded)?,
    ) {
        (_, Some(arrival)) => return Ok((Moved::Yes, arrival)),
        (Ok(End::Interrupted), None) => return Err(logged::interrupted()),
        (Ok(end), None) => logged::how_it_ended(end, "land.gate_timeout_s"),
        (Err(why), None) => format!("could not start: {why}"),
    };
    let (detail, evidence) = (
        Text::new(&format!("`{argv}` {what}, and did not land it on {}", task.target)),
        Text::new(&log.to_string_lossy()),
    );
    Ok(plainly(Moved::Failed(BounceReason {
        cause: Bounce::Command,
        onto: Some(part.from.clone()),
        detail,
        evidence: Some(evidence),
    })))
}

fn command_log(ctx: &Context, task: &crate::events::TaskId) -> Result<PathBuf> {
    files::make_private_dir(&ctx.home().task(task))
        .map(|()| ctx.home().task(task).join("land-command.log"))
}

/// A command that says it has succeeded is believed if the target has changed a file that the entry does.
fn arrival_by_command(
    project: &ProjectRepo,
    target: &Branch,
    (from, to): (&Oid, &Oid),
    has_succeeded: bool,
) -> Result<Option<Arrival>> {
    let Some(tip) = project.repo.tip(target)?.filter(|tip| tip != from) else { return Ok(None) };
    if tip == *to {
        return Ok(Some(Arrival::AsIntended));
    }
    let (meant, made) = (project.repo.changes(from, to)?, project.repo.changes(from, &tip)?);
    let is_related = meant.iter().any(|one| made.iter().any(|other| one.path == other.path));
    let has_landed = (has_succeeded && is_related) || project.repo.merged(to, &tip)? != Merged::No;
    Ok(has_landed.then_some(Arrival::Other { tree: project.repo.tree_of(&tip)?, to: tip }))
}

/// Records a landing that was cut off, as git and the remote show it now.
pub(super) fn recover(
    ctx: &mut Context,
    project_id: &ProjectId,
    holder: &Process,
    intent: &Landing,
) -> Result<()> {
    let project = ProjectRepo::of_project(ctx, project_id)?;
    let has_it = |tip: Option<Oid>| {
        Ok(tip
            .map_or(Ok(false), |tip| project.repo.contains(&tip, &intent.to))?
            .then_some(Arrival::AsIntended))
    };
    let arrival: Result<Option<Arrival>> = match &intent.via {
        Via::FastForward => has_it(project.repo.tip(&intent.target)?),
        Via::Push(remote) => has_it(project.repo.fetch(&project.root, remote, &intent.target)?),
        Via::Command => {
            arrival_by_command(&project, &intent.target, (&intent.from, &intent.to), false)
        }
    };
    let arrival = arrival?.unwrap_or_else(|| {
        Arrival::None(Text::new("the landing was cut off before the target moved"))
    });
    if matches!((&arrival, &intent.via), (Arrival::AsIntended, Via::Push(_))) {
        follow(ctx, &project, &intent.target, &intent.to)?;
    }
    finish(ctx, &project, project_id, holder, arrival)
}

/// Records the outcome, and anchors a landing's record in a git note: a chain that someone cut
/// short or recomputed would still verify by itself, but no longer match the note.
fn finish(
    ctx: &mut Context,
    project: &ProjectRepo,
    project_id: &ProjectId,
    holder: &Process,
    arrival: Arrival,
) -> Result<()> {
    let intent = ctx.state().custody.integrators.get(project_id).and_then(|it| it.intent.clone());
    ctx.record(|state, _| landings::finish(state, project_id, holder, arrival.clone()))?;
    let (Some(record), Some(intent)) = (ctx.store.position(), intent) else { return Ok(()) };
    let to = match &arrival {
        Arrival::None(_) => return Ok(()),
        Arrival::AsIntended => &intent.to,
        Arrival::Other { to, tree } => {
            if *tree != intent.tree {
                ctx.warn("`land.command` landed another tree than the one that was judged, so it is unverified".to_owned());
            }
            to
        }
    };
    let names = intent.entries.iter().map(|part| part.slug.as_str()).collect::<Vec<_>>().join(", ");
    if let Err(error) = project.repo.add_note(to, &Anchor::from(record).to_string()) {
        ctx.warn(format!("{names} landed, but got no git note: {error}"));
    }
    ctx.tell(Progress::Step {
        ok: true,
        what: format!("{names} landed on {} as {}", intent.target, to.short()),
    });
    Ok(())
}
