//! The sandbox of one job, check or install.
//!
//! A sandbox starts closed, and each file here opens one thing that the work needs: the user's `programs`, their
//! tools' `settings` and `caches`, the `repository`, and the `hosts` of the project's `registries`. `blame` says
//! what the work has run into.

mod blame;
mod caches;
mod choice;
mod hosts;
mod pnpm_store;
mod preview;
mod programs;
pub mod registries;
mod repository;
mod settings;
mod temp;

use std::cell::{OnceCell, RefCell};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

pub use blame::is_blamed;
pub use choice::{
    environment, of_checks, of_installs, of_users_own, of_workers, of_workers_checks,
};
use pnpm_store::StoreNote;
pub use preview::preview;
use programs::Programs;
use temp::Temp;
pub use temp::clear_temp;

use super::git_link::GitLink;
use super::openings;
use crate::effects::toolchain::survey::Survey;
use crate::engines;
use crate::error::Result;
use crate::events::{Access, Confinement};
use crate::platform::child;
use crate::platform::env::Env;
use crate::platform::git::{Branch, Checkout};
use crate::platform::lock::Lock;
use crate::platform::network::{Endpoint, Gateway, Network, Reach, UsersProxies};
use crate::platform::paths::real_so_far;
use crate::platform::sandbox::{self as kernel, Means, Program, Rules};
use crate::policy::argv::Argv;
use crate::policy::config;
use crate::policy::desk::variables::Variables;
use crate::policy::toolchain::elsewhere;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// What is to run in a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Job(Access),
    /// A gate, a quality command or a commit hook.
    Check,
    /// An install or the setup command, on a commit that a worker may have touched.
    Install,
    /// An install that runs no code of a worker. It reads and reaches all that the user can, and fills the real
    /// caches, but writes nowhere else.
    UsersOwn(Access),
}

pub struct Terms<'a> {
    pub project: &'a ProjectRepo,
    /// The branch that says which registries and neighbours the project has. None stands for the usual target.
    pub target: Option<&'a Branch>,
    pub worktree: &'a Checkout,
    /// The variables of the desk, which name its ports and its database.
    pub variables: &'a Variables,
    pub work: Work,
    pub confinement: Confinement,
    pub settings: &'a config::Sandbox,
    /// The environment of the work.
    pub env: &'a Env,
    /// A folder for lanelog's records of the run.
    pub evidence: &'a Path,
}

/// A prepared sandbox. Dropping it removes its temp folder, and restores the worktree's `.git` file.
pub struct Sandbox {
    pub confinement: Confinement,
    pub temp: PathBuf,
    pub rules: Rules,
    /// There are none if nothing is confined.
    means: Option<Means>,
    work: Work,
    /// This passes to the gateway when the first command is made.
    network: RefCell<Network>,
    gateway: OnceCell<Arc<Gateway>>,
    /// The variables that the work gets on top of its own.
    variables: Env,
    /// The names of the user's variables that the work does not get.
    withheld: Vec<String>,
    programs: Programs,
    /// The places that no `lanelog allow` should open.
    own_places: Vec<PathBuf>,
    _kept_caches: Option<Lock>,
    _link: Option<GitLink>,
    _store_notes: Vec<StoreNote>,
    top: Temp,
}

impl Sandbox {
    pub fn new(ctx: &Context, terms: &Terms) -> Result<Self> {
        let Terms { project, worktree, evidence, .. } = *terms;
        let top = Temp::new(terms.env, evidence)?;
        let means = if terms.confinement.holds() { kernel::means().ok() } else { None };
        let names = ctx.caller.env.iter().map(|(name, _)| name.to_string_lossy().into_owned());
        let mut sandbox = Self {
            confinement: terms.confinement.clone(),
            temp: top.path.join("tmp"),
            rules: Rules { scratch: top.path.clone(), ..Rules::default() },
            means,
            work: terms.work,
            network: RefCell::new(Network {
                proxies: UsersProxies::of(terms.env),
                ..Network::default()
            }),
            gateway: OnceCell::new(),
            variables: Env::default(),
            withheld: names.filter(|name| terms.env.get(name).is_none()).collect(),
            programs: Programs::new(ctx, project, worktree),
            own_places: openings::closed(ctx, project),
            _kept_caches: None,
            _store_notes: Vec::new(),
            _link: means.and_then(|_| GitLink::of(&worktree.path, evidence)),
            top,
        };
        sandbox.variables.extend(Env::TEMP.iter().map(|name| (name, &sandbox.temp)));
        settings::remember_secrets_of(project);
        if means.is_some() {
            sandbox.open(ctx, terms)?;
        }
        Ok(sandbox)
    }

    fn open(&mut self, ctx: &Context, terms: &Terms) -> Result<()> {
        let Terms { project, worktree, env, .. } = *terms;
        self.rules.writable.push(self.temp.clone());
        self.rules.writable.extend(openings::make_added(ctx, project, terms.settings)?);
        match terms.work {
            Work::Job(Access::Read) | Work::UsersOwn(Access::Read) => {
                self.rules.readable.push(worktree.path.clone())
            }
            _ => self.rules.writable.push(worktree.path.clone()),
        }
        if let Work::UsersOwn(_) = terms.work {
            self.rules.readable.push("/".into());
            self.network.get_mut().reach = Reach::All;
            self.network.get_mut().sockets.push("/".into());
            self.open_real_caches(ctx, terms);
        } else {
            self.open_to_workers_code(ctx, terms)?;
        }
        self.open_repository(terms)?;
        self.open_temp_folders(terms);
        if self.has_mounts() {
            let own = [self.top.path.clone(), worktree.path.clone(), real_so_far(terms.evidence)];
            let home = env.home().map(|home| real_so_far(&home));
            self.keep_closed(own.into_iter().chain(home).chain(self.own_places.clone()));
        }
        Ok(())
    }

    fn open_to_workers_code(&mut self, ctx: &Context, terms: &Terms) -> Result<()> {
        let Terms { project, worktree, .. } = *terms;
        hosts::check_proxy(terms.env)?;
        let survey = Survey::of_target(ctx, project, terms.target)?;
        if worktree.path == project.root {
            self.rules.hidden.extend(repository::private_files(worktree)?);
        }
        let allow = &project.settings.allow;
        let rules = &mut self.rules;
        rules.hidden.extend(openings::hidden(ctx, project));
        rules.readable.extend(elsewhere::SYSTEM.iter().map(PathBuf::from));
        rules.readable.extend(
            allow.read.iter().chain(&allow.sockets).map(|it| ctx.caller.env.expand_tilde(it)),
        );
        rules.readable.extend(self.programs.of_user(&ctx.caller.env));
        rules.readable.extend(self.programs.of_project(ctx, project, worktree, &survey));
        let languages = registries::languages_of(ctx, terms, &survey);
        self.open_hosts(ctx, terms);
        self.open_registries(ctx, terms, &survey);
        self.lend_caches(ctx, terms, &languages)?;
        if let (Work::Job(Access::Write), Some(store)) =
            (terms.work, self.variables.path("npm_config_store_dir"))
        {
            let folders = survey.installs().iter().map(|install| &install.folder);
            self._store_notes
                .extend(folders.filter_map(|it| StoreNote::point_at(&store, &worktree.path, it)));
        }
        self.lend_settings(ctx, terms, &languages, &survey)
    }

    fn has_mounts(&self) -> bool {
        self.means.is_some_and(Means::has_mounts)
    }

    /// Lets the work read these paths too.
    pub fn allow_reading(&mut self, paths: &[PathBuf]) {
        self.rules.readable.extend_from_slice(paths);
    }

    /// Lets the work write these paths too.
    pub fn allow_writing(&mut self, paths: &[PathBuf]) {
        self.rules.writable.extend_from_slice(paths);
    }

    /// Lets the work run a program of the user's, with the installation that it belongs to.
    pub fn allow_program(&mut self, program: &Path) {
        self.rules.readable.extend(self.programs.needed_by(program));
    }

    pub fn network(&mut self) -> &mut Network {
        self.network.get_mut()
    }

    /// Lists the hosts that the work has reached.
    pub fn reached(&self) -> Vec<Endpoint> {
        self.gateway.get().map(|gateway| gateway.reached()).unwrap_or_default()
    }

    /// Returns a confined command that runs in `dir`, with `env` as its whole environment.
    pub fn command(&self, dir: &Path, argv: &Argv, env: &Env) -> io::Result<Command> {
        let mut env = env.clone();
        env.extend(self.variables.iter());
        let path = find_program(dir, argv.program(), &env)?;
        let Some(means) = self.means else {
            let mut command = child::command(path);
            child::place(command.args(argv.args()), dir, &env);
            return Ok(command);
        };
        let mut rules = self.rules.clone();
        let needed =
            self.programs.needed_by(&path).into_iter().chain(self.programs.named_in(argv.words()));
        // A further rule for a file that is open already could keep it from being written.
        rules.readable.extend(needed.filter(|path| !self.rules.can_read(path)));
        let gateway = self.gateway.get_or_init(|| Arc::new(Gateway::new(self.network.take())));
        let program = Program { path: &path, args: argv.args(), dir, env: &env };
        kernel::command(means, &rules, gateway.clone(), &program)
    }
}

fn find_program(dir: &Path, name: &str, env: &Env) -> io::Result<PathBuf> {
    if !dir.is_dir() {
        return Err(io::Error::other(format!("there is no folder {}", dir.display())));
    }
    match env.which(name, dir) {
        Some(program) => Ok(program),
        None if name.contains(std::path::is_separator) => {
            let is_there = dir.join(name).exists();
            Err(io::Error::other(if is_there {
                "it is not executable"
            } else {
                "there is no such file"
            }))
        }
        None if env.lacks_program(name) => {
            Err(io::Error::new(io::ErrorKind::NotFound, "it is not installed"))
        }
        None => Ok(name.into()),
    }
}

impl engines::Sandbox for Sandbox {
    fn holds(&self) -> bool {
        self.means.is_some()
    }

    fn temp(&self) -> &Path {
        &self.temp
    }

    fn rules(&mut self) -> &mut Rules {
        &mut self.rules
    }

    fn network(&mut self) -> &mut Network {
        Self::network(self)
    }

    fn allow_program(&mut self, program: &Path) {
        Self::allow_program(self, program);
    }

    fn command(&self, dir: &Path, argv: &Argv, env: &Env) -> io::Result<Command> {
        Self::command(self, dir, argv, env)
    }
}
