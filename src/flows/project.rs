//! Projects: which one a folder belongs to, and its settings.
//!
//! A project is known by an id in a file in its git folder, so it stays the same project when it
//! moves. A copy of it gets a new id.

use std::fs;
use std::path::{Path, PathBuf};

use super::desk::{place, presence};
use super::{Context, Progress, settings};
use crate::commands::projects;
use crate::error::{Code, Result};
use crate::events::ProjectId;
use crate::platform::files;
use crate::platform::git::{Branch, Branches, Located, Oid, Repo};
use crate::policy::config;
use crate::policy::target;
use crate::projections::{Project, Task};

/// A repository, with the user's settings for it.
#[derive(Clone, Debug)]
pub struct Site {
    pub repo: Repo,
    pub root: PathBuf,
    pub settings: config::Project,
}

impl Site {
    pub fn of_project(ctx: &Context, id: &ProjectId) -> Result<Self> {
        let Project { root, git_dir } = ctx.project(id)?;
        if !git_dir.is_dir() {
            let error = Code::NoRepository
                .because(format!("the repository is no longer at {}", root.display()));
            return Err(error.hint("move it back, or run `lanelog repair` where it is now"));
        }
        Self::as_recorded(ctx, id)
    }

    /// Whether or not the repository is still there.
    pub fn as_recorded(ctx: &Context, id: &ProjectId) -> Result<Self> {
        let Project { root, git_dir } = ctx.project(id)?;
        Self::new(ctx, Repo { git_dir: git_dir.clone() }, root)
    }

    pub fn of_folder(ctx: &Context, located: &Located) -> Result<Self> {
        let entry = |root| settings::entry_for(&ctx.config, root, &ctx.caller.env);
        // Its gate would silently stop applying.
        if let Some(before) =
            known(ctx, &located.repo).and_then(|id| ctx.state().board.projects.get(&id))
            && let (Some((key, _)), None) = (entry(&before.root)?, entry(&located.root)?)
        {
            let (key, root, file) =
                (key.display(), located.root.display(), ctx.caller.config_file.path().display());
            let error = Code::BadConfig.because(format!(
                "this repository has moved, and its settings are still under {key}"
            ));
            return Err(error.hint(format!("in {file}, rename that entry of `projects` to {root}")));
        }
        Self::new(ctx, located.repo.clone(), &located.root)
    }

    fn new(ctx: &Context, repo: Repo, root: &Path) -> Result<Self> {
        let own = settings::entry_for(&ctx.config, root, &ctx.caller.env)?
            .map(|(_, settings)| settings.clone());
        Ok(Self {
            repo,
            root: root.to_owned(),
            settings: own.unwrap_or_else(|| ctx.config.any_project()),
        })
    }

    pub fn target(&self, ctx: &Context) -> Result<Branch> {
        self.target_among(ctx, &self.repo.branches()?)
    }

    pub fn target_among(&self, ctx: &Context, branches: &Branches) -> Result<Branch> {
        let configured = self.settings.land.target.as_ref();
        let target = target::choose(configured, branches)?;
        if target::is_guess(configured, branches) {
            ctx.tell(Progress::Warning(format!("taking {target} as the target, since it is checked out; `lanelog config set land.target BRANCH` names another")));
        }
        Ok(target)
    }

    /// The main checkout; or in a bare repository, the worktree that has `target` checked out.
    pub fn working_copy(&self, target: &Branch) -> Result<Option<PathBuf>> {
        if self.repo.is_bare() {
            self.repo.holder_of(target, &self.root)
        } else {
            Ok(Some(self.root.clone()))
        }
    }

    /// Whether a branch, and a worktree that is on it, must never be removed.
    pub fn protects(&self, ctx: &Context, target: &Branch, branch: &Branch) -> Result<bool> {
        let (name, branches) = (branch.to_string(), self.repo.branches()?);
        let default = branches.checked_out.filter(|_| self.repo.is_bare());
        Ok([Some(target), branches.origin_default.as_ref(), default.as_ref()]
            .contains(&Some(branch))
            || target::USUAL.contains(&name.as_str())
            || place::settings(ctx, self)?.protected_branches.contains(&name))
    }

    /// What work would land on. With `land.push`, the local branch may be unable to follow the remote's.
    pub fn tip_of_target(&self, target: &Branch) -> Result<Option<Oid>> {
        let (land, local) = (&self.settings.land, self.repo.tip(target)?);
        let fetched = if land.push { self.repo.fetched(&land.remote, target)? } else { None };
        match fetched.zip(local.as_ref()) {
            Some((theirs, ours)) if self.repo.contains(&theirs, ours)? => Ok(Some(theirs)),
            _ => Ok(local),
        }
    }

    /// Where the task's own changes start. Beneath them may lie commits that `target` lacks: those of
    /// the tasks that it is stacked on, or one that the user has since amended or dropped.
    pub fn fork(&self, task: &Task, tip: &Oid, target: &Oid) -> Result<Option<Oid>> {
        let repo = &self.repo;
        let Some(common) = repo.merge_base(tip, target)? else { return Ok(None) };
        if let Some(base) = task.recorded_base().filter(|base| **base != common)
            && repo.has(base)?
            && repo.contains(tip, base)?
            && repo.contains(base, &common)?
        {
            return Ok(Some(base.clone()));
        }
        Ok(Some(common))
    }

    pub fn require_identity(&self) -> Result<()> {
        if self.repo.has_identity()? {
            return Ok(());
        }
        Err(Code::NoIdentity
            .because("git does not know who you are, so the work could not be committed")
            .hint("git config --global user.name \"Your Name\" && git config --global user.email you@example.com"))
    }

    /// Gives the repository an id if it has none, and records where it is.
    pub fn register(&self, ctx: &mut Context) -> Result<ProjectId> {
        let id = match known(ctx, &self.repo) {
            Some(id) => id,
            None => self.mark(ctx)?,
        };
        let place = Project { root: self.root.clone(), git_dir: self.repo.git_dir.clone() };
        if ctx.state().board.projects.get(&id) != Some(&place) {
            ctx.record(|state, _| projects::register(state, &id, &place))?;
            self.rejoin_desks(ctx, &id);
        }
        Ok(id)
    }

    /// After a move, each worktree still names the old git folder.
    fn rejoin_desks(&self, ctx: &mut Context, project: &ProjectId) {
        let desks = ctx.state().board.desks().filter(|(task, _)| task.project == *project);
        for task in desks.map(|(task, _)| task.clone()).collect::<Vec<_>>() {
            if let Err(error) = presence::rejoin(ctx, self, &task) {
                ctx.warn(format!(
                    "the desk of {} did not follow the repository's move: {error}",
                    task.slug
                ));
            }
        }
    }

    fn mark(&self, ctx: &Context) -> Result<ProjectId> {
        let _lock = self.repo.lock()?;
        if let Some(id) = known(ctx, &self.repo) {
            return Ok(id);
        }
        let id = ProjectId::random();
        files::replace_durably(&id_file(&self.repo.git_dir), format!("{id}\n").as_bytes())
            .map(|()| id)
    }
}

fn id_file(git_dir: &Path) -> PathBuf {
    git_dir.join("lanelog-project")
}

/// The repository's id, if it has one of its own. Nothing is written.
pub fn known(ctx: &Context, repo: &Repo) -> Option<ProjectId> {
    let read = |git_dir: &Path| {
        fs::read_to_string(id_file(git_dir)).ok()?.trim().parse::<ProjectId>().ok()
    };
    let id = read(&repo.git_dir)?;
    let original = ctx.state().board.projects.get(&id).map(|project| &project.git_dir);
    let is_copy = original
        .is_some_and(|original| *original != repo.git_dir && read(original).as_ref() == Some(&id));
    (!is_copy).then_some(id)
}

/// If the command was run in a known project that has moved, records where it is now.
pub fn note_move(ctx: &mut Context) -> Result<()> {
    let is_missing = |project: &Project| !project.git_dir.is_dir();
    if ctx.state().board.projects.values().any(is_missing)
        && let Ok(located) = ctx.located()
        && known(ctx, &located.repo).is_some()
    {
        Site::of_folder(ctx, &located)?.register(ctx)?;
    }
    Ok(())
}

/// The project that the command was run in, if it is one that the ledger may know.
pub fn current(ctx: &Context) -> Result<Option<ProjectId>> {
    Ok(known(ctx, &ctx.located()?.repo))
}
