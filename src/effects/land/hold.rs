//! Holds back work that a person must look at before it lands. `land run --permit` releases it.
//!
//! Only a worker's work is ever held: a person who lands their own branch has looked already.

use std::collections::BTreeMap;

use crate::commands::lanes;
use crate::effects::contents::{self, LeftOut};
use crate::effects::gate::{self, Subject};
use crate::effects::lanes::validate;
use crate::effects::trust::authorship::has_workers_code;
use crate::error::{Code, Result};
use crate::events::{HeldWork, Obstacle, Purpose, Text};
use crate::limits;
use crate::platform::git::{Checkout, Oid, RepoPath};
use crate::policy::ci;
use crate::policy::contents::{is_named, is_permitted};
use crate::policy::gate::recipe;
use crate::policy::lanes::Findings;
use crate::runtime::{Context, Progress};

/// Holds the work if some of it could not be committed, or if it adds very many files. Returns why.
pub fn for_contents(ctx: &mut Context, subject: &Subject) -> Result<Option<Text>> {
    let task = ctx.task(&subject.task.id)?;
    if !has_workers_code(ctx, &task)? {
        return Ok(None);
    }
    let lacks_permit = |path: &RepoPath| !is_permitted(&path.to_string(), &task.work().permits);
    let mut paths = Vec::new();
    let mut reasons = Vec::new();
    if let Some(desk) = task.checkout().filter(Checkout::exists) {
        for LeftOut { path, reason, .. } in contents::left_out(&desk)? {
            if reason.needs_a_person() && !is_named(&path.to_string(), &task.work().permits) {
                reasons.push(format!("{path} is not committed, since it is {reason}"));
                paths.push(path.to_string());
            }
        }
        let modules = if desk.has_submodules() {
            desk.submodules_with_work(subject.base)?
        } else {
            Vec::new()
        };
        for module in modules.iter().filter(|module| lacks_permit(module)) {
            reasons.push(format!(
                "it has edits inside the submodule {module}, which cannot land with the rest"
            ));
            paths.push(module.to_string());
        }
    }
    let added = new_files(subject)?.into_iter().filter(lacks_permit).collect::<Vec<_>>();
    if added.len() >= limits::NEW_FILES {
        let (folder, count) = fullest_folder(&added);
        let most =
            if folder == "." { String::new() } else { format!(", {count} of them in {folder}") };
        reasons.push(format!("it adds {} files{most}", added.len()));
        // The user is asked to permit one folder if that is enough, and otherwise the whole repository.
        paths.push(if added.len() - count < limits::NEW_FILES { folder } else { ".".to_owned() });
    }
    hold(ctx, subject, paths, &reasons.join("; "))
}

/// Returns the files that the commit adds. Where there are enough to hold the work, a file that has the
/// name of a deleted one is taken to have moved, and does not count.
fn new_files(subject: &Subject) -> Result<Vec<RepoPath>> {
    let repo = &subject.project.repo;
    let changes = repo.changes(subject.base, subject.commit)?;
    let added: Vec<RepoPath> =
        changes.iter().filter(|change| change.added).map(|change| change.path.clone()).collect();
    if added.len() < limits::NEW_FILES {
        return Ok(added);
    }
    let name_of = |path: &RepoPath| path.as_path().file_name().map(ToOwned::to_owned);
    let after = repo.files_of(subject.commit, |_| false)?;
    let mut deleted = BTreeMap::<_, usize>::new();
    for change in changes.iter().filter(|change| !after.has(&change.path.to_string())) {
        *deleted.entry(name_of(&change.path)).or_default() += 1;
    }
    let mut new = Vec::new();
    for path in added {
        match deleted.get_mut(&name_of(&path)) {
            Some(count) if *count > 0 => *count -= 1,
            _ => new.push(path),
        }
    }
    Ok(new)
}

/// Returns the top-level folder that has the most of these files, and how many it has. The root is `.`.
fn fullest_folder(paths: &[RepoPath]) -> (String, usize) {
    let mut counts = BTreeMap::<String, usize>::new();
    for path in paths.iter().map(RepoPath::to_string) {
        let folder = path.split_once('/').map_or(".", |(top, _)| top);
        *counts.entry(folder.to_owned()).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

/// Holds work that needs a capability which no seat has, and returns why. A task that names its seat
/// has been judged by that seat's card already.
pub fn for_capabilities(
    ctx: &mut Context,
    subject: &Subject,
    policy_at: &Oid,
    findings: &Findings,
) -> Result<Option<Text>> {
    let task = ctx.task(&subject.task.id)?;
    if findings.gates.is_empty() || task.scope.seat.is_some() || !has_workers_code(ctx, &task)? {
        return Ok(None);
    }
    let mut reserved = validate::beyond_every_seat(ctx, subject, policy_at, findings)?;
    reserved.retain(|(path, _)| !is_permitted(path, &task.work().permits));
    let reasons: Vec<String> = reserved
        .iter()
        .map(|(path, capability)| format!("{path} needs the capability {capability}"))
        .collect();
    let why = format!("{}, which the policy gives to no agent", reasons.join(", and "));
    hold(ctx, subject, reserved.into_iter().map(|(path, _)| path).collect(), &why)
}

/// Holds work that passes the gate only because it changes the gate's *recipe*, the files that say how
/// the gate runs. The gate is run with the target's version of those files to find out. Returns why.
pub fn for_recipe(ctx: &mut Context, subject: &Subject) -> Result<Option<Text>> {
    let task = ctx.task(&subject.task.id)?;
    let repo = &subject.project.repo;
    let commands = subject.commands(ctx, Purpose::Gate, ".".as_ref())?;
    if commands.is_empty() || !has_workers_code(ctx, &task)? {
        return Ok(None);
    }
    let changes = repo.changes(subject.base, subject.commit)?;
    let mut changed: Vec<String> = changes.iter().map(|change| change.path.to_string()).collect();
    changed.retain(|path| !is_named(path, &task.work().permits));
    let is_wanted = |path: &str| recipe::is_worth_reading(path, &commands);
    let target = repo.files_of(subject.base, is_wanted)?;
    let work = repo.files_of(subject.commit, is_wanted)?;
    let reverted = recipe::as_on_target(&commands, &changed, &target, &work);
    if reverted.is_empty() {
        return Ok(None);
    }
    let variant = repo.variant_of(subject.commit, &reverted)?;
    let run =
        gate::run_unless_known(ctx, &Subject { commit: &variant, ..*subject }, Purpose::Recipe)?;
    let Some(red) = run.filter(|run| run.is_red()) else { return Ok(None) };
    let failure = red.detail().cloned().unwrap_or_default();
    if red.obstacle() == Some(Obstacle::Network) {
        let hint = format!("fix that, then: lanelog land run {}", task.slug);
        return Err(Code::SetupFailed.because(failure.to_string()).hint(hint));
    }
    // Work that fails either way goes back to a worker, like any other.
    if gate::for_landing(ctx, subject)?.is_some_and(|run| run.is_red()) {
        return Ok(None);
    }
    let paths: Vec<String> = reverted.into_iter().map(|(path, _)| path).collect();
    let why = format!(
        "it changes how the gate runs, in {}, and fails the gate with {}'s version of that: {failure}; see {}",
        paths.join(", "),
        task.target,
        ctx.home().gate_log(&task.id, red.started.gate).display()
    );
    hold(ctx, subject, paths, &why)
}

/// Holds work that changes the CI's configuration, if it is about to be pushed. The CI would run that with its
/// secrets, and judge the work by it. What the task's pull request has already is not held again. Returns why.
pub fn for_ci(ctx: &mut Context, subject: &Subject) -> Result<Option<Text>> {
    let task = ctx.task(&subject.task.id)?;
    let repo = &subject.project.repo;
    let land = &subject.project.settings.land;
    let is_for_pull_request = task.options.as_ref().is_some_and(|options| options.pr);
    let is_pushed = is_for_pull_request || land.push || !land.ci.is_empty();
    if !is_pushed || !has_workers_code(ctx, &task)? {
        return Ok(None);
    }
    let changed_since = |commit: &Oid| -> Result<Vec<String>> {
        let changes = repo.changes(commit, subject.commit)?;
        let paths = changes.iter().map(|change| change.path.to_string());
        Ok(paths.filter(|path| ci::is_configuration(path)).collect())
    };
    let mut paths = changed_since(subject.base)?;
    paths.retain(|path| !is_named(path, &task.work().permits));
    let pushed = task.work().pr.as_ref().map(|(_, pushed)| pushed.clone());
    if let Some(pushed) = repo.unless_lost(pushed.filter(|_| !paths.is_empty()))? {
        let unpushed = changed_since(&pushed)?;
        paths.retain(|path| unpushed.contains(path));
    }
    let why =
        format!("it changes what the CI runs, in {}, so it has not been pushed", paths.join(", "));
    hold(ctx, subject, paths, &why)
}

/// Records that `paths` are held, and returns why. With no paths, it holds nothing and returns `None`.
fn hold(
    ctx: &mut Context,
    subject: &Subject,
    paths: Vec<String>,
    why: &str,
) -> Result<Option<Text>> {
    if paths.is_empty() {
        return Ok(None);
    }
    let detail = Text::new(why);
    let held = HeldWork {
        task: subject.task.id.clone(),
        commit: subject.commit.clone(),
        paths,
        detail: detail.clone(),
    };
    ctx.record(|state, me| lanes::hold(state, held, me))?;
    ctx.tell(Progress::Step { ok: false, what: format!("held for you to look at: {detail}") });
    Ok(Some(detail))
}
