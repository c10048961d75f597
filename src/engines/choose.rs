//! Finds an engine that is installed and signed in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Engine, claude, codex};
use crate::error::{Code, Result};
use crate::events::EngineName;
use crate::platform::child;
use crate::platform::env::Env;
use crate::policy::config::Config;
use crate::policy::worker_env;

const PATIENCE: Duration = Duration::from_secs(30);

/// An installed engine, by name. It is not asked about its login.
pub fn find(name: &EngineName, config: &Config, env: &Env, cwd: &Path) -> Result<Engine> {
    let program = |variable: &str, package: &str| -> Result<PathBuf> {
        let Some(named) = env.get(variable) else {
            let absent = || {
                Code::NoEngine
                    .because(format!("{name} is not installed"))
                    .hint(format!("npm install -g {package}"))
            };
            return env.which(name.as_str(), cwd).ok_or_else(absent);
        };
        env.which(named, cwd).ok_or_else(|| {
            let error = Code::NoEngine
                .because(format!("{variable} names {}, which is not a program", named.display()));
            error.hint(format!("correct or unset {variable}"))
        })
    };
    match name.as_str() {
        EngineName::CLAUDE => {
            program("LANELOG_CLAUDE_BIN", "@anthropic-ai/claude-code").map(Engine::Claude)
        }
        EngineName::CODEX => program("LANELOG_CODEX_BIN", "@openai/codex").map(Engine::Codex),
        _ => command(name, config, env),
    }
}

fn command(name: &EngineName, config: &Config, env: &Env) -> Result<Engine> {
    let engine = config.engines.get(name).ok_or_else(|| {
        let known: Vec<String> = config.engine_names().iter().map(EngineName::to_string).collect();
        Code::Usage.because(format!("there is no engine {name}")).hint(format!(
            "use one of {}; or add it: lanelog config set engines.{name}.command \"PROGRAM ARGS\"",
            known.join(", ")
        ))
    })?;
    let program = engine.command.program();
    if env.lacks_program(program) {
        let error = Code::NoEngine
            .because(format!("the engine {name} runs `{program}`, which is not installed"));
        return Err(error.hint(format!("install it, or correct `engines.{name}.command`")));
    }
    Ok(Engine::Command(name.clone(), engine.clone()))
}

/// The first of `candidates` that is installed and signed in.
pub fn first_ready(
    candidates: &[EngineName],
    config: &Config,
    env: &Env,
    cwd: &Path,
) -> Result<Engine> {
    let mut refusals = Vec::new();
    for name in candidates {
        match find(name, config, env, cwd)
            .and_then(|engine| check_login(&engine, config, env).map(|()| engine))
        {
            Err(error) if candidates.len() > 1 => refusals.push(error),
            only_or_ready => return only_or_ready,
        }
    }
    let reasons: Vec<&str> = refusals.iter().map(|error| error.message.as_str()).collect();
    let mut hints: Vec<&str> = refusals.iter().filter_map(|error| error.hint.as_deref()).collect();
    hints.push("`lanelog demo` needs no engine");
    Err(Code::NoEngine
        .because(format!("no engine is ready: {}", reasons.join(", and ")))
        .hint(hints.join("\n")))
}

/// Asks in the environment that a worker gets, since an API key of the caller's would answer for it.
fn check_login(engine: &Engine, config: &Config, env: &Env) -> Result<()> {
    let (program, question, allowed, sign_in) = match engine {
        Engine::Claude(program) => {
            (program, ["auth", "status"], claude::let_through(&config.claude), "claude auth login")
        }
        Engine::Codex(program) => {
            (program, ["login", "status"], codex::let_through(&config.codex), "codex login")
        }
        Engine::Command(..) | Engine::Shell(_) => return Ok(()),
    };
    let mut command = child::command(program);
    // Not in the repository, whose settings could answer for it too.
    command
        .args(question)
        .current_dir("/")
        .env_clear()
        .envs(worker_env::filter(env, Some(&allowed)).env.iter());
    let (name, asked) = (engine.name(), question.join(" "));
    let broken = |why: String| {
        Code::NoEngine
            .because(format!("`{name} {asked}` failed ({why})"))
            .hint(format!("run `{name} {asked}` to see why"))
    };
    let answer = child::ask(command, PATIENCE).map_err(|why| broken(why.to_string()))?;
    match answer.exit {
        Some(0) => Ok(()),
        Some(1) => Err(Code::NoEngine.because(format!("{name} is not signed in")).hint(sign_in)),
        _ => Err(broken(
            String::from_utf8_lossy(&answer.output)
                .lines()
                .next()
                .unwrap_or("no output")
                .to_owned(),
        )),
    }
}
