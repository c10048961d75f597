//! Opens, edits and checkpoints batons, and tells when one has gone stale.

use std::time::Duration;

use crate::commands::batons::{self, Edit, Facts};
use crate::effects::load::host;
use crate::effects::registration;
use crate::effects::usage::meter::{self, Look};
use crate::engines::sessions::Transcript;
use crate::error::{Code, Result};
use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::platform::git::{Checkout, Located};
use crate::projections::Task;
use crate::projections::history::Filter;
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, resolve};
use crate::workflows::wip::{self, Retry};

fn facts(ctx: &Context) -> Facts {
    let now = Timestamp::now();
    let usual_park_end = now.plus(Duration::from_secs(ctx.config.batons.park_timeout_s));
    Facts { now, usual_park_end, capacity: host::surveyed_capacity(ctx) }
}

/// The worktree that the command was run in, as a baton's place.
pub fn place(ctx: &Context, located: &Located) -> Option<Edit> {
    let takes_slot = located.linked().is_some() || ctx.config.wip.count_main_checkout;
    Some(Edit::Place { place: located.checkout.clone()?, takes_slot })
}

/// `retry` is this same command, which is left as a request if there is no writer slot.
pub fn new(ctx: &mut Context, slug: Slug, edits: Vec<Edit>, retry: &Retry) -> Result<TaskId> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    recovery::all(ctx)?;
    let (target, project_id) = (project.target(ctx)?, registration::register(ctx, &project)?);
    let (task, goal) = (TaskId::random(), Text::headline(slug.as_str()));
    let goal = edits.iter().find_map(goal_in).unwrap_or(goal);
    let opened = TaskOpened {
        task: task.clone(),
        project: project_id.clone(),
        slug,
        goal,
        brief: None,
        target,
    };
    let (edits, facts) = (place(ctx, &located).into_iter().chain(edits).collect(), facts(ctx));
    match ctx.record(|state, _| batons::open(state, opened, edits, Some(retry.id()), &facts)) {
        Err(error) if error.code == Code::NoWriterSlot => {
            Err(wip::leave_request(ctx, &project_id, retry, error)?)
        }
        done => done.map(|()| task),
    }
}

fn goal_in(edit: &Edit) -> Option<Text> {
    let Edit::Note(Note { field: Field::Goal, text, .. }) = edit else { return None };
    Some(Text::headline(text.as_str()))
}

/// A closed baton that is set active starts anew, with its notes and none of its approvals.
pub fn set(ctx: &mut Context, name: &str, edits: Vec<Edit>) -> Result<TaskId> {
    recovery::all(ctx)?;
    let (task, facts) = (resolve::task(ctx, name)?, facts(ctx));
    let resumes = edits.iter().any(|edit| matches!(edit, Edit::State(BatonState::Active)));
    if ctx.state().board.tasks.contains_key(&task.id) {
        return ctx
            .record(|state, _| batons::edit(state, &task.id, edits, &facts))
            .map(|()| task.id);
    } else if !resumes {
        let error = Code::NotFound.because(format!("the baton {} is closed", task.slug));
        return Err(error.hint(format!("lanelog baton set {name} --state active")));
    }
    let (id, edits) = (TaskId::random(), [copy_of(&task), edits].concat());
    let Task { project, slug, goal, target, .. } = task;
    let opened = TaskOpened { task: id.clone(), project, slug, goal, brief: None, target };
    ctx.record(|state, _| batons::open(state, opened, edits, None, &facts)).map(|()| id)
}

fn copy_of(task: &Task) -> Vec<Edit> {
    let baton = &task.baton;
    let place = baton.place.clone().filter(Checkout::exists);
    let mut edits = Vec::from_iter(
        place.map(|place| Edit::Place { place, takes_slot: task.needs_writer_slot }),
    );
    edits.push(Edit::Reopen(task.id.clone(), baton.holds_made));
    let notes = baton.notes.iter().filter(|(_, note)| note.field != Field::Reason);
    edits.extend(notes.map(|(_, note)| Edit::Note(note.clone())));
    edits.extend(baton.owner.clone().map(Edit::Owner));
    for Criterion { id, criterion, status, evidence } in baton.criteria.clone() {
        edits.extend([
            Edit::Accept(Some(id.clone()), criterion),
            Edit::Judge { id, status, evidence },
        ]);
    }
    edits
}

/// From `lead`, `user`, `none`, `job:ID`, or `task:SLUG`, for which `lane:SLUG` is twinlane's spelling.
pub fn wait_named(ctx: &Context, text: &str) -> Result<Option<Wait>> {
    Ok(Some(match text.split_once(':').unwrap_or((text, "")) {
        ("none", "") => return Ok(None),
        ("lead", "") => Wait::Lead,
        ("user", "") => Wait::User,
        ("job", name) if !name.is_empty() => Wait::Job(resolve::job(ctx, name)?.id().clone()),
        ("task" | "lane", name) if !name.is_empty() => Wait::Task(resolve::task(ctx, name)?.id),
        _ => {
            let error = Code::Usage.because(format!("a baton cannot wait on `{text}`"));
            return Err(error.hint("use lead, user, job:ID, task:SLUG or none"));
        }
    }))
}

pub fn snap(ctx: &mut Context, task: &Task, reason: SnapReason) -> Result<()> {
    const LISTED: usize = 25;
    let worktree = task.workplace().filter(Checkout::exists);
    let dirty = worktree.as_ref().map_or(Ok(Vec::new()), Checkout::uncommitted)?;
    let snap = Snap {
        reason,
        branch: worktree.as_ref().map_or(Ok(None), Checkout::branch)?,
        head: worktree.as_ref().map_or(Ok(None), Checkout::head)?,
        uncommitted: dirty.len(),
        dirty: dirty.iter().take(LISTED).map(|path| Text::headline(&path.to_string())).collect(),
        meters: fullest_windows(ctx)
            .into_iter()
            .map(|(engine, window)| (engine, window.pct))
            .collect(),
    };
    ctx.record(|state, _| batons::snap(state, &task.id, snap))
}

/// From the cache, and only where that is fresh.
pub(super) fn fullest_windows(ctx: &Context) -> Vec<(EngineName, Window)> {
    let meters = meter::read(ctx, &ctx.config.engine_names(), Look::Cached).unwrap_or_default();
    let fullest = |meter: crate::policy::usage::Meter| {
        let gauge = meter.gauge(&ctx.config, Timestamp::now(), false);
        let crate::policy::usage::Gauge::Read { reading, .. } = gauge else { return None };
        Some((meter.engine, reading.binding()?.clone()))
    };
    meters.into_iter().filter_map(fullest).collect()
}

/// With every note, each in full.
pub fn uncapped(ctx: &Context, mut task: Task) -> Result<Task> {
    let filter = Filter {
        task: Some(task.id.clone()),
        types: vec!["baton.noted".to_owned()],
        ..Filter::default()
    };
    let (current, mut notes) = (std::mem::take(&mut task.baton.notes), Vec::new());
    ctx.history()?.events(&filter, &mut |logged| {
        if let Stored::Known(Event::BatonNoted { note, .. }) = logged.event {
            notes.push((logged.at, note));
        }
        Ok(())
    })?;
    notes.retain(|(_, note)| {
        !note.field.is_single() || current.iter().any(|(_, it)| it.field == note.field)
    });
    (task.baton.notes, task.baton.older_notes) = (notes, 0);
    Ok(task)
}

/// Why it is stale, if it is. `bound` are the transcripts of its sessions. No process is started.
pub fn staleness(ctx: &Context, task: &Task, bound: &[Transcript]) -> Option<&'static str> {
    let (now, state) = (Timestamp::now(), ctx.state());
    if task.baton.parked_until.is_some_and(|until| until <= now) {
        return Some("parked past timeout: close or resume?");
    }
    let is_old = |at: Timestamp| now.since(at).as_secs() >= ctx.config.batons.stale_after_s;
    let is_quiet = task.baton.state.is_in_hand()
        && is_old(task.changed_at)
        && !is_worked_on(ctx, task)
        && state.board.tasks.contains_key(&task.id)
        && bound.iter().all(|session| is_old(session.written_at))
        && task.workplace().and_then(|worktree| worktree.last_used()).is_none_or(is_old);
    is_quiet.then_some("no progress, commit, job or session lately")
}

pub(super) fn is_worked_on(ctx: &Context, task: &Task) -> bool {
    let has_attached = task.baton.jobs.iter().any(|(_, ended)| ended.is_none());
    has_attached
        || ctx.state().keeper_of(task).is_some()
        || ctx.state().board.jobs_of(task).next().is_some()
}
