//! What a worktree gets from the user's own checkout: submodules, and ignored files and folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::deps;
use crate::effects::toolchain::python;
use crate::effects::toolchain::survey::Survey;
use crate::error::Result;
use crate::events::Digest;
use crate::platform::folders::{self, Copier};
use crate::platform::git::{Branch, Checkout, Located, RepoPath};
use crate::platform::{files, paths};
use crate::policy::config::Installing;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

const INCLUDE_FILE: &str = ".worktreeinclude";
const NODE_MODULES: &str = "node_modules";

#[derive(Default)]
pub struct Supplies {
    /// The checkout to copy from: the main one, or in a bare repository the target's worktree.
    donor: Option<PathBuf>,
    /// The dependency folders that no install fills.
    pub folders: Vec<PathBuf>,
    /// The ignored files that `.worktreeinclude` names.
    included: Vec<RepoPath>,
}

impl Supplies {
    pub fn find(project: &ProjectRepo, target: &Branch, survey: &Survey) -> Result<Self> {
        let Some(donor) = project.working_copy(target)? else { return Ok(Self::default()) };
        // A folder that an install fills is not copied, since the user's copy may be
        // out of step with the commit's lockfile.
        let is_installed = |folder: &Path| {
            let manifest = folder.with_file_name("package.json");
            project.settings.wt.install == Installing::Auto
                && folder.ends_with(NODE_MODULES)
                && (donor.join(&manifest).exists()
                    || survey.files.has(&paths::for_shell(&manifest)))
        };
        let mut folders = deps::configured(project).unwrap_or_else(|| node_modules_places(survey));
        folders.retain(|folder| {
            let users = donor.join(folder);
            deps::is_filled(&users) && !python::is_virtualenv(&users) && !is_installed(folder)
        });
        folders.sort();
        let is_plain = |path: &RepoPath| {
            let mut around = path.as_path().ancestors().filter(|it| !it.as_os_str().is_empty());
            !around.any(|outer| {
                folders.iter().any(|folder| folder == outer)
                    || is_installed(outer)
                    || python::is_virtualenv(&donor.join(outer))
            })
        };
        let included = included(&donor, is_plain)?;
        Ok(Self { donor: Some(donor), folders, included })
    }

    pub fn fill_submodules(&self, ctx: &Context, worktree: &Checkout) -> Result<()> {
        for (path, why) in worktree.fill_submodules(self.donor.as_deref())? {
            ctx.warn(format!("the submodule {path} is not checked out at this desk: {why}\nto fetch it, run there: git submodule update --init --recursive"));
        }
        Ok(())
    }

    /// Copies whatever the worktree does not have yet.
    pub fn copy_to(&self, ctx: &Context, worktree: &Checkout) -> Result<()> {
        let Some(donor) = &self.donor else { return Ok(()) };
        let mut paths: Vec<RepoPath> = self.folders.iter().map(|it| it.as_path().into()).collect();
        paths.extend(self.included.iter().cloned());
        paths.retain(|path| worktree.path.join(path.as_path()).symlink_metadata().is_err());
        if !paths.is_empty() {
            ctx.tell(Progress::Stage(format!("copying {}", RepoPath::sample(&paths))));
            worktree.note_own(&paths)?;
        }
        let copier = Copier { from: donor, to: &worktree.path };
        for path in &paths {
            if !copier.copy(path.as_path())? {
                ctx.warn(format!("{path} was not copied, since a link or a file is in its way"));
            }
        }
        Ok(())
    }

    /// Returns a digest that changes whenever a supplied file or folder changes in the user's checkout.
    pub fn state(&self) -> Digest {
        let paths = self
            .folders
            .iter()
            .map(PathBuf::as_path)
            .chain(self.included.iter().map(RepoPath::as_path));
        let states: Vec<String> = paths.map(|path| self.state_of(path).to_string()).collect();
        Digest::of(states.concat().as_bytes())
    }

    pub fn state_of(&self, path: &Path) -> Digest {
        let mut hasher = blake3::Hasher::new();
        if let Some(donor) = &self.donor {
            folders::add_state(&mut hasher, &paths::real_so_far(&donor.join(path)), &[]);
        }
        Digest::of(hasher.finalize().as_bytes())
    }
}

/// Returns the path of a `node_modules` in each of the project's own folders.
fn node_modules_places(survey: &Survey) -> Vec<PathBuf> {
    let mut folders = BTreeSet::new();
    for (path, _) in survey.files.under("") {
        for folder in Path::new(path).ancestors().skip(1) {
            if !folders.insert(folder) {
                break;
            }
        }
    }
    folders.retain(|folder| folder.iter().all(|name| name != NODE_MODULES));
    folders.insert("".as_ref());
    folders.into_iter().map(|folder| folder.join(NODE_MODULES)).collect()
}

/// Lists the ignored files that `.worktreeinclude` names. `is_plain` rules out dependency folders.
fn included(donor: &Path, is_plain: impl Fn(&RepoPath) -> bool) -> Result<Vec<RepoPath>> {
    let rules = donor.join(INCLUDE_FILE);
    if !rules.is_file() {
        return Ok(Vec::new());
    }
    let Some(checkout) = Located::from_dir(donor)?.checkout else { return Ok(Vec::new()) };
    let ignored: Vec<RepoPath> = checkout.ignored()?.into_iter().filter(&is_plain).collect();
    Ok(checkout.matching(&rules, &ignored)?.into_iter().filter(is_plain).collect())
}

/// Returns what to say if the user has an ignored `.env` that desks will not get.
pub fn env_file_notice(project: &ProjectRepo) -> Result<Option<String>> {
    const ENV: &str = ".env";
    if !project.root.join(ENV).is_file() {
        return Ok(None);
    }
    let main = Checkout { path: project.root.clone(), git_dir: project.repo.git_dir.clone() };
    let path = RepoPath::from(Path::new(ENV));
    let rules = project.root.join(INCLUDE_FILE);
    let is_copied =
        rules.is_file() && !main.matching(&rules, std::slice::from_ref(&path))?.is_empty();
    Ok((!is_copied && main.is_ignored(&path)?).then(|| {
        format!("git ignores your {ENV}, so desks and gates do not get it. To have it copied, run at the repository's root: echo /{ENV} >> {INCLUDE_FILE}")
    }))
}

/// Warns with [`env_file_notice`], unless the project has had it before.
pub fn mention_env_file_once(ctx: &Context, project: &ProjectRepo) -> Result<()> {
    let mark = ctx.home().project_cache(&project.root).join("told-of-env-file");
    if !mark.exists()
        && let Some(notice) = env_file_notice(project)?
    {
        ctx.warn(notice);
        files::make_private_dir(files::parent(&mark))?;
        files::replace(&mark, b"")?;
    }
    Ok(())
}
