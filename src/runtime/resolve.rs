//! Finds what a typed name means. A name is a task's slug, `project/slug`, a desk id, a job id or a
//! fragment of a job id.

use super::{Context, project};
use crate::error::{Code, Error, Result};
use crate::events::{DeskId, JobId, ProjectId, Slug, TaskId};
use crate::platform::git::Located;
use crate::projections::history::Named;
use crate::projections::{Job, Project, Task};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskOrJob {
    /// A desk stands for its task.
    Task(TaskId),
    Job(JobId),
}

/// Finds the task or job that `name` means. Live ones are tried first, and history is opened only if
/// none fits.
pub fn task_or_job(ctx: &Context, name: &str) -> Result<TaskOrJob> {
    let board = &ctx.state().board;
    let (within, slug) = match name.rsplit_once('/') {
        Some((project, slug)) => (Some(project), slug),
        None => (None, name),
    };
    let slug = slug.parse::<Slug>().ok();
    let desk = DeskId::try_from(name.to_owned()).ok();

    let open = board.tasks.values().filter(|task| Some(&task.slug) == slug.as_ref());
    let open: Vec<Named> =
        open.map(|task| Named { task: task.id.clone(), project: task.project.clone() }).collect();
    if within.is_none()
        && let Some(slug) = &slug
        && let Some(task) = closed_here(ctx, slug, &open)?
    {
        return Ok(TaskOrJob::Task(task));
    }
    if let Some(task) = pick(ctx, name, within, open)? {
        return Ok(TaskOrJob::Task(task));
    }
    if let Some(task) =
        board.tasks.values().find(|task| task.desk().is_some_and(|own| Some(own.id) == desk))
    {
        return Ok(TaskOrJob::Task(task.id.clone()));
    }
    if let Some(job) = name.parse().ok().and_then(|id| board.job(&id)) {
        return Ok(TaskOrJob::Job(job.id().clone()));
    }

    let history = ctx.history()?;
    if let Some(slug) = &slug
        && let Some(task) = pick(ctx, name, within, history.tasks_named(slug)?)?
    {
        return Ok(TaskOrJob::Task(task));
    }
    if let Some(desk) = desk
        && let Some(task) = history.task_of_desk(desk)?
    {
        return Ok(TaskOrJob::Task(task));
    }
    match history.jobs_matching(name)?.as_slice() {
        [job] if !name.is_empty() => Ok(TaskOrJob::Job(job.clone())),
        jobs @ [_, _, ..] => Err(ambiguous(name, jobs.iter().map(JobId::to_string).collect())),
        _ => Err(Code::NotFound
            .because(format!("there is no task, desk or job `{name}`"))
            .hint("`lanelog board` lists tasks, and `lanelog jobs --all` lists jobs")),
    }
}

/// Finds the current project's closed task, if all the `open` ones with its slug belong to other projects.
fn closed_here(ctx: &Context, slug: &Slug, open: &[Named]) -> Result<Option<TaskId>> {
    // Finding the current project takes a git process.
    if open.is_empty() || ctx.state().board.projects.len() == 1 {
        return Ok(None);
    }
    let Some(here) = project::current(ctx).unwrap_or_default() else { return Ok(None) };
    if open.iter().any(|task| task.project == here) {
        return Ok(None);
    }
    let named = ctx.history()?.tasks_named(slug)?;
    Ok(named.into_iter().find(|task| task.project == here).map(|task| task.task))
}

/// Picks among tasks that share a slug. It takes the first of the project that `within` names, or of
/// the only project, or of the current one.
fn pick(
    ctx: &Context,
    name: &str,
    within: Option<&str>,
    mut tasks: Vec<Named>,
) -> Result<Option<TaskId>> {
    let project = |id: &ProjectId| ctx.state().board.projects.get(id);
    tasks.retain(|task| {
        within.is_none_or(|within| {
            project(&task.project).is_some_and(|project| project.root.ends_with(within))
        })
    });
    if tasks.iter().all(|task| task.project == tasks[0].project) {
        return Ok(tasks.into_iter().next().map(|named| named.task));
    }
    let here = project::current(ctx).unwrap_or_default();
    if let Some(named) = tasks.iter().find(|task| Some(&task.project) == here.as_ref()) {
        return Ok(Some(named.task.clone()));
    }
    let slug = name.rsplit('/').next().unwrap_or(name);
    let mut names: Vec<String> = tasks
        .iter()
        .filter_map(|task| project(&task.project))
        .map(|project| format!("{}/{slug}", shortest_name(ctx, project)))
        .collect();
    names.sort();
    names.dedup();
    Err(ambiguous(name, names))
}

/// Returns the name of the project's folder, or its whole path if another project has that name too.
fn shortest_name(ctx: &Context, project: &Project) -> String {
    let name = project.name();
    let namesakes = ctx.state().board.projects.values().filter(|other| other.root.ends_with(&name));
    if namesakes.count() == 1 { name } else { project.root.display().to_string() }
}

fn ambiguous(name: &str, candidates: Vec<String>) -> Error {
    Code::Ambiguous
        .because(format!("`{name}` could mean more than one thing"))
        .hint(format!("name one: {}", candidates.join(", ")))
}

/// Finds the task that `name` means. The name of a job stands for its task.
pub fn task(ctx: &Context, name: &str) -> Result<Task> {
    match task_or_job(ctx, name)? {
        TaskOrJob::Task(id) => ctx.task(&id),
        TaskOrJob::Job(id) => match ctx.job(&id)?.queued.task {
            Some(task) => ctx.task(&task),
            None => Err(Code::Usage
                .because(format!("job {id} belongs to no task"))
                .hint(format!("lanelog status {id}"))),
        },
    }
}

/// Like [`task`], but refuses a task that is closed.
pub fn open_task(ctx: &Context, name: &str) -> Result<Task> {
    still_open(ctx, task(ctx, name)?)
}

pub fn still_open(ctx: &Context, task: Task) -> Result<Task> {
    if ctx.state().board.tasks.contains_key(&task.id) {
        return Ok(task);
    }
    let error = Code::NotFound
        .because(format!("the task {} is {}, and no longer open", task.slug, task.baton.state));
    let mut open = ctx.state().board.tasks.values();
    let hint = match open.find(|other| other.slug == task.slug && other.project != task.project) {
        Some(other) => how_to_name(ctx, other)?,
        None => format!("lanelog status {}", task.slug),
    };
    Err(error.hint(hint))
}

/// Says how to name a task of another project.
fn how_to_name(ctx: &Context, task: &Task) -> Result<String> {
    let project = shortest_name(ctx, ctx.project(&task.project)?);
    Ok(format!("if you mean the one of {project}, name it as {project}/{}", task.slug))
}

/// Like [`task`], for a command that may move a branch or change a desk. Inside one repository, a
/// bare slug never reaches into another.
pub fn own_task(ctx: &Context, name: &str) -> Result<Task> {
    let task = task(ctx, name)?;
    require_in_this_project(ctx, &task, name)?;
    Ok(task)
}

/// Like [`own_task`], but refuses a task that is closed.
pub fn own_open_task(ctx: &Context, name: &str) -> Result<Task> {
    still_open(ctx, own_task(ctx, name)?)
}

/// Refuses another project's task, if the user typed only its slug as the `name`.
pub fn require_in_this_project(ctx: &Context, task: &Task, name: &str) -> Result<()> {
    let is_elsewhere = |here: Option<ProjectId>| here.as_ref() != Some(&task.project);
    if task.slug.as_str() == name && project::current(ctx).is_ok_and(is_elsewhere) {
        let error = Code::NotFound.because(format!("this project has no task {name}"));
        return Err(error.hint(how_to_name(ctx, task)?));
    }
    Ok(())
}

/// Finds the job that `name` means. The name of a task stands for its latest job other than a review.
pub fn job(ctx: &Context, name: &str) -> Result<Job> {
    match task_or_job(ctx, name)? {
        TaskOrJob::Job(id) => ctx.job(&id),
        TaskOrJob::Task(id) => {
            let task = ctx.task(&id)?;
            let none = || {
                Code::NotFound
                    .because(format!("{} has had no job", task.slug))
                    .hint(format!("lanelog status {}", task.slug))
            };
            let own = task
                .jobs
                .iter()
                .rfind(|job| task.work().review.as_ref().is_none_or(|review| review.job != **job));
            ctx.job(own.or(task.baton.jobs.last().map(|(job, _)| job)).ok_or_else(none)?)
        }
    }
}

/// Like [`job`], but a bare slug never reaches into another repository.
pub fn own_job(ctx: &Context, name: &str) -> Result<Job> {
    let job = job(ctx, name)?;
    if let Some(task) = &job.queued.task {
        require_in_this_project(ctx, &ctx.task(task)?, name)?;
    }
    Ok(job)
}

/// Finds a project by the end of its path, or by a folder in it.
pub fn project(ctx: &Context, name: &str) -> Result<ProjectId> {
    let projects = &ctx.state().board.projects;
    let matching: Vec<_> = projects
        .iter()
        .filter(|(_, project)| !name.is_empty() && project.root.ends_with(name))
        .collect();
    if let [(id, _)] = matching[..] {
        return Ok(id.clone());
    }
    if !matching.is_empty() {
        let roots = matching.iter().map(|(_, project)| project.root.display().to_string());
        return Err(ambiguous(name, roots.collect()));
    }
    if let Ok(located) = Located::from_dir(&ctx.caller.cwd.join(name))
        && let Some(id) = project::known(ctx, &located.repo)
    {
        return Ok(id);
    }
    let names: Vec<String> = projects.values().map(Project::name).collect();
    Err(Code::NotFound
        .because(format!("there is no project `{name}`"))
        .hint(format!("the ledger has: {}", names.join(", "))))
}
