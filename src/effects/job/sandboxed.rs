//! Starts an attempt inside its sandbox and behind the guard.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use super::ask_line::{self, AskLine};
use super::briefing::{self, Briefing};
use super::guard_log::GuardLog;
use super::relay::{Relay, RelayTerms};
use super::{Request, other_work, own_records};
use crate::effects::toolchain;
use crate::effects::trust::boundary::Boundary;
use crate::effects::trust::frozen::{self, FrozenGuard, GuardInputs};
use crate::effects::trust::sandbox::{Sandbox, Terms, Work};
use crate::effects::trust::{hook, openings};
use crate::effects::usage::keeper::Keeper;
use crate::engines::{self, Engine, Launch, McpServer, Session, Start};
use crate::error::{Code, Result};
use crate::events::{Access, Confinement, Usd};
use crate::platform::env::Env;
use crate::platform::sandbox::means;
use crate::platform::{files, paths, random};
use crate::policy::argv::quote;
use crate::policy::dialogue::ASK_SERVER;
use crate::policy::sandbox::choose;
use crate::projections::{Attempt, Job};
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, JobFolder};

/// What an attempt is to run.
pub(super) struct Inputs<'a> {
    pub job: &'a Job,
    pub project: &'a ProjectRepo,
    pub attempt: &'a Attempt,
    pub request: &'a Request,
    pub launch: &'a Launch,
    pub briefing: &'a Briefing,
    /// The worker's environment.
    pub env: &'a Env,
    /// The attempt's own folder.
    pub folder: &'a JobFolder,
    /// The most that the attempt may cost, if it has a dollar budget.
    pub cap: Option<Usd>,
}

/// A running attempt. The fields are dropped in order, so the session ends before its sandbox goes.
pub(super) struct SandboxedAttempt {
    pub session: Box<dyn Session>,
    pub guard_log: GuardLog,
    /// There is none if nobody can talk to the worker.
    pub relay: Option<Relay>,
    /// This comes after the session, so that it is dropped after that.
    pub keeper: Option<Keeper>,
    pub sandbox: Sandbox,
}

impl SandboxedAttempt {
    pub fn start(ctx: &Context, inputs: &Inputs) -> Result<Self> {
        let Inputs { job, launch, env, folder, .. } = *inputs;
        let worktree = &job.queued.worktree;
        let project = inputs.project;
        let task = job.queued.task.as_ref().and_then(|task| ctx.task(task).ok());
        let terms = Terms {
            project,
            target: task.as_ref().map(|task| &task.target),
            worktree,
            variables: &launch.set,
            work: Work::Job(job.queued.access),
            confinement: inputs.confinement()?,
            settings: &inputs.request.sandbox,
            env,
            evidence: folder.path(),
        };
        let mut sandbox = Sandbox::new(ctx, &terms)?;

        let log_file = sandbox.temp.with_file_name("guard.jsonl");
        let guard_log = GuardLog::create(job.id(), &log_file, inputs.runs_guard())?;
        inputs.freeze_guard(ctx, project, &sandbox, &log_file)?;
        sandbox.allow_writing(&[log_file]);
        sandbox.allow_reading(std::slice::from_ref(&inputs.request.lanelog));
        sandbox.allow_reading(other_work::copy(ctx, job, &inputs.request.other_work)?.as_slice());
        let mut env = env.clone();
        if sandbox.confinement.holds() {
            own_records::lend(ctx, project, job, &mut sandbox, &mut env)?;
        }
        let brief_token = random::uuid();
        let relay = inputs.open_relay(ctx, &mut sandbox, &mut env, &brief_token)?;
        let env = &env;
        let guard_command = inputs.guard_command()?;
        let policy_file = folder.fence();
        let is_agent = inputs.runs_guard() || inputs.engine().capabilities().asks_permission;

        let subfolder = task.and_then(|task| task.options?.folder).unwrap_or_default();
        let desk_env = toolchain::environment(ctx, project, worktree, env, &subfolder)?;
        if job.queued.access == Access::Write {
            worktree.note_worker()?;
        }
        let mut keeper = None;
        if inputs.engine().meter().is_some() || inputs.cap.is_some() {
            keeper = Keeper::start(ctx, job.id())?;
        }

        let start = Start {
            launch,
            brief: &inputs.briefing.text,
            brief_token: &brief_token,
            opening: inputs.briefing.opening,
            may_ask: relay.is_some() && is_agent,
            cap: inputs.cap,
            access: job.queued.access,
            worktree: &worktree.path,
            main_checkout: &project.root,
            subfolder: &subfolder,
            tracked_files: &if inputs.runs_guard() {
                worktree.indexed_paths()?
            } else {
                Vec::new()
            },
            mcp_servers: &inputs.mcp_servers(ctx, relay.is_some()),
            evidence: folder.path(),
            prompt_file: &folder.prompt(),
            output: &folder.output(),
            guard_command: &guard_command,
            guard: Rc::new(move |call| hook::answer_call(hook::load(&policy_file)?, call)),
            env,
            desk_env: &desk_env,
            started_at: inputs.attempt.started_at,
            owner: &ctx.me,
        };
        let session = inputs.engine().start(&start, &mut sandbox)?;
        Ok(Self { session, guard_log, relay, keeper, sandbox })
    }
}

impl Inputs<'_> {
    fn engine(&self) -> Box<dyn Engine> {
        engines::of_launch(&self.attempt.engine, Some(self.launch))
    }

    fn runs_guard(&self) -> bool {
        self.engine().capabilities().runs_guard && !self.launch.adapter
    }

    fn confinement(&self) -> Result<Confinement> {
        if self.job.queued.is_user_command() {
            return Ok(Confinement::none("it is the user's own command"));
        }
        choose(self.request.sandbox.mode, means)
    }

    /// Opens the line over which the worker asks, if the job has a task whose user could answer.
    fn open_relay(
        &self,
        ctx: &Context,
        sandbox: &mut Sandbox,
        env: &mut Env,
        brief_token: &str,
    ) -> Result<Option<Relay>> {
        // A person who is attached talks to the worker directly.
        let task = briefing::task_of(ctx, self.job).filter(|_| !self.request.is_attached);
        let Some(task) = task else { return Ok(None) };
        let line = AskLine::create(&sandbox.temp.with_file_name("ask"))?;
        sandbox.allow_writing(std::slice::from_ref(&line.folder));
        env.set(ask_line::VARIABLE, &line.folder);
        let terms = RelayTerms {
            task: task.id.clone(),
            job: self.job.id().clone(),
            folder: self.folder,
            briefing: self.briefing,
            brief_token,
            can_tell: self.request.takes_messages(&self.attempt.engine),
            patience: Duration::from_secs(ctx.config.jobs.ask_wait_s),
        };
        Relay::new(terms, line).map(Some)
    }

    /// Returns the MCP servers that the user allows, and the one that has the `ask` tool.
    fn mcp_servers(&self, ctx: &Context, may_ask: bool) -> Vec<McpServer> {
        let names = self.project.settings.allow.mcp.iter().filter(|name| *name != ASK_SERVER);
        // A server's settings may hold a token, so none passes into a named account or out of one.
        let mut sources = vec![self.engine()];
        if self.launch.account.is_none() {
            sources.extend(engines::built_in().map(|(_, engine)| engine));
        }
        let users = names.filter_map(|name| {
            sources.iter().find_map(|it| it.mcp_server(name, &ctx.caller.env, &self.project.root))
        });
        let own = may_ask.then(|| McpServer {
            name: ASK_SERVER.to_owned(),
            command: Some(self.request.lanelog.to_string_lossy().into_owned()),
            args: vec!["ask-server".to_owned()],
            ..McpServer::default()
        });
        users.chain(own).collect()
    }

    /// Writes the files by which the guard judges this attempt's tool calls.
    fn freeze_guard(
        &self,
        ctx: &Context,
        project: &ProjectRepo,
        sandbox: &Sandbox,
        log_file: &Path,
    ) -> Result<()> {
        let queued = &self.job.queued;
        let mut boundary_file = None;
        if let Some(task) = &queued.task
            && queued.access == Access::Write
            && !queued.is_user_command()
            && let Some(boundary) = Boundary::of(ctx, project, &ctx.task(task)?, &queued.worktree)?
        {
            let path = self.folder.path().join("boundary.json");
            files::replace(&path, to_json(&boundary).as_bytes())?;
            boundary_file = Some(path);
        }
        let mut settings = self.request.guard.clone();
        settings.deny_commands.extend(self.engine().banned_by_launch(self.launch));
        let checkouts = [project.root.as_path(), &queued.worktree.path];
        settings.deny_commands.extend(self.engine().banned_by_own_rules(self.env, &checkouts));
        let inputs = GuardInputs {
            project,
            worktree: &queued.worktree.path,
            access: queued.access,
            confinement: sandbox.confinement.clone(),
            temp: sandbox.temp.clone(),
            writable: openings::of_jobs(ctx, project, &self.request.sandbox, self.env)?,
            variables: self.launch.set.clone(),
            settings,
        };
        let frozen = FrozenGuard {
            policy: frozen::policy(ctx, inputs),
            log: log_file.to_owned(),
            boundary: boundary_file,
        };
        files::replace(&self.folder.fence(), to_json(&frozen).as_bytes())
    }

    /// Returns the shell command that runs the guard. Fails if its program is gone, since every tool
    /// call of the job would then be blocked.
    fn guard_command(&self) -> Result<String> {
        let program = &self.request.lanelog;
        if self.runs_guard() && !program.is_file() {
            let why = format!("the guard cannot run, since {} is gone", program.display());
            return Err(Code::NoGuard.because(why));
        }
        let program = quote(&paths::for_shell(program));
        let policy_file = quote(&paths::for_shell(&self.folder.fence()));
        Ok(format!("{program} guard --fence {policy_file}"))
    }
}
