//! Checks of what lanelog stands on: git, the repository, the config, the ledger, engines and disk.

use super::{Check, Findings, Remedy};
use crate::effects::gate;
use crate::effects::lanes::source;
use crate::engines;
use crate::engines::{Engine, Probe};
use crate::error::{Code, Error, Result, Tolerate};
use crate::events::EngineName;
use crate::platform::sandbox::{Kernel, has_private_folders};
use crate::platform::{folders, git, lock};
use crate::policy::config::{Document, SandboxMode};
use crate::policy::sandbox::{self, SandboxTarget};
use crate::runtime::project::{self, ProjectRepo};
use crate::runtime::{Caller, Context};

const OLDEST_GIT: (u32, u32) = (2, 39);
/// With less, a checkout or a job's evidence is likely to fail.
const LEAST_FREE_BYTES: u64 = 256 << 20;

pub(super) fn config(caller: &Caller, document: &Document, findings: &mut Findings) {
    let path = caller.config_file.path();
    let inert = document.inert_keys().unwrap_or_default().join(", ");
    findings.say(
        Check::Config,
        if path.exists() { path.display().to_string() } else { "the defaults".to_owned() },
    );
    let twinlanes = caller.env.data_dir().map(|dir| dir.join("twinlane/config.json"));
    if let Some(theirs) = twinlanes.filter(|theirs| theirs.exists() && !path.exists()) {
        findings.say(
            Check::Config,
            format!("{} is not read; to use it, copy it to {}", theirs.display(), path.display()),
        );
    }
    if !inert.is_empty() {
        findings.say(Check::Config, format!("these keys have no effect: {inert}"));
    }
}

/// False if the chain is broken.
pub(super) fn ledger(caller: &Caller, findings: &mut Findings) -> bool {
    let verified = caller.home.ledger().verify(&mut |_| {});
    let report = match verified
        .and_then(|mut report| report.damage.take().map_or(Ok(report), |damage| Err(damage.into())))
    {
        Ok(report) => report,
        Err(error) => {
            findings.for_person(Check::Ledger, None, error);
            return false;
        }
    };
    findings.say(
        Check::Ledger,
        report.last.map_or("empty".to_owned(), |last| format!("whole, up to record {}", last.seq)),
    );
    let faults = [
        report.torn_tail.map(|_| "its last write was cut off".to_owned()),
        report.head_fault.map(|fault| format!("its HEAD is {fault}")),
    ];
    faults
        .into_iter()
        .flatten()
        .for_each(|fault| findings.add(Check::Ledger, None, fault, Remedy::MendLedger));
    true
}

/// One subscription is enough, and desks need none, so only the config's own engines must work.
pub(super) fn engines(ctx: &Context, findings: &mut Findings) {
    for name in ctx.config.engine_names() {
        let (env, is_agent) =
            (&ctx.caller.env, [EngineName::CLAUDE, EngineName::CODEX].contains(&name.as_str()));
        let login = |engine| {
            Probe::new(&engine, &ctx.config, env)
                .filter(|_| !ctx.caller.inside_job())?
                .check_login()
                .err()
        };
        match engines::find(&name, &ctx.config, env, &ctx.caller.cwd).map(login) {
            Ok(None) => findings.say(Check::Engines, format!("{name} is ready")),
            Ok(Some(failure)) => {
                findings.say(Check::Engines, format!("{}: {}", failure.why, failure.fix))
            }
            Err(error) if is_agent => findings.say(Check::Engines, error.to_string()),
            Err(error) => findings.for_person(Check::Engines, None, error),
        }
    }
}

/// What would hold a job that started now.
pub(super) fn confinement(ctx: &Context, findings: &mut Findings) {
    let (config, env) = (&ctx.config, &ctx.caller.env);
    let codex = engines::find(&EngineName::codex(), config, env, &ctx.caller.cwd)
        .ok()
        .filter(|_| !ctx.caller.inside_job());
    let codex = codex.map(|engine| match engine {
        Engine::Codex(program) => SandboxTarget::Codex {
            has_sandbox: engines::codex_has_sandbox(&program, env),
            network: config.codex.network,
        },
        _ => SandboxTarget::Adapter,
    });
    let whom = if config.sandbox.gates { "workers and gates" } else { "workers, but not gates" };
    for (whom, inmate) in
        [(whom, SandboxTarget::Program)].into_iter().chain(codex.map(|inmate| ("codex", inmate)))
    {
        match sandbox::choose(config.sandbox.mode, Kernel::here(), inmate) {
            Ok(confinement) => findings.say(Check::Sandbox, format!("{whom}: {confinement}")),
            Err(error) => findings.for_person(Check::Sandbox, None, error),
        }
    }
    let is_on = config.sandbox.mode != SandboxMode::Off && !ctx.caller.inside_job();
    if is_on
        && Kernel::here().is_some()
        && let Ok(scratch) = tempfile::tempdir_in(env.temp_dir())
        && !has_private_folders(scratch.path())
    {
        let note = "this system allows no private folders, so /tmp is closed and package caches are shared";
        findings.say(Check::Sandbox, note.to_owned());
    }
}

/// Returns the project that the command was run in.
pub(super) fn repository(ctx: &Context, findings: &mut Findings) -> Option<ProjectRepo> {
    let project = match locate(ctx) {
        Ok(Some(project)) => project,
        Ok(None) => {
            findings.say(Check::Repository, "none here");
            return None;
        }
        Err(error) => {
            findings.for_person(Check::Repository, None, error);
            return None;
        }
    };
    match project.target(ctx).and_then(|target| project.require_identity().map(|()| target)) {
        Ok(target) => findings
            .say(Check::Repository, format!("{}, landing on {target}", project.root.display())),
        Err(error) => findings.for_person(Check::Repository, None, error),
    }
    if folders::subfolders(&project.root.join(".lanekeeper/worktrees")).next().is_some() {
        findings.say(
            Check::Repository,
            "Lanekeeper's worktrees hold no lane or port here: lanelog wt doctor",
        );
    }
    let recorded =
        project::known(ctx, &project.repo).and_then(|id| ctx.state().board.projects.get(&id));
    if let Some(recorded) = recorded.filter(|recorded| !recorded.git_dir.is_dir()) {
        findings.add(
            Check::Repository,
            None,
            format!("the repository has moved here from {}", recorded.root.display()),
            Remedy::NoteMove,
        );
    }
    if let Err(error) = policy(ctx, &project, findings) {
        findings.for_person(Check::Config, None, error);
    }
    Some(project)
}

fn locate(ctx: &Context) -> Result<Option<ProjectRepo>> {
    let (major, minor) = git::version()?;
    if (major, minor) < OLDEST_GIT {
        return Err(Code::NoProgram
            .because(format!("git {major}.{minor} is too old"))
            .hint("install git 2.39 or later"));
    }
    let located = ctx.located();
    let is_broken = ctx.caller.cwd.ancestors().any(|folder| folder.join(".git").is_file());
    let located = if is_broken { located.map(Some) } else { located.tolerate(Code::NoRepository) };
    located?.map(|located| ProjectRepo::of_folder(ctx, &located)).transpose()
}

fn policy(ctx: &Context, project: &ProjectRepo, findings: &mut Findings) -> Result<()> {
    let policy =
        source::in_main_checkout(&project.repo, &project.root, &source::layout(&ctx.caller.env)?)?
            .load()?;
    policy.notes.iter().for_each(|note| findings.say(Check::Config, note));
    for fault in policy.card_faults() {
        findings.for_person(
            Check::Config,
            None,
            Code::BadPolicy
                .because(fault)
                .hint("edit the cards in the policy's capabilities folder"),
        );
    }
    gate::check_ready(ctx, project, None).tolerate(Code::GateRequired).map(drop)
}

pub(super) fn disk(ctx: &Context, project: Option<&ProjectRepo>, findings: &mut Findings) {
    let places = [ctx.home().path()].into_iter().chain(project.map(|project| &*project.root));
    let Some((free, place)) =
        places.filter_map(|place| Some((lock::free_space(place)?, place))).min()
    else {
        return;
    };
    if free >= LEAST_FREE_BYTES {
        return findings
            .say(Check::Disk, format!("{:.1} GiB free", free as f64 / f64::from(1 << 30)));
    }
    let error: Error =
        Code::Io.because(format!("only {} MiB are free at {}", free >> 20, place.display()));
    findings.for_person(Check::Disk, None, error.hint("`lanelog wt doctor` shows what desks use, and `lanelog wt gc --build-output` frees some"));
}
