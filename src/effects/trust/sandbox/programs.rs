//! Finds what must be readable for the user's programs to run, and opens no more of their folders than that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::effects::desk::deps;
use crate::effects::toolchain::neighbours::Neighbours;
use crate::effects::toolchain::python;
use crate::effects::toolchain::survey::Survey;
use crate::effects::trust::openings;
use crate::platform::env::Env;
use crate::platform::git::{self, Checkout};
use crate::platform::paths::{self, real_so_far};
use crate::platform::{child, files, folders};
use crate::policy::toolchain::elsewhere::{
    CERTIFICATE_VARIABLES, INHERITED_SETTINGS, PROGRAMS, SEARCH_PATHS,
};
use crate::policy::toolchain::{Language, is_one_of, outside};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// The word after one of these is a file that the command runs.
#[rustfmt::skip]
const RUNS_NEXT_WORD: &[&str] = &[
    "sh", "bash", "dash", "zsh", "fish", "python*", "node", "bun", "tsx", "ruby", "perl", "php", "-jar",
    "deno", "uv",
];
/// These folders of the home are never opened as a whole.
const SHARED_BY_TOOLS: [&str; 6] =
    [".cache", ".config", ".local/share", ".local/state", ".ssh", "Library/Caches"];
/// These are what a version manager, or another tool that is installed by cloning it, needs of itself.
const CLONED_TOOL_PARTS: [&str; 9] =
    ["bin", "envs", "installs", "lib", "libexec", "plugins", "shims", "version", "versions"];
const SCRIPT_BYTES: usize = 16 * 1024;
/// How many scripts, each named in the one before, are followed.
const SCRIPT_DEPTH: usize = 4;

pub struct Programs {
    home: Option<PathBuf>,
    /// No folder that holds one of these is opened as a whole.
    closed: Vec<PathBuf>,
    /// A worker may have written whatever lies in these, so nothing there is followed.
    untrusted: Vec<PathBuf>,
}

impl Programs {
    pub fn new(ctx: &Context, project: &ProjectRepo, worktree: &Checkout) -> Self {
        let home = ctx.caller.env.home().map(|home| real_so_far(&home));
        let mut untrusted = openings::checkouts(ctx, project);
        untrusted.retain(|path| *path != project.root);
        untrusted.push(worktree.path.clone());
        let mut closed = openings::closed(ctx, project);
        closed.extend(home.iter().flat_map(|home| SHARED_BY_TOOLS.map(|it| home.join(it))));
        Self { home, closed, untrusted }
    }

    /// Returns whether a path that some setting names may be opened.
    pub fn may_open(&self, path: &Path) -> bool {
        let Ok(real) = paths::real(path) else { return false };
        path.has_root()
            && self.is_trusted(path)
            && !self.closed.iter().any(|it| it.starts_with(&real))
    }

    fn is_trusted(&self, path: &Path) -> bool {
        let folder = real_so_far(files::parent(path));
        !self.untrusted.iter().any(|desk| folder.starts_with(desk) || path.starts_with(desk))
    }

    /// Lists the user's toolchains: what is on `PATH`, and the usual places of installers.
    pub fn of_user(&self, env: &Env) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::from([child::this_program()]);
        found.extend(PROGRAMS.iter().filter_map(|place| place.find(env, &files::text_or_empty)));
        found.extend(
            SEARCH_PATHS.iter().chain(CERTIFICATE_VARIABLES).flat_map(|name| env.folders(name)),
        );
        found.retain(|path| self.may_open(path));
        for folder in env.folders("PATH").iter().filter(|it| it.has_root() && self.is_trusted(it)) {
            // These are large, and lead nowhere but to the system's own folders.
            if ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].map(Path::new).contains(&folder.as_path())
            {
                continue;
            }
            let is_open = self.may_open(folder) && !self.is_users_work(folder);
            if is_open {
                found.insert(folder.clone());
                found.extend(self.installation_around(folder));
            }
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
                if (is_link || !is_open) && is_program(&entry.path()) {
                    self.add(&entry.path(), 0, &mut found);
                }
            }
        }
        found.into_iter().flat_map(without_git_folder).collect()
    }

    /// Lists what the project uses outside its repository, by what its target says.
    pub fn of_project(
        &self,
        ctx: &Context,
        project: &ProjectRepo,
        worktree: &Checkout,
        target: &Survey,
    ) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::from_iter(deps::link_roots(ctx, project));
        found.extend(outside::whole_paths(&target.files).into_iter().map(PathBuf::from));
        for folder in worktree.path.ancestors().skip(1) {
            found.extend(INHERITED_SETTINGS.iter().map(|name| folder.join(name)));
        }
        // A desk borrows its test tools from the user's own virtualenv.
        for package in target.projects.iter().filter(|it| it.toolchain.language == Language::Python)
        {
            let folders = folders::entries(&project.root.join(&package.folder));
            for venv in folders.filter(|folder| python::is_virtualenv(folder)) {
                self.add(&venv.join("bin/python"), 0, &mut found);
            }
        }
        found.retain(|path| self.may_open(path));
        let built_from = outside::built_from(&target.files);
        let allowed = project.settings.allow.read.iter().chain(&project.settings.allow.write);
        let allowed: Vec<PathBuf> =
            allowed.map(|it| real_so_far(&ctx.caller.env.expand_tilde(it))).collect();
        let neighbours = Neighbours::of(project, target, Vec::new());
        // What the user has allowed in any other neighbour must also be found by way of its link.
        for path in neighbours.paths_from(&worktree.path) {
            let place = real_so_far(&path);
            let inside = allowed.iter().filter_map(|it| it.strip_prefix(&place).ok());
            found.extend(inside.map(|rest| path.join(rest).components().collect::<PathBuf>()));
        }
        found.extend(neighbours.among(&built_from).paths_from(&worktree.path));
        found
    }

    /// Lists a program, its installation, and if it is a script, the programs that it names.
    pub fn needed_by(&self, program: &Path) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        self.add(program, SCRIPT_DEPTH, &mut found);
        found
    }

    /// Lists the programs that a command of the user's names by their whole paths.
    pub fn named_in(&self, words: &[String]) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        self.add_named(words.iter().map(String::as_str), SCRIPT_DEPTH, &mut found);
        found
    }

    fn add(&self, program: &Path, depth: usize, found: &mut BTreeSet<PathBuf>) {
        const MOST_LINKS: usize = 16;
        let linked =
            |path: &PathBuf| Some(real_so_far(files::parent(path)).join(fs::read_link(path).ok()?));
        let chain: Vec<PathBuf> =
            std::iter::successors(Some(program.to_owned()), linked).take(MOST_LINKS).collect();
        if !program.is_file() || !chain.iter().all(|path| self.is_trusted(path)) {
            return;
        }
        let is_new = found.insert(program.to_owned());
        for installation in chain.iter().flat_map(|it| self.installation_around(files::parent(it)))
        {
            if found.insert(installation.clone()) && python::is_virtualenv(&installation) {
                self.add(&installation.join("bin/python"), 0, found);
            }
        }
        if is_new && depth > 0 {
            let text = files::head(program, SCRIPT_BYTES);
            if !text.contains('\0') {
                self.add_named(
                    text.lines().map(|line| line.trim_start_matches("#!")),
                    depth - 1,
                    found,
                );
            }
        }
    }

    /// Opens only what is run, and public certificates. Any other file that a script names may be a secret.
    fn add_named<'a>(
        &self,
        texts: impl Iterator<Item = &'a str>,
        depth: usize,
        found: &mut BTreeSet<PathBuf>,
    ) {
        let mut is_run = false;
        for text in texts {
            let is_whole_path = text.starts_with('/') && Path::new(text).is_file();
            let words = text
                .split(|c: char| !is_whole_path && (c.is_whitespace() || "=;&|()<>".contains(c)));
            for word in words.filter(|word| !word.is_empty()) {
                let word = word.replace(['"', '\''], "");
                let path = self.expand(&word);
                if path.has_root() && (is_run || is_executable(&path) || is_certificate(&path)) {
                    self.add(&path, depth, found);
                }
                let name = word.rsplit('/').next().unwrap_or_default();
                // The word after `-c` is a line of code.
                let comes_before_file =
                    word == "run" || (word.starts_with('-') && !word.contains('c'));
                is_run = is_one_of(name, RUNS_NEXT_WORD) || (is_run && comes_before_file);
            }
        }
    }

    fn expand(&self, word: &str) -> PathBuf {
        let in_home =
            ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| word.strip_prefix(start));
        match in_home.zip(self.home.as_ref()) {
            Some((rest, home)) => home.join(rest),
            None => word.into(),
        }
    }

    /// Returns the folders that hold the software whose programs are in `folder`.
    fn installation_around(&self, folder: &Path) -> Vec<PathBuf> {
        let Ok(folder) = paths::real(folder) else { return Vec::new() };
        let packages = folder.ancestors().filter(|it| it.ends_with("node_modules")).last();
        let prefix = folder.parent().filter(|prefix| {
            let has = |name: &str| prefix.join(name).exists();
            let is_beside_library = ["bin", "sbin", "libexec"]
                .iter()
                .any(|it| folder.ends_with(it))
                && ["lib", "lib64", "libexec", "node_modules", "bin/cache"].into_iter().any(has);
            // A version manager keeps its versions beside its shims.
            packages.is_none()
                && (is_beside_library || folder.ends_with("shims"))
                && !self.is_users_work(&folder)
        });
        match packages.or(prefix).filter(|it| self.may_open(it)) {
            // It only looks like a tool, and may be a repository of the user's with more in it.
            Some(top) if is_cloned_tool(top) => {
                CLONED_TOOL_PARTS.iter().map(|it| top.join(it)).filter(|it| it.exists()).collect()
            }
            top => Vec::from_iter(top.map(Path::to_owned)),
        }
    }

    /// Whether `folder` is a project of the user's, lies at the top of one, or is tracked by one. The home
    /// folder is no project, even if it is a repository.
    fn is_users_work(&self, folder: &Path) -> bool {
        let around = || folder.ancestors().take_while(|it| self.home.as_deref() != Some(it));
        let repository = around().find(|it| it.join(".git").exists());
        around().take(2).any(is_project)
            || (repository.is_some_and(is_project) && git::tracks_files_in(folder))
    }
}

/// Whether `folder` is the top of some work of the user's, and so may hold their secrets.
fn is_project(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    let is_env_file = |path: PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"))
    };
    let is_repository = [".git", ".hg", ".jj", ".svn"].into_iter().any(has);
    !needs_its_repository(folder)
        && ((is_repository && !is_cloned_tool(folder)) || folders::entries(folder).any(is_env_file))
}

/// Whether `folder` is Flutter or Homebrew, which are installed by cloning them, and read their own history.
fn needs_its_repository(folder: &Path) -> bool {
    folder.join("bin/cache").exists() || folder.join("Cellar").exists()
}

/// Whether `folder` is like `~/.tfenv`: a repository in a hidden place, that is named after the program in its `bin`.
fn is_cloned_tool(folder: &Path) -> bool {
    let is_hidden = folder.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let program = folder.join("bin").join(name.trim_start_matches('.'));
    is_hidden && program.is_file() && folder.join(".git").exists()
}

/// Returns `path`, or if it is a repository, all that it holds but `.git`, whose settings may have a token in them.
fn without_git_folder(path: PathBuf) -> Vec<PathBuf> {
    if path.join(".git").exists() && !needs_its_repository(&path) {
        folders::entries(&path).filter(|entry| !entry.ends_with(".git")).collect()
    } else {
        vec![path]
    }
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && which::which(path).is_ok()
}

/// Whether `path` is a script or a binary. The execute bit is not enough, since on some disks every file has it.
fn is_program(path: &Path) -> bool {
    const HEADER_BYTES: usize = 64;
    if !is_executable(path) {
        return false;
    }
    let header = files::head(path, HEADER_BYTES);
    header.starts_with("#!") || header.contains('\0')
}

fn is_certificate(path: &Path) -> bool {
    let has_name = path.extension().is_some_and(|it| it == "pem" || it == "crt");
    has_name && path.is_file() && !files::text_or_empty(path).contains("PRIVATE KEY")
}
