//! A desk for a person, or for a command of theirs: `spawn`, `restart`, `exec` and `open`.

use std::process::Command;

use super::stop;
use super::wip::{self, Retry};
use crate::commands::desks::{self, Sitter};
use crate::effects::desk::place::{self, DeskContext};
use crate::effects::desk::spec::{Base, DeskSpec, Purpose};
use crate::effects::desk::{open, worktree_of};
use crate::effects::job::{self, Submission};
use crate::effects::lanes::scope;
use crate::effects::load::host;
use crate::effects::registration;
use crate::effects::usage::dispatch::Dispatch;
use crate::engines::ModelOptions;
use crate::error::{Code, Result, Tolerate};
use crate::events::{Access, JobId, Scope, Slug, TaskId, TaskOpened, Text};
use crate::limits;
use crate::platform::child;
use crate::policy::brief::Brief;
use crate::policy::lanes::Policy;
use crate::projections::Task;
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::runtime::resolve::TaskOrJob;

pub struct Spawn {
    pub name: Option<Slug>,
    pub task: Option<Brief>,
    pub scope: Scope,
    pub base: Option<String>,
    /// A line for `sh -c`.
    pub command: Option<String>,
    /// Goes past `defaults.max_agents`, a retired lane, and a seat of another role.
    pub force: bool,
}

impl Spawn {
    /// This same command, for when there is a writer slot.
    fn retry(&self, ctx: &Context) -> Retry {
        let flags = |name: &'static str, values: Vec<String>| {
            values.into_iter().flat_map(move |value| match value.starts_with('-') {
                true => vec![format!("--{name}={value}")],
                false => vec![format!("--{name}"), value],
            })
        };
        let all = [
            flags("name", self.name.iter().map(Slug::to_string).collect()),
            flags("task", self.task.iter().map(|task| task.as_str().to_owned()).collect()),
            flags("lane", self.scope.lanes.iter().map(ToString::to_string).collect()),
            flags("allow", self.scope.allow.clone()),
            flags("seat", self.scope.seat.iter().map(ToString::to_string).collect()),
            flags("base", self.base.iter().cloned().collect()),
            flags("command", self.command.iter().cloned().collect()),
        ];
        let args = ["spawn".to_owned()]
            .into_iter()
            .chain(all.into_iter().flatten())
            .chain(self.force.then(|| "--force".to_owned()));
        Retry { folder: ctx.caller.cwd.clone(), args: args.collect() }
    }
}

pub fn spawn(ctx: &mut Context, spawn: &Spawn) -> Result<TaskId> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    recovery::all(ctx)?;
    let desk_context = DeskContext::survey(ctx, &project, None, &spawn.scope)?;
    require_lane(&desk_context.policy, &spawn.scope)?;
    let scope = scope::fit(
        ctx,
        &project,
        &desk_context.policy,
        &spawn.scope,
        scope::Rules { always_seated: true, force: spawn.force },
    )?;
    let base = Base::find(&located, &desk_context, spawn.base.as_deref())?;
    let text = spawn.task.as_ref().map(Brief::as_str).unwrap_or_default();
    let stem = spawn
        .name
        .clone()
        .unwrap_or_else(|| Slug::from_sentence(if text.is_empty() { "worker" } else { text }));
    let (id, project_id) = (TaskId::random(), registration::register(ctx, &project)?);
    let store = |text: Option<&str>| text.map(|text| ctx.home().store(text)).transpose();
    let (brief, command) =
        (store(spawn.task.as_ref().map(Brief::as_str))?, store(spawn.command.as_deref())?);
    let goal = Text::headline(if text.is_empty() { stem.as_str() } else { text });
    let text = if text.len() > limits::TASK_VARIABLE_BYTES { goal.as_str() } else { text };
    for slug in stem.variants() {
        let opened = TaskOpened {
            task: id.clone(),
            project: project_id.clone(),
            slug: slug.clone(),
            goal: goal.clone(),
            brief,
            target: desk_context.target.clone(),
        };
        let task = desks::Spawn {
            opened,
            scope: scope.clone(),
            command,
            gate: None,
            feedback: Vec::new(),
            sitter: Sitter::Person {
                capacity: host::surveyed_capacity(ctx),
                request: spawn.retry(ctx).id(),
            },
        };
        let spec = DeskSpec {
            task: &id,
            slug: &slug,
            text,
            base: &base,
            purpose: Purpose::Person,
            capped: !spawn.force,
        };
        let is_open = ctx.state().board.task_named(&project_id, &slug).is_some();
        // The handler has the better words for a name that a task has.
        let reserved =
            if is_open { Ok(()) } else { desk_context.check_free(ctx, &slug) }.and_then(|()| {
                open::reserve(ctx, &desk_context, &spec, |state, request, me| {
                    desks::spawn(state, task.clone(), request, me)
                })
            });
        let reserved = reserved.or_else(|error| match error.code {
            Code::NoWriterSlot => {
                Err(wip::leave_request(ctx, &project_id, &spawn.retry(ctx), error)?)
            }
            _ => Err(error),
        });
        if if spawn.name.is_some() {
            reserved.map(Some)
        } else {
            reserved.tolerate(Code::NameTaken)
        }?
        .is_some()
        {
            open::build(ctx, &desk_context, &spec)?;
            break;
        }
    }
    command.map(|_| start_command(ctx, &id)).transpose().map(|_| id)
}

/// A task and a desk, named after the contest and `label`.
pub fn open_for_contestant(
    ctx: &mut Context,
    desk_context: &DeskContext,
    contest: &Task,
    label: &Slug,
    base: &Base,
) -> Result<Task> {
    let is_free = |slug: &Slug| {
        ctx.state().board.task_named(&contest.project, slug).is_none()
            && desk_context.check_free(ctx, slug).is_ok()
    };
    let slug = contest.slug.with(label).variants().take(100).find(is_free);
    let slug = slug.ok_or_else(|| {
        Code::NameTaken.because("every name for its desk is taken").hint("choose another --name")
    })?;
    let Task { project, goal, brief, target, scope, own_gate, .. } = contest.clone();
    let opened =
        TaskOpened { task: TaskId::random(), project, slug: slug.clone(), goal, brief, target };
    let (id, sitter) = (opened.task.clone(), Sitter::Contestant(contest.id.clone()));
    let task =
        desks::Spawn { opened, scope, command: None, gate: own_gate, feedback: Vec::new(), sitter };
    let spec = DeskSpec {
        task: &id,
        slug: &slug,
        text: contest.goal.as_str(),
        base,
        purpose: Purpose::Worker,
        capped: true,
    };
    open::reserve(ctx, desk_context, &spec, |state, request, me| {
        desks::spawn(state, task.clone(), request, me)
    })?;
    open::build(ctx, desk_context, &spec).and_then(|()| ctx.task(&id))
}

fn require_lane(policy: &Policy, scope: &Scope) -> Result<()> {
    const LISTED: usize = 30;
    if policy.lanes.is_empty() || !scope.lanes.is_empty() {
        return Ok(());
    }
    let names: Vec<&str> =
        policy.lanes.iter().take(LISTED).map(|lane| lane.name.as_str()).collect();
    Err(Code::Usage
        .because("this project has lanes, so a desk needs one")
        .hint(format!("add --lane, with one of {}", names.join(", "))))
}

fn start_command(ctx: &mut Context, id: &TaskId) -> Result<JobId> {
    let task = ctx.task(id)?;
    let none = || {
        let (slug, error) =
            (&task.slug, Code::Usage.because(format!("{} has no command to run", task.slug)));
        error.hint(format!("give it one: lanelog restart {slug} --command \"...\"\nor send a worker: lanelog go --name {slug}"))
    };
    let line = ctx.home().load(task.work().command.ok_or_else(none)?)?;
    let submission = Submission {
        reviews: None,
        project: &task.project,
        task: Some(&task),
        worktree: &worktree_of(&task)?,
        name: Text::headline(&line),
        brief: &task.brief.map_or(Ok(String::new()), |brief| ctx.home().load(brief))?,
        dispatch: &Dispatch::shell(line),
        access: Access::Write,
        tuning: &ModelOptions::default(),
        commit: None,
        continues: None,
        batons: Default::default(),
    };
    job::submit(ctx, &submission)
}

/// Stops all that runs for the task, and runs its command again; or `command`, which replaces it.
pub fn restart(ctx: &mut Context, id: &TaskId, command: Option<&str>) -> Result<JobId> {
    recovery::all(ctx)?;
    if command.is_some() || ctx.task(id)?.work().command.is_some() {
        worktree_of(&ctx.task(id)?)?;
        stop::stop(ctx, &TaskOrJob::Task(id.clone()))?;
    }
    if let Some(command) = command.map(|line| ctx.home().store(line)).transpose()? {
        ctx.record(|state, me| desks::set_command(state, id, command, me))?;
    }
    start_command(ctx, id)
}

/// The project's editor, on the task's desk.
pub fn editor(ctx: &Context, task: &Task) -> Result<Command> {
    let (project, worktree) = (ProjectRepo::of_project(ctx, &task.project)?, worktree_of(task)?);
    let (program, mut args) = place::settings(ctx, &project)?.editor;
    if ctx.caller.env.which(&program, &project.root).is_none() {
        return Err(Code::NoProgram
            .because(format!("the editor `{program}` is not installed"))
            .hint(format!(
                "set `editor.command` in the project's config.yaml; the desk is {}",
                worktree.path.display()
            )));
    }
    args.push(worktree.path.to_string_lossy().into_owned());
    // Not from the desk, whose files could stand in for a relative program.
    Ok(child::command_in(&project.root, &program, &args))
}
