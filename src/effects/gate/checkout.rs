//! The checkouts in which gates run. No worker ever writes in one.
//!
//! Each is kept for the next run, so that a gate starts warm. Before a run, all that is not in the
//! commit is removed, except for dependencies that are provably what a new install would give, and
//! the part of a build that its tool keeps track of. A run takes the first checkout that is free.

use std::fs;
use std::path::{Path, PathBuf};

use super::inputs::Needs;
use super::place::{make_root, roots};
use crate::effects::desk::{env_files, hooks};
use crate::effects::toolchain::record::{self, Installed, Record};
use crate::effects::toolchain::{Installer, cargo};
use crate::error::Result;
use crate::events::Digest;
use crate::platform::git::{Checkout, Oid, RepoPath};
use crate::platform::lock::Lock;
use crate::platform::process::{Liveness, Process};
use crate::platform::tree::OrphanProcesses;
use crate::platform::{files, folders, paths};
use crate::policy::toolchain::{Language, join};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress, to_json};

/// It is this process's until it is dropped.
pub struct GateCheckout {
    pub worktree: Checkout,
    /// The folder that holds the worktree, and the links beside it.
    room: PathBuf,
    /// Whether it is removed after the run.
    is_fresh: bool,
    _lock: Lock,
}

/// A checkout that has run a worker's code is never used for a run that is not confined.
fn room(root: &Path, needs: &Needs, number: usize) -> PathBuf {
    let kind = if needs.confinement.holds() { "" } else { "unconfined-" };
    root.join(format!("{kind}{number}"))
}

fn worktree_in(room: &Path, project: &ProjectRepo, needs: &Needs) -> Checkout {
    let name = project.root.file_name().unwrap_or("repository".as_ref());
    Checkout {
        path: needs.neighbours.room_in(room).join(name),
        git_dir: room.with_extension("git"),
    }
}

/// Where a gate would most likely run. Nothing is made.
pub fn likely_path(ctx: &Context, project: &ProjectRepo, needs: &Needs) -> PathBuf {
    worktree_in(&room(&paths::real_so_far(&roots(ctx, project)[0]), needs, 1), project, needs).path
}

impl GateCheckout {
    /// Takes a checkout, whatever is in it.
    pub fn take(ctx: &Context, project: &ProjectRepo, needs: &Needs) -> Result<Self> {
        let root = make_root(ctx, project)?;
        let mut number = 0;
        loop {
            number += 1;
            let room = room(&root, needs, number);
            let Some(lock) = Lock::if_free(&room.with_extension("lock"))? else { continue };
            // A gate can outlive the process that ran it.
            let holder = room.with_extension("holder");
            let earlier = serde_json::from_str::<Process>(&files::text_or_empty(&holder));
            if earlier.is_ok_and(|it| it != ctx.me && OrphanProcesses(&it).end() != Liveness::Dead)
            {
                continue;
            }
            files::replace(&holder, to_json(&ctx.me).as_bytes())?;
            let worktree = worktree_in(&room, project, needs);
            return Ok(Self {
                worktree,
                room,
                is_fresh: project.settings.land.fresh_worktree,
                _lock: lock,
            });
        }
    }

    /// Makes it hold the commit, its dependencies and the user's set-up, and nothing else. `base` is
    /// what the work is on top of.
    pub fn fill(
        &self,
        ctx: &Context,
        project: &ProjectRepo,
        needs: &Needs,
        desk: &hooks::Subject,
        base: &Oid,
    ) -> Result<()> {
        let worktree = &self.worktree;
        ctx.tell(Progress::Stage(format!("checking out {} for the gate", needs.commit.short())));
        let was_at = worktree.exists().then(|| worktree.head().ok()).flatten().flatten();
        let changed = was_at.and_then(|it| worktree.changed_between(&it, &needs.commit).ok());
        // Git would not write a file again only because its attributes have changed.
        let has_same_attributes = changed.as_ref().is_some_and(|changed| {
            !changed.iter().any(|path| path.as_path().ends_with(".gitattributes"))
        });
        if self.is_fresh || !has_same_attributes || self.check_out(project, needs).is_err() {
            self.remove()?;
            project.repo.add_unlisted_worktree(worktree, &needs.commit)?;
            self.check_out(project, needs)?;
        }
        if needs.confinement.holds() {
            worktree.note_worker()?;
        }
        let installer = Installer {
            ctx,
            project,
            worktree,
            survey: &needs.survey,
            evidence: &desk.evidence,
            is_users_own: needs.commit == *base,
            machine: Some(needs.machine),
        };
        let mut record = self.keep_only_what_is_sound(needs, &installer)?;
        self.forget_outdated_build_scripts(needs, &changed.unwrap_or_default())?;
        needs.supplies.fill_submodules(ctx, worktree)?;
        clean_submodules(worktree)?;
        let files = env_files::Writer::new(project, worktree);
        needs.supplies.copy_to(ctx, worktree)?;
        for folder in &needs.supplies.folders {
            record.0.entry(copy_key(folder)).or_insert_with(|| {
                let paths = vec![folder.clone()];
                let state = Some(record::state_of(worktree, &paths));
                Installed { inputs: needs.supplies.state_of(folder), paths, state }
            });
        }
        record.save(worktree)?;
        self.link_neighbours(ctx, needs)?;
        if !desk.variables.is_empty() {
            files.write_env(desk.variables)?;
        }
        installer.bring_up_to_date()?;
        let changed = project.repo.changes(base, &needs.commit)?;
        installer
            .check_lockfiles(&changed.iter().map(|it| it.path.to_string()).collect::<Vec<_>>())?;
        hooks::set_up(ctx, project, worktree, desk, needs.confinement.clone()).map(drop)
    }

    fn check_out(&self, project: &ProjectRepo, needs: &Needs) -> Result<()> {
        let worktree = &self.worktree;
        project.repo.require_own(worktree)?;
        project.repo.reconnect(worktree)?;
        worktree.overwrite_with(&needs.commit, project.settings.wt.skip_lfs)
    }

    fn remove(&self) -> Result<()> {
        folders::remove(&self.worktree.git_dir)?;
        folders::remove(&self.room)
    }

    /// Returns the record of the dependencies that stay.
    fn keep_only_what_is_sound(&self, needs: &Needs, installer: &Installer) -> Result<Record> {
        let worktree = &self.worktree;
        let installs = needs.survey.installs().iter().map(|it| (it.key(), installer.inputs(it)));
        let copies =
            needs.supplies.folders.iter().map(|it| (copy_key(it), needs.supplies.state_of(it)));
        let wanted: Vec<(String, Digest)> = installs.chain(copies).collect();
        let mut record = Record::of(worktree);
        record
            .0
            .retain(|key, it| wanted.contains(&(key.clone(), it.inputs)) && it.is_intact(worktree));
        record.save(worktree)?;

        let mut kept = record.paths();
        for folder in self.cargo_projects(needs) {
            let target = PathBuf::from(join(folder, cargo::TARGET));
            let is_tracked = needs.survey.files.has_folder(&join(folder, cargo::TARGET));
            if !is_tracked && cargo::keep_only_tracked(&worktree.path.join(&target))? {
                kept.push(target);
            }
        }
        for extra in worktree.extras()? {
            remove_except(&worktree.path, extra.as_path(), &kept)?;
        }
        worktree.mark("gate")?;
        worktree.forget_untouched();
        worktree.note_own(&kept.iter().map(|it| it.as_path().into()).collect::<Vec<RepoPath>>())?;
        Ok(record)
    }

    fn cargo_projects<'a>(&self, needs: &'a Needs) -> impl Iterator<Item = &'a str> + use<'a> {
        let projects = needs.survey.projects.iter();
        projects.filter(|it| it.toolchain.language == Language::Rust).map(|it| it.folder.as_str())
    }

    /// A build script may write less once it has changed, or once a file that it reads is gone.
    fn forget_outdated_build_scripts(&self, needs: &Needs, changed: &[RepoPath]) -> Result<()> {
        let matters = |path: &RepoPath| {
            path.as_path().ends_with("build.rs") || !needs.survey.files.has(&path.to_string())
        };
        if changed.iter().any(matters) {
            for folder in self.cargo_projects(needs) {
                cargo::forget_build_scripts(&self.worktree.path.join(folder))?;
            }
        }
        Ok(())
    }

    /// Whatever else is beside the worktree goes: an earlier commit's links, or a gate's output.
    fn link_neighbours(&self, ctx: &Context, needs: &Needs) -> Result<()> {
        let inside = self.worktree.path.strip_prefix(&self.room).unwrap_or(&self.worktree.path);
        remove_except(&self.room, "".as_ref(), &[inside.to_owned()])?;
        needs.neighbours.link_around(ctx, &self.worktree.path);
        Ok(())
    }
}

impl Drop for GateCheckout {
    fn drop(&mut self) {
        if self.is_fresh {
            let _ = self.remove();
        }
        let _ = fs::remove_file(self.room.with_extension("holder"));
    }
}

fn copy_key(folder: &Path) -> String {
    format!("copy:{}", folder.display())
}

/// Removes `path` from below `top`, apart from the `kept` paths in it.
fn remove_except(top: &Path, path: &Path, kept: &[PathBuf]) -> Result<()> {
    let whole = top.join(path);
    if kept.iter().any(|it| path.starts_with(it)) {
        return Ok(());
    } else if whole.is_symlink() || !kept.iter().any(|it| it.starts_with(path)) {
        return folders::remove_any(&whole);
    }
    for entry in folders::entries(&whole) {
        remove_except(top, &path.join(entry.file_name().unwrap_or_default()), kept)?;
    }
    Ok(())
}

fn clean_submodules(worktree: &Checkout) -> Result<()> {
    for (_, module) in if worktree.has_submodules() { worktree.submodules()? } else { Vec::new() } {
        module.discard_edits()?;
        for extra in module.extras()? {
            folders::remove_any(&module.path.join(extra.as_path()))?;
        }
        clean_submodules(&module)?;
    }
    Ok(())
}
