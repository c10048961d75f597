//! Records a project in the ledger, and follows it when it moves.

use super::desk::presence;
use crate::commands::projects;
use crate::error::Result;
use crate::events::ProjectId;
use crate::platform::files;
use crate::projections::Project;
use crate::runtime::Context;
use crate::runtime::project::{ProjectRepo, id_file, known};

/// Gives the repository an id if it has none, and records where it is.
pub fn register(ctx: &mut Context, project: &ProjectRepo) -> Result<ProjectId> {
    let id = match known(ctx, &project.repo) {
        Some(id) => id,
        None => assign_id(ctx, project)?,
    };
    let place = Project { root: project.root.clone(), git_dir: project.repo.git_dir.clone() };
    if ctx.state().board.projects.get(&id) != Some(&place) {
        ctx.record(|state, _| projects::register(state, &id, &place))?;
        rejoin_desks(ctx, project, &id);
    }
    Ok(id)
}

/// Points each desk at the repository's git folder, since after a move it still names the old one.
fn rejoin_desks(ctx: &mut Context, project: &ProjectRepo, project_id: &ProjectId) {
    let desks = ctx.state().board.desks().filter(|(task, _)| task.project == *project_id);
    for task in desks.map(|(task, _)| task.clone()).collect::<Vec<_>>() {
        if let Err(error) = presence::rejoin(ctx, project, &task) {
            ctx.warn(format!(
                "the desk of {} did not follow the repository's move: {error}",
                task.slug
            ));
        }
    }
}

/// Writes a new id into the repository, unless another process has just done so.
fn assign_id(ctx: &Context, project: &ProjectRepo) -> Result<ProjectId> {
    let _lock = project.repo.lock()?;
    if let Some(id) = known(ctx, &project.repo) {
        return Ok(id);
    }
    let id = ProjectId::random();
    files::replace_durably(&id_file(&project.repo.git_dir), format!("{id}\n").as_bytes())?;
    Ok(id)
}

/// If the command was run in a known project that has moved, records where it is now.
pub fn note_move(ctx: &mut Context) -> Result<()> {
    let is_missing = |project: &Project| !project.git_dir.is_dir();
    if ctx.state().board.projects.values().any(is_missing)
        && let Ok(located) = ctx.located()
        && known(ctx, &located.repo).is_some()
    {
        register(ctx, &ProjectRepo::of_folder(ctx, &located)?)?;
    }
    Ok(())
}
