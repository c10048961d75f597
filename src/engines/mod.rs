//! The programs that do the work: their command lines, and what their output means.
//!
//! `choose` finds an engine, and `probe` asks for its login and usage. `claude`, `codex` and `command`
//! each build a [`Launch`] and decode a stream, and `fitting` adds the guard to a launch. `stream`
//! reads any engine's output from disk, and `live` follows its usage `reading`s. `sessions` reads
//! the transcripts that the CLIs keep for themselves.

mod choose;
mod claude;
mod codex;
mod command;
pub mod fit;
mod fitting;
mod instructions;
mod live;
pub mod observed;
mod probe;
mod reading;
pub mod sessions;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use choose::{PATH_VARIABLES, find};
pub use claude::fitting::home as claude_home;
pub use claude::usage::parse as claude_reading;
pub use codex::adapter::judge as judge_adapter;
pub use codex::fitting::has_sandbox as codex_has_sandbox;
pub use codex::usage::from_rollouts;
pub use fitting::LaunchOptions;
pub use live::{Live, Sign};
pub use observed::{Activity, Observed};
pub use probe::{Probe, account};
pub use stream::Stream;

use crate::error::{IoContext, Result};
use crate::events::{Access, EndReason, EngineName, Kind};
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::tree::Sink;
use crate::policy::argv::Argv;
use crate::policy::config::{CommandEngine, Config};

/// An engine that is installed.
#[derive(Clone, Debug)]
pub enum Engine {
    Claude(PathBuf),
    Codex(PathBuf),
    /// A program of the user's that runs Codex.
    Adapter {
        program: PathBuf,
        codex: Option<PathBuf>,
    },
    Command(EngineName, CommandEngine),
    /// The user's own line from `spawn --command`.
    Shell(String),
}

/// The shape of an engine's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Claude,
    Codex,
    Command,
}

/// What the user chose. The config decides the rest.
#[derive(Clone, Debug, Default)]
pub struct ModelOptions {
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Codex's.
    pub tier: Option<String>,
    pub max_turns: Option<u32>,
    pub timeout_s: Option<u64>,
    /// It is continued if the job runs on that engine.
    pub session: Option<Session>,
}

/// One of an agent CLI's own conversations.
#[derive(Clone, Debug)]
pub struct Session {
    pub engine: EngineName,
    pub id: String,
}

/// Whether its login still has it on disk.
pub fn has_session(Session { engine, id }: &Session, env: &Env) -> bool {
    let is_plain = id.starts_with(char::is_alphanumeric)
        && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_plain
        && match Dialect::of(engine) {
            Dialect::Claude => claude::fitting::has_transcript(id, env),
            Dialect::Codex => codex::rollout_of(id, env).is_some(),
            Dialect::Command => false,
        }
}

/// What an engine is asked to do.
pub struct Assignment<'a> {
    pub kind: Kind,
    pub access: Access,
    pub worktree: &'a Path,
    pub tuning: &'a ModelOptions,
    /// Where its prompt will be.
    pub prompt: &'a Path,
    /// Values for a command engine's placeholders.
    pub placeholders: &'a [(&'a str, String)],
}

/// How to start an engine for one job. It holds no secret: variables are let through by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub dialect: Dialect,
    pub argv: Argv,
    /// None lets all through.
    pub let_through: Option<Vec<String>>,
    pub set: BTreeMap<String, String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub timeout_s: u64,
    pub slots: u32,
    /// Whether the program writes the output files itself.
    pub adapter: bool,
    /// The session that it continues.
    pub resumes: Option<String>,
}

impl Launch {
    /// Where stdout and stderr go.
    pub fn sinks(&self, files: &OutputFiles) -> Result<(Sink, Sink)> {
        let open = |path: &Path| {
            File::options().create(true).append(true).open(path).cannot("create", path)
        };
        let (events, stderr) = (&files.events, open(&files.stderr)?);
        Ok(match self.dialect {
            _ if self.adapter => (Box::new(open(&files.stderr)?), Box::new(stderr)),
            Dialect::Claude | Dialect::Codex => (Box::new(open(events)?), Box::new(stderr)),
            Dialect::Command => {
                command::sinks([open(&files.last_message)?, stderr], [open(events)?, open(events)?])
            }
        })
    }
}

/// The model, effort and tier that an engine gets for a kind of work.
pub fn setup(
    engine: &EngineName,
    kind: Kind,
    chosen: &ModelOptions,
    config: &Config,
) -> ModelOptions {
    match Dialect::of(engine) {
        Dialect::Claude => claude::setup(kind, chosen, &config.claude),
        Dialect::Codex => codex::setup(kind, chosen, &config.codex),
        Dialect::Command => ModelOptions::default(),
    }
}

impl ModelOptions {
    /// The engine that its tier or model belongs to, where the name tells.
    pub fn engine(&self) -> Option<EngineName> {
        let starts = |prefixes: &[&str]| {
            prefixes.iter().any(|it| self.model.as_ref().is_some_and(|model| model.starts_with(it)))
        };
        let codex = (self.tier.is_some() || starts(&["gpt", "codex"])).then(EngineName::codex);
        codex.or_else(|| starts(&["claude", "opus", "sonnet", "haiku"]).then(EngineName::claude))
    }

    fn session_on(&self, engine: &str) -> Option<String> {
        self.session
            .as_ref()
            .filter(|session| session.engine.as_str() == engine)
            .map(|session| session.id.clone())
    }

    /// For an engine other than the one that it was meant for.
    pub fn portable(&self) -> Self {
        Self { model: None, effort: None, tier: None, ..self.clone() }
    }
}

/// How an engine that ran to its own end says that it ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    Limit { resets_at: Option<Timestamp> },
    Failed(EndReason),
}

/// Where an engine's output is kept.
pub struct OutputFiles {
    pub events: PathBuf,
    pub stderr: PathBuf,
    pub last_message: PathBuf,
}

impl OutputFiles {
    /// It changes whenever the engine says anything.
    pub fn size(&self) -> u64 {
        self.metadata().map(|meta| meta.len()).sum()
    }

    pub fn last_written(&self) -> Option<Timestamp> {
        self.metadata().filter_map(|meta| Timestamp::of_file(meta.modified().ok()?)).max()
    }

    fn metadata(&self) -> impl Iterator<Item = std::fs::Metadata> {
        [&self.events, &self.stderr, &self.last_message]
            .into_iter()
            .filter_map(|path| path.metadata().ok())
    }
}

impl Engine {
    pub fn name(&self) -> EngineName {
        match self {
            Self::Claude(_) => EngineName::claude(),
            Self::Codex(_) | Self::Adapter { .. } => EngineName::codex(),
            Self::Command(name, _) => name.clone(),
            Self::Shell(_) => EngineName::spawn(),
        }
    }

    pub fn launch(&self, job: &Assignment, config: &Config, env: &Env) -> Result<Launch> {
        match self {
            Self::Claude(program) => claude::launch(program, job, config),
            Self::Codex(program) => codex::launch(program, job, &config.codex, env),
            Self::Adapter { program, codex } => {
                let usual = codex::launch(program, job, &config.codex, env)?;
                codex::adapter::launch(program, codex.as_deref(), job, &config.codex, usual)
            }
            Self::Command(_, engine) => command::launch(engine, job, env),
            Self::Shell(line) => command::shell(line),
        }
    }
}

impl Dialect {
    pub fn of(engine: &EngineName) -> Self {
        match engine.as_str() {
            EngineName::CLAUDE => Self::Claude,
            EngineName::CODEX => Self::Codex,
            _ => Self::Command,
        }
    }

    /// What goes to its stdin. None for a command engine, which gets the brief and nothing else.
    pub fn prompt(self, access: Access, worktree: &Path, brief: &str) -> Option<String> {
        let (loads, skips) = match self {
            Self::Claude => (instructions::CLAUDE, instructions::AGENTS),
            Self::Codex => (instructions::AGENTS, instructions::CLAUDE),
            Self::Command => return None,
        };
        let text = instructions::missed(worktree, loads, skips);
        Some(crate::policy::brief::prompt(access, text.as_deref().map(|text| (skips, text)), brief))
    }

    /// Judges by exit code and typed fields, never by prose. `exit` is None after a signal.
    pub fn ending(self, observed: &mut Observed, exit: Option<i32>, env: &Env) -> Ending {
        if self == Self::Codex {
            codex::add_rollout(observed, env);
        }
        let reported =
            if self == Self::Command { command::ending(exit) } else { observed.ending.clone() };
        match reported {
            Some(Ending::Done) if exit == Some(0) => Ending::Done,
            Some(Ending::Done) | None => Ending::Failed(EndReason::EngineError),
            Some(other) => other,
        }
    }
}

fn argv(program: &Path, args: Vec<&str>) -> Result<Argv> {
    let words = [program.to_string_lossy().into_owned()]
        .into_iter()
        .chain(args.into_iter().map(str::to_owned));
    Argv::try_from(words.collect::<Vec<_>>()).map_err(|why| crate::error::Code::Usage.because(why))
}

fn names(own: &[&str], configured: &[String]) -> Vec<String> {
    own.iter().map(|name| (*name).to_owned()).chain(configured.iter().cloned()).collect()
}
