//! A desk's own database, made and dropped by the user's commands.
//!
//! Each command leaves a witness file if it succeeds, even when lanelog is killed meanwhile. So a
//! database is dropped only if we made it, never because it has the name that we would have used.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::commands::desks;
use crate::error::{Code, IoContext, Result};
use crate::events::DeskId;
use crate::platform::env::Env;
use crate::platform::{ask, child, files};
use crate::policy::argv::Template;
use crate::policy::desk::variables::{DATABASE, Variables};
use crate::projections::{Database, State, Task};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

pub(super) fn create(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    variables: &Variables,
) -> Result<()> {
    let (Some(command), Some(name)) =
        (&project.settings.database.create_command, variables.get(DATABASE))
    else {
        return Ok(());
    };
    let desk = task.require_desk()?.id;
    remove_witnesses(ctx, desk);
    ctx.tell(Progress::Stage(format!("creating the database {name}")));
    ctx.record(|state, _| desks::request_database(state, &task.id, name.clone()))?;
    let [created, _] = ctx.home().witnesses(desk);
    run(&ctx.caller.env, project, "database.create_command", command, name, &created)
}

/// Returns the databases whose desks are gone.
pub fn orphans(state: &State) -> Vec<(DeskId, Database)> {
    let is_orphan =
        |(id, _): &(DeskId, Database)| state.board.desks().all(|(_, desk)| desk.id != *id);
    state.custody.databases.clone().into_iter().filter(is_orphan).collect()
}

/// Drops the database of a desk that is gone.
pub fn release(ctx: &mut Context, desk: DeskId) -> Result<()> {
    let Some(database) = ctx.state().custody.databases.get(&desk).cloned() else { return Ok(()) };
    let [created, dropped] = ctx.home().witnesses(desk);
    let project = ProjectRepo::as_recorded(ctx, &database.project)?;
    if let Some(command) = &project.settings.database.drop_command
        && created.exists()
        && !dropped.exists()
    {
        run(&ctx.caller.env, &project, "database.drop_command", command, &database.name, &dropped)?;
    }
    ctx.record(|state, _| desks::release_database(state, desk, dropped.exists()))?;
    remove_witnesses(ctx, desk);
    Ok(())
}

fn remove_witnesses(ctx: &Context, desk: DeskId) {
    for witness in ctx.home().witnesses(desk) {
        let _ = fs::remove_file(witness);
    }
}

pub fn release_or_warn(ctx: &mut Context, desk: DeskId) {
    if let Err(error) = release(ctx, desk) {
        ctx.warn(format!(
            "the desk's database is still there; `lanelog repair` tries again\n{error}"
        ));
    }
}

/// Runs `command`, the value of the config key `key`, for the database `name`.
fn run(
    env: &Env,
    project: &ProjectRepo,
    key: &str,
    command: &Template,
    name: &str,
    witness: &Path,
) -> Result<()> {
    let argv = command.fill(
        env,
        &[("repo", project.root.display().to_string()), ("database", name.to_owned())],
    )?;
    files::make_private_dir(files::parent(witness))?;
    // A database must be dropped even if its repository has been deleted.
    let folder = project.root.ancestors().find(|it| it.is_dir()).unwrap_or(&project.root);
    let mut process = child::witnessed(folder, argv.program(), argv.args(), witness);
    process.env(DATABASE, name);
    let patience = Duration::from_secs(project.settings.wt.command_timeout_s.get());
    let answer = ask::briefly(process, patience).cannot("run", argv.program().as_ref())?;
    if answer.exit == Some(0) {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&answer.output);
    Err(Code::SetupFailed
        .because(format!("`{argv}` failed\n{}", said.trim()))
        .hint(format!("check the database server, and `{key}` in your config")))
}
