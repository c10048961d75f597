//! Drives an engine through its traits, as a supervisor does.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use lanelog::engines::{
    self, Activity, Assignment, EndedRun, Engine, EngineEvent, Launch, ModelOptions, OutputFiles,
    Report, Sandbox, Session, Setup, Start,
};
use lanelog::events::{Access, EngineName, Kind, Usd};
use lanelog::platform::child;
use lanelog::platform::clock::{Deadline, Timestamp};
use lanelog::platform::env::Env;
use lanelog::platform::network::Network;
use lanelog::platform::process::{Liveness, Process};
use lanelog::platform::sandbox::Rules;
use lanelog::platform::tree::End;
use lanelog::policy::argv::Argv;
use lanelog::policy::config::{Config, Document};
use lanelog::policy::worker_env;
use tempfile::TempDir;

use crate::support::*;

/// An engine, as it is installed in a test's world.
pub struct Installed<'a> {
    pub engine: Box<dyn Engine>,
    pub name: EngineName,
    pub env: Env,
    world: &'a World,
    pub config: Config,
    /// The most that each run may cost.
    pub cap: Option<Usd>,
}

/// A run that has been started.
pub struct Run<'a> {
    pub session: Box<dyn Session>,
    installed: &'a Installed<'a>,
    launch: Launch,
    output: OutputFiles,
    folder: TempDir,
}

/// All that a run came to.
pub struct Outcome {
    pub end: End,
    pub events: Vec<EngineEvent>,
    pub activities: Vec<Activity>,
    pub report: Report,
}

impl<'a> Installed<'a> {
    pub fn new(world: &'a World, name: &str) -> Self {
        let mut env = Env::default();
        for (variable, value) in world.command("true").get_envs() {
            env.set(variable, value.unwrap());
        }
        env.prepend("PATH", &world.root);
        let config = read(world.home.join("config.json"));
        let config = Document::parse(config.as_bytes()).unwrap().config().unwrap();
        let engine = engines::named(&name.parse().unwrap(), &config);
        if let Some(variable) = engine.variables().program {
            env.set(variable, world.root.join(name));
        }
        Self { engine, name: name.parse().unwrap(), env, world, config, cap: None }
    }

    pub fn setup(&self) -> Setup<'_> {
        Setup { name: &self.name, config: &self.config, env: &self.env, cwd: &self.world.repo }
    }

    /// Makes the program run `commands` first, whenever it is started for a job.
    pub fn before_each_job(&self, commands: &str) {
        let program = read(self.world.root.join(self.name.as_str()));
        // Only a job runs in the worktree. A question about the login or the hooks runs elsewhere.
        let script = format!("if [ -d .git ]; then {commands}; fi\n{program}");
        self.world.script(self.name.as_str(), &script);
    }

    pub fn start(&self, brief: &str) -> Run<'_> {
        self.start_with(brief, &ModelOptions::default())
    }

    pub fn start_with(&self, brief: &str, options: &ModelOptions) -> Run<'_> {
        let folder = TempDir::new_in(&self.world.root).unwrap();
        let prompt_file = folder.path().join("prompt.md");
        let job = Assignment {
            kind: Kind::Code,
            access: Access::Write,
            worktree: &self.world.repo,
            options,
            prompt_file: &prompt_file,
            placeholders: &[],
        };
        self.engine.check_installed(&self.setup()).unwrap();
        let launch = self.engine.plan(&job, &self.setup()).unwrap();
        let mut env = worker_env::filter(&self.env, launch.let_through.as_deref()).env;
        env.extend(self.engine.variables_from_settings(&self.env).iter());
        env.extend(&launch.set);
        let output = OutputFiles::in_folder(folder.path());
        let start = Start {
            launch: &launch,
            brief,
            brief_token: "00000000-0000-4000-8000-000000000000",
            opening: lanelog::engines::Opening::Whole,
            may_ask: false,
            cap: self.cap,
            access: job.access,
            worktree: job.worktree,
            main_checkout: job.worktree,
            subfolder: "",
            tracked_files: &[],
            mcp_servers: &[],
            evidence: folder.path(),
            prompt_file: &prompt_file,
            output: &output,
            guard_command: "true",
            guard: Rc::new(|_| Ok(())),
            env: &env,
            desk_env: &env,
            started_at: long_ago(),
            owner: &Process::current().unwrap(),
        };
        let mut sandbox = Unconfined {
            rules: Rules::default(),
            network: Network::default(),
            temp: folder.path().to_owned(),
        };
        let session = self.engine.start(&start, &mut sandbox).unwrap();
        Run { session, installed: self, launch, output, folder }
    }
}

impl Run<'_> {
    /// Polls the session to its end, and checks what must hold for every run.
    pub fn finish(mut self) -> Outcome {
        let deadline = Deadline::after(Duration::from_secs(120));
        let mut events = Vec::new();
        while !events.iter().any(|event| matches!(event, EngineEvent::Ended(_))) {
            assert!(!deadline.passed(), "the session did not end");
            events.extend(self.session.poll(Duration::from_millis(50)));
        }
        let Some(EngineEvent::Ended(finished)) = events.pop() else {
            panic!("an event came after the end");
        };
        assert!(self.session.poll(Duration::ZERO).is_empty());
        assert_eq!(finished.tree, Liveness::Dead);
        assert_eq!(finished.lost_output, None);

        let engine = &self.installed.engine;
        engine.tidy(self.folder.path(), &self.installed.env);
        let mut activities = Vec::new();
        let mut keep = |activity| {
            activities.push(activity);
            Ok(())
        };
        engine.stream(&self.output.events).finish(&mut keep).unwrap();
        let mut report = engine.report(&EndedRun {
            launch: Some(&self.launch),
            output: &self.output,
            started_at: long_ago(),
            exit_code: if let End::Exited(code) = finished.end { Some(code) } else { None },
            env: &self.installed.env,
        });
        // An engine either reports its last message, or writes the file itself.
        if report.observed.last_message.is_none() {
            report.observed.last_message = std::fs::read_to_string(&self.output.last_message).ok();
        }
        Outcome { end: finished.end, events, activities, report }
    }
}

/// Returns a start so early that the readings in a recording count as the run's own.
fn long_ago() -> Timestamp {
    Timestamp::from_unix_seconds(0).unwrap()
}

/// A sandbox that only says that it confines. Confinement has tests of its own, which run the whole program.
struct Unconfined {
    rules: Rules,
    network: Network,
    temp: PathBuf,
}

impl Sandbox for Unconfined {
    fn holds(&self) -> bool {
        true
    }

    fn temp(&self) -> &Path {
        &self.temp
    }

    fn rules(&mut self) -> &mut Rules {
        &mut self.rules
    }

    fn network(&mut self) -> &mut Network {
        &mut self.network
    }

    fn allow_program(&mut self, _: &Path) {}

    fn command(&self, dir: &Path, argv: &Argv, env: &Env) -> io::Result<Command> {
        let mut command = child::command(argv.program());
        child::place(command.args(argv.args()), dir, env);
        Ok(command)
    }
}
