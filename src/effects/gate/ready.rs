//! Stores and loads a task's own gate, and refuses a gate that could never run before any usage is
//! spent.

use std::path::Path;

use crate::effects::toolchain::survey::Survey;
use crate::effects::trust::openings;
use crate::effects::{desk, toolchain};
use crate::error::{Code, Error, Result};
use crate::events::Digest;
use crate::platform::git::{self, Located, RepoPath};
use crate::platform::paths;
use crate::policy::argv::Argv;
use crate::policy::gate::{GateCommand, pipes, place};
use crate::projections::Task;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, to_json};

/// Returns the gate that the task was given with `--gate`, if it has one.
pub fn own_gate(ctx: &Context, task: &Task) -> Result<Option<GateCommand>> {
    task.own_gate.map(|digest| ctx.home().load_json(digest)).transpose()
}

/// Stores a task's own gate, and returns the digest by which an event names it.
pub fn store(ctx: &Context, gate: Option<&GateCommand>) -> Result<Option<Digest>> {
    gate.map(|gate| ctx.home().store(&to_json(gate))).transpose()
}

/// Returns `cwd` relative to the repository's root, or the nearest folder above it that git tracks. The
/// root itself is the empty string.
pub fn folder_here(cwd: &Path) -> Result<String> {
    if cwd.join(".git").exists() {
        return Ok(String::new());
    }
    let Some(checkout) = Located::from_dir(cwd)?.checkout else { return Ok(String::new()) };
    let Some(head) = checkout.head()? else { return Ok(String::new()) };
    for folder in cwd.ancestors() {
        let Some(inside) = RepoPath::within(&checkout.path, folder) else { break };
        if checkout.has_in(&head, &inside)? {
            return Ok(inside.to_string());
        }
    }
    Ok(String::new())
}

/// Returns the project's gate and then the task's own, with their placeholders not yet filled.
fn commands(project: &ProjectRepo, own: Option<&GateCommand>) -> Vec<GateCommand> {
    let configured = project.settings.land.gate.iter();
    let of_project = configured.filter_map(|gate| Argv::try_from(gate.words().to_vec()).ok());
    of_project.map(GateCommand::at_root).chain(own.cloned()).collect()
}

fn not_installed(program: &str) -> Error {
    Code::NoProgram
        .because(format!("the gate runs `{program}`, which is not installed"))
        .hint("install it, or correct the gate")
}

/// Refuses a set-up that is sure to fail once there is work to gate. `own` is the task's own gate.
pub fn check_ready(ctx: &Context, project: &ProjectRepo, own: Option<&GateCommand>) -> Result<()> {
    openings::check_ready(ctx, project)?;
    if let Some(gate) = &project.settings.land.gate {
        gate.refuse_operators()?;
    }
    let commands = commands(project, own);
    for command in &commands {
        pipes::refuse_hidden_failure(&command.argv)?;
        refuse_users_checkout(ctx, project, command)?;
        let Some(program) = command.program() else { continue };
        if ctx.caller.env.lacks_program(&program) && !desks_have_programs(ctx, project)? {
            return Err(not_installed(&program));
        }
        if program.starts_with("./") && !project.root.join(&command.folder).join(&program).exists()
        {
            ctx.warn(format!("the gate runs {program}, which is not in your checkout; it fails unless the worker adds it"));
        }
    }
    if commands.is_empty() { allow_ungated(project) } else { Ok(()) }
}

/// Refuses a gate that would test the user's own checkout, and so could pass on work that it has never seen.
fn refuse_users_checkout(ctx: &Context, project: &ProjectRepo, gate: &GateCommand) -> Result<()> {
    let home = ctx.caller.env.home();
    for named in place::named_paths(&gate.argv, &project.root, home.as_deref()) {
        let path = paths::real_so_far(&named);
        if path.starts_with(&project.root) && path.is_dir() && git::tracks_files_in(&path) {
            return Err(Code::BadConfig
                .because(format!(
                    "the gate would test your own checkout, {}, which does not have the work",
                    path.display()
                ))
                .hint("the gate starts in a checkout of the work, so leave that path out, or write it relative to the repository"));
        }
    }
    Ok(())
}

/// Whether a desk gets a virtualenv, whose programs need not be on the user's `PATH`.
fn desks_have_programs(ctx: &Context, project: &ProjectRepo) -> Result<bool> {
    let Some(commit) = project.repo.tip(&project.target(ctx)?)? else { return Ok(false) };
    Ok(Survey::of(ctx, project, &commit)?.has_virtualenv())
}

/// Refuses a gate whose program is missing even at the task's desk, with its dependencies installed.
pub fn check_at_desk(ctx: &Context, project: &ProjectRepo, task: &Task) -> Result<()> {
    let worktree = desk::worktree_of(task)?;
    for command in commands(project, own_gate(ctx, task)?.as_ref()) {
        let Some(program) = command.program() else { continue };
        let env =
            toolchain::environment(ctx, project, &worktree, &ctx.caller.env, &command.folder)?;
        if env.lacks_program(&program) {
            return Err(not_installed(&program).hint(format!(
                "add it to the project's dependencies, or name another gate: lanelog go --name {} --gate COMMAND",
                task.slug
            )));
        }
    }
    Ok(())
}

/// Refuses to go on without a gate, if the project requires one.
pub(super) fn allow_ungated(project: &ProjectRepo) -> Result<()> {
    if project.settings.land.require_gate && project.settings.land.ci.is_empty() {
        let error = Code::GateRequired.because("`land.require_gate` is set, and there is no gate");
        return Err(error.hint("lanelog config set land.gate \"COMMAND\""));
    }
    Ok(())
}
