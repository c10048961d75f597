//! Reads a plan file, checks all that could fail later, and freezes it into the ledger.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use crate::commands::plans;
use crate::commands::tasks::Which;
use crate::effects::desk::place::DeskContext;
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::effects::{gate, registration};
use crate::engines::ModelOptions;
use crate::error::{Code, Error, Result};
use crate::events::{Event, Frozen, Members, Scope, Slug, TaskId, TaskOpened, TaskOptions, Text};
use crate::limits;
use crate::platform::git::Located;
use crate::platform::{files, paths};
use crate::policy::plan::{self, Plan, Planned, Surroundings};
use crate::policy::usage::Status;
use crate::projections::Task;
use crate::projections::history::Filter;
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::home::to_json;
use crate::runtime::project::{self, ProjectRepo};
use crate::workflows::driver;

pub struct Run {
    pub file: PathBuf,
    pub name: Option<String>,
    pub land: bool,
    pub max_parallel: Option<NonZeroU32>,
    pub retry: bool,
}

pub enum Started {
    /// This process is its runner.
    Running(TaskId),
    /// Another is, and has been given the file.
    Elsewhere(TaskId),
}

/// A plan file that has no mistakes.
pub struct Read {
    pub plan: Plan,
    pub slug: Slug,
    /// As the ledger names it.
    file: PathBuf,
    /// The latest run of it.
    pub earlier: Option<Task>,
}

pub fn read(ctx: &Context, file: &Path, name: Option<&str>) -> Result<Read> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    read_in(
        ctx,
        (&located, &DeskContext::survey(ctx, &project, None, &Scope::default())?),
        file,
        name,
    )
}

fn read_in(
    ctx: &Context,
    (located, desk_context): (&Located, &DeskContext),
    typed: &Path,
    name: Option<&str>,
) -> Result<Read> {
    let path = ctx.caller.cwd.join(typed);
    let bytes = contents(&path, limits::CONFIG_BYTES).map_err(|why| {
        Code::BadPlan.because(why.to_string()).hint("`lanelog plan run --help` shows a plan file")
    })?;
    let around = Surroundings {
        policy: &desk_context.policy,
        engines: &ctx.config.engine_names(),
        engine_of: &|model| {
            ModelOptions { model: Some(model.to_owned()), ..ModelOptions::default() }.engine()
        },
        read_brief: &|brief| {
            contents(
                &files::parent(&path).join(ctx.caller.env.expand_tilde(Path::new(brief))),
                limits::BRIEF_BYTES,
            )
        },
    };
    let plan = plan::load(&typed.to_string_lossy(), &bytes, &around)?;
    let slug = plan::slug(name.unwrap_or(&typed.file_stem().unwrap_or_default().to_string_lossy()));
    let path = paths::real(&path).unwrap_or(path);
    let file = PathBuf::from(&*path.strip_prefix(located.top()).unwrap_or(&path).to_string_lossy());
    let same_file =
        if name.is_none() { latest_from(ctx, desk_context.project, Some(&file))? } else { None };
    let slug = same_file.map_or(slug, |it| it.slug);
    let earlier = latest(ctx, desk_context.project, &slug)?;
    let is_another =
        |other: &PathBuf| name.is_none() && *other != file && located.top().join(other).exists();
    match earlier.as_ref().and_then(|it| it.plan()).map(|it| &it.frozen.file) {
        Some(other) if is_another(other) => Err(Code::NameTaken
            .because(format!("{slug} is the plan from {}", other.display()))
            .hint("give this one another name, with --name")),
        _ => Ok(Read { plan, slug, file, earlier }),
    }
}

/// A pipe or a device could keep a reader waiting for ever.
fn contents(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let read = || match path.metadata()?.is_file() {
        true => files::read_capped(File::open(path)?, limit),
        false => Err(io::Error::other("it is not a file")),
    };
    read().map_err(|why| io::Error::other(format!("cannot read {}: {why}", path.display())))
}

/// The project's plan of that name, open or closed.
fn latest(ctx: &Context, project: &ProjectRepo, slug: &Slug) -> Result<Option<Task>> {
    let Some(project_id) = project::known(ctx, &project.repo) else { return Ok(None) };
    if let Some(open) =
        ctx.state().board.task_named(&project_id, slug).filter(|it| it.plan().is_some())
    {
        return Ok(Some(open.clone()));
    }
    let named = ctx.history()?.tasks_named(slug)?.into_iter().filter(|it| it.project == project_id);
    named
        .map(|it| ctx.task(&it.task))
        .find(|it| it.as_ref().map_or(true, |it| it.plan().is_some()))
        .transpose()
}

/// By its name or its file's. With neither, the project's one open plan, or else its latest.
pub fn find(ctx: &Context, name: Option<&str>) -> Result<Task> {
    let project = ProjectRepo::of_folder(ctx, &ctx.located()?)?;
    let here = project::known(ctx, &project.repo);
    let tasks = ctx.state().board.tasks.values();
    let open: Vec<&Task> =
        tasks.filter(|it| it.plan().is_some() && Some(&it.project) == here.as_ref()).collect();
    let names = open.iter().map(|it| it.slug.as_str()).collect::<Vec<_>>().join(", ");
    let hint = if open.is_empty() {
        "lanelog plan run FILE".to_owned()
    } else {
        format!("name one: {names}")
    };
    match (name, open.as_slice()) {
        (Some(name), _) => {
            let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
            let found = latest(ctx, &project, &plan::slug(name))?
                .map_or_else(|| latest(ctx, &project, &plan::slug(&stem)), |it| Ok(Some(it)))?;
            found.ok_or_else(|| {
                Code::NotFound
                    .because(format!(
                        "no plan `{name}` has been run here, and there is no such file"
                    ))
                    .hint(hint)
            })
        }
        (None, [only]) => Ok((*only).clone()),
        (None, []) => latest_from(ctx, &project, None)?
            .ok_or_else(|| Code::NotFound.because("no plan has been run here").hint(hint)),
        (None, _) => Err(Code::Ambiguous.because("this project has several open plans").hint(hint)),
    }
}

pub fn start(ctx: &mut Context, run: &Run) -> Result<Started> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    recovery::all(ctx)?;
    let desk_context = DeskContext::survey(ctx, &project, None, &Scope::default())?;
    let Read { plan, slug, file, earlier } =
        read_in(ctx, (&located, &desk_context), &run.file, run.name.as_deref())?;
    let members =
        earlier.as_ref().and_then(|it| it.plan()).map(|it| it.members.clone()).unwrap_or_default();
    let new: Vec<&Planned> =
        plan.tasks.iter().filter(|it| !members.contains_key(&it.key)).collect();
    check_names(ctx, &desk_context, &slug, &new)?;
    check_ready(ctx, &desk_context, &new)?;
    driver::warn_of_what_is_left_out(ctx, &located, &desk_context.target)?;
    let running = earlier.as_ref().filter(|it| it.driver.is_some());
    for dropped in
        running.iter().flat_map(|it| ctx.state().members(it)).filter(|it| it.driver.is_some())
    {
        if plan.tasks.iter().all(|it| it.key != dropped.slug) {
            ctx.warn(format!(
                "{0} has left the file, but carries on; to end it: lanelog stop {0}",
                dropped.slug
            ));
        }
    }
    let max_parallel = run.max_parallel.or_else(|| running?.plan()?.frozen.max_parallel);

    let (project_id, digest) =
        (registration::register(ctx, &project)?, ctx.home().store(&to_json(&plan))?);
    let goal = Text::headline(&format!("Run {}", file.display()));
    let frozen = Frozen { file, digest, tasks: plan.tasks.len(), max_parallel, retry: run.retry };
    let (id, which, carried) =
        match earlier.filter(|it| ctx.state().board.tasks.contains_key(&it.id)) {
            Some(open) => (open.id.clone(), Which::Open(open.id), Members::new()),
            None => {
                let (task, target) = (TaskId::random(), desk_context.target.clone());
                (
                    task.clone(),
                    Which::New(TaskOpened {
                        task,
                        project: project_id,
                        slug,
                        goal,
                        brief: None,
                        target,
                    }),
                    members,
                )
            }
        };
    let order = TaskOptions { land: run.land, ..TaskOptions::default() };
    ctx.record(|state, me| plans::freeze(state, which, (frozen, carried), order, me))?;
    let is_mine = ctx.task(&id)?.driver.is_some_and(|it| it.process == ctx.me);
    Ok(if is_mine { Started::Running(id) } else { Started::Elsewhere(id) })
}

fn check_names(
    ctx: &Context,
    desk_context: &DeskContext,
    own: &Slug,
    new: &[&Planned],
) -> Result<()> {
    let here = project::known(ctx, &desk_context.project.repo);
    let is_open =
        |key| here.iter().any(|project_id| ctx.state().board.task_named(project_id, key).is_some());
    let taken: Vec<String> = new
        .iter()
        .filter_map(|it| match &it.key {
            key if key == own => Some(format!("{key} is the name of the plan itself")),
            key if is_open(key) => Some(format!("{key} is the name of another open task")),
            key => desk_context.check_free(ctx, key).err().map(|error| error.to_string()),
        })
        .collect();
    let refusal = Code::NameTaken.because(taken.join("\n"));
    if taken.is_empty() {
        Ok(())
    } else {
        Err(refusal.hint("nothing was started; rename the key in the plan, or land or clean up what has the name"))
    }
}

/// An engine that is merely spent or signed out pauses the plan instead.
fn check_ready(ctx: &Context, desk_context: &DeskContext, new: &[&Planned]) -> Result<()> {
    let (project, target) = (desk_context.project, &desk_context.target);
    project.require_identity()?;
    gate::check_ready(ctx, project, None)?;
    let kinds: BTreeMap<_, _> =
        new.iter().rev().map(|it| (to_json(&(&it.scope, &it.order.engine)), it)).collect();
    for task in kinds.into_values() {
        let of_task = |error: Error| error.context(task.key.as_str());
        let scope =
            driver::check_boundary(ctx, project, target, &task.scope, false).map_err(of_task)?;
        let ask = driver::ask(ctx, project, &task.order, (target, &scope));
        let (route, _) = dispatch::route(ctx, &ask, &ask.candidates(&ctx.config), Look::Cached)?;
        if route.chosen.is_none() && route.blockers.iter().all(|it| it.status == Status::Absent) {
            return Err(of_task(route.refusal()));
        }
    }
    Ok(())
}

/// The project's latest plan that was run from that file, or from any.
fn latest_from(ctx: &Context, project: &ProjectRepo, file: Option<&Path>) -> Result<Option<Task>> {
    let Some(project_id) = project::known(ctx, &project.repo) else { return Ok(None) };
    let all = ctx
        .history()?
        .all(&Filter { project: Some(project_id), ..Filter::of_types(&["plan.frozen"]) })?;
    let found = all.iter().rev().find_map(|it| match it.event.known()? {
        Event::PlanFrozen { task, frozen, .. } if file.is_none_or(|it| it == frozen.file) => {
            Some(task)
        }
        _ => None,
    });
    found.map(|task| ctx.task(task)).transpose()
}
