//! Where confined work may write: a private temp folder, the toolchains' caches, and what the user adds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::link::GitLink;
use crate::error::{Code, IoContext, Result};
use crate::events::{Confinement, Confiner};
use crate::flows::Context;
use crate::flows::project::Site;
use crate::platform::env::Env;
use crate::platform::paths;
use crate::platform::sandbox::Kernel;
use crate::platform::{child, files, folders, random};
use crate::policy::argv::Argv;
use crate::policy::config::{self, SandboxMode};
use crate::policy::sandbox::{self, Inmate};
use crate::projections::Task;

/// In the evidence, it names a temp folder that is yet to be removed.
const NOTE: &str = "temp.path";
const TEMP_PREFIX: &str = "lanelog-";

/// When it is dropped its temp folder goes, and the worktree's `.git` file is put right.
pub struct Sandbox {
    pub confinement: Confinement,
    pub temp: PathBuf,
    pub writable: Vec<PathBuf>,
    java_options: String,
    evidence: PathBuf,
    _link: Option<GitLink>,
}

impl Sandbox {
    pub fn new(
        confinement: Confinement,
        writable: Vec<PathBuf>,
        env: &Env,
        worktree: Option<&Path>,
        evidence: &Path,
    ) -> Result<Self> {
        // Not in the home, whose path may be too long for a socket.
        let top = env.temp_dir().join(format!("{TEMP_PREFIX}{}", random::hex(12)));
        files::make_private_dir(evidence)?;
        clear_temp(evidence);
        files::replace(&evidence.join(NOTE), top.to_string_lossy().as_bytes())?;

        files::make_private_dir(&top.join("tmp"))?;
        let temp = paths::real(top.join("tmp")).cannot("create", &top)?;
        let _link =
            worktree.filter(|_| confinement.holds()).and_then(|it| GitLink::of(it, evidence));
        let own = env.get("_JAVA_OPTIONS").map(|it| it.to_string_lossy()).unwrap_or_default();
        let java_options = format!("-Djava.io.tmpdir={} {own}", temp.display());
        Ok(Self { confinement, temp, writable, java_options, evidence: evidence.to_owned(), _link })
    }

    /// For a gate, or another command that runs what is in a task's worktree.
    pub fn for_check(ctx: &Context, site: &Site, task: &Task, evidence: &Path) -> Result<Self> {
        let (confinement, env) = (of_checks(ctx, task)?, &ctx.caller.env);
        let writable = if confinement.holds() {
            writable(ctx, site, &ctx.config.sandbox, env)?
        } else {
            Vec::new()
        };
        Self::new(confinement, writable, env, task.worktree(), evidence)
    }

    /// `also` is what else it may write. `env` is its whole environment.
    pub fn command(
        &self,
        dir: &Path,
        argv: &Argv,
        also: &[PathBuf],
        env: Option<&Env>,
    ) -> Result<Command> {
        let is_ours = matches!(self.confinement.by, Confiner::Landlock | Confiner::Seatbelt);
        let writable = [also, &self.writable, std::slice::from_ref(&self.temp)].concat();
        let mut command = match (is_ours, Kernel::here()) {
            (false, _) => Ok(child::command_in(dir, argv.program(), argv.args())),
            (true, Some(kernel)) => kernel.command_in(dir, argv.program(), argv.args(), &writable),
            (true, None) => Err(std::io::ErrorKind::Unsupported.into()),
        }
        .cannot("confine", argv.program().as_ref())?;
        if let Some(env) = env {
            command.env_clear().envs(env.iter());
        }
        command.envs(Env::TEMP.iter().map(|name| (name, &self.temp)));
        // The JVM does not read TMPDIR.
        if ["pom.xml", "gradlew", "build.gradle", "build.gradle.kts", "build.sbt"]
            .iter()
            .any(|name| dir.join(name).exists())
        {
            command.env("_JAVA_OPTIONS", &self.java_options);
        }
        Ok(command)
    }

    /// Advice for a check that failed with this output.
    pub fn blame(&self, output: &str) -> Option<&'static str> {
        sandbox::blame(output).filter(|_| self.confinement.holds())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        clear_temp(&self.evidence);
    }
}

/// Also for a process that died before it could.
pub fn clear_temp(evidence: &Path) {
    let Ok(top) = fs::read_to_string(evidence.join(NOTE)).map(PathBuf::from) else { return };
    let is_ours =
        top.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TEMP_PREFIX));
    if is_ours && folders::remove(&top).is_ok() {
        let _ = fs::remove_file(evidence.join(NOTE));
    }
}

/// What holds a task's gates and quality commands.
pub fn of_checks(ctx: &Context, task: &Task) -> Result<Confinement> {
    let batch = ctx.state().custody.integrator_of(&task.id).into_iter().flat_map(|it| &it.tasks);
    let mut together = batch.filter_map(|id| ctx.state().board.tasks.get(id)).chain([task]);
    let is_workers = together.any(|it| {
        !it.jobs.is_empty() || it.checkout().is_some_and(|worktree| worktree.has_had_worker())
    });
    let why_not = match () {
        () if !ctx.config.sandbox.gates => "`sandbox.gates` is false",
        () if !is_workers => "no worker has written to the branch",
        () if ctx.caller.inside_job() => "it is held by its job's sandbox",
        () => return sandbox::choose(ctx.config.sandbox.mode, Kernel::here(), Inmate::Program),
    };
    Ok(Confinement::none(why_not))
}

/// Refuses settings that no job could start with.
pub fn check_ready(ctx: &Context, site: &Site) -> Result<()> {
    added(ctx, site, &ctx.config.sandbox).map(drop)
}

/// The main checkout and every desk.
pub fn neighbours(ctx: &Context, site: &Site) -> Vec<PathBuf> {
    ctx.state()
        .board
        .desks()
        .map(|(_, desk)| desk.worktree.clone())
        .chain([site.root.clone()])
        .collect()
}

/// The first thing that must stay closed, and that writing under `path` would open.
fn exposed(ctx: &Context, site: &Site, path: &Path) -> Option<PathBuf> {
    let own = [ctx.home().path(), ctx.caller.config_file.path(), &site.repo.git_dir].map(real);
    // A folder of the main checkout, such as a shared `target`, is the user's to open.
    let clashes = |closed: &PathBuf| {
        closed.starts_with(path) || (path.starts_with(closed) && *closed != site.root)
    };
    own.into_iter().chain(neighbours(ctx, site)).find(clashes)
}

/// With links resolved, as far as it exists.
fn real(path: &Path) -> PathBuf {
    let resolved = |top: &Path| Some(paths::real(top).ok()?.join(path.strip_prefix(top).ok()?));
    path.ancestors()
        .find_map(resolved)
        .map_or_else(|| path.to_owned(), |path| path.components().collect())
}

fn added(ctx: &Context, site: &Site, settings: &config::Sandbox) -> Result<Vec<PathBuf>> {
    let check = |entry: &PathBuf| {
        let path = real(&ctx.caller.env.expand_tilde(entry));
        match exposed(ctx, site, &path).filter(|_| settings.mode != SandboxMode::Off) {
            Some(closed) => Err(Code::BadConfig
                .because(format!("sandbox.writable: {} would let a worker write in {}", entry.display(), closed.display()))
                .hint("name a narrower folder; or to confine nothing: lanelog config set sandbox.mode off")),
            None => Ok(path),
        }
    };
    settings.writable.iter().map(check).collect()
}

/// Besides the worktree and the temp folder. `env` is that of the work.
pub fn openings(
    ctx: &Context,
    site: &Site,
    settings: &config::Sandbox,
    env: &Env,
) -> Result<Vec<PathBuf>> {
    let is_used = |(program, path): &(&str, PathBuf)| path.exists() || !env.lacks_program(program);
    let caches = sandbox::caches(env).into_iter().filter(is_used).map(|(_, path)| real(&path));
    let is_apart =
        |path: &PathBuf| exposed(ctx, site, path).is_none() && !path.starts_with(&site.root);
    let shared_memory = Some(PathBuf::from("/dev/shm")).filter(|path| path.is_dir());
    Ok(caches.chain(shared_memory).filter(is_apart).chain(added(ctx, site, settings)?).collect())
}

/// The same, each made if it is missing, since only what exists can be opened to a sandbox.
pub fn writable(
    ctx: &Context,
    site: &Site,
    settings: &config::Sandbox,
    env: &Env,
) -> Result<Vec<PathBuf>> {
    let paths = openings(ctx, site, settings, env)?;
    let make = |path: &Path| match sandbox::is_lock_file(path) {
        true => fs::create_dir_all(files::parent(path)).and_then(|()| fs::write(path, "")),
        false => fs::create_dir_all(path),
    };
    Ok(paths.into_iter().filter(|path| path.exists() || make(path).is_ok()).collect())
}
