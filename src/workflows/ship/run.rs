//! Runs a ship command on a manifest. One that is cut off has an unknown outcome, and is never run again unasked.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::plan;
use crate::commands::shipments;
use crate::effects::logged;
use crate::effects::shipment::ending;
use crate::error::{Code, IoContext, Result};
use crate::events::{
    Digest, Event, ProjectId, ShipEnded, ShipMode, ShipOutcome, ShipStarted, Slug,
};
use crate::limits;
use crate::platform::clock::{Deadline, Timestamp};
use crate::platform::process::Liveness;
use crate::platform::tree::{End, Tree};
use crate::platform::{child, files, random};
use crate::policy::argv::{Argv, Template};
use crate::policy::manifest::{self, Manifest};
use crate::projections::history::Filter;
use crate::recovery;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

pub struct Ran {
    pub manifest: Manifest,
    pub mode: ShipMode,
    pub command: Argv,
    pub ended: ShipEnded,
    pub log: PathBuf,
}

/// With `confirm`, the first 8 digits of the manifest's SHA-256, it is the real thing.
pub fn run(
    ctx: &mut Context,
    file: &Path,
    slug: Option<&Slug>,
    confirm: Option<&str>,
) -> Result<Ran> {
    recovery::all(ctx)?;
    let (manifest, project_id) = read(ctx, file)?;
    let (project, mode) = (
        ProjectRepo::of_project(ctx, &project_id)?,
        if confirm.is_some() { ShipMode::Execute } else { ShipMode::DryRun },
    );
    check(&project, &manifest, slug, confirm)?;
    let [rehearsal, real] = commands(ctx, &project, file)?;
    let (now, max_age) =
        (Timestamp::now(), Duration::from_secs(project.settings.ship.dry_run_max_age_s));
    let started = ShipStarted {
        project: project_id,
        manifest: Digest::of(manifest.canonical().as_bytes()),
        mode,
        commands: ctx.home().store(&to_json(&[rehearsal, real]))?,
        run: format!("{}-{}", now.compact(), random::hex(4)),
        process: ctx.me.clone(),
    };
    shipments::start(ctx.state(), started.clone(), now, max_age)?;
    let stub = receipt_stub(ctx, &started)?;
    // The command gets a copy, so that an edit of the file after this point cannot reach it.
    let (folder, template) = (
        ctx.home().shipment(&started.run),
        if mode == ShipMode::Execute { real } else { rehearsal },
    );
    let (copy, log) = (folder.join("manifest.json"), ctx.home().shipment_log(&started.run));
    files::make_private_dir(&folder)?;
    files::replace_durably(&copy, manifest.canonical().as_bytes())?;
    let (command, output) = (
        template.fill(&ctx.caller.env, &placeholders(&project, &manifest, &copy))?,
        File::create(&log).cannot("create", &log)?,
    );
    ctx.record(|state, _| shipments::start(state, started.clone(), Timestamp::now(), max_age))?;
    stub.map_or(Ok(()), |stub| {
        files::make_private_dir(files::parent(&stub))
            .and_then(|()| files::replace_durably(&stub, b""))
    })?;
    let (outcome, detail, tree) =
        perform(ctx, &project, (&manifest, &copy), (&command, mode), output);
    let ended = ending(ctx, &started, outcome, detail.as_deref());
    ctx.record(|state, me| shipments::finish(state, ended.clone(), me, tree))?;
    Ok(Ran { manifest, mode, command, ended, log })
}

/// A file that marks the dry run as used, since a ledger that is cut back or restored would offer it again.
fn receipt_stub(ctx: &Context, started: &ShipStarted) -> Result<Option<PathBuf>> {
    let mut receipts =
        ctx.state().custody.receipts.iter().filter(|_| started.mode == ShipMode::Execute);
    let stub = receipts
        .find(|it| it.run.manifest == started.manifest)
        .map(|it| ctx.home().shipment(&it.run.run).join("used"));
    if stub.as_ref().is_some_and(|stub| stub.exists()) {
        return Err(Code::NoReceipt.because("nothing was shipped: its dry run has been used, although the ledger does not show it").hint("lanelog audit verify"));
    }
    Ok(stub)
}

/// A manifest counts only if this ledger has planned those very bytes.
fn read(ctx: &Context, file: &Path) -> Result<(Manifest, ProjectId)> {
    let bytes = File::open(file).and_then(|it| files::read_capped(it, limits::MANIFEST_BYTES));
    let bytes = bytes.map_err(|why| {
        Code::Usage
            .because(format!("cannot read {}: {why}", file.display()))
            .hint("`lanelog ship plan` prints the manifest's path")
    })?;
    let (manifest, digest) = (Manifest::parse(&bytes)?, Digest::of(&bytes));
    // A new plan of the same range has other bytes, but would ship the same again.
    let (mut project, mut alike, mut last) = (None, Vec::new(), None);
    ctx.history()?.events(
        &Filter { types: vec!["shipment".to_owned()], ..Filter::default() },
        &mut |logged| {
            match logged.event.known() {
                Some(Event::ShipPlanned(planned)) if planned.source == manifest.source_commit => {
                    alike.push(planned.manifest);
                    project = project
                        .take()
                        .or((planned.manifest == digest).then(|| planned.project.clone()));
                }
                Some(Event::ShipExecuted(ended)) if alike.contains(&ended.manifest) => {
                    last = Some((logged.at, ended.outcome))
                }
                _ => {}
            }
            Ok(())
        },
    )?;
    last.iter().for_each(|(at, outcome)| {
        ctx.warn(format!(
            "a shipment of {} was executed before, at {}; its outcome: {outcome}",
            manifest.source_commit.short(),
            at.readable()
        ))
    });
    Ok((
        manifest,
        project.ok_or_else(|| manifest::unfit("`ship plan` never wrote these bytes here"))?,
    ))
}

fn check(
    project: &ProjectRepo,
    manifest: &Manifest,
    slug: Option<&Slug>,
    confirm: Option<&str>,
) -> Result<()> {
    if let Some(slug) = slug.filter(|slug| manifest.slug.as_ref() != Some(slug)) {
        return Err(Code::NotShippable
            .because(format!("the manifest is of {}, and not of {slug}", manifest.label))
            .hint(format!("lanelog ship plan {slug}")));
    } else if confirm.is_some_and(|given| !given.eq_ignore_ascii_case(&manifest.sha256()[..8])) {
        let error = Code::NotConfirmed.because(
            "nothing was shipped: --confirm is not the first 8 digits of this manifest's SHA-256",
        );
        return Err(error.hint("its dry run prints them"));
    }
    let mut newer = plan::superseded(project, manifest)?;
    newer.retain(|path| !manifest.flags.superseded_paths.contains(path));
    if newer.is_empty() {
        return Ok(());
    }
    let error = Code::NotShippable.because(format!(
        "{} has changed these since the plan: {}",
        manifest.target,
        manifest::sample(&newer)
    ));
    Err(error.hint("make a new manifest with `lanelog ship plan`"))
}

fn commands<'a>(ctx: &Context, project: &'a ProjectRepo, file: &Path) -> Result<[&'a Template; 2]> {
    let required = |key: &str, command: &'a Option<Template>| match command {
        Some(command) if ctx.caller.env.lacks_program(command.program()) => Err(Code::NoProgram
            .because(format!("`ship.{key}` runs `{}`, which is not installed", command.program()))
            .hint("install it, or correct the command")),
        Some(command) => Ok(command),
        None => Err(Code::NotShippable
            .because(format!(
                "`ship.{key}` is not set, so nothing was run; the manifest is {}",
                file.display()
            ))
            .hint(format!("lanelog config set ship.{key} \"COMMAND {{manifest}}\""))),
    };
    let real = required("command", &project.settings.ship.command)?;
    Ok([required("dry_run_command", &project.settings.ship.dry_run_command)?, real])
}

fn placeholders(
    project: &ProjectRepo,
    manifest: &Manifest,
    copy: &Path,
) -> [(&'static str, String); 8] {
    let (root, target) = (project.root.display().to_string(), manifest.target.to_string());
    [
        ("repo", root.clone()),
        ("worktree", root),
        ("branch", target.clone()),
        ("target", target),
        ("slug", manifest.label.clone()),
        ("base", manifest.base_commit.to_string()),
        ("source_commit", manifest.source_commit.to_string()),
        ("manifest", copy.display().to_string()),
    ]
}

/// A release is not cut short by a timeout, since half of one is the worst outcome.
fn perform(
    ctx: &Context,
    project: &ProjectRepo,
    (manifest, copy): (&Manifest, &Path),
    (argv, mode): (&Argv, ShipMode),
    output: File,
) -> (ShipOutcome, Option<String>, Liveness) {
    ctx.tell(Progress::Stage(format!("running {argv}")));
    let mut command = child::command_in(&project.root, argv.program(), argv.args());
    let facts = [
        ("MANIFEST", copy.display().to_string()),
        ("SHA", manifest.sha256()),
        ("MODE", mode.to_string().replace('_', "-")),
        ("REPO", project.root.display().to_string()),
        ("SLUG", manifest.label.clone()),
        ("SOURCE", manifest.source_commit.to_string()),
        ("BASE", manifest.base_commit.to_string()),
        ("TARGET", manifest.target.to_string()),
    ];
    command.envs(facts.map(|(name, value)| (format!("LANELOG_SHIP_{name}"), value)));
    let patience = Duration::from_secs(project.settings.land.gate_timeout_s.get());
    let deadline =
        if mode == ShipMode::Execute { Deadline::NEVER } else { Deadline::after(patience) };
    let finished = match Tree::spawn_onto(command, &ctx.me, output) {
        Ok(tree) => tree.finish(deadline),
        Err(why) => {
            return (
                ShipOutcome::Failed,
                Some(format!("`{argv}` could not start: {why}")),
                Liveness::Dead,
            );
        }
    };
    let outcome = match finished.end {
        End::Exited(0) => return (ShipOutcome::Succeeded, None, finished.tree),
        End::Exited(_) => ShipOutcome::Failed,
        _ => ShipOutcome::Unknown,
    };
    (
        outcome,
        Some(format!("`{argv}` {}", logged::how_it_ended(finished.end, "land.gate_timeout_s"))),
        finished.tree,
    )
}
