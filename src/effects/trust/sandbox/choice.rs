//! Says which work is confined, and what it sees of the user's environment.

use crate::effects::trust::authorship::has_workers_code;
use crate::error::Result;
use crate::events::Confinement;
use crate::platform::env::Env;
use crate::platform::sandbox;
use crate::policy::sandbox::choose;
use crate::policy::worker_env;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// Returns what confines a worker. Fails if this machine has no sandbox.
pub fn of_workers(ctx: &Context) -> Result<Confinement> {
    choose(ctx.config.sandbox.mode, sandbox::means)
}

/// Returns what confines a task's gates and quality commands.
pub fn of_checks(ctx: &Context, task: &Task) -> Result<Confinement> {
    let batch = ctx.state().custody.integrator_of(&task.id).into_iter().flat_map(|it| &it.tasks);
    for task in batch.filter_map(|id| ctx.state().board.tasks.get(id)).chain([task]) {
        if has_workers_code(ctx, task)? {
            return of_workers_checks(ctx);
        }
    }
    Ok(Confinement::of_users_own_code())
}

/// Returns what confines a check of code that a worker has written.
pub fn of_workers_checks(ctx: &Context) -> Result<Confinement> {
    if !ctx.config.sandbox.gates {
        return Ok(Confinement::none("`sandbox.gates` is false"));
    }
    of_installs(ctx)
}

/// Returns what confines an install of code that a worker has written.
pub fn of_installs(ctx: &Context) -> Result<Confinement> {
    if ctx.caller.inside_job() {
        return Ok(Confinement::none("it is held by its job's sandbox"));
    }
    of_workers(ctx)
}

/// Returns what confines an install of the user's own code, which also runs where there is no sandbox.
pub fn of_users_own(ctx: &Context) -> Confinement {
    of_installs(ctx).unwrap_or_else(|_| Confinement::of_users_own_code())
}

/// Returns the part of the user's environment that a check gets. Only the user's own code gets all of it.
pub fn environment(ctx: &Context, project: &ProjectRepo, confinement: &Confinement) -> Env {
    if *confinement == Confinement::of_users_own_code() || ctx.caller.inside_job() {
        return ctx.caller.env.clone();
    }
    worker_env::filter(&ctx.caller.env, Some(&project.settings.allow.env)).env
}
