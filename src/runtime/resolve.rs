//! The one resolver: from a slug, `project/slug`, a desk id, a job id or a fragment of one.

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

/// Live things are tried first, and history is opened only if none fits.
pub fn thing(ctx: &Context, name: &str) -> Result<TaskOrJob> {
    let board = &ctx.state().board;
    let (within, slug) =
        name.rsplit_once('/').map_or((None, name), |(project, slug)| (Some(project), slug));
    let (slug, desk) = (slug.parse::<Slug>().ok(), DeskId::try_from(name.to_owned()).ok());

    let open = board.tasks.values().filter(|task| Some(&task.slug) == slug.as_ref());
    let open: Vec<Named> =
        open.map(|task| Named { task: task.id.clone(), project: task.project.clone() }).collect();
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
    if let Some(task) =
        pick(ctx, name, within, slug.map_or(Ok(Vec::new()), |slug| history.tasks_named(&slug))?)?
    {
        return Ok(TaskOrJob::Task(task));
    }
    if let Some(task) = desk.map_or(Ok(None), |desk| history.task_of_desk(desk))? {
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

/// Among tasks of one name, the first of the project that is meant.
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
        .map(|project| format!("{}/{slug}", project.root.display()))
        .collect();
    names.sort();
    names.dedup();
    Err(ambiguous(name, names))
}

fn ambiguous(name: &str, candidates: Vec<String>) -> Error {
    Code::Ambiguous
        .because(format!("`{name}` could mean more than one thing"))
        .hint(format!("name one: {}", candidates.join(", ")))
}

/// A job stands for its task.
pub fn task(ctx: &Context, name: &str) -> Result<Task> {
    match thing(ctx, name)? {
        TaskOrJob::Task(id) => ctx.task(&id),
        TaskOrJob::Job(id) => match ctx.job(&id)?.queued.task {
            Some(task) => ctx.task(&task),
            None => Err(Code::Usage
                .because(format!("job {id} belongs to no task"))
                .hint(format!("lanelog status {id}"))),
        },
    }
}

/// Like [`task`], for a command that acts on it.
pub fn open_task(ctx: &Context, name: &str) -> Result<Task> {
    still_open(ctx, task(ctx, name)?)
}

pub fn still_open(ctx: &Context, task: Task) -> Result<Task> {
    if ctx.state().board.tasks.contains_key(&task.id) {
        return Ok(task);
    }
    let error = Code::NotFound
        .because(format!("the task {} is {}, and no longer open", task.slug, task.baton.state));
    Err(error.hint(format!("lanelog status {}", task.slug)))
}

/// Like [`open_task`], for a command that removes it. Inside one project, a bare slug never
/// reaches into another.
pub fn own_task(ctx: &Context, name: &str) -> Result<Task> {
    let task = open_task(ctx, name)?;
    if task.slug.as_str() == name
        && project::current(ctx).unwrap_or_default().is_some_and(|here| here != task.project)
    {
        let project = ctx.project(&task.project)?.name();
        let error = Code::NotFound.because(format!("this project has no open task {name}"));
        return Err(
            error.hint(format!("if you mean the one of {project}, name it as {project}/{name}"))
        );
    }
    Ok(task)
}

/// A task stands for its latest job, apart from the review of it.
pub fn job(ctx: &Context, name: &str) -> Result<Job> {
    match thing(ctx, name)? {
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

/// By the end of its path, or by a folder in it.
pub fn project(ctx: &Context, name: &str) -> Result<ProjectId> {
    let projects = &ctx.state().board.projects;
    let at_folder =
        || project::known(ctx, &Located::from_dir(&ctx.caller.cwd.join(name)).ok()?.repo);
    match projects
        .iter()
        .filter(|(_, it)| !name.is_empty() && it.root.ends_with(name))
        .collect::<Vec<_>>()[..]
    {
        [(id, _)] => Ok(id.clone()),
        [] => at_folder().ok_or_else(|| {
            let names: Vec<String> = projects.values().map(Project::name).collect();
            Code::NotFound
                .because(format!("there is no project `{name}`"))
                .hint(format!("the ledger has: {}", names.join(", ")))
        }),
        ref several => Err(ambiguous(
            name,
            several.iter().map(|(_, it)| it.root.display().to_string()).collect(),
        )),
    }
}
