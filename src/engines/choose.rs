//! Finds an engine that is installed.

use std::path::{Path, PathBuf};

use super::Engine;
use super::codex::{adapter, desktop};
use crate::error::{Code, Result};
use crate::events::EngineName;

use crate::platform::env::Env;
use crate::policy::config::{BinarySource, Config};

/// The variables that name programs and login folders, and whether each names a folder.
pub const PATH_VARIABLES: [(&str, bool); 5] = [
    ("LANELOG_CLAUDE_BIN", false),
    ("LANELOG_CODEX_BIN", false),
    (adapter::VARIABLE, false),
    ("CLAUDE_CONFIG_DIR", true),
    ("CODEX_HOME", true),
];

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
        EngineName::CODEX => {
            let on_path = program("LANELOG_CODEX_BIN", "@openai/codex");
            let codex = match (config.codex.binary_source, env.get("LANELOG_CODEX_BIN")) {
                (BinarySource::AppCopy, None) => desktop::find(env).ok_or_else(|| {
                    Code::NoEngine
                        .because("`codex.binary_source` is app-copy, and no copy of the Windows desktop app's was found")
                        .hint("open the app once; or: lanelog config set codex.binary_source path")
                }),
                (BinarySource::Auto, None) => on_path.or_else(|absent| desktop::find(env).ok_or(absent)),
                _ => on_path,
            };
            match env.get(adapter::VARIABLE) {
                Some(_) => Ok(Engine::Adapter {
                    program: program(adapter::VARIABLE, "")?,
                    codex: codex.ok(),
                }),
                None => codex.map(Engine::Codex),
            }
        }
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
