//! The list of commands, and the options that all of them take.

use std::path::PathBuf;

use clap::error::ContextKind;
use clap::{CommandFactory, Parser, Subcommand};

use super::commands::{baton, config, plan};
use super::{commands, top};
use crate::events::{JobId, TaskId};

/// clap cannot group subcommands, so the overview is written out. A test keeps it complete.
const OVERVIEW: &str = "\
{about}

{usage-heading} {usage}

Start       demo, init, go, plan, board, top
Jobs        run, jobs, status, wait, result, logs, stop, resume, compare, wip
Usage       meter, route, usage
Lanes       lanes, validate, check, diff, declare, start, intake, divide
Desks       spawn, open, exec, restart, cleanup, restore, wt
Coordinate  baton, inbox, handoff, sessions, watch
Deliver     land, conflicts, pr, ship
Audit       log, why, blame, audit
Upkeep      doctor, repair, patrol, config, install, guard, mcp,
            completions, man

Options:
{options}

Try `lanelog demo`, which needs no account, and then, in a repository:
  lanelog go \"Fix the expired-coupon price\" --gate \"make check\" --land
`lanelog COMMAND --help` explains each command, with an example.
";

/// Run coding agents side by side, from a sentence to gated, landed commits
#[derive(Parser)]
#[command(
    name = "lanelog",
    bin_name = "lanelog",
    version = concat!(env!("CARGO_PKG_VERSION"), " (", env!("LANELOG_COMMIT"), ")"),
    help_template = OVERVIEW,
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

// Only the flags of the command that was typed are built.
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

    // The processes that lanelog starts for itself.
    #[command(hide = true)]
    Supervise {
        job: JobId,
    },
    #[command(hide = true)]
    Drive {
        task: TaskId,
    },
    #[command(hide = true)]
    DemoEngine(commands::demo::EngineArgs),
    #[command(hide = true)]
    DemoGate {
        ledger: PathBuf,
    },
    #[command(hide = true)]
    KeepLogin,
    #[command(hide = true)]
    Hook(commands::hook::Args),
}

impl Command {
    pub(super) fn is_for_the_background(&self) -> bool {
        match self {
            Self::Go(args) => args.bg,
            Self::Run(args) => args.bg,
            Self::Handoff(args) => args.bg,
            Self::Plan(plan::Command::Run { bg, .. }) => *bg,
            _ => false,
        }
    }

    pub(super) fn may_free_a_slot(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Supervise { .. }
                | Drive { .. }
                | Go(_)
                | Plan(plan::Command::Run { .. } | plan::Command::Stop { .. })
                | Baton(baton::Command::Set(_) | baton::Command::Snap { .. })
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

/// What to type for a word that twinlane or Lanekeeper has, and lanelog has not.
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

/// Without the commands that lanelog starts for itself, which the generators would offer too.
pub(super) fn public() -> clap::Command {
    let all = Cli::command();
    let top =
        clap::Command::new("lanelog").version(env!("CARGO_PKG_VERSION")).args(all.get_arguments());
    let top = top.about(all.get_about().cloned().unwrap_or_default()).disable_help_subcommand(true);
    top.subcommands(all.get_subcommands().filter(|it| !it.is_hide_set()).cloned())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn visible(command: &clap::Command) -> impl Iterator<Item = &clap::Command> {
        command.get_subcommands().filter(|command| !command.is_hide_set())
    }

    #[test]
    fn the_overview_names_every_command_and_fits_on_one_screen() {
        let help = Cli::command().term_width(80).render_help().to_string();
        assert!(help.lines().count() <= 24 && help.lines().all(|line| line.len() <= 80), "{help}");
        for command in visible(&Cli::command()) {
            let mut words = help.split([' ', ',', '\n']);
            assert!(words.any(|word| word == command.get_name()), "{}", command.get_name());
        }
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        let mut top = Cli::command().disable_help_subcommand(true);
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
