//! Questions to an agent CLI that call no model: its login, its version and its usage.
//!
//! lanelog never reads or renews a token. The CLI does that itself.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::reading::{self, failure};
use super::{Engine, claude, codex, sessions};
use crate::events::{Digest, EngineName, Reading, Text};
use crate::platform::ask::{self, Answer};
use crate::platform::child;
use crate::platform::env::Env;
use crate::policy::config::{Config, Version};
use crate::policy::usage::{Failure, Fault};
use crate::policy::worker_env::{self, OTHER_BILLING};

/// Tells one login from another, by the folder that it is kept in.
pub fn account(engine: &EngineName, env: &Env) -> Text {
    let folder = match engine.as_str() {
        EngineName::CLAUDE if env.get("CLAUDE_CODE_OAUTH_TOKEN").is_some() => {
            Some("a token".into())
        }
        EngineName::CLAUDE => claude::fitting::home(env),
        EngineName::CODEX => codex::home(env),
        _ => None,
    };
    let folder: std::path::PathBuf = folder.unwrap_or_default().components().collect();
    Text::new(&format!("{:.8}", Digest::of(folder.as_os_str().as_encoded_bytes()).to_string()))
}

pub struct Probe<'a> {
    name: EngineName,
    /// None for an adapter that has no Codex beside it.
    program: Option<&'a Path>,
    config: &'a Config,
    /// A worker's, since an API key of the caller's would answer for it.
    env: Env,
    named_by_variable: bool,
}

impl<'a> Probe<'a> {
    /// None for an engine that is no agent CLI.
    pub fn new(engine: &'a Engine, config: &'a Config, env: &Env) -> Option<Self> {
        let (program, allowed) = match engine {
            Engine::Claude(program) => (Some(&**program), claude::let_through(&config.claude)),
            Engine::Codex(program) => (Some(&**program), codex::let_through(&config.codex)),
            Engine::Adapter { codex: program, .. } => {
                (program.as_deref(), codex::let_through(&config.codex))
            }
            Engine::Command(..) | Engine::Shell(_) => return None,
        };
        let (named_by_variable, env) =
            (env.get("LANELOG_CODEX_BIN").is_some(), worker_env::filter(env, Some(&allowed)).env);
        Some(Self { name: engine.name(), program, config, env, named_by_variable })
    }

    /// Of all that a login check rests on, besides the login itself.
    pub fn terms(&self) -> Digest {
        let (codex, unmetered) =
            (&self.config.codex, self.config.is_declared_unmetered(&self.name));
        let version = (codex.min_cli_version, codex.allow_older_env_bin);
        Digest::of(
            format!("{:?}", (self.program, self.billing_by_settings(), unmetered, version))
                .as_bytes(),
        )
    }

    fn is_claude(&self) -> bool {
        self.name == EngineName::claude()
    }

    /// Not in the repository, whose settings could answer too.
    fn command(&self) -> Option<Command> {
        let mut command = child::command(self.program?);
        command.current_dir("/").env_clear().envs(self.env.iter());
        Some(command)
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(self.config.meter.timeout_s.get())
    }

    fn ask(&self, words: &[&str]) -> Result<Option<Answer>, Failure> {
        let ask = |mut command: Command| {
            command.args(words);
            ask::briefly(command, self.patience())
        };
        self.command().map(ask).transpose().map_err(|why| {
            let fault =
                if why.kind() == io::ErrorKind::TimedOut { Fault::Hung } else { Fault::Unfit };
            Failure { fault, ..self.broken(words, &why.to_string()) }
        })
    }

    /// The sessions that Claude has open. None if it does not say.
    pub fn agents(&self) -> Option<Vec<sessions::Agent>> {
        let mut command = self.command()?;
        command.args(["agents", "--json"]);
        let patience = Duration::from_secs(self.config.batons.claude_agents_timeout_s.get());
        sessions::agents(
            &ask::briefly(command, patience).ok().filter(|it| it.exit == Some(0))?.output,
        )
    }

    fn broken(&self, words: &[&str], why: &str) -> Failure {
        let asked = format!("`{} {}`", self.name, words.join(" "));
        failure(Fault::Unfit, format!("{asked} failed ({why})"), format!("run {asked} to see why"))
    }

    pub fn signed_out(name: &EngineName, why: &str) -> Failure {
        let fix = if *name == EngineName::claude() { "claude auth login" } else { "codex login" };
        failure(Fault::SignedOut, format!("{name} {why}"), fix)
    }

    /// The CLI must be new enough and signed in, and unless it is declared unmetered, to the subscription.
    pub fn check_login(&self) -> Result<(), Failure> {
        self.check_version()?;
        let (name, question) =
            (&self.name, [if self.is_claude() { "auth" } else { "login" }, "status"]);
        let Some(answer) = self.ask(&question)? else { return Ok(()) };
        let said = String::from_utf8_lossy(&answer.output);
        let other = match answer.exit {
            Some(0) => self.billing_by_settings().or(self.billing_by_login(&said)),
            // Codex does not count a key in its environment as a login.
            Some(1) if self.billing_by_settings().is_some() => self.billing_by_settings(),
            Some(1) => return Err(Self::signed_out(name, "is not signed in")),
            _ => return Err(self.broken(&question, said.lines().next().unwrap_or("no output"))),
        };
        other.filter(|_| !self.config.is_declared_unmetered(name)).map_or(Ok(()), |other| {
            let fix = format!("sign in to the subscription; or to pay by use, with no meter or guard: lanelog config set {name}.unmetered true");
            Err(failure(Fault::Unfit, format!("{name} would use {other}, and not the subscription"), fix))
        })
    }

    fn billing_by_settings(&self) -> Option<String> {
        let is_its = |name: &&&str| {
            name.starts_with("CODEX") != self.is_claude() && self.env.get(name).is_some()
        };
        let is_provider = |setting: &String| {
            setting.split('=').next().is_some_and(|key| key.trim() == "model_provider")
        };
        let has_provider =
            !self.is_claude() && self.config.codex.exec_config.iter().any(is_provider);
        OTHER_BILLING
            .iter()
            .find(is_its)
            .copied()
            .or(has_provider.then_some("another provider"))
            .map(str::to_owned)
    }

    /// None only if the CLI says in so many words that it is the subscription.
    fn billing_by_login(&self, said: &str) -> Option<String> {
        let unknown = || Some("a login that lanelog does not recognise".to_owned());
        if !self.is_claude() {
            let other = said.contains("API key").then(|| "an API key".to_owned());
            return other.or_else(|| unknown().filter(|_| !said.contains("using ChatGPT")));
        }
        let json = &said[said.find('{').unwrap_or_default()..];
        let status: Value = serde_json::Deserializer::from_str(json)
            .into_iter()
            .next()
            .and_then(Result::ok)
            .unwrap_or_default();
        let other = |key: &str, fine: &[&str]| {
            status[key].as_str().filter(|it| !fine.contains(it)).map(|it| format!("`{it}`"))
        };
        // A token is the subscription's, now that the other variable which gives that answer is ruled out.
        other("apiProvider", &["firstParty"])
            .or(other("apiKeySource", &["none"]))
            .or(other("authMethod", &["claude.ai", "oauth_token"]))
            .or_else(|| unknown().filter(|_| !status["authMethod"].is_string()))
    }

    fn check_version(&self) -> Result<(), Failure> {
        let codex = &self.config.codex;
        let is_exempt = self.is_claude() || (codex.allow_older_env_bin && self.named_by_variable);
        let Some(least) = codex.min_cli_version.filter(|_| !is_exempt) else { return Ok(()) };
        let said = self.ask(&["--version"])?.map(|answer| answer.output).unwrap_or_default();
        let words = String::from_utf8_lossy(&said);
        let what = match words
            .split([' ', '\n', '-', '+'])
            .find_map(|word| Version::try_from(word.to_owned()).ok())
        {
            Some(version) if version >= least => return Ok(()),
            Some(version) => format!("codex is version {version}"),
            None => "the version of codex cannot be read".to_owned(),
        };
        Err(failure(
            Fault::Unfit,
            format!("{what}, and `codex.min_cli_version` is {least}"),
            "npm install -g @openai/codex",
        ))
    }

    /// If the CLI does not answer, it is asked once more, with twice the patience.
    pub fn poll(&self) -> Result<Reading, Failure> {
        let poll = |patience| match self.command() {
            Some(command) if self.is_claude() => claude::usage::poll(command, &self.env, patience),
            Some(command) => codex::usage::poll(command, &self.config.codex, patience),
            None => Err(reading::no_answer(self.name.as_str(), "only its adapter is installed")),
        };
        poll(self.patience()).or_else(|first| {
            if first.fault == Fault::NoAnswer {
                poll(self.patience().saturating_mul(2))
            } else {
                Err(first)
            }
        })
    }
}
