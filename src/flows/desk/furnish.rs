//! Makes a fresh worktree ready to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::open::Wish;
use super::place::Premises;
use super::restore::Former;
use super::{database, deps, env_files, hooks};
use crate::error::Result;
use crate::events::Digest;
use crate::flows::project::Site;
use crate::flows::{Context, Progress};
use crate::platform::folders::Copier;
use crate::platform::git::{Checkout, Located, RepoPath};
use crate::policy::desk::Database;
use crate::policy::desk::variables::{self, Facts, Variables};
use crate::projections::Task;

const INCLUDE_FILE: &str = ".worktreeinclude";

/// What a desk was given. It is stored, so that a later edit of the policy does not change it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Furnishings {
    pub variables: Variables,
    /// The file that holds them.
    pub env_file: Option<String>,
    /// The name and text of `.lane`.
    pub lane_file: Option<(String, String)>,
    /// The dependency folders that were copied.
    pub deps: Vec<PathBuf>,
    /// Of each env file as it was then, without lanelog's block.
    pub env_digests: BTreeMap<String, Digest>,
}

impl Furnishings {
    /// Empty for a task that has no desk.
    pub fn of(ctx: &Context, task: &Task) -> Result<Self> {
        let stored = task.desk.as_ref().and_then(|desk| desk.furnishings);
        stored.map_or_else(|| Ok(Self::default()), |digest| ctx.home().load_json(digest))
    }
}

pub fn variables(ctx: &Context, task: &Task) -> Result<Variables> {
    Ok(Furnishings::of(ctx, task)?.variables)
}

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// An engine starts there next, so missing dependencies stop it now.
    Worker,
    Person,
    Restoring(&'a Former),
}

impl<'a> Purpose<'a> {
    pub fn former(self) -> Option<&'a Former> {
        if let Self::Restoring(former) = self { Some(former) } else { None }
    }
}

pub(super) fn furnish(
    ctx: &mut Context,
    premises: &Premises,
    task: &Task,
    worktree: &Checkout,
    wish: &Wish,
) -> Result<Furnishings> {
    let (site, desk, settings) = (premises.site, task.require_desk()?, &premises.policy.desks);
    let facts = Facts {
        id: desk.id,
        name: &task.slug,
        scope: &task.scope,
        task: wish.text,
        ports: &desk.ports,
    };
    let (variables, dropped) = variables::of(settings, &facts);
    if !dropped.is_empty() {
        ctx.warn(format!(
            "left out of the environment, since a placeholder has no value: {}",
            dropped.join(", ")
        ));
    }
    let files = env_files::Writer::new(site, task, worktree);
    worktree.mark(task.id.as_str(), &[])?;
    let donor = premises.donor()?;
    fill_submodules(ctx, worktree, donor.as_deref())?;
    let restored =
        wish.purpose.former().map(|former| former.put_back(ctx, desk, worktree)).transpose()?;
    let deps = supply(ctx, site, task, worktree, donor.as_deref())?;
    let lane_file = files.write_lane(ctx, &variables::of_lane(&premises.policy, &facts))?;
    let mut env_file = files.write_env(&variables)?;
    if let Database::PerDesk(_) = settings.database {
        database::create(ctx, site, task, &variables)?;
    }
    let set_up = hooks::set_up(ctx, site, task, worktree, &variables)?;
    if set_up {
        // The command may have replaced the file.
        env_file = files.write_env(&variables)?;
    }
    env_files::explain(ctx, env_file);
    let mut env_digests = env_files::digests(worktree, set_up)?;
    env_digests
        .retain(|path, _| restored.iter().flatten().all(|edited| edited.to_string() != *path));
    let furnishings = Furnishings {
        variables,
        env_file: env_file.map(str::to_owned),
        lane_file,
        deps,
        env_digests,
    };
    if set_up && restored.is_none() {
        warn_of_litter(ctx, worktree)?;
    }
    deps::check(ctx, site, &worktree.path, &furnishings, matches!(wish.purpose, Purpose::Worker))?;
    if !set_up {
        deps::suggest_installs(ctx, &worktree.path);
    }
    Ok(furnishings)
}

/// For a worktree that stands in for the task's own during one check.
pub fn furnish_scratch(ctx: &Context, site: &Site, task: &Task, worktree: &Checkout) -> Result<()> {
    let (files, variables) = (env_files::Writer::new(site, task, worktree), variables(ctx, task)?);
    let donor = site.working_copy(&task.target)?;
    fill_submodules(ctx, worktree, donor.as_deref())?;
    supply(ctx, site, task, worktree, donor.as_deref())?;
    if task.desk.is_some() {
        files.write_env(&variables)?;
    }
    hooks::set_up(ctx, site, task, worktree, &variables).map(drop)
}

fn fill_submodules(ctx: &Context, worktree: &Checkout, donor: Option<&Path>) -> Result<()> {
    for (path, why) in worktree.fill_submodules(donor)? {
        ctx.warn(format!("the submodule {path} is not checked out at this desk: {why}\nto fetch it, run there: git submodule update --init --recursive"));
    }
    Ok(())
}

/// Copies what git does not check out. Returns the dependency folders among it.
fn supply(
    ctx: &Context,
    site: &Site,
    task: &Task,
    worktree: &Checkout,
    donor: Option<&Path>,
) -> Result<Vec<PathBuf>> {
    let Some(donor) = donor else { return Ok(Vec::new()) };
    let deps = deps::to_copy(site, donor, &worktree.path);
    let mut paths: Vec<RepoPath> = deps.iter().map(|dir| dir.as_path().into()).collect();
    paths.extend(included(donor, &deps)?);
    paths.retain(|path| worktree.path.join(path.as_path()).symlink_metadata().is_err());
    if !paths.is_empty() {
        ctx.tell(Progress::Stage(format!("copying {}", RepoPath::sample(&paths))));
        worktree.mark(task.id.as_str(), &paths)?;
    }
    let copier = Copier { from: donor, to: &worktree.path };
    for path in &paths {
        if !copier.copy(path.as_path())? {
            ctx.warn(format!("{path} was not copied, since a link or a file is in its way"));
        }
    }
    Ok(deps)
}

/// The files that git ignores and `.worktreeinclude` names.
fn included(donor: &Path, deps: &[PathBuf]) -> Result<Vec<RepoPath>> {
    let rules = donor.join(INCLUDE_FILE);
    let checkout =
        rules.is_file().then(|| Located::from_dir(donor)).transpose()?.and_then(|it| it.checkout);
    let Some(checkout) = checkout else { return Ok(Vec::new()) };
    let is_plain = |path: &RepoPath| {
        let mut around = path.as_path().ancestors().filter(|it| !it.as_os_str().is_empty());
        !around.any(|it| deps.iter().any(|dir| dir == it) || deps::is_virtualenv(&donor.join(it)))
    };
    let ignored: Vec<RepoPath> = checkout.ignored()?.into_iter().filter(is_plain).collect();
    Ok(checkout.matching(&rules, &ignored)?.into_iter().filter(is_plain).collect())
}

fn warn_of_litter(ctx: &Context, worktree: &Checkout) -> Result<()> {
    let litter = worktree.uncommitted()?;
    if !litter.is_empty() {
        ctx.warn(format!(
            "`wt.setup_command` changed files that git does not ignore, so they count as work: {}",
            RepoPath::sample(&litter)
        ));
    }
    Ok(())
}
