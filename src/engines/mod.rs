//! The programs that do the work: their command lines, and what their output means.
//!
//! `choose` finds an engine that is ready. `claude`, `codex` and `command` each build a
//! [`Launch`] and decode a stream. `stream` reads a stream of any of them from disk.

mod choose;
mod claude;
mod codex;
mod command;
mod instructions;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use choose::{find, first_ready};
pub use stream::{Activity, Observed, Stream};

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
pub struct Tuning {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub max_turns: Option<u32>,
    pub timeout_s: Option<u64>,
}

/// What an engine is asked to do.
pub struct Assignment<'a> {
    pub kind: Kind,
    pub access: Access,
    pub worktree: &'a Path,
    pub tuning: &'a Tuning,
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

impl Engine {
    pub fn name(&self) -> EngineName {
        match self {
            Self::Claude(_) => EngineName::claude(),
            Self::Codex(_) => EngineName::codex(),
            Self::Command(name, _) => name.clone(),
            Self::Shell(_) => EngineName::spawn(),
        }
    }

    pub fn launch(&self, job: &Assignment, config: &Config, env: &Env) -> Result<Launch> {
        match self {
            Self::Claude(program) => claude::launch(program, job, &config.claude),
            Self::Codex(program) => codex::launch(program, job, &config.codex, env),
            Self::Command(_, engine) => command::launch(engine, job),
            Self::Shell(line) => command::shell(line),
        }
    }

    /// What goes to its stdin. A command engine gets the brief and nothing else.
    pub fn prompt(&self, job: &Assignment, brief: &str) -> Option<String> {
        let (loads, skips) = match self {
            Self::Claude(_) => (instructions::CLAUDE, instructions::AGENTS),
            Self::Codex(_) => (instructions::AGENTS, instructions::CLAUDE),
            Self::Command(..) | Self::Shell(_) => return None,
        };
        let text = instructions::missed(job.worktree, loads, skips);
        Some(crate::policy::brief::prompt(
            job.access,
            text.as_deref().map(|text| (skips, text)),
            brief,
        ))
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

    /// Where stdout and stderr go.
    pub fn sinks(self, files: &OutputFiles) -> Result<(Sink, Sink)> {
        let open = |path: &Path| {
            File::options().create(true).append(true).open(path).cannot("create", path)
        };
        let (events, stderr) = (&files.events, open(&files.stderr)?);
        Ok(match self {
            Self::Claude | Self::Codex => (Box::new(open(events)?), Box::new(stderr)),
            Self::Command => {
                command::sinks([open(&files.last_message)?, stderr], [open(events)?, open(events)?])
            }
        })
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
