//! Lands an entry by running the user's `land.command`, and finds out what that did to the target.

use std::fs::File;
use std::time::Duration;

use super::rebase::{self, StackedEntry};
use crate::commands::landings::{Arrival, BounceReason};
use crate::effects::gate::Subject;
use crate::effects::logged;
use crate::error::{IoContext, Result};
use crate::events::{Bounce, Text};
use crate::platform::clock::Deadline;
use crate::platform::git::{Branch, Merged, Oid};
use crate::platform::tree::{End, Tree};
use crate::platform::{child, files};
use crate::policy::argv::Template;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

pub(super) enum CommandResult {
    Landed(Arrival),
    /// Someone else moved the target, so the command was not run.
    TargetMoved,
    Failed(BounceReason),
}

/// Runs the command in the main checkout, where no worker can have changed it.
pub(super) fn run(
    ctx: &Context,
    project: &ProjectRepo,
    stacked: &StackedEntry,
    command: &Template,
) -> Result<CommandResult> {
    let StackedEntry { task, part, .. } = stacked;
    if project.repo.tip(&task.target)?.as_ref() != Some(&part.from) {
        return Ok(CommandResult::TargetMoved);
    }
    let subject = Subject { project, task, commit: &part.to, base: &part.from };
    let entry = rebase::queue_entry(ctx, task)?;
    let argv = command.fill(&ctx.caller.env, &subject.placeholders(&entry.worktree.path))?;
    let log = ctx.home().task(&task.id).join("land-command.log");
    files::make_private_dir(files::parent(&log))?;

    ctx.tell(Progress::Stage(format!("land.command: {argv}")));
    let mut process = child::command_in(&project.root, argv.program(), argv.args());
    process.envs(subject.variables());
    let deadline = Deadline::after(Duration::from_secs(project.settings.land.gate_timeout_s.get()));
    let output = File::create(&log).cannot("create", &log)?;
    let end = Tree::spawn_onto(process, &ctx.me, output).map(|tree| tree.finish(deadline).end);

    let has_succeeded = matches!(end, Ok(End::Exited(0)));
    if let Some(arrival) = find_arrival(project, &task.target, &part.from, &part.to, has_succeeded)?
    {
        return Ok(CommandResult::Landed(arrival));
    }
    let what = match end {
        Ok(End::Interrupted) => return Err(logged::interrupted()),
        Ok(end) => logged::how_it_ended(end, "land.gate_timeout_s"),
        Err(why) => format!("could not start: {why}"),
    };
    Ok(CommandResult::Failed(BounceReason {
        cause: Bounce::Command,
        onto: Some(part.from.clone()),
        detail: Text::new(&format!("`{argv}` {what}, and did not land it on {}", task.target)),
        evidence: Some(Text::new(&log.to_string_lossy())),
    }))
}

/// Returns how the changes between `from` and `to` have reached the target, or `None` if they have not.
///
/// A command may squash or rebase the work. So one that reports success is believed if the target has
/// changed a file that the entry changes too.
pub(super) fn find_arrival(
    project: &ProjectRepo,
    target: &Branch,
    from: &Oid,
    to: &Oid,
    has_succeeded: bool,
) -> Result<Option<Arrival>> {
    let repo = &project.repo;
    let Some(tip) = repo.tip(target)?.filter(|tip| tip != from) else { return Ok(None) };
    if tip == *to {
        return Ok(Some(Arrival::AsIntended));
    }
    let intended = repo.changes(from, to)?;
    let actual = repo.changes(from, &tip)?;
    let is_related = intended.iter().any(|one| actual.iter().any(|other| one.path == other.path));
    let has_landed = (has_succeeded && is_related) || repo.merged(to, &tip)? != Merged::No;
    Ok(has_landed.then_some(Arrival::Other { tree: repo.tree_of(&tip)?, to: tip }))
}
