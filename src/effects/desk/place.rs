//! Where a project's desks go, and what their branches are called.

use std::fs;
use std::path::{Path, PathBuf};

use crate::effects::lanes::source;
use crate::effects::toolchain::neighbours;
use crate::error::{Code, IoContext, Result};
use crate::events::{Scope, Slug};
use crate::platform::git::{Branch, Branches, Located, Oid};
use crate::platform::{files, folders, paths};
use crate::policy::argv::quote;
use crate::policy::desk::Settings;
use crate::policy::lanes::Policy;
use crate::policy::target;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// All that is looked up, once, before a desk is made.
pub struct DeskContext<'a> {
    pub project: &'a ProjectRepo,
    pub policy: Policy,
    pub target: Branch,
    branches: Branches,
}

impl<'a> DeskContext<'a> {
    /// With no `target`, it is the project's.
    pub fn survey(
        ctx: &Context,
        project: &'a ProjectRepo,
        target: Option<&Branch>,
        scope: &Scope,
    ) -> Result<Self> {
        let (branches, layout) = (project.repo.branches()?, source::layout(&ctx.caller.env)?);
        let target = target.cloned().map_or_else(|| project.target_among(ctx, &branches), Ok)?;
        let elsewhere =
            branches.local.get(&target).filter(|_| branches.checked_out.as_ref() != Some(&target));
        let sources = match elsewhere {
            Some(tip) => {
                source::in_force(
                    &project.repo,
                    &project.root,
                    &layout,
                    source::at_commit(&project.repo, tip, &layout)?,
                )?
                .0
            }
            None => source::in_main_checkout(&project.repo, &project.root, &layout)?,
        };
        Ok(Self { project, policy: source::load_for(&sources, scope)?, target, branches })
    }

    pub fn tip(&self, branch: &Branch) -> Option<&Oid> {
        self.branches.local.get(branch)
    }

    pub fn branch_for(&self, slug: &Slug) -> Result<Branch> {
        let name = format!("{}{slug}", self.policy.desks.branch_prefix);
        Branch::try_from(name).map_err(|why| Code::Usage.because(why))
    }

    /// Refuses a name whose branch or folder is there already, since those are not ours to take.
    pub fn check_free(&self, ctx: &Context, slug: &Slug) -> Result<()> {
        let branch = self.branch_for(slug)?;
        let is_inside = |inner: &Branch, outer: &Branch| {
            inner.full().starts_with(&format!("{}/", outer.full()))
        };
        let mut others = self.branches.local.keys();
        if let Some(other) =
            others.find(|other| is_inside(&branch, other) || is_inside(other, &branch))
        {
            let error = Code::BadConfig
                .because(format!("git cannot make {branch} while there is a branch named {other}"));
            return Err(error
                .hint(format!("rename it: git branch -m {} NEW-NAME", quote(&other.to_string()))));
        }
        if self.tip(&branch).is_some() {
            let error = Code::NameTaken.because(format!("the branch {branch} exists already"));
            return Err(error.hint(format!(
                "choose another name with --name; `--base {}` starts from that branch",
                quote(&branch.to_string())
            )));
        }
        self.check_folder_free(ctx, slug)
    }

    pub fn check_folder_free(&self, ctx: &Context, slug: &Slug) -> Result<()> {
        let mut folders = roots(ctx, self.project, &self.policy.desks)
            .into_iter()
            .map(|root| root.join(slug.as_str()));
        folders.find(|path| path.symlink_metadata().is_ok()).map_or(Ok(()), |folder| {
            let error = Code::NameTaken.because(format!("{} exists already", folder.display()));
            Err(error.hint("choose another name with --name, or move that folder aside"))
        })
    }
}

/// For work that must go on while the policy has a mistake in it, as cleanup must.
pub fn settings(ctx: &Context, project: &ProjectRepo) -> Result<Settings> {
    let sources =
        source::in_main_checkout(&project.repo, &project.root, &source::layout(&ctx.caller.env)?)?;
    Ok(sources.load().or_else(|_| sources.without_files().load())?.desks)
}

pub fn default_root(project: &ProjectRepo) -> PathBuf {
    format!("{}.desks", project.root.display()).into()
}

/// The folders that could hold a project's desks, best first.
pub fn roots(ctx: &Context, project: &ProjectRepo, settings: &Settings) -> Vec<PathBuf> {
    match project.settings.wt.root.as_ref().or(settings.worktree_dir.as_ref()) {
        Some(root) => vec![project.root.join(ctx.caller.env.expand_tilde(root))],
        None => vec![default_root(project), project.root.join(".lanelog/worktrees")],
    }
}

/// Makes the folder for a project's desks, and returns its real path.
pub fn make_root(ctx: &Context, project: &ProjectRepo, settings: &Settings) -> Result<PathBuf> {
    let _lock = project.repo.lock()?;
    let make = |root: &Path| {
        fs::create_dir_all(root).and_then(|()| paths::real(root)).cannot("create", root)
    };
    let mut roots = roots(ctx, project, settings).into_iter();
    let first = make(&roots.next().unwrap_or_default());
    let root = roots.fold(first, |made, next| made.or_else(|_| make(&next)))?;
    hide(project, &root).map(|()| root)
}

/// Keeps desks out of the `git status` of whichever checkout is around them.
fn hide(project: &ProjectRepo, root: &Path) -> Result<()> {
    let refuse = |why: &str| {
        let error =
            Code::BadConfig.because(format!("desks cannot go in {}: {why}", root.display()));
        Err(error.hint("give them a folder of their own: lanelog config set wt.root FOLDER"))
    };
    let ignore_file = root.join(".gitignore");
    let is_hidden = fs::read(&ignore_file).is_ok_and(|rules| rules.starts_with(b"*\n"));
    if root.starts_with(&project.repo.git_dir) {
        return refuse("that is git's own folder");
    } else if is_hidden || !root.ancestors().any(|folder| folder.join(".git").exists()) {
        return Ok(());
    }
    match Located::from_dir(root).ok().and_then(|located| located.checkout) {
        Some(around)
            if ignore_file.exists()
                || around
                    .tracked()?
                    .iter()
                    .any(|file| around.path.join(file.as_path()).starts_with(root)) =>
        {
            refuse("it holds files of the repository")
        }
        Some(_) => files::write_shared(&ignore_file, b"*\n"),
        None => Ok(()),
    }
}

/// After a desk has gone, removes what only desks need: the default folder for them, and the rules
/// that hide their files.
pub fn tidy_root(project: &ProjectRepo) {
    let _ = project.repo.tidy_exclusions(&project.root);
    let root = default_root(project);
    if let Ok(_lock) = project.repo.lock()
        && !root.is_symlink()
        && neighbours::holds_only_our_links(project, &root)
    {
        let _ = folders::remove(&root);
    }
}

/// Whether a branch, and a worktree that is on it, must never be removed.
pub fn is_protected(
    ctx: &Context,
    project: &ProjectRepo,
    target: &Branch,
    branch: &Branch,
) -> Result<bool> {
    let (name, branches) = (branch.to_string(), project.repo.branches()?);
    let default = branches.checked_out.filter(|_| project.repo.is_bare());
    Ok([Some(target), branches.origin_default.as_ref(), default.as_ref()].contains(&Some(branch))
        || target::USUAL.contains(&name.as_str())
        || settings(ctx, project)?.protected_branches.contains(&name))
}
