//! Checks of every project's desks against git and the disk.

use std::path::Path;

use super::{Check, Findings, Remedy};
use crate::effects::desk::presence::Presence;
use crate::effects::desk::{Provisions, database, env_files, place};
use crate::effects::toolchain::neighbours;
use crate::error::{Code, Result};
use crate::platform::{folders, paths};
use crate::projections::{Desk, DeskStage, Task};
use crate::runtime::Context;
use crate::runtime::project::{self, ProjectRepo};

pub(super) fn desks(ctx: &Context, here: Option<&ProjectRepo>, findings: &mut Findings) {
    let (state, this) = (ctx.state(), here.and_then(|project| project::known(ctx, &project.repo)));
    let is_idle = |task: &Task, desk: &Desk| {
        desk.stage == DeskStage::Open
            && state.board.job_in(&desk.worktree).is_none()
            && state.holder_of(task).is_none()
    };
    for (task, desk) in state.board.desks().filter(|(task, desk)| is_idle(task, desk)) {
        match ProjectRepo::of_project(ctx, &task.project) {
            Ok(project) => check(ctx, &project, task, desk, findings),
            // Its move is a finding already.
            Err(_) if this.as_ref() == Some(&task.project) => {}
            Err(error) => {
                let hint = format!(
                    "{}\nif it is deleted: lanelog cleanup {} --force",
                    error.hint.clone().unwrap_or_default(),
                    task.slug
                );
                findings.for_person(Check::Worktrees, Some(&task.id), error.hint(hint));
            }
        }
    }
    for (desk, database) in database::orphans(state) {
        findings.add(
            Check::Intents,
            None,
            format!("the database {} has outlived its desk", database.name),
            Remedy::DropDatabase(desk),
        );
    }
    if let Some(project) = here.filter(|_| this.is_some())
        && let Err(error) = leftovers(ctx, project, findings)
    {
        findings.for_person(Check::Worktrees, None, error);
    }
    findings.say(Check::Worktrees, format!("desks: {}", state.board.desks().count()));
}

fn check(ctx: &Context, project: &ProjectRepo, task: &Task, desk: &Desk, findings: &mut Findings) {
    let (id, slug, path) = (task.id.clone(), &task.slug, desk.worktree.display());
    let (message, remedy) = match Presence::of(ctx, project, task, desk) {
        Presence::Astray(now) if now.path != desk.worktree => {
            (format!("the desk of {slug} has moved to {}", now.path.display()), Remedy::Rejoin(id))
        }
        Presence::Astray(_) | Presence::Forgotten => {
            (format!("git does not know {path} as the desk of {slug}"), Remedy::Rejoin(id))
        }
        Presence::Deleted(Some(worktree)) if worktree.git_dir.join("locked").exists() => (
            format!("the desk of {slug}, {path}, is not there, and is locked"),
            Remedy::Person(
                "bring it back; or `git worktree unlock` that path, and run `lanelog repair`"
                    .to_owned(),
            ),
        ),
        gone @ (Presence::Deleted(_) | Presence::Replaced) => {
            let what = if gone == Presence::Replaced {
                "has been replaced by something else"
            } else {
                "is gone"
            };
            findings.add(
                Check::Worktrees,
                Some(&id),
                format!("the desk of {slug}, {path}, {what}"),
                Remedy::Retire(id.clone()),
            );
            if !desk.ports.is_empty() {
                let ports = desk.ports.values().map(u16::to_string).collect::<Vec<_>>().join(", ");
                findings.add(
                    Check::Ports,
                    Some(&id),
                    format!("{slug} has no worktree, and still holds {ports}"),
                    Remedy::Retire(id.clone()),
                );
            }
            return;
        }
        Presence::Here(_)
            if project.repo.sound_tip(&desk.branch).is_ok_and(|tip| tip.is_none()) =>
        {
            (
                format!("{}, the branch of {slug}, is gone", desk.branch),
                Remedy::Person(format!(
                    "make it again: lanelog exec {slug} -- git switch -c {}",
                    desk.branch
                )),
            )
        }
        Presence::Here(_)
            if project.repo.sound_tip(&task.target).is_ok_and(|tip| tip.is_none()) =>
        {
            (
                format!("{}, the target of {slug}, is gone", task.target),
                Remedy::Person(format!(
                    "make that branch again, or: lanelog cleanup {slug} --force"
                )),
            )
        }
        Presence::Here(_) => match Provisions::of(ctx, task) {
            Err(error) => return findings.for_person(Check::Ledger, Some(&id), error),
            Ok(Provisions { env_file: Some(name), variables, .. })
                if lacks_block(&desk.worktree.join(&name), &variables) =>
            {
                (
                    format!(
                        "{name} at the desk of {slug} no longer gives the desk's own ports and variables"
                    ),
                    Remedy::RewriteEnv(id),
                )
            }
            Ok(Provisions { lane_file: Some((name, _)), .. })
                if desk.worktree.join(&name).symlink_metadata().is_err() =>
            {
                (format!("{name} at the desk of {slug} is gone"), Remedy::RewriteLane(id))
            }
            Ok(_) => return,
        },
    };
    findings.add(Check::Worktrees, Some(&task.id), message, remedy);
}

/// A link that the user has put there since is theirs to arrange.
fn lacks_block(path: &Path, variables: &crate::policy::desk::variables::Variables) -> bool {
    path.symlink_metadata()
        .map_or(true, |meta| meta.is_file() && !env_files::has_block(path, variables))
}

/// What is in the folder for desks, and is neither a desk nor anybody's worktree.
fn leftovers(ctx: &Context, project: &ProjectRepo, findings: &mut Findings) -> Result<()> {
    let state = ctx.state();
    let roots = place::roots(ctx, project, &place::settings(ctx, project)?);
    for folder in roots
        .iter()
        .filter_map(|root| paths::real(root).ok())
        .flat_map(|root| folders::subfolders(&root))
    {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_in_hand = state.board.desks().any(|(_, desk)| {
            desk.stage.process().is_some() && name.ends_with(&desk.id.to_string())
        });
        let is_padding = name == neighbours::PADDING;
        if !is_in_hand
            && !is_padding
            && state.task_at(&folder).is_none()
            && is_stray(project, &folder)
        {
            let error = Code::NameTaken
                .because(format!("{} is among the desks, but is none", folder.display()));
            findings.for_person(
                Check::Worktrees,
                None,
                error.hint("move it elsewhere; it may hold the only copy of someone's work"),
            );
        }
    }
    Ok(())
}

/// Where the user chose the folder, other things may well live in it.
fn is_stray(project: &ProjectRepo, folder: &Path) -> bool {
    let is_named_by_us =
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".trash-"));
    let is_worktree = crate::platform::git::named_git_dir(folder)
        .is_some_and(|git_dir| git_dir.exists())
        || folder.join(".git").is_dir();
    is_named_by_us
        || (folder.starts_with(place::default_root(project))
            && !is_worktree
            && project.repo.linked().iter().all(|it| it.checkout.path != folder))
}
