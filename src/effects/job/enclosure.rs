//! Puts an attempt inside its sandbox and behind the guard, and follows what the guard does.

use std::fs::File;
use std::path::PathBuf;
use std::process::{ChildStdin, Command};
use std::time::Duration;

use super::Request;
use crate::commands::jobs;
use crate::effects::toolchain;
use crate::effects::trust::fence::{self, Boundary, Frozen, GuardInputs};
use crate::effects::trust::hook::Note;
use crate::effects::trust::openings;
use crate::effects::trust::sandbox::{Sandbox, Terms, Work};
use crate::engines;
use crate::engines::{Dialect, Launch, LaunchOptions};
use crate::error::{Code, IoContext, Result};
use crate::events::{Access, Confinement, Denied, EngineName, JobId, Text};
use crate::limits;
use crate::platform::env::Env;
use crate::platform::lines::{Line, Lines};
use crate::platform::sandbox::Kernel;
use crate::platform::{child, files, paths};
use crate::policy::argv::{Argv, quote};
use crate::policy::sandbox::{SandboxTarget, choose};
use crate::projections::Job;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, JobFolder};

pub(super) struct SandboxedAttempt {
    job: JobId,
    log: Lines<File>,
    /// Whether a hook of ours has run, or none is meant to.
    is_ready: bool,
    unrecorded: Vec<Denied>,
    denials: usize,
    _login_keeper: Option<ChildStdin>,
    _sandbox: Sandbox,
}

/// What an attempt is to run.
pub(super) struct Start<'a> {
    pub request: &'a Request,
    pub launch: &'a Launch,
    pub argv: Argv,
    pub env: Env,
    pub folder: &'a JobFolder,
}

impl SandboxedAttempt {
    pub fn build(ctx: &Context, job: &Job, start: Start) -> Result<(Self, Command)> {
        let (project, worktree) =
            (ProjectRepo::of_project(ctx, &job.queued.project)?, &job.queued.worktree);
        let terms = Terms {
            project: &project,
            worktree,
            work: Work::Job(job.queued.access),
            confinement: confinement(job, &start)?,
            settings: &start.request.sandbox,
            env: &start.env,
            evidence: start.folder.path(),
        };
        let mut sandbox = Sandbox::new(ctx, &terms)?;
        let log = sandbox.temp.with_file_name("guard.jsonl");
        files::replace(&log, b"")?;
        freeze(ctx, &project, job, &start, &sandbox, log.clone())?;

        let folder = job.queued.task.as_ref().and_then(|task| ctx.task(task).ok()?.options?.folder);
        let at_desk = toolchain::environment(
            ctx,
            &project,
            worktree,
            &start.env,
            &folder.unwrap_or_default(),
        )?;
        let fitting = LaunchOptions {
            launch: start.launch,
            hook: &hook_command(&start)?,
            confiner: sandbox.confinement.by,
            worktree: &worktree.path,
            access: job.queued.access,
            temp: &sandbox.temp,
            rules: &sandbox.rules,
            evidence: start.folder.path(),
            env: &start.env,
            at_desk: &at_desk,
        };
        let fitted = fitting.fit()?;
        sandbox.allow(&fitted.own_paths);
        sandbox.allow(std::slice::from_ref(&log));
        if job.queued.access == Access::Write {
            worktree.note_worker()?;
        }
        // The engine is the user's, and no program of the same name at the desk may stand in for it.
        let argv = match start.env.which(start.argv.program(), &worktree.path) {
            Some(program) => start.argv.with_program(&program.to_string_lossy()),
            None => start.argv.clone(),
        };
        let command = sandbox
            .command(&worktree.path, &argv.with(fitted.args), &fitted.env)
            .cannot("start", start.argv.program().as_ref())?;
        let needs_keeper = start.launch.dialect == Dialect::Claude && sandbox.confinement.holds();
        let enclosure = Self {
            job: job.id().clone(),
            log: Lines::new(File::open(&log).cannot("read", &log)?, 16 * 1024),
            is_ready: !start.launch.takes_hooks(),
            unrecorded: Vec::new(),
            denials: 0,

            _login_keeper: needs_keeper
                .then(|| child::beside(ctx.caller.lanelog(&["keep-login"])))
                .transpose()?
                .flatten(),
            _sandbox: sandbox,
        };
        Ok((enclosure, command))
    }

    /// Reads the guard's log. The worker can write that too, so it is bounded and masked.
    pub fn catch_up(&mut self) {
        for _ in 0..10 * limits::DENIALS {
            let Ok(Some(line)) = self.log.read() else { return };
            let Line::Whole(line) = line else { continue };
            match serde_json::from_slice(line) {
                Ok(Note::Ready) => self.is_ready = true,
                Ok(Note::Denied { tool, rule, what }) if self.denials < limits::DENIALS => {
                    let (tool, rule, what) =
                        (Text::headline(&tool), Text::headline(&rule), Text::new(&what));
                    self.unrecorded.push(Denied { job: self.job.clone(), tool, rule, what });
                    self.denials += 1;
                }
                _ => {}
            }
        }
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// It does not wait for the ledger, since the job must not go unwatched. What is left waits for the next call.
    pub fn record_denials(&mut self, ctx: &mut Context) {
        if !self.unrecorded.is_empty()
            && ctx
                .store
                .transact_within(Duration::from_millis(10), |state| {
                    jobs::deny(state, &self.unrecorded)
                })
                .is_ok()
        {
            self.unrecorded.clear();
        }
    }

    /// Once every process of the attempt is gone.
    pub fn close(self, ctx: &mut Context) {
        if !self.unrecorded.is_empty() {
            let _ = ctx.record(|state, _| jobs::deny(state, &self.unrecorded));
        }
    }
}

fn confinement(job: &Job, start: &Start) -> Result<Confinement> {
    let inmate = match start.launch.dialect {
        _ if job.engine == EngineName::spawn() => {
            return Ok(Confinement::none("it is the user's own command"));
        }
        Dialect::Codex if start.launch.adapter => SandboxTarget::Adapter,
        Dialect::Codex => SandboxTarget::Codex {
            has_sandbox: engines::codex_has_sandbox(start.argv.program().as_ref(), &start.env),
            network: start.request.network,
        },
        _ => SandboxTarget::Program,
    };
    choose(start.request.sandbox.mode, Kernel::here(), inmate)
}

fn freeze(
    ctx: &Context,
    project: &ProjectRepo,
    job: &Job,
    start: &Start,
    sandbox: &Sandbox,
    log: PathBuf,
) -> Result<()> {
    let (worktree, access) = (&job.queued.worktree, job.queued.access);
    let task = job
        .queued
        .task
        .as_ref()
        .filter(|_| access == Access::Write && job.engine != EngineName::spawn());
    let boundary = task
        .map(|task| Boundary::of(ctx, project, &ctx.task(task)?, worktree))
        .transpose()?
        .flatten();
    let boundary_file = start.folder.path().join("boundary.json");
    boundary
        .iter()
        .try_for_each(|boundary| files::replace(&boundary_file, to_json(boundary).as_bytes()))?;
    let ground = GuardInputs {
        project,
        worktree: &worktree.path,
        access,
        confinement: sandbox.confinement.clone(),
        temp: sandbox.temp.clone(),
        writable: openings::of_jobs(ctx, project, &start.request.sandbox, &start.env)?,
        settings: start.request.guard(start.launch.dialect).clone(),
    };
    let fence = fence::draw(ctx, ground, start.launch.set.clone());
    let frozen = Frozen { fence, log, boundary: boundary.map(|_| boundary_file) };
    files::replace(&start.folder.fence(), to_json(&frozen).as_bytes())
}

/// With the program gone, every call of the job would be blocked.
fn hook_command(Start { request, launch, folder, .. }: &Start) -> Result<String> {
    if launch.takes_hooks() && !request.lanelog.is_file() {
        return Err(Code::NoGuard.because(format!(
            "the guard cannot run, since {} is gone",
            request.lanelog.display()
        )));
    }
    let [program, fence] =
        [&request.lanelog, &folder.fence()].map(|path| quote(&paths::for_shell(path)));
    Ok(format!("{program} guard --fence {fence}"))
}
