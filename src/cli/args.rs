//! The list of commands, and the options that all of them take.

use std::path::PathBuf;

use clap::error::ContextKind;
use clap::{CommandFactory, Parser, Subcommand};

use super::commands::{baton, config, plan};
use super::{commands, top};
use crate::events::{JobId, ProjectId, TaskId};

/// The page that `lanelog --help` prints. It is written out, since clap would list every command.
const OVERVIEW: &str = "\
{about}

{usage-heading} {usage}

Commands:
  demo     See a small project worked on, with no account and no network
  init     Find this repository's test command, and propose who owns which paths
  go       Give an agent a task, test its work, and land it if you ask
  plan     Work through a whole backlog, in order
  top      Follow every task live, with keys to start, answer and land
  board    Show what needs you, what is under way and what has landed
  inbox    Show all that needs you, and answer an agent's questions
  say      Tell an agent something, while it works or afterwards
  review   Read what a task changed, and comment on its lines
  logs     Show what an agent said, ran and edited
  stop     Stop an agent, and keep its work so far
  land     Put tested work on your branch
  cleanup  Remove a task's worktree, unless that would lose work
  meter    Show how much of each subscription is used
  doctor   Look for problems, and say how to mend each
  config   Show or change your settings

Options:
{options}

Try `lanelog demo`, and then, in a repository of yours:
  lanelog go \"Fix the expired-coupon price\" --gate \"make test\" --land
`lanelog help COMMAND` explains one command. `lanelog help --all` lists all.
";

/// Run coding agents side by side, from a sentence to gated, landed commits
#[derive(Parser)]
#[command(
    name = "lanelog",
    bin_name = "lanelog",
    version = concat!(env!("CARGO_PKG_VERSION"), " (", env!("LANELOG_COMMIT"), ")"),
    help_template = OVERVIEW,
    disable_help_subcommand = true,
    max_term_width = 100
)]
pub struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", display_order = 900)]
    pub(super) directory: Option<PathBuf>,
    /// Print JSON, errors included
    #[arg(long, global = true, display_order = 901)]
    pub(super) json: bool,
    #[command(subcommand)]
    pub(super) command: Command,
}

// `defer` builds the flags of only the command that was typed, which keeps start-up fast.
#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    Demo(commands::demo::Args),
    Init(commands::init::Args),
    Go(commands::go::Args),
    #[command(subcommand)]
    Plan(commands::plan::Command),
    Board(commands::board::Args),
    Top(top::Args),
    Say(commands::say::Args),
    Attach(commands::attach::Args),
    Ask(commands::ask::Args),
    Review(commands::review::Args),
    Comment(commands::comment::Args),
    Run(commands::run::Args),
    Jobs(commands::jobs::Args),
    #[command(alias = "inspect")]
    Status(commands::status::Args),
    Wait(commands::wait::Args),
    Result(commands::result::Args),
    Logs(commands::logs::Args),
    Stop(commands::stop::Args),
    Resume(commands::resume::Args),
    Compare(commands::compare::Args),
    Wip(commands::wip::Args),
    Meter(commands::meter::Args),
    Route(commands::route::Args),
    Usage(commands::usage::Args),
    #[command(subcommand)]
    Lanes(commands::lanes::Command),
    Validate(commands::validate::Args),
    Check(commands::check::Args),
    Diff(commands::diff::Args),
    Declare(commands::declare::Args),
    Start(commands::start::Args),
    Intake(commands::intake::IntakeArgs),
    Divide(commands::divide::Args),
    Spawn(commands::spawn::Args),
    Open(commands::open::Args),
    Exec(commands::exec::Args),
    Restart(commands::restart::Args),
    Cleanup(commands::cleanup::Args),
    Restore(commands::restore::Args),
    Wt(commands::wt::Args),
    #[command(subcommand)]
    Baton(commands::baton::Command),
    Inbox(commands::inbox::Args),
    Handoff(commands::handoff::Args),
    Sessions(commands::sessions::Args),
    Watch(commands::watch::Args),
    Land(commands::land::Args),
    Conflicts(commands::conflicts::Args),
    Pr(commands::pr::Args),
    Undo(commands::undo::Args),
    Allow(commands::allow::Args),
    Ship(commands::ship::Args),
    Log(commands::log::Args),
    Why(commands::why::Args),
    Blame(commands::blame::Args),
    #[command(subcommand)]
    Audit(commands::audit::Command),
    Doctor(commands::doctor::Args),
    Repair(commands::repair::Args),
    #[command(subcommand)]
    Config(commands::config::Command),
    Patrol(commands::patrol::Args),
    Guard(commands::guard::Args),
    Install(commands::install::Args),
    Mcp(commands::mcp::Args),
    Completions(commands::completions::Args),
    Man(commands::man::Args),
    Help(commands::help::Args),

    // lanelog starts the remaining commands itself, as processes of its own.
    #[command(hide = true)]
    Supervise {
        job: JobId,
    },
    #[command(hide = true)]
    Drive {
        task: TaskId,
    },
    #[command(hide = true)]
    CheckLine,
    #[command(hide = true)]
    Follow {
        project: ProjectId,
    },
    #[command(hide = true)]
    DemoEngine(commands::demo::EngineArgs),
    #[command(hide = true)]
    DemoGate {
        ledger: PathBuf,
    },
    #[command(hide = true)]
    Keep {
        job: JobId,
    },
    #[command(hide = true)]
    AskServer,
    #[command(hide = true)]
    Notify,
    #[command(hide = true)]
    FindRegistries {
        #[arg(value_parser = |text: &str| crate::platform::git::Oid::try_from(text.to_owned()))]
        commit: crate::platform::git::Oid,
    },
    #[command(hide = true)]
    Hook(commands::hook::Args),
}

impl Command {
    /// Returns whether the command was asked to leave its work running after it exits.
    pub(super) fn is_for_the_background(&self) -> bool {
        match self {
            Self::Go(args) => args.bg,
            Self::Run(args) => args.bg,
            Self::Pr(args) => args.bg,
            Self::Review(args) => args.bg,
            Self::Handoff(args) => args.bg,
            Self::Plan(plan::Command::Run { bg, .. }) => *bg,
            _ => false,
        }
    }

    /// Returns whether the command can end or unblock work. A queued job may then start, and the user
    /// may have something to hear.
    pub(super) fn may_move_work(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Supervise { .. }
                | Drive { .. }
                | Go(_)
                | Attach(_)
                | Pr(_)
                | Review(_)
                | Follow { .. }
                | Undo(_)
                | Plan(plan::Command::Run { .. } | plan::Command::Stop { .. })
                | Baton(
                    baton::Command::New(_) | baton::Command::Set(_) | baton::Command::Snap { .. }
                )
                | Stop(_)
                | Cleanup(_)
                | Land(_)
                | Wt(_)
                | Compare(_)
                | Config(config::Command::Set { .. })
                | Repair(_)
        )
    }
}

/// Returns what to type instead, if the unknown word is one of twinlane's or Lanekeeper's.
pub(super) fn renamed(error: &clap::Error) -> Option<&'static str> {
    let word = error.get(ContextKind::InvalidSubcommand).or(error.get(ContextKind::InvalidArg))?;
    Some(match word.to_string().as_str() {
        "codeowners" => "lanelog lanes codeowners",
        "install-gate" => "lanelog check --write-workflow",
        "work" => "lanelog exec DESK -- COMMAND",
        "allow" => {
            "edit lanes.yaml; or for once: lanelog land run SLUG --permit PATH --reason \"...\""
        }
        "explain-writer-admission" => "lanelog wip",
        "--show" => "lanelog board github --show",
        "--lane-from-branch" => {
            "a branch's name gives no lane; for a workflow that takes it from a label: lanelog check --write-workflow"
        }
        _ => return None,
    })
}

/// Returns the commands that people type. The generators of completions and manual pages would
/// offer the hidden commands too, so those are left out.
pub(super) fn public() -> clap::Command {
    let all = Cli::command();
    clap::Command::new("lanelog")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .args(all.get_arguments())
        .disable_help_subcommand(true)
        .subcommands(all.get_subcommands().filter(|it| !it.is_hide_set()).cloned())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn visible(command: &clap::Command) -> impl Iterator<Item = &clap::Command> {
        command.get_subcommands().filter(|command| !command.is_hide_set())
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        let mut top = Cli::command();
        top.build();
        for command in visible(&top).chain(visible(&top).flat_map(visible)) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> =
                help.lines().filter(|line| line.starts_with("  lanelog ")).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                assert!(Cli::try_parse_from(shlex::split(example).unwrap()).is_ok(), "{example}");
            }
        }
    }
}
