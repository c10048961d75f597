//! A desk's dependencies: keeping the installed ones up to date, and checking that the copied ones are there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::aside::{EditCopies, Origin};
use super::pristine::Pristine;
use super::{Provisions, ignored};
use crate::effects::toolchain::Installer;
use crate::effects::toolchain::record::Record;
use crate::effects::toolchain::survey::Survey;
use crate::effects::trust::authorship;
use crate::error::{Code, Result};
use crate::platform::git::{Checkout, RepoPath};
use crate::platform::lock::Lock;
use crate::platform::{folders, paths, signals};
use crate::policy::argv::quote;
use crate::policy::config::Preflight;
use crate::policy::desk::tools;
use crate::policy::toolchain::output;
use crate::projections::{Desk, DeskStage, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

pub(super) fn is_filled(folder: &Path) -> bool {
    folders::entries(folder).next().is_some()
}

/// Returns `wt.deps_dirs` in plain form, if it is set.
pub(super) fn configured(project: &ProjectRepo) -> Option<Vec<PathBuf>> {
    // Each is tidied below a stand-in folder, so that a leading `./` goes as well.
    let tidy = |dir| folders::plain(&Path::new("x").join(dir)).iter().skip(1).collect();
    Some(project.settings.wt.deps_dirs.as_ref()?.iter().map(tidy).collect())
}

/// Installs whatever the desk's commit needs and the desk does not have yet.
pub(super) fn install(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    worktree: &Checkout,
    survey: &Survey,
) -> Result<()> {
    if survey.installs().is_empty() {
        return Ok(());
    }
    // An `exec` may start the same install at any time.
    let patience = Duration::from_secs(project.settings.wt.command_timeout_s.get());
    let _lock = Lock::acquire(&worktree.git_dir.join("lanelog-install.lock"), patience)?;
    let is_from_target = task.desk().is_some_and(|desk| desk.from_target && !desk.restored);
    let is_users_own =
        is_from_target && !worktree.has_had_worker() && !authorship::is_in_commits(ctx, task)?;
    let installer = Installer {
        ctx,
        project,
        worktree,
        survey,
        target: &task.target,
        evidence: &ctx.home().task(&task.id).join("install"),
        is_users_own,
        machine: None,
    };
    let is_opening = task.desk().is_some_and(|desk| matches!(desk.stage, DeskStage::Opening(_)));
    if is_opening || !is_outdated(&installer) {
        return installer.bring_up_to_date();
    }
    // An edit that outlasts the install must not be taken for the install's own work.
    let edits = Pristine::edits(worktree);
    let origin = Origin { desk: None, ..Origin::of_desk(task, task.require_desk()?) };
    let edited = edits.paths().filter(|path| !output::is_installers_record(path.as_path()));
    let copies = EditCopies::of(ctx.home(), origin, edited.cloned().collect())?;
    let installed = installer.bring_up_to_date();
    Pristine::record(worktree, &[], &edits)?;
    if let Some(copies) = copies {
        copies.keep_the_overwritten(ctx)?;
    }
    installed
}

/// Returns whether any install is about to run.
fn is_outdated(installer: &Installer) -> bool {
    let record = Record::of(installer.worktree);
    let is_there = |path: &Path| installer.worktree.path.join(path).exists();
    installer.survey.installs().iter().any(|install| {
        let is_current = record.0.get(&install.key()).is_some_and(|installed| {
            installed.inputs == installer.inputs(install)
                && installed.paths.iter().all(|path| is_there(path))
        });
        !is_current && install.can_run && is_there(install.folder.as_ref())
    })
}

/// Records what a new desk was given, as it is before anyone works there. With `search`, that includes the
/// dependency folders that a setup command, or an install that failed, has made.
pub(super) fn record_pristine(
    project: &ProjectRepo,
    worktree: &Checkout,
    search: bool,
) -> Result<()> {
    let mut more = if search { worktree.extras()? } else { Vec::new() };
    let named = configured(project).unwrap_or_default();
    more.retain(|path| {
        named.iter().any(|folder| folder == path.as_path())
            || ignored::holds_dependencies(&worktree.path.join(path.as_path()))
    });
    Pristine::record(worktree, &more, &Pristine::default())
}

/// Brings a desk's dependencies into step with its lockfiles, which a worker, a rebase or a merge
/// may have changed. No job may be running there.
pub fn update(ctx: &Context, task: &Task) -> Result<()> {
    let Some(worktree) = task.desk().and_then(Desk::checkout).filter(Checkout::exists) else {
        return Ok(());
    };
    let Some(commit) = worktree.head()? else { return Ok(()) };
    let project = ProjectRepo::of_task(ctx, task)?;
    install(ctx, &project, task, &worktree, &Survey::of(ctx, &project, &commit)?)
}

/// Runs [`update`] if the desk is idle, and only warns of a failure, since the desk is still of use.
pub fn update_or_warn(ctx: &Context, task: &Task) {
    let is_busy =
        task.worktree().is_some_and(|path| ctx.state().custody.writers.contains_key(path));
    if !is_busy
        && !ctx.caller.inside_job()
        && !signals::interrupted()
        && let Err(error) = update(ctx, task)
    {
        ctx.warn(format!("at the desk of {}, {error}", task.slug));
    }
}

/// Returns the dependency folders that the config names, or else those that the desk was given.
pub fn needed(project: &ProjectRepo, given: &Provisions) -> Vec<PathBuf> {
    configured(project).unwrap_or_else(|| given.deps.clone())
}

/// Returns `wt.link_roots` as real paths.
pub fn link_roots(ctx: &Context, project: &ProjectRepo) -> Vec<PathBuf> {
    let real =
        |root: &PathBuf| paths::real(project.root.join(ctx.caller.env.expand_tilde(root))).ok();
    project.settings.wt.link_roots.iter().filter_map(real).collect()
}

/// Says what is wrong with each folder that a worktree needs and cannot use.
pub fn faults(
    ctx: &Context,
    project: &ProjectRepo,
    worktree: &Path,
    given: &Provisions,
) -> Vec<String> {
    let roots = link_roots(ctx, project);
    // A link that the main checkout has too is the user's own arrangement.
    let is_allowed = |dir: &Path, real: &Path| {
        real.starts_with(worktree)
            || roots.iter().any(|root| real.starts_with(root))
            || (project.root.join(dir).is_symlink()
                && paths::real(project.root.join(dir)).is_ok_and(|it| it == real))
    };
    let fault = |dir: PathBuf| {
        let path = worktree.join(&dir);
        let what = match paths::real(&path) {
            Err(_) if path.is_symlink() => "is a link to nothing",
            Err(_) => "is missing",
            Ok(real) if !is_filled(&real) => "is empty",
            Ok(real) if !is_allowed(&dir, &real) => "is a link that leads outside `wt.link_roots`",
            Ok(_) => return None,
        };
        Some(format!("{} {what}", RepoPath::from(dir.as_path())))
    };
    needed(project, given).into_iter().filter_map(fault).collect()
}

/// Checks the dependency folders. A fault is an error if the desk is `for_worker` and `wt.preflight`
/// is `refuse`, and otherwise at most a warning.
pub fn check(
    ctx: &Context,
    project: &ProjectRepo,
    worktree: &Path,
    given: &Provisions,
    for_worker: bool,
) -> Result<()> {
    let mode = project.settings.wt.preflight;
    let faults = faults(ctx, project, worktree, given);
    if mode == Preflight::Off || faults.is_empty() {
        return Ok(());
    }
    let message = format!("{} lacks dependencies: {}", worktree.display(), faults.join(", and "));
    if mode == Preflight::Warn || !for_worker {
        ctx.warn(message);
        return Ok(());
    }
    let hint = "install them there, or have every new desk do so: lanelog config set wt.setup_command COMMAND\n\
        `lanelog config set wt.preflight warn` goes ahead without them";
    Err(Code::NotReady.because(message).hint(hint))
}

/// Tells the user of the installs that lanelog does not run itself.
pub(super) fn suggest_installs(ctx: &Context, worktree: &Path, survey: &Survey) {
    let mut lines = tools::other_install_lines(|name| worktree.join(name).exists());
    let left_to_the_user = if survey.installs().is_empty() { &survey.projects[..] } else { &[] };
    for project in left_to_the_user {
        if project.dependency_folder().is_none_or(|folder| worktree.join(folder).exists()) {
            continue;
        }
        for step in &project.commands.steps {
            lines.push(match project.folder.as_str() {
                "" => step.to_string(),
                folder => format!("(cd {} && {step})", quote(&format!("./{folder}"))),
            });
        }
    }
    if !lines.is_empty() {
        let install = lines.join(" && ");
        ctx.warn(format!(
            "the desk has dependencies to install; run there: {install}\nor have every new desk do so: lanelog config set wt.setup_command {}",
            quote(&install)
        ));
    }
}
