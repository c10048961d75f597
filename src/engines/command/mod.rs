//! Any program that the config names under `engines`.
//!
//! The program gets the brief on stdin. Its stdout is its last message, and its exit code is its
//! ending. A job that runs the user's own line from `spawn --command` is started and read in the same way.

mod output;

use std::collections::BTreeMap;
use std::path::Path;

use super::api::{Capabilities, EndedRun, Engine, Report, Sandbox, Session, Setup, Start};
use super::launch::{Assignment, Launch};
use super::observed::{Ending, Observed};
use super::output::OutputFiles;
use super::process::{Channel, Invocation};
use super::stream::Stream;
use crate::error::{Code, Exit, Result};
use crate::events::{EndReason, EngineName};
use crate::platform::files;
use crate::policy::argv::Template;
use crate::policy::config::OwnEngine;

pub struct CommandEngine;

impl Engine for CommandEngine {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn check_installed(&self, setup: &Setup) -> Result<()> {
        let name = setup.name;
        let (_, command) = settings(setup)?;
        let program = command.program();
        if setup.env.lacks_program(program) {
            return Err(Code::NoEngine
                .because(format!("the engine {name} runs `{program}`, which is not installed"))
                .hint(format!("install it, or correct `engines.{name}.command`")));
        }
        Ok(())
    }

    fn plan(&self, job: &Assignment, setup: &Setup) -> Result<Launch> {
        let (settings, command) = settings(setup)?;
        Ok(Launch {
            argv: command.fill(setup.env, job.placeholders)?,
            let_through: Some(settings.env.clone()),
            set: BTreeMap::new(),
            model: None,
            effort: None,
            timeout_s: job.options.timeout_s.unwrap_or(settings.timeout_s().get()),
            slots: settings.max_parallel.get(),
            adapter: false,
            account: None,
            acp: None,
            resumes: None,
        })
    }

    fn start(&self, start: &Start, sandbox: &mut dyn Sandbox) -> Result<Box<dyn Session>> {
        let invocation = Invocation {
            args: start.launch.argv.args().to_vec(),
            env: start.desk_env.clone(),
            channel: Channel::Prompt(start.brief.to_owned(), output::sinks(start.output)?),
            monitors: Vec::new(),
        };
        invocation.spawn(start, sandbox)
    }

    fn stream(&self, events: &Path) -> Stream {
        let output = OutputFiles::in_folder(files::parent(events));
        Stream::new(move |line, _| output::decode(line, &output), events)
    }

    fn report(&self, run: &EndedRun) -> Report {
        let ending = match run.exit_code {
            Some(0) => Ending::Done,
            Some(code) if code == Exit::Limit as i32 => Ending::Limit { resets_at: None },
            _ => Ending::Failed(EndReason::EngineError),
        };
        Report { ending, observed: Observed::default(), reading: None }
    }
}

fn settings<'a>(&Setup { name, config, .. }: &Setup<'a>) -> Result<(&'a OwnEngine, &'a Template)> {
    let own = config.engines.get(name).ok_or_else(|| {
        let known: Vec<String> = config.known_engines().iter().map(EngineName::to_string).collect();
        Code::Usage.because(format!("there is no engine {name}")).hint(format!(
            "use one of {}; or add it: lanelog config set engines.{name}.command \"PROGRAM ARGS\"",
            known.join(", ")
        ))
    })?;
    let Some(command) = &own.command else {
        let missing = if own.like.is_none() { "like claude" } else { "home FOLDER" };
        return Err(Code::NoEngine
            .because(format!("the account {name} needs both `like` and `home`"))
            .hint(format!("lanelog config set engines.{name}.{missing}")));
    };
    Ok((own, command))
}
