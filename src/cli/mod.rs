//! The command line: arguments in, text or JSON out. No other layer prints or reads the
//! environment.
//!
//! `args` lists the commands, `perform` here hands each to its file in `commands`, and that file
//! opens a `Context`, calls the layers below, and prints a view of the result. `ui` holds what
//! several commands share, and `top` is the live board.

mod args;
mod commands;
mod top;
mod ui;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

pub use args::Cli;
use args::Command;
use commands::{
    allow, ask, attach, audit, baton, blame, board, check, cleanup, comment, compare, completions,
    config, conflicts, declare, demo, diff, divide, doctor, exec, go, guard, handoff, help, hook,
    inbox, init, install, intake, jobs, land, lanes, log, logs, man, mcp, meter, notify, open,
    patrol, plan, pr, repair, restart, restore, result, resume, review, route, run, say, sessions,
    ship, spawn, start, status, stop, undo, usage, validate, wait, watch, why, wip, wt,
};
use ui::output::{self, Output};
use ui::page;
use ui::progress::Spinner;

use crate::effects::notifier;
use crate::effects::trust::sandbox::registries;
use crate::effects::usage::keeper;
use crate::error::{Code, Exit, IoContext, Result};
use crate::events::{Role, Text};
use crate::platform::env::Env;
use crate::platform::{child, crash, files, paths, sandbox, secrets, signals};
use crate::policy::config::Document;
use crate::policy::credentials;
use crate::runtime::project::ProjectRepo;
use crate::runtime::settings::ConfigFile;
use crate::runtime::{Caller, Context, Home, sleepers};
use crate::workflows;
use crate::workflows::{driver, pull_requests, supervisor};

pub fn main() -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    if let [_, first, request, command @ ..] = args.as_slice()
        && first == sandbox::HELPER
    {
        return enter_sandbox(&request.to_string_lossy(), command);
    }
    // This comes before the arguments are parsed, which would double a sleeper's memory.
    if let [_, first, asleep, line_checked, ..] = args.as_slice()
        && first == sleepers::COMMAND
    {
        signals::catch_interrupts();
        child::wait_for_release();
        sleepers::sleep(asleep.as_ref(), line_checked.as_ref());
        // A sleeper that is told to end records nothing, so that `repair` carries on with its task after a
        // shutdown. `stop` leaves a note of its own. A home that was deleted must not be made again.
        if signals::interrupted() || !files::parent(line_checked.as_ref()).is_dir() {
            return ExitCode::SUCCESS;
        }
        args.drain(1..4);
    }
    start_tracing();
    let exit = match Cli::try_parse_from(args) {
        Ok(cli) => {
            let mut out = Output::new(cli.json);
            run(cli, &mut out).unwrap_or_else(|error| out.fail(&error))
        }
        Err(error) => report_parse_error(&error),
    };
    // A hook always exits 0, because an agent CLI takes exit 2 to mean "block the prompt".
    let is_hook = std::env::args_os().nth(1).is_some_and(|word| word == "hook");
    ExitCode::from(if is_hook { Exit::Ok } else { exit } as u8)
}

/// With `LANELOG_LOG=debug`, each step, program and ledger record is reported on stderr.
fn start_tracing() {
    let Ok(filter) = std::env::var("LANELOG_LOG") else { return };
    let start = Instant::now();
    env_logger::Builder::new()
        .parse_filters(&filter)
        .format(move |stderr, record| {
            // A traced command line can hold a token, or characters that a terminal would act on.
            let message = Text::new(&record.args().to_string());
            let seconds = start.elapsed().as_secs_f64();
            writeln!(
                stderr,
                "[{seconds:.3} {}] {}",
                record.target(),
                page::defuse(message.as_str())
            )
        })
        .init();
}

/// Replaces this process with `command`, inside the sandbox that `request` describes. If that
/// fails, returns the exit code that a shell gives a command that cannot be run.
fn enter_sandbox(request: &str, command: &[OsString]) -> ExitCode {
    const CANNOT_RUN: u8 = 126;
    // With no command, it only tries the sandbox, and reports on that.
    let printed = sandbox::enter(request, command)
        .and_then(|report| std::io::stdout().write_all(report.as_bytes()));
    let Err(why) = printed else { return ExitCode::SUCCESS };
    let program = command.first().map(|program| program.to_string_lossy()).unwrap_or_default();
    output::warn(&format!("cannot start {program} in its sandbox: {why}"));
    ExitCode::from(CANNOT_RUN)
}

/// Prints what clap has to say: help, the version, or a mistake in the arguments.
fn report_parse_error(error: &clap::Error) -> Exit {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let _ = error.print();
        return if error.use_stderr() { Exit::Usage } else { Exit::Ok };
    }
    let text = error.render().to_string();
    let (message, rest) =
        text.trim_start_matches("error: ").split_once("\n\n").unwrap_or((&text, ""));
    let advice = rest
        .lines()
        .map(|line| line.trim().trim_start_matches("tip: "))
        .filter(|line| !line.is_empty());
    let json = std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
    let advice =
        args::renamed(error).map_or_else(|| advice.collect::<Vec<_>>().join("\n"), str::to_owned);
    Output::new(json).fail(&Code::Usage.because(message).hint(advice))
}

fn run(cli: Cli, out: &mut Output) -> Result<Exit> {
    let mut env: Env = std::env::vars_os().collect();
    for (name, value) in env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str())) {
        for secret in credentials::in_variable(name, value) {
            secrets::remember(&secret);
        }
    }
    let started_in = std::env::current_dir().map_err(|cause| {
        Code::Usage
            .because("cannot use the current folder")
            .caused_by(cause)
            .hint("change to a folder that exists")
    })?;
    for (name, path) in env.anchored(&started_in, &crate::engines::PATH_VARIABLES) {
        env.set(name, path);
    }
    if let Some(path) = env.path(crash::VARIABLE) {
        crash::arm(path);
    }
    let cwd = folder(&started_in, cli.directory.as_deref())?;
    let caller = Home::find(&env, &started_in).map(|home| Caller {
        config_file: ConfigFile::find(&env, &started_in, &home),
        home,
        env: env.clone(),
        cwd: cwd.clone(),
    });
    refuse_to_workers(&cli.command, &env)?;
    if cli.command.is_for_the_background() {
        child::check_can_outlive_caller()?;
    }
    let afterwards = caller.clone().ok().filter(|_| cli.command.may_move_work());
    let done = perform(cli.command, &env, &cwd, caller, out);
    if let Some(caller) = afterwards
        && let Ok(ctx) = open(caller)
    {
        // If queued work cannot be started here, the next command tries again.
        let _ = workflows::wip::autopump(&ctx);
        notifier::start(&ctx);
    }
    done
}

/// Runs the command. `caller` is an error if there is no home, which only some commands need.
fn perform(
    command: Command,
    env: &Env,
    cwd: &Path,
    caller: Result<Caller>,
    out: &mut Output,
) -> Result<Exit> {
    match command {
        // These need at most a repository, so that they run where there is no home, as in CI.
        Command::Check(args) => check::check(args, env, cwd, out),
        Command::Lanes(command) => lanes::lanes(command, env, cwd, caller.ok(), out),
        Command::Intake(args) => intake::intake(&args, env, cwd, out),
        Command::Completions(args) => completions::completions(&args, args::public(), out),
        Command::Help(args) => help::help(&args, Cli::command(), out),
        Command::Man(args) => man::man(&args, args::public(), cwd, out),
        Command::Ask(args) => ask::ask(args, env, out),
        Command::AskServer => ask::serve(env),
        Command::Init(args) => init::init(&args, caller?, out),
        Command::Start(args) => start::start(&args, &caller?, out),
        Command::Divide(args) => divide::divide(&args, &caller?, out),
        Command::Validate(args) => validate::validate(&args, caller?, out),
        Command::Declare(args) => declare::declare(&args, caller?, out),
        Command::Demo(args) => demo::demo(&args, &caller?, out),
        Command::Go(args) => go::go(args, caller?, out),
        Command::Plan(command) => plan::plan(command, caller?, out),
        Command::Board(args) => board::board(&args, caller?, out),
        Command::Top(_) => top::top(caller?, out),
        Command::Say(args) => say::say(args, caller?, out),
        Command::Attach(args) => attach::attach(&args, caller?, out),
        Command::Review(args) => review::review(&args, caller?, out),
        Command::Comment(args) => comment::comment(args, caller?, out),
        Command::Notify => notify::notify(caller?),
        Command::Run(args) => run::run(&args, caller?, out),
        Command::Jobs(args) => jobs::list(&args, caller?, out),
        Command::Status(args) => status::status(&args, caller?, out),
        Command::Wait(args) => wait::wait(&args, caller?, out),
        Command::Result(args) => result::result(&args, caller?, out),
        Command::Logs(args) => logs::logs(&args, caller?, out),
        Command::Stop(args) => stop::stop(&args, caller?, out),
        Command::Resume(args) => resume::resume(&args, caller?, out),
        Command::Compare(args) => compare::compare(&args, caller?, out),
        Command::Wip(args) => wip::wip(&args, caller?, out),
        Command::Patrol(args) => patrol::patrol(&args, caller?, out),
        Command::Meter(args) => meter::meter(&args, caller?, out),
        Command::Route(args) => route::route(args, caller?, out),
        Command::Usage(args) => usage::usage(&args, caller?, out),
        Command::Diff(args) => diff::diff(&args, caller?, out),
        Command::Spawn(args) => spawn::spawn(args, caller?, out),
        Command::Open(args) => open::open_editor(&args, caller?, out),
        Command::Exec(args) => exec::exec(&args, caller?),
        Command::Restart(args) => restart::restart(&args, caller?, out),
        Command::Cleanup(args) => cleanup::cleanup(&args, caller?, out),
        Command::Restore(args) => restore::restore(args, caller?, out),
        Command::Wt(args) => wt::wt(args, caller?, out),
        Command::Doctor(args) => doctor::doctor(&args, caller?, out),
        Command::Repair(args) => repair::repair(&args, caller?, out),
        Command::Land(args) => land::land(args, caller?, out),
        Command::Baton(command) => baton::baton(command, caller?, out),
        Command::Inbox(args) => inbox::inbox(args, caller?, out),
        Command::Handoff(args) => handoff::handoff(&args, caller?, out),
        Command::Sessions(args) => sessions::sessions(args, caller?, out),
        Command::Watch(args) => watch::watch(args, caller?, out),
        Command::Install(args) => install::install(&args, &caller?, out),
        Command::Mcp(_) => mcp::mcp(&caller?, out),
        Command::Hook(args) => Ok(hook::hook(&args, caller, out)),
        Command::Conflicts(_) => conflicts::conflicts(caller?, out),
        Command::Pr(args) => pr::pr(&args, caller?, out),
        Command::Undo(args) => undo::undo(args, caller?, out),
        Command::Ship(args) => ship::ship(args, caller?, out),
        Command::Log(args) => log::log(args, caller?, out),
        Command::Why(args) => why::why(&args, caller?, out),
        Command::Blame(args) => blame::blame(&args, caller?, out),
        Command::Audit(command) => audit::audit(command, env, cwd, caller, out),
        Command::Config(command) => config::config(&command, &caller?, out),
        Command::Guard(args) => guard::guard(args, caller?, out),
        Command::Allow(args) => allow::allow(&args, caller?, out),
        Command::FindRegistries { commit } => {
            let ctx = open(caller?)?;
            registries::find(&ctx, &ProjectRepo::of_folder(&ctx, &ctx.located()?)?, &commit)?;
            Ok(Exit::Ok)
        }
        Command::Keep { job } => {
            keeper::keep(&open_despite_config(caller?, Role::Supervisor)?, &job)?;
            Ok(Exit::Ok)
        }
        Command::Supervise { job } => {
            supervisor::supervise(&mut detached(caller?, Role::Supervisor)?, &job)?;
            Ok(Exit::Ok)
        }
        Command::Drive { task } => {
            driver::drive_detached(&mut detached(caller?, Role::Driver)?, &task)?;
            Ok(Exit::Ok)
        }
        Command::CheckLine => {
            workflows::wip::check_line(&mut open(caller?)?)?;
            Ok(Exit::Ok)
        }
        Command::Follow { project } => {
            pull_requests::poll(&mut detached(caller?, Role::Driver)?, &project)?;
            Ok(Exit::Ok)
        }
        Command::DemoEngine(args) => demo::engine(&args, env, cwd, out),
        Command::DemoGate { ledger } => demo::gate(cwd, &ledger, out),
    }
}

/// Refuses a command that a worker may not run. The guard refuses these too, but it cannot see
/// into a script.
fn refuse_to_workers(command: &Command, env: &Env) -> Result<()> {
    // The demo's engine and gate are lanelog itself, run inside a job.
    if env.get(Caller::JOB).is_none()
        || matches!(command, Command::DemoEngine(_) | Command::DemoGate { .. })
    {
        return Ok(());
    }
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if matches!(command, Command::Guard(_) | Command::AskServer)
        || crate::policy::guard::is_for_workers(&words)
    {
        return Ok(());
    }
    Err(Code::InsideJob
        .because("this command starts work or changes lanelog's records, which a job may not do")
        .hint("finish your own work, and say in your report what else is needed"))
}

/// Returns the caller as if the command had been run in `directory`.
fn enter(caller: Caller, directory: Option<&Path>) -> Result<Caller> {
    Ok(Caller { cwd: folder(&caller.cwd, directory)?, ..caller })
}

/// Returns the real path of `directory`, which is relative to `from`; or `from`, if there is none.
fn folder(from: &Path, directory: Option<&Path>) -> Result<PathBuf> {
    let Some(directory) = directory else { return Ok(from.to_owned()) };
    let path = from.join(directory);
    if !path.is_dir() {
        return Err(Code::Usage
            .because(format!("{} is not a folder", directory.display()))
            .hint("check the path"));
    }
    paths::real(&path).cannot("enter", &path)
}

/// Loads the config and the current state, for a command that someone typed.
fn open(caller: Caller) -> Result<Context> {
    let (_, config) = caller.config_file.load()?;
    Context::open(caller, config, Role::Lead, Box::new(output::warn))
}

/// Opens a context for a command that starts work. Ctrl-C then ends the work cleanly, and a
/// terminal shows its progress for as long as the spinner is kept.
fn open_for_work(caller: Caller) -> Result<(Context, Spinner)> {
    let (_, config) = caller.config_file.load()?;
    signals::catch_interrupts();
    let spinner = Spinner::new(&caller.env);
    let ctx = Context::open(caller, config, Role::Lead, Box::new(output::warn))?;
    Ok((Context { watcher: spinner.watcher(), keyboard: spinner.keyboard(), ..ctx }, spinner))
}

/// Opens a context with the default settings if the config cannot be read. This suits work that
/// must go ahead even while someone is editing the config, such as stopping a job.
fn open_despite_config(caller: Caller, role: Role) -> Result<Context> {
    let config = match caller.config_file.load() {
        Ok((_, config)) => config,
        Err(error) => {
            output::warn(&error.to_string());
            Document::default().config()?
        }
    };
    Context::open(caller, config, role, Box::new(output::warn))
}

/// Opens a context in a process that [`child::detach`] started, once its parent has recorded it.
fn detached(caller: Caller, role: Role) -> Result<Context> {
    signals::catch_interrupts();
    child::wait_for_release();
    if role == Role::Supervisor {
        return open_despite_config(caller, role);
    }
    let (_, config) = caller.config_file.load()?;
    Context::open(caller, config, role, Box::new(output::warn))
}
