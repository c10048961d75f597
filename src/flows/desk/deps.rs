//! Dependency folders: which to copy to a desk, and whether a worktree has them.

use std::path::{Path, PathBuf};

use super::Furnishings;
use crate::error::{Code, Result};
use crate::flows::Context;
use crate::flows::project::Site;
use crate::platform::folders;
use crate::platform::git::RepoPath;
use crate::platform::paths;
use crate::policy::argv::quote;
use crate::policy::config::Preflight;
use crate::policy::desk::tools;

const NODE_MODULES: &str = "node_modules";

/// A copy of one would go on importing the code of the checkout that it came from.
pub fn is_virtualenv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").is_dir()
}

fn is_filled(folder: &Path) -> bool {
    folders::entries(folder).next().is_some()
}

fn configured(site: &Site) -> Option<Vec<PathBuf>> {
    Some(
        site.settings
            .wt
            .deps_dirs
            .as_ref()?
            .iter()
            .map(|dir| folders::plain(&Path::new("x").join(dir)).iter().skip(1).collect())
            .collect(),
    )
}

pub(super) fn to_copy(site: &Site, donor: &Path, worktree: &Path) -> Vec<PathBuf> {
    let mut dirs = configured(site).unwrap_or_else(|| where_node_modules_could_be(worktree));
    dirs.retain(|dir| is_filled(&donor.join(dir)) && !is_virtualenv(&donor.join(dir)));
    dirs.sort();
    dirs
}

/// One for each of the project's own folders, which a fresh worktree shows.
fn where_node_modules_could_be(worktree: &Path) -> Vec<PathBuf> {
    let (mut pending, mut places) = (vec![worktree.to_owned()], Vec::new());
    while let Some(folder) = pending.pop() {
        pending.extend(folders::subfolders(&folder).filter(|inner| !inner.ends_with(NODE_MODULES)));
        places.extend(folder.strip_prefix(worktree).map(|folder| folder.join(NODE_MODULES)));
    }
    places
}

/// Those of the config, or else those that the desk was given.
pub fn needed(site: &Site, given: &Furnishings) -> Vec<PathBuf> {
    configured(site).unwrap_or_else(|| given.deps.clone())
}

/// `wt.link_roots`, as real paths.
pub fn link_roots(ctx: &Context, site: &Site) -> Vec<PathBuf> {
    let real = |root: &PathBuf| paths::real(site.root.join(ctx.caller.env.expand_tilde(root))).ok();
    site.settings.wt.link_roots.iter().filter_map(real).collect()
}

/// What is wrong with each folder that a worktree needs and cannot use.
pub fn faults(ctx: &Context, site: &Site, worktree: &Path, given: &Furnishings) -> Vec<String> {
    let roots = link_roots(ctx, site);
    // A link that the main checkout has too is the user's own arrangement.
    let is_allowed = |dir: &Path, real: &Path| {
        real.starts_with(worktree)
            || roots.iter().any(|root| real.starts_with(root))
            || (site.root.join(dir).is_symlink()
                && paths::real(site.root.join(dir)).is_ok_and(|it| it == real))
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
    needed(site, given).into_iter().filter_map(fault).collect()
}

/// With `for_worker` a fault is a refusal, as far as `wt.preflight` says so; else it is a warning.
pub fn check(
    ctx: &Context,
    site: &Site,
    worktree: &Path,
    given: &Furnishings,
    for_worker: bool,
) -> Result<()> {
    let (mode, faults) = (site.settings.wt.preflight, faults(ctx, site, worktree, given));
    if mode == Preflight::Off || faults.is_empty() {
        return Ok(());
    }
    let message = format!("{} lacks dependencies: {}", worktree.display(), faults.join(", and "));
    if mode == Preflight::Warn || !for_worker {
        ctx.warn(message);
        return Ok(());
    }
    let lines = tools::install_lines(|name| {
        is_filled(&worktree.join(name)) || worktree.join(name).is_file()
    });
    let install = if lines.is_empty() { "COMMAND".to_owned() } else { lines.join(" && ") };
    let hint = format!(
        "install them there ({install}), or have every new desk do so: {}\n`lanelog config set wt.preflight warn` goes ahead without them",
        setup_line(&install)
    );
    Err(Code::NotReady.because(message).hint(hint))
}

fn setup_line(install: &str) -> String {
    let command = if install.contains("&&") {
        format!("sh -c {}", quote(install))
    } else {
        install.to_owned()
    };
    format!("lanelog config set wt.setup_command {}", quote(&command))
}

/// Names what the lockfiles call for and the desk lacks. It runs none of it.
pub(super) fn suggest_installs(ctx: &Context, worktree: &Path) {
    let folders = [worktree.to_owned()].into_iter().chain(folders::subfolders(worktree));
    let mut lines = Vec::new();
    for folder in folders.filter(|folder| !folder.ends_with(NODE_MODULES)) {
        let inside = folder.strip_prefix(worktree).unwrap_or(&folder).to_string_lossy();
        let place = |line: &str| {
            if inside.is_empty() {
                line.to_owned()
            } else {
                format!("(cd {} && {line})", quote(&format!("./{inside}")))
            }
        };
        lines
            .extend(tools::install_lines(|name| folder.join(name).exists()).into_iter().map(place));
    }
    if !lines.is_empty() {
        let install = lines.join(" && ");
        ctx.warn(format!("the desk has dependencies to install; run there: {install}\nor have every new desk do so: {}", setup_line(&install)));
    }
}
