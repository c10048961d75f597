//! Runs a single job in a worktree that exists, and collects its result.

use crate::commands::jobs;
use crate::effects::job::{Batons, Sequence, Status, Submission, submit};
use crate::effects::trust::openings;
use crate::effects::usage::dispatch;
use crate::effects::{desk, registration};
use crate::engines::ModelOptions;
use crate::error::{Code, Result};
use crate::events::{Access, JobId, Slug, TaskId, TaskOpened, Text};
use crate::platform::git::{Checkout, Located};
use crate::policy::brief::Brief;
use crate::policy::target;
use crate::policy::usage::RouteRequest;
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, resolve};

pub struct Run {
    pub brief: Brief,
    pub name: Option<String>,
    /// The task whose worktree to use, in place of the current one.
    pub on: Option<String>,
    pub ask: RouteRequest,
    pub access: Access,
    pub commit: bool,
    pub model_options: ModelOptions,
    pub batons: Batons,
}

/// Checks all that can be checked, and queues the job.
pub fn run(ctx: &mut Context, run: &Run) -> Result<JobId> {
    queue(ctx, run, None)
}

/// Like [`run`], for a job that drafts a plan. It gets a task of this name, under which it can ask questions.
pub fn draft(ctx: &mut Context, run: &Run, name: &Slug) -> Result<JobId> {
    queue(ctx, run, Some(name))
}

fn queue(ctx: &mut Context, run: &Run, draft: Option<&Slug>) -> Result<JobId> {
    recovery::all(ctx)?;
    let (project, worktree) = locate(ctx, run)?;
    if worktree.head()?.is_none() {
        return Err(target::no_commits());
    }
    if run.access == Access::Write {
        jobs::may_write(ctx.state(), &worktree.path, &ctx.me)?;
    }
    openings::check_ready(ctx, &project)?;
    let subject = Text::headline(run.brief.as_str());
    let mut commit = None;
    if run.commit {
        project.require_identity()?;
        project.repo.require_signing()?;
        commit = Some((worktree.require_branch()?, subject.clone()));
    }
    let task = ctx.state().task_at(&worktree.path).filter(|_| draft.is_none()).cloned();
    let preferred = task
        .as_ref()
        .map(|task| dispatch::preferred(ctx, &project, &task.target, &task.scope))
        .unwrap_or_default();
    let mut ask = RouteRequest { preferred, ..run.ask.clone() };
    ask.budgets.extend(task.iter().flat_map(|task| ctx.state().budgets_over(task)));
    let dispatch = dispatch::dispatch(ctx, &project, ask)?;
    let project_id = registration::register(ctx, &project)?;
    let name = run.name.as_deref().map_or(subject, Text::headline);
    let mut opened = None;
    if let Some(slug) = draft {
        opened = Some(TaskOpened {
            task: TaskId::random(),
            project: project_id.clone(),
            slug: slug.clone(),
            goal: name.clone(),
            brief: None,
            target: project.target(ctx)?,
        });
    }
    let submission = Submission {
        other_work: &[],
        reviews: None,
        project: &project_id,
        task: task.as_ref(),
        worktree: &worktree,
        name,
        brief: run.brief.as_str(),
        dispatch: &dispatch,
        access: run.access,
        model_options: &run.model_options,
        commit,
        sequence: opened.as_ref().map_or(Sequence::Alone, Sequence::Draft),
        batons: run.batons.clone(),
    };
    submit(ctx, &submission)
}

/// Returns the project and the worktree that the job is to run in.
fn locate(ctx: &Context, run: &Run) -> Result<(ProjectRepo, Checkout)> {
    if let Some(name) = &run.on {
        let task = resolve::own_open_task(ctx, name)?;
        return Ok((ProjectRepo::of_project(ctx, &task.project)?, desk::worktree_of(&task)?));
    }
    let located = ctx.located()?;
    let worktree = match &located.checkout {
        Some(checkout) if run.access == Access::Read => checkout,
        _ => require_linked(&located)?,
    };
    Ok((ProjectRepo::of_folder(ctx, &located)?, worktree.clone()))
}

pub(super) fn require_linked(located: &Located) -> Result<&Checkout> {
    located.linked().ok_or_else(|| {
        Code::NotLinked
            .because(format!("{} is not a linked worktree, and no job writes in your main checkout", located.top().display()))
            .hint("`lanelog go` makes one for you; or run `git worktree add ../NAME` and pass `--cd ../NAME`")
    })
}

/// Notes that someone has seen the job's result, if it has one.
pub fn collect(ctx: &mut Context, name: &str) -> Result<Status> {
    let id = resolve::job(ctx, name)?.id().clone();
    if ctx.store.check_writable().is_ok() {
        recovery::job(ctx, &id, recovery::Orphans::Leave)?;
        let job = ctx.job(&id)?;
        if job.ending.is_some() && !job.collected {
            ctx.record(|state, _| jobs::collect(state, &job))?;
        }
    }
    Ok(Status::of(ctx, ctx.job(&id)?))
}
