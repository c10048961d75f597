//! Finds the runs of plans in a project, whether they are open or closed.

use std::path::Path;

use crate::error::{Code, Result};
use crate::events::{BatonState, Event, Slug};
use crate::policy::plan;
use crate::projections::Task;
use crate::projections::history::Filter;
use crate::runtime::Context;
use crate::runtime::project::{self, ProjectRepo};

/// Finds a plan by its name or its file's name. With no name, it finds the project's one open plan, or
/// else its latest.
pub fn find(ctx: &Context, name: Option<&str>) -> Result<Task> {
    let project = ProjectRepo::of_folder(ctx, &ctx.located()?)?;
    let project_id = project::known(ctx, &project.repo);
    let is_plan_here =
        |task: &&Task| task.plan().is_some() && Some(&task.project) == project_id.as_ref();
    let open: Vec<&Task> = ctx.state().board.tasks.values().filter(is_plan_here).collect();
    let hint = if open.is_empty() {
        "lanelog plan run FILE".to_owned()
    } else {
        let names: Vec<&str> = open.iter().map(|task| task.slug.as_str()).collect();
        format!("name one: {}", names.join(", "))
    };
    if let Some(name) = name {
        let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
        for slug in [plan::slug(name), plan::slug(&stem)] {
            if let Some(found) = latest_named(ctx, &project, &slug)? {
                return Ok(found);
            }
        }
        return Err(Code::NotFound
            .because(format!("no plan `{name}` has been run here, and there is no such file"))
            .hint(hint));
    }
    match open[..] {
        [only] => Ok(only.clone()),
        [] => latest_from_file(ctx, &project, None)?
            .ok_or_else(|| Code::NotFound.because("no plan has been run here").hint(hint)),
        _ => Err(Code::Ambiguous.because("this project has several open plans").hint(hint)),
    }
}

/// Returns the project's latest plan of that name.
pub(super) fn latest_named(
    ctx: &Context,
    project: &ProjectRepo,
    slug: &Slug,
) -> Result<Option<Task>> {
    let Some(project_id) = project::known(ctx, &project.repo) else { return Ok(None) };
    if let Some(open) = ctx.state().board.task_named(&project_id, slug)
        && open.plan().is_some()
    {
        return Ok(Some(open.clone()));
    }
    let named = ctx.history()?.tasks_named(slug)?;
    for candidate in named.iter().filter(|candidate| candidate.project == project_id) {
        let task = ctx.task(&candidate.task)?;
        if task.plan().is_some() {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

/// Returns the project's latest plan that was run from `file`, or from any file if that is `None`.
pub(super) fn latest_from_file(
    ctx: &Context,
    project: &ProjectRepo,
    file: Option<&Path>,
) -> Result<Option<Task>> {
    let Some(project_id) = project::known(ctx, &project.repo) else { return Ok(None) };
    let filter = Filter { project: Some(project_id), ..Filter::of_types(&["plan.frozen"]) };
    let records = ctx.history()?.all(&filter)?;
    for record in records.iter().rev() {
        if let Some(Event::PlanFrozen { task, frozen, .. }) = record.event.known()
            && file.is_none_or(|file| file == frozen.file)
        {
            return ctx.task(task).map(Some);
        }
    }
    Ok(None)
}

/// Returns whether the current project's latest task for the ticket has landed, other than in a plan of this label.
pub fn has_ticket_landed_elsewhere(ctx: &Context, number: u64, label: &str) -> Result<bool> {
    let Some(project) = project::current(ctx)? else { return Ok(false) };
    let named = ctx.history()?.tasks_named(&Slug::from_sentence(&format!("ticket {number}")))?;
    let Some(latest) = named.iter().find(|named| named.project == project) else {
        return Ok(false);
    };
    let task = ctx.task(&latest.task)?;
    let plan = task.work().member_of.as_ref().map(|plan| ctx.task(plan)).transpose()?;
    let own_label = plan.as_ref().and_then(|plan| plan.plan()?.frozen.tickets.as_ref());
    let is_in_this_plan =
        own_label.is_some_and(|own| own.as_str().to_lowercase() == label.to_lowercase());
    Ok(task.baton.state == BatonState::Landed && !is_in_this_plan)
}
