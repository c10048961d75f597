//! A worktree's virtualenvs: which of them a command uses, and what they take from the user's own.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::survey::Survey;
use crate::error::{IoContext, Result};
use crate::platform::env::Env;
use crate::platform::git::Checkout;
use crate::platform::{files, folders};
use crate::policy::argv::{Argv, quote};
use crate::policy::toolchain::{Install, Language, TEST_TOOLS, VENV, split, venv_programs};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

const BORROW_TOOLS: &str = include_str!("borrow_tools.py");

/// Returns the folders of the projects that have a virtualenv, each before those inside it.
fn installed(survey: &Survey, worktree: &Checkout) -> Vec<PathBuf> {
    let python = survey.projects.iter().filter(|it| it.toolchain.language == Language::Python);
    let folders = python.map(|it| worktree.path.join(&it.folder).components().collect::<PathBuf>());
    folders.filter(|folder| folder.join(VENV).join("pyvenv.cfg").exists()).collect()
}

fn launchers(worktree: &Checkout) -> PathBuf {
    worktree.git_dir.join("lanelog-python")
}

pub fn has_virtualenv(survey: &Survey, worktree: &Checkout) -> bool {
    !installed(survey, worktree).is_empty()
}

/// Activates the virtualenv of the innermost project that holds `folder`, or else of the first.
/// Where there are several, a command that goes to another project's folder gets that one's.
pub fn activate(env: &mut Env, survey: &Survey, worktree: &Checkout, folder: &str) {
    let projects = installed(survey, worktree);
    let innermost = projects.iter().rfind(|it| worktree.path.join(folder).starts_with(it));
    let Some(venv) = innermost.or(projects.first()).map(|it| it.join(VENV)) else { return };
    env.prepend("PATH", &venv_programs(&venv));
    if projects.len() > 1 && launchers(worktree).is_dir() {
        env.prepend("PATH", &launchers(worktree));
        env.set("LANELOG_VENV", venv);
        // Poetry would use this one for every project.
        env.remove("VIRTUAL_ENV");
    } else {
        env.set("VIRTUAL_ENV", venv);
    }
}

/// With several virtualenvs, writes a script for each of their programs. A script starts the program of
/// the project that it is run in.
pub fn write_launchers(survey: &Survey, worktree: &Checkout) -> Result<()> {
    let projects = installed(survey, worktree);
    if projects.len() < 2 || cfg!(windows) {
        return Ok(());
    }
    let mut script = "#!/bin/sh\ncase $(pwd -P)/ in\n".to_owned();
    for project in projects.iter().rev() {
        let project = quote(&project.to_string_lossy());
        script += &format!("{project}/*) venv={project}/{VENV} ;;\n");
    }
    script +=
        "*) venv=$LANELOG_VENV ;;\nesac\nVIRTUAL_ENV=$venv exec \"$venv/bin/${0##*/}\" \"$@\"\n";
    let programs = projects.iter().flat_map(|it| folders::entries(&venv_programs(&it.join(VENV))));
    let names: BTreeSet<_> =
        programs.filter_map(|it| it.file_name().map(ToOwned::to_owned)).collect();
    files::make_private_dir(&launchers(worktree))?;
    for path in names.iter().map(|name| launchers(worktree).join(name)) {
        if files::text_or_empty(&path) != script {
            files::replace(&path, script.as_bytes())?;
            files::make_executable(&path)?;
        }
    }
    Ok(())
}

/// Touches each manifest, because uv reuses the package that it last built from a folder unless the
/// manifest is newer.
pub fn outdate_built_packages(survey: &Survey, worktree: &Checkout) {
    for (path, file) in survey.files.under("") {
        if ["pyproject.toml", "setup.py"].contains(&split(path).1) && !file.is_link() {
            let file = fs::File::options().append(true).open(worktree.path.join(path));
            let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}

pub fn is_venv_link(path: &Path) -> bool {
    fs::read_link(path).is_ok_and(|it| it == Path::new(VENV))
}

/// The Python that the user works with in one project of their own checkout.
pub struct UsersPython {
    venvs: Vec<PathBuf>,
    env: Env,
}

impl UsersPython {
    pub fn of(ctx: &Context, project: &ProjectRepo, package: &Install) -> Self {
        let entries = folders::entries(&project.root.join(&package.folder));
        let venvs: Vec<PathBuf> = entries.filter(|it| it.join("pyvenv.cfg").is_file()).collect();
        let mut env = ctx.caller.env.clone();
        if env.get("VIRTUAL_ENV").is_none() {
            for venv in &venvs {
                env.prepend("PATH", &venv_programs(venv));
            }
        }
        Self { venvs, env }
    }

    /// Makes a path such as `venv/bin/pytest` work in `folder` too.
    pub fn link_its_names(&self, folder: &Path) -> Result<()> {
        for link in self.venvs.iter().filter_map(|venv| Some(folder.join(venv.file_name()?))) {
            if link.symlink_metadata().is_err() {
                folders::link(VENV.as_ref(), &link).cannot("create", &link)?;
            }
        }
        Ok(())
    }

    /// Returns the command that adds the user's test tools to the virtualenv in `folder`, or None if
    /// the virtualenv has them all.
    pub fn command_to_lend_tools(
        &self,
        project: &ProjectRepo,
        folder: &Path,
        temp: &Path,
    ) -> Result<Option<Argv>> {
        let programs = venv_programs(&folder.join(VENV));
        let is_wanted = |tool: &&str| {
            let Some(users) = self.env.which(tool, folder) else { return false };
            // uv runs the same from anywhere, but one in the main checkout is not on a desk's PATH.
            !programs.join(tool).exists() && (*tool != "uv" || users.starts_with(&project.root))
        };
        let tools: Vec<String> =
            TEST_TOOLS.into_iter().filter(is_wanted).map(str::to_owned).collect();
        let python = self.env.which("python3", folder);
        let Some(python) = python.filter(|_| cfg!(unix) && !tools.is_empty()) else {
            return Ok(None);
        };
        let script = temp.join("borrow_tools.py");
        files::replace(&script, BORROW_TOOLS.as_bytes())?;
        let args =
            [script.to_string_lossy().into_owned(), VENV.to_owned()].into_iter().chain(tools);
        Ok(Some(Argv::of_words("python3").with_program(&python.to_string_lossy()).with(args)))
    }
}

/// Returns whether the folder is a virtualenv or a conda environment. Such a folder is never copied,
/// since the copy would go on importing the code of the checkout that it came from.
pub fn is_virtualenv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").is_dir()
}
