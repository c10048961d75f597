//! How each linked worktree stands, from git and the disk as they are now. A survey changes nothing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::effects::desk::unsaved_work::{Baseline, UnsavedWork};
use crate::effects::desk::{Provisions, deps, ignored};
use crate::effects::load::host;
use crate::effects::toolchain::python;
use crate::error::{Code, Result, Tolerate};
use crate::events::BatonState;
use crate::platform::clock::Timestamp;
use crate::platform::git::{
    Branch, Checkout, Linked, Located, Merged, Oid, RepoPath, is_irreplaceable, named_git_dir,
};
use crate::platform::{folders, occupants, paths, together};
use crate::policy::desk::tools;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::{self, ProjectRepo};

/// Windows refuses longer paths unless it is told otherwise.
const LONGEST_PATH: usize = 259;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Merged,
    Unlanded,
    /// The worktree's branch has no commits of its own.
    Empty,
    Detached,
    Missing,
    /// Git could not say.
    Unknown,
}

crate::events::display_as_stored!(Standing);

#[derive(Clone, Debug)]
pub struct Health {
    pub worktree: Checkout,
    /// The task whose desk this is, if lanelog made the worktree.
    pub desk_of: Option<Task>,
    pub branch: Option<Branch>,
    pub target: Branch,
    pub standing: Standing,
    /// Why the standing is unknown.
    pub trouble: Option<String>,
    pub unsaved_work: Option<UnsavedWork>,
    pub ahead: usize,
    pub behind: usize,
    pub locked: bool,
    pub used_by: Vec<String>,
    /// What is wrong with the dependency folders.
    pub deps: Vec<String>,
    pub last_activity: Option<Timestamp>,
    pub stale: bool,
    pub bytes: u64,
    /// Each ignored folder that a build can make again, with its size.
    pub build_output: Vec<(RepoPath, u64)>,
    pub long_paths: bool,
}

impl Health {
    pub fn idle_for(&self) -> Duration {
        self.last_activity.map_or(Duration::MAX, |at| Timestamp::now().since(at))
    }
}

/// Returns the current project; with `all`, also each one that the ledger or the config knows.
pub fn sites(ctx: &Context, all: bool) -> Result<Vec<ProjectRepo>> {
    let here = ctx.located();
    if !all {
        return Ok(vec![ProjectRepo::of_folder(ctx, &here?)?]);
    }
    let mut found = Vec::from_iter(here.tolerate(Code::NoRepository)?);
    let configured = ctx.config.projects.keys().map(|root| ctx.caller.env.expand_tilde(root));
    let known = ctx.state().board.projects.values().map(|project| project.root.clone());
    for located in known.chain(configured).filter_map(|root| Located::from_dir(&root).ok()) {
        if found.iter().all(|other| other.repo != located.repo) {
            found.push(located);
        }
    }
    found.iter().map(|located| ProjectRepo::of_folder(ctx, located)).collect()
}

/// Returns the health of each linked worktree, and of each desk that git has forgotten.
pub fn survey(ctx: &Context, project: &ProjectRepo) -> Result<Vec<Health>> {
    let target = project.target(ctx)?;
    let project_id = project::known(ctx, &project.repo);
    let mut linked = project.repo.linked();
    let desks =
        ctx.state().board.desks().filter(|(task, _)| Some(&task.project) == project_id.as_ref());
    for checkout in desks.filter_map(|(_, desk)| desk.checkout()) {
        if linked.iter().all(|it| it.checkout.git_dir != checkout.git_dir) {
            linked.push(Linked { checkout, locked: false });
        }
    }
    Ok(look_at_all(ctx, project, &target, linked))
}

/// Looks at the worktrees on several threads.
pub(super) fn look_at_all(
    ctx: &Context,
    project: &ProjectRepo,
    target: &Branch,
    linked: Vec<Linked>,
) -> Vec<Health> {
    let known: Vec<_> = linked.into_iter().map(|linked| recall(ctx, target, linked)).collect();
    let mut seen = together::map(&known, &|(health, given)| look(project, health.clone(), given));
    for (health, (_, given)) in seen.iter_mut().zip(&known) {
        if health.unsaved_work.is_some() {
            health.deps = deps::faults(ctx, project, &health.worktree.path, given);
        }
    }
    seen
}

/// Returns what is known without a look into the worktree, and what it was given if it is a desk.
fn recall(
    ctx: &Context,
    target: &Branch,
    Linked { checkout, locked }: Linked,
) -> (Health, Provisions) {
    let is_its_desk = |task: &&Task| {
        task.desk().is_some()
            && (checkout.is_marked(task.id.as_str()) || !checkout.git_dir.exists())
    };
    let desk_of = ctx.state().task_at(&checkout.path).filter(is_its_desk).cloned();
    let given = desk_of.as_ref().and_then(|task| Provisions::of(ctx, task).ok());
    let health = Health {
        target: desk_of.as_ref().map_or(target, |task| &task.target).clone(),
        last_activity: desk_of.as_ref().map(|task| task.changed_at),
        used_by: users(ctx, &checkout, desk_of.as_ref()),
        branch: desk_of.as_ref().and_then(Task::branch).cloned(),
        standing: Standing::Missing,
        trouble: None,
        unsaved_work: None,
        ahead: 0,
        behind: 0,
        deps: Vec::new(),
        stale: false,
        bytes: 0,
        build_output: Vec::new(),
        long_paths: false,
        worktree: checkout,
        desk_of,
        locked,
    };
    (health, given.unwrap_or_default())
}

/// Fills in `health` from the disk and from git.
fn look(project: &ProjectRepo, mut health: Health, given: &Provisions) -> Health {
    let measure = folders::measure(&health.worktree.path);
    let git_dir = &health.worktree.git_dir;
    let git_written =
        ["HEAD", "logs/HEAD"].map(|name| fs::metadata(git_dir.join(name)).ok()?.modified().ok());
    let written = git_written.into_iter().chain([measure.last_written]).max().flatten();
    health.last_activity = written.and_then(Timestamp::of_file).max(health.last_activity);
    health.bytes = measure.bytes;
    health.long_paths = measure.longest_path > LONGEST_PATH;
    health.stale = health.idle_for().as_secs_f64() > project.settings.wt.stale_days * 86_400.0;
    if health.worktree.path.symlink_metadata().is_ok()
        && let Err(error) = ask_git(project, &mut health, given)
    {
        health.standing = Standing::Unknown;
        health.trouble = Some(error.to_string());
    }
    health
}

fn ask_git(project: &ProjectRepo, health: &mut Health, given: &Provisions) -> Result<()> {
    let worktree = &health.worktree;
    let repo = &project.repo;
    if paths::real(&worktree.path).ok().as_ref() != Some(&worktree.path) {
        return Err(Code::WorktreeMissing.because("its path is a link, or leads through one"));
    }
    if !worktree.exists() || named_git_dir(&worktree.path).as_ref() != Some(&worktree.git_dir) {
        return Err(Code::WorktreeMissing.because("its .git file does not lead to this repository"));
    }
    let on = worktree.branch()?;
    let head =
        worktree.head()?.ok_or_else(|| Code::NoCommits.because("its branch has no commit"))?;
    health.branch = health.branch.take().or(on.clone());
    let base = start(project, health, &head)?;
    let baseline =
        Baseline { branch: health.branch.as_ref(), target: &health.target, base: &base, given };
    let unsaved_work = UnsavedWork::of(project, Some(worktree), &baseline)?;
    let Some(target_tip) = repo.tip(&health.target)? else {
        return Err(Code::NotFound.because(format!("its target {} is gone", health.target)));
    };
    let (ahead, behind) = repo.ahead_and_behind(&head, &target_tip)?;
    health.ahead = ahead;
    health.behind = behind;
    let has_only_followed = |branch| repo.has_only_followed(branch).unwrap_or(false);
    health.standing = if on.is_none() {
        Standing::Detached
    } else if unsaved_work.merged == Merged::No {
        Standing::Unlanded
    } else if unsaved_work.tip.as_ref() == Some(&base)
        || health.branch.as_ref().is_some_and(has_only_followed)
    {
        Standing::Empty
    } else {
        Standing::Merged
    };
    health.build_output =
        build_output(worktree, &unsaved_work.ignored, &deps::needed(project, given));
    health.unsaved_work = Some(unsaved_work);
    Ok(())
}

/// Returns where the worktree's branch began. If git has forgotten that, returns `head`.
fn start(project: &ProjectRepo, health: &Health, head: &Oid) -> Result<Oid> {
    let first = match (health.desk_of.as_ref().and_then(|task| task.desk()), &health.branch) {
        (Some(desk), _) => Some(desk.base.clone()),
        (None, Some(branch)) => project.repo.first_tip(branch)?,
        (None, None) => None,
    };
    Ok(first.unwrap_or_else(|| head.clone()))
}

fn build_output(
    worktree: &Checkout,
    ignored: &[RepoPath],
    deps: &[PathBuf],
) -> Vec<(RepoPath, u64)> {
    let is_output = |folder: &Path| {
        let is_named =
            folder.file_name().is_some_and(|name| tools::is_build_output(&name.to_string_lossy()));
        (is_named || folder.join("CACHEDIR.TAG").is_file())
            && !ignored::repositories_in(folder).iter().any(|it| is_irreplaceable(it))
            && !python::is_virtualenv(folder)
    };
    let sized = |path: RepoPath| {
        let folder = worktree.path.join(path.as_path());
        (is_output(&folder) && !deps.iter().any(|dir| dir.starts_with(path.as_path())))
            .then(|| (path, folders::measure(&folder).bytes))
    };
    ignored.iter().filter(|it| it.is_folder()).cloned().filter_map(sized).collect()
}

/// Names whatever is using the worktree.
fn users(ctx: &Context, worktree: &Checkout, desk_of: Option<&Task>) -> Vec<String> {
    let state = ctx.state();
    let path = &worktree.path;
    let mut users = Vec::from_iter(state.board.job_in(path).map(|job| format!("job {}", job.id())));
    users.extend(state.board.batons_at(path).map(|task| format!("the baton {}", task.slug)));
    if host::surveyed_capacity(ctx).visited.contains(path) {
        users.push("a recent session".to_owned());
    }
    if let Some(task) = state.task_at(path) {
        let holder = state.holder_of(task).or(task.desk().and_then(|desk| desk.stage.process()));
        if let Some(holder) = holder {
            users.push(format!("process {}", holder.pid));
        }
        if state.queues.entry(&task.id).is_some() {
            users.push("the land queue".to_owned());
        }
        // A task goes with its own desk, unless a job is still due or someone keeps notes on it.
        let has_open_notes = task.baton.is_kept && task.baton.state != BatonState::Landed;
        if desk_of.is_none() || task.work().job_due || has_open_notes {
            users.push(format!("the task {}", task.slug));
        }
    }
    if ctx.caller.cwd.starts_with(path) {
        users.push("this command".to_owned());
    }
    if users.is_empty() {
        users.extend(occupants::of(path).first().map(ToString::to_string));
    }
    users
}
