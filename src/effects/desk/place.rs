//! Where a project's desks go, and what their branches are called.

use std::fs;
use std::path::{Path, PathBuf};

use crate::effects::lanes::source;
use crate::effects::toolchain::neighbours;
use crate::error::{Code, IoContext, Result};
use crate::events::{Scope, Slug};
use crate::platform::git::{Branch, Branches, Located, Oid, RepoPath};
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
    /// Reads the branches and the policy. With no `target`, the project's usual target is used.
    pub fn survey(
        ctx: &Context,
        project: &'a ProjectRepo,
        target: Option<&Branch>,
        scope: &Scope,
    ) -> Result<Self> {
        let branches = project.repo.branches()?;
        let layout = source::layout(&ctx.caller.env)?;
        let target = match target {
            Some(target) => target.clone(),
            None => project.target_among(ctx, &branches)?,
        };
        // The policy is read from the target's tip if the main checkout is on another branch.
        let is_checked_out = branches.checked_out.as_ref() == Some(&target);
        let sources = match branches.local.get(&target).filter(|_| !is_checked_out) {
            Some(tip) => {
                let committed = source::at_commit(&project.repo, tip, &layout)?;
                source::in_force(&project.repo, &project.root, &layout, committed)?.0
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
        for root in roots(ctx, self.project, &self.policy.desks) {
            let folder = root.join(slug.as_str());
            if folder.symlink_metadata().is_ok() {
                return Err(Code::NameTaken
                    .because(format!("{} exists already", folder.display()))
                    .hint("choose another name with --name, or move that folder aside"));
            }
        }
        Ok(())
    }
}

/// Returns the project's desk settings even while its policy has a mistake, which must not stop a cleanup.
pub fn settings(ctx: &Context, project: &ProjectRepo) -> Result<Settings> {
    let sources =
        source::in_main_checkout(&project.repo, &project.root, &source::layout(&ctx.caller.env)?)?;
    Ok(sources.load().or_else(|_| sources.without_files().load())?.desks)
}

pub fn default_root(project: &ProjectRepo) -> PathBuf {
    format!("{}.desks", project.root.display()).into()
}

/// Returns the folders that could hold a project's desks, best first.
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
    let mut made = make(&roots.next().unwrap_or_default());
    for fallback in roots {
        made = made.or_else(|_| make(&fallback));
    }
    let root = made?;
    hide(project, &root)?;
    Ok(root)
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
    }
    if is_hidden || !root.ancestors().any(|folder| folder.join(".git").exists()) {
        return Ok(());
    }
    let Some(around) = Located::from_dir(root).ok().and_then(|located| located.checkout) else {
        return Ok(());
    };
    let is_in_root = |file: &RepoPath| around.path.join(file.as_path()).starts_with(root);
    if ignore_file.exists() || around.tracked()?.iter().any(is_in_root) {
        return refuse("it holds files of the repository");
    }
    files::write_shared(&ignore_file, b"*\n")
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

/// Returns whether a branch, and a worktree that is on it, must never be removed.
pub fn is_protected(
    ctx: &Context,
    project: &ProjectRepo,
    target: &Branch,
    branch: &Branch,
) -> Result<bool> {
    let name = branch.to_string();
    let branches = project.repo.branches()?;
    let default = branches.checked_out.filter(|_| project.repo.is_bare());
    Ok([Some(target), branches.origin_default.as_ref(), default.as_ref()].contains(&Some(branch))
        || target::USUAL.contains(&name.as_str())
        || settings(ctx, project)?.protected_branches.contains(&name))
}
