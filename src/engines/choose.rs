//! Finds an engine that is installed.

use std::path::{Path, PathBuf};

use super::Engine;
use super::codex::{adapter, desktop};
use crate::error::{Code, Result};
use crate::events::EngineName;

use crate::platform::env::Env;
use crate::platform::{files, folders};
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
    let located = |variable: &str, package: &str| -> Result<PathBuf> {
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
    let program = |variable: &str, package: &str| {
        let found = located(variable, package)?;
        if env.is_batch_file(&found.to_string_lossy()) {
            behind_shim(&found, package, variable)
        } else {
            Ok(found)
        }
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

/// On Windows npm installs a batch file, through which `cmd.exe` would misread an engine's arguments.
fn behind_shim(shim: &Path, package: &str, variable: &str) -> Result<PathBuf> {
    let (name, mut found) = (shim.with_extension("exe"), None);
    folders::walk(&files::parent(shim).join("node_modules").join(package), |path, _| {
        found = found
            .take()
            .or_else(|| (path.file_name() == name.file_name()).then(|| path.to_owned()));
        found.is_none()
    });
    found.ok_or_else(|| {
        Code::NoEngine
            .because(format!(
                "{} is a batch file, which cannot be given an engine's arguments",
                shim.display()
            ))
            .hint(format!("set {variable} to the program that it runs"))
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_behind_an_npm_shim_is_found_or_asked_for() {
        let top = tempfile::tempdir().unwrap();
        let behind = || behind_shim(&top.path().join("codex.cmd"), "@openai/codex", "BIN");
        assert_eq!(behind().unwrap_err().hint.unwrap(), "set BIN to the program that it runs");
        let program = top.path().join("node_modules/@openai/codex/vendor/x64/bin/codex.exe");
        files::write_shared(&program, b"").unwrap();
        assert_eq!(behind().unwrap(), program);
    }
}
