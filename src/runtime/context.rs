//! The context that every step, workflow and tool works with.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::settings::ConfigFile;
use super::{Home, roster, sleepers};
use crate::commands::{Decision, Store};
use crate::engines;
use crate::engines::Activity;
use crate::error::IoContext;
use crate::error::{Code, Error, Result};
use crate::events::{Actor, JobId, ProjectId, Role, TaskId, Text};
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
    /// The worker asks this, and offers these options. `item` names it in the inbox.
    Question {
        item: String,
        text: Text,
        options: Vec<Text>,
    },
}

/// Waits a moment for a line that the person types.
pub type Keyboard = fn() -> Option<String>;

/// How this process was started.
#[derive(Clone, Debug)]
pub struct Caller {
    pub env: Env,
    /// The folder that the process was started in, or the one given with `-C DIR`.
    pub cwd: PathBuf,
    pub home: Home,
    pub config_file: ConfigFile,
}

impl Caller {
    /// The variable that names the job, in a worker's environment.
    pub const JOB: &str = "LANELOG_JOB";

    /// The variable that names a file with all that a confined job may know of the ledger.
    pub const STATE: &str = "LANELOG_STATE";

    /// Whether a worker ran this command. Such a command may read the ledger, but not write to it.
    pub fn inside_job(&self) -> bool {
        self.env.get(Self::JOB).is_some()
    }

    /// Returns a command that runs this program again, with the same home and config in whichever
    /// folder it runs.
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
    /// This process, as events name it.
    pub me: Process,
    /// Shows progress. It is `None` when nobody is watching, so that a step need not gather what to show.
    pub watcher: Option<Box<dyn Fn(Progress)>>,
    /// There is none unless the person who watches can type an answer.
    pub keyboard: Option<Keyboard>,
    /// Prints warnings when there is no watcher.
    pub stderr: Box<dyn Fn(&str)>,
    /// The warnings that have been given, so that none is repeated.
    pub warned: RefCell<BTreeSet<String>>,
    /// The cache behind [`Self::located`].
    pub here: OnceCell<Located>,
}

impl Context {
    /// Loads the current state. `role` is what this process's events say that it is.
    pub fn open(
        caller: Caller,
        config: Config,
        role: Role,
        stderr: Box<dyn Fn(&str)>,
    ) -> Result<Self> {
        let me = Process::current()?;
        let lock_wait = Duration::from_secs(config.jobs.lock_wait_s);
        let writer =
            if caller.inside_job() { None } else { Some((Actor { role, pid: me.pid }, lock_wait)) };
        let store = match caller.env.path(Caller::STATE).filter(|_| caller.inside_job()) {
            Some(path) => {
                let state =
                    std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
                Store::of_copy(state.cannot("read", &path)?, &path)
            }
            None => Store::open(caller.home.ledger(), caller.home.snapshot(), writer)?,
        };
        Ok(Self {
            caller,
            config,
            store,
            me,
            watcher: None,
            keyboard: None,
            stderr,
            warned: RefCell::default(),
            here: OnceCell::new(),
        })
    }

    /// Reads the config again, so that a long-running process goes by the rules as they are now.
    pub fn reload_config(&mut self) -> Result<()> {
        let (_, config) = self.caller.config_file.load()?;
        self.config = config;
        Ok(())
    }

    /// Reads the ledger as a writer does. That mends a torn tail, and finds the records of a process that
    /// died before it moved HEAD.
    pub fn catch_up_under_lock(&mut self) -> Result<()> {
        self.record(|_, _| Ok(Vec::new()))
    }

    pub fn home(&self) -> &Home {
        &self.caller.home
    }

    /// Returns the repository that the command was run in. Git is asked only once.
    pub fn located(&self) -> Result<Located> {
        if let Some(located) = self.here.get() {
            return Ok(located.clone());
        }
        let located = Located::from_dir(&self.caller.cwd)?;
        Ok(self.here.get_or_init(|| located).clone())
    }

    pub fn state(&self) -> &State {
        self.store.state()
    }

    /// Runs a handler under the ledger's lock, on the newest state, and appends the events that it
    /// returns. The handler's second argument is this process.
    pub fn record(&mut self, decide: impl FnOnce(&State, &Process) -> Decision) -> Result<()> {
        let mut update = roster::Update::default();
        self.store.transact(|state| {
            let events = decide(state, &self.me)?;
            update = roster::Update::before(state, &events);
            Ok(events)
        })?;
        update.apply(self.home(), self.state());
        self.wake_due_tasks();
        Ok(())
    }

    /// Wakes the drivers of the queued tasks whose turn is near. [`Self::record`] does so after each append.
    pub fn wake_due_tasks(&self) {
        sleepers::wake_due(self.home(), self.state(), &self.config);
    }

    /// Returns a sleeper that wakes when the ledger grows.
    pub fn wakeup(&self) -> Wakeup {
        Wakeup::for_changes_in(self.store.ledger().dir())
    }

    /// Shows progress to whoever is watching. A warning is printed even if nobody is, but only once.
    pub fn tell(&self, progress: Progress) {
        if let Progress::Warning(warning) = &progress {
            let is_new = self.warned.borrow_mut().insert(warning.clone());
            if !is_new {
                return;
            }
        }
        if let Some(watcher) = &self.watcher {
            watcher(progress);
        } else if let Progress::Warning(warning) = progress {
            (self.stderr)(&warning);
        }
    }

    pub fn warn(&self, warning: String) {
        self.tell(Progress::Warning(warning));
    }

    /// Opens the index of past events, which knows finished jobs and closed tasks.
    pub fn history(&self) -> Result<History> {
        // A home that does not exist yet is not made for the sake of a cache.
        let may_cache = !self.caller.inside_job() && self.store.position().is_some();
        let cache = may_cache.then(|| self.home().history());
        History::open(cache.as_deref(), self.store.ledger())
    }

    /// Returns the job from the live state if it is there, and otherwise from history.
    pub fn job(&self, id: &JobId) -> Result<Job> {
        match self.state().board.job(id) {
            Some(job) => Ok(job.clone()),
            None => self.history()?.job(id)?.ok_or_else(|| unknown("job", id)),
        }
    }

    /// Returns the task from the live state if it is there, and otherwise from history.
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
