//! Which live desks would conflict with each other or with their target, uncommitted edits included.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::events::{BatonState, ProjectId, TaskId};
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Checkout, Draft, Oid, RepoPath, Trial};
use crate::platform::{files, together};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;

/// Past this many, a driver leaves the cache to `conflicts`, since the cost grows with each.
const REFRESHED_UP_TO: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub at: Timestamp,
    pub desks: usize,
    pub clashes: Vec<Clash>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clash {
    pub task: TaskId,
    /// None is its target.
    pub with: Option<TaskId>,
    pub paths: Vec<String>,
}

fn is_live(task: &Task) -> bool {
    task.branch().is_some() && task.baton.state != BatonState::Landed
}

/// Oldest first.
fn live<'a>(ctx: &'a Context, project: &ProjectId) -> Vec<&'a Task> {
    let mut tasks: Vec<&Task> = ctx
        .state()
        .board
        .tasks
        .values()
        .filter(|it| it.project == *project && is_live(it))
        .collect();
    tasks.sort_by_key(|task| task.opened_at);
    tasks
}

pub fn survey(ctx: &Context, project_id: &ProjectId) -> Result<Survey> {
    let (project, mut drafts, mut clashes) =
        (ProjectRepo::of_project(ctx, project_id)?, Vec::<(&Task, Draft)>::new(), Vec::new());
    let (trial, tips) = (Trial::new(&project.repo)?, project.repo.branches()?.local);
    let mut note = |task: &Task, with: Option<&Task>, paths: Vec<RepoPath>| {
        let clash = Clash {
            task: task.id.clone(),
            with: with.map(|it| it.id.clone()),
            paths: paths.iter().map(RepoPath::to_string).collect(),
        };
        clashes.extend((!paths.is_empty()).then_some(clash));
    };
    let tasks = live(ctx, project_id);
    for (task, drafted) in
        tasks.iter().zip(together::map(&tasks, &|task| draft(&trial, &tips, task)))
    {
        // A desk that is being made or removed just now is passed over.
        let unchecked = |error: &Error| {
            ctx.warn(format!("{} was not checked for conflicts: {error}", task.slug))
        };
        let Ok(Some((draft, target))) = drafted.inspect_err(unchecked) else { continue };
        note(
            task,
            None,
            trial.clash(&draft, &target).or_else(|error| unless_gone([*task], error))?,
        );
        // Contestants are rivals by design, and only one of them lands.
        for (other, theirs) in drafts.iter().filter(|(other, _)| {
            other.target == task.target && other.claims_as() != task.claims_as()
        }) {
            note(
                other,
                Some(task),
                between(&trial, theirs, &draft)
                    .or_else(|error| unless_gone([*task, *other], error))?,
            );
        }
        drafts.push((task, draft));
    }
    let (survey, path) = (
        Survey { at: Timestamp::now(), desks: drafts.len(), clashes },
        ctx.home().conflicts(project_id),
    );
    if !ctx.caller.inside_job() {
        // It is only a cache.
        let _ = files::make_private_dir(files::parent(&path))
            .and_then(|()| files::replace(&path, to_json(&survey).as_bytes()));
    }
    Ok(survey)
}

/// A merge that fails proves nothing, and is an error, unless a desk was removed from under it.
fn unless_gone<const N: usize>(tasks: [&Task; N], error: Error) -> Result<Vec<RepoPath>> {
    let is_gone = tasks.iter().any(|task| task.checkout().is_some_and(|it| !it.exists()));
    if is_gone { Ok(Vec::new()) } else { Err(error) }
}

/// The task's work, and what its target has gained meanwhile.
fn draft(
    trial: &Trial,
    tips: &BTreeMap<Branch, Oid>,
    task: &Task,
) -> Result<Option<(Draft, Draft)>> {
    let (Some(tip), Some(target)) =
        (task.branch().and_then(|it| tips.get(it)), tips.get(&task.target))
    else {
        return Ok(None);
    };
    let is_on_branch =
        |it: &Checkout| it.exists() && it.branch().is_ok_and(|on| on.as_ref() == task.branch());
    let drafted = trial.draft(tip, task.checkout().filter(is_on_branch).as_ref(), target)?;
    drafted
        .map(|draft| trial.since(draft.base.clone(), target).map(|gained| (draft, gained)))
        .transpose()
}

/// Two desks that left the target at different commits differ in the target's changes too. Only what
/// both of them touched is their own conflict.
fn between(trial: &Trial, one: &Draft, other: &Draft) -> Result<Vec<RepoPath>> {
    let meets = |path: &Path, changed: &BTreeSet<RepoPath>| {
        changed.iter().any(|it| it.as_path().starts_with(path) || path.starts_with(it.as_path()))
    };
    let mut paths = trial.clash(one, other)?;
    // A file that git had to move aside, or that one side renamed, has a name that the other does not know.
    let is_theirs = |path: &RepoPath| {
        meets(path.as_path(), &one.changed) && meets(path.as_path(), &other.changed)
    };
    paths.retain(|path| one.base == other.base || is_theirs(path));
    Ok(paths)
}

/// For a driver that has finished work.
pub fn refresh(ctx: &Context, project: &ProjectId) {
    let least = if ctx.home().conflicts(project).exists() { 1 } else { 2 };
    if (least..=REFRESHED_UP_TO).contains(&live(ctx, project).len()) {
        let _ = survey(ctx, project);
    }
}

/// From the cache alone, without the clashes of tasks that have gone since.
pub fn last(ctx: &Context, project: &ProjectId) -> Option<Survey> {
    let mut survey: Survey =
        serde_json::from_slice(&fs::read(ctx.home().conflicts(project)).ok()?).ok()?;
    let stands = |id: &TaskId| ctx.state().board.tasks.get(id).is_some_and(is_live);
    survey.clashes.retain(|clash| stands(&clash.task) && clash.with.as_ref().is_none_or(stands));
    Some(survey)
}
