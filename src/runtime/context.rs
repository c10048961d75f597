//! What every step, workflow and tool works with.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::Home;
use super::settings::ConfigFile;
use crate::commands::{Decision, Store};
use crate::engines;
use crate::engines::Activity;
use crate::error::{Code, Error, Result};
use crate::events::{Actor, JobId, ProjectId, Role, TaskId};
use crate::platform::child;
use crate::platform::env::Env;
use crate::platform::git::Located;
use crate::platform::process::Process;
use crate::platform::wakeup::Wakeup;
use crate::policy::config::Config;
use crate::projections::history::History;
use crate::projections::{Job, Project, State, Task};

/// What a command tells the person who waits for it.
#[derive(Clone, Debug)]
pub enum Progress {
    /// What is going on now.
    Stage(String),
    /// What the worker has just done.
    Doing(Activity),
    /// A step that is over.
    Step {
        ok: bool,
        what: String,
    },
    Warning(String),
}

/// How this process was started.
#[derive(Clone, Debug)]
pub struct Caller {
    pub env: Env,
    /// Where it was started, or `-C DIR`.
    pub cwd: PathBuf,
    pub home: Home,
    pub config_file: ConfigFile,
}

impl Caller {
    /// Names the job, in a worker's environment.
    pub const JOB: &str = "LANELOG_JOB";

    pub fn inside_job(&self) -> bool {
        self.env.get(Self::JOB).is_some()
    }

    /// This program again, with the same home and config wherever it runs.
    pub fn lanelog(&self, args: &[&str]) -> Command {
        let mut command = child::command(child::this_program());
        command.args(args).env(Home::VARIABLE, self.home.path());
        command.envs(self.env.anchored(&self.cwd, &engines::PATH_VARIABLES));
        if self.env.get(ConfigFile::VARIABLE).is_some() {
            command.env(ConfigFile::VARIABLE, self.config_file.path());
        }
        command
    }
}

pub struct Context {
    pub caller: Caller,
    pub config: Config,
    pub store: Store,
    pub me: Process,
    /// None when nobody is watching, so that a step need not gather what to show.
    pub watcher: Option<Box<dyn Fn(Progress)>>,
    /// Where warnings go then.
    pub stderr: Box<dyn Fn(&str)>,
    /// Each is given once.
    pub warned: RefCell<BTreeSet<String>>,
    pub here: OnceCell<Located>,
}

impl Context {
    pub fn open(
        caller: Caller,
        config: Config,
        role: Role,
        stderr: Box<dyn Fn(&str)>,
    ) -> Result<Self> {
        let me = Process::current()?;
        let writer = (Actor { role, pid: me.pid }, Duration::from_secs(config.jobs.lock_wait_s));
        let store = Store::open(
            caller.home.ledger(),
            caller.home.snapshot(),
            Some(writer).filter(|_| !caller.inside_job()),
        )?;
        Ok(Self {
            caller,
            config,
            store,
            me,
            watcher: None,
            stderr,
            warned: RefCell::default(),
            here: OnceCell::new(),
        })
    }

    /// Reads the config again, so that a long-running process goes by the rules as they are now.
    pub fn reload_config(&mut self) -> Result<()> {
        (_, self.config) = self.caller.config_file.load()?;
        Ok(())
    }

    pub fn home(&self) -> &Home {
        &self.caller.home
    }

    /// The repository that the command was run in. Git is asked once.
    pub fn located(&self) -> Result<Located> {
        let found =
            self.here.get().cloned().map_or_else(|| Located::from_dir(&self.caller.cwd), Ok)?;
        Ok(self.here.get_or_init(|| found).clone())
    }

    pub fn state(&self) -> &State {
        self.store.state()
    }

    /// Runs a handler on the write path. The closure is given this process, too.
    pub fn record(&mut self, decide: impl FnOnce(&State, &Process) -> Decision) -> Result<()> {
        self.store.transact(|state| decide(state, &self.me))
    }

    /// Rings when the ledger grows.
    pub fn wakeup(&self) -> Wakeup {
        Wakeup::for_changes_in(self.store.ledger().dir())
    }

    pub fn tell(&self, progress: Progress) {
        match (&self.watcher, progress) {
            (_, Progress::Warning(warning))
                if !self.warned.borrow_mut().insert(warning.clone()) => {}
            (Some(watcher), progress) => watcher(progress),
            (None, Progress::Warning(warning)) => (self.stderr)(&warning),
            (None, _) => {}
        }
    }

    pub fn warn(&self, warning: String) {
        self.tell(Progress::Warning(warning));
    }

    pub fn history(&self) -> Result<History> {
        // A home that does not exist yet is not made for the sake of a cache.
        let cached = !self.caller.inside_job() && self.store.position().is_some();
        History::open(
            Some(self.home().history()).filter(|_| cached).as_deref(),
            self.store.ledger(),
        )
    }

    /// From live state if it is there, and else from history.
    pub fn job(&self, id: &JobId) -> Result<Job> {
        match self.state().board.job(id) {
            Some(job) => Ok(job.clone()),
            None => self.history()?.job(id)?.ok_or_else(|| unknown("job", id)),
        }
    }

    /// From live state if it is there, and else from history.
    pub fn task(&self, id: &TaskId) -> Result<Task> {
        match self.state().board.tasks.get(id) {
            Some(task) => Ok(task.clone()),
            None => self.history()?.task(id)?.ok_or_else(|| unknown("task", id)),
        }
    }

    pub fn project(&self, id: &ProjectId) -> Result<&Project> {
        self.state().board.projects.get(id).ok_or_else(|| unknown("project", id))
    }
}

fn unknown(what: &str, id: impl std::fmt::Display) -> Error {
    Code::NotFound.because(format!("the ledger has no {what} {id}")).hint("lanelog board")
}
