//! A desk for a person, or for a command of theirs: `spawn`, `restart`, `exec` and `open`.

use std::process::Command;

use super::stop;
use super::wip::{self, Retry};
use crate::commands::desks::{self, DeskUser};
use crate::effects::desk::place::{self, DeskContext};
use crate::effects::desk::spec::{Base, DeskSpec, Purpose};
use crate::effects::desk::{open, worktree_of};
use crate::effects::job::{self, Submission};
use crate::effects::lanes::scope;
use crate::effects::load::host;
use crate::effects::registration;
use crate::effects::usage::dispatch::Dispatch;
use crate::engines::ModelOptions;
use crate::error::{Code, Result};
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
    /// Whether to go past `defaults.max_agents`, a retired lane, and a seat of another role.
    pub force: bool,
}

impl Spawn {
    /// Returns this same command, to be run again when there is a writer slot.
    fn retry(&self, ctx: &Context) -> Retry {
        let flags: [(&str, Vec<String>); 7] = [
            ("name", self.name.iter().map(Slug::to_string).collect()),
            ("task", self.task.iter().map(|task| task.as_str().to_owned()).collect()),
            ("lane", self.scope.lanes.iter().map(ToString::to_string).collect()),
            ("allow", self.scope.allow.clone()),
            ("seat", self.scope.seat.iter().map(ToString::to_string).collect()),
            ("base", self.base.iter().cloned().collect()),
            ("command", self.command.iter().cloned().collect()),
        ];
        let mut args = vec!["spawn".to_owned()];
        for (flag, values) in flags {
            for value in values {
                if value.starts_with('-') {
                    args.push(format!("--{flag}={value}"));
                } else {
                    args.extend([format!("--{flag}"), value]);
                }
            }
        }
        if self.force {
            args.push("--force".to_owned());
        }
        Retry { folder: ctx.caller.cwd.clone(), args }
    }
}

/// Opens a task with a desk, and starts its command if it has one. If no writer slot is free, this
/// fails and leaves a request in line.
pub fn spawn(ctx: &mut Context, spawn: &Spawn) -> Result<TaskId> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    recovery::all(ctx)?;
    let desk_context = DeskContext::survey(ctx, &project, None, &spawn.scope)?;
    require_lane(&desk_context.policy, &spawn.scope)?;
    let rules = scope::Rules { always_seated: true, force: spawn.force };
    let scope = scope::fit(ctx, &project, &desk_context.policy, &spawn.scope, rules)?;
    let base = Base::find(&located, &desk_context, spawn.base.as_deref())?;

    let text = spawn.task.as_ref().map(Brief::as_str).unwrap_or_default();
    let stem = match &spawn.name {
        Some(name) => name.clone(),
        None => Slug::from_sentence(if text.is_empty() { "worker" } else { text }),
    };
    let goal = Text::headline(if text.is_empty() { stem.as_str() } else { text });
    let id = TaskId::random();
    let project_id = registration::register(ctx, &project)?;
    let brief = spawn.task.as_ref().map(|task| ctx.home().store(task.as_str())).transpose()?;
    let command = spawn.command.as_ref().map(|line| ctx.home().store(line)).transpose()?;
    let retry = spawn.retry(ctx);

    // A name that the user gave is tried once. A made-up name is varied until one is free.
    for slug in stem.variants() {
        let task = desks::Spawn {
            budgets: Vec::new(),
            opened: TaskOpened {
                task: id.clone(),
                project: project_id.clone(),
                slug: slug.clone(),
                goal: goal.clone(),
                brief,
                target: desk_context.target.clone(),
            },
            scope: scope.clone(),
            command,
            gate: None,
            feedback: Vec::new(),
            user: DeskUser::Person { capacity: host::surveyed_capacity(ctx), request: retry.id() },
        };
        let spec = DeskSpec {
            task: &id,
            slug: &slug,
            text: if text.len() > limits::TASK_VARIABLE_BYTES { goal.as_str() } else { text },
            base: &base,
            purpose: Purpose::Person,
            capped: !spawn.force,
        };
        match reserve(ctx, &desk_context, &spec, &task) {
            Ok(()) => {
                open::build(ctx, &desk_context, &spec)?;
                break;
            }
            Err(error) if error.code == Code::NameTaken && spawn.name.is_none() => {}
            Err(error) if error.code == Code::NoWriterSlot => {
                return Err(wip::leave_request(ctx, &project_id, &retry, error)?);
            }
            Err(error) => return Err(error),
        }
    }
    if command.is_some() {
        start_command(ctx, &id)?;
    }
    Ok(id)
}

/// Opens `task` and reserves its desk.
fn reserve(
    ctx: &mut Context,
    desk_context: &DeskContext,
    spec: &DeskSpec,
    task: &desks::Spawn,
) -> Result<()> {
    // If an open task has the name, the handler's refusal explains more than this check's would.
    if ctx.state().board.task_named(&task.opened.project, spec.slug).is_none() {
        desk_context.check_free(ctx, spec.slug)?;
    }
    open::reserve(ctx, desk_context, spec, |state, request, me| {
        desks::spawn(state, task.clone(), request, me)
    })
}

/// Opens a task and a desk for one contestant, named after the contest and `label`.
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
    let id = opened.task.clone();
    let user = DeskUser::Contestant(contest.id.clone());
    let task = desks::Spawn {
        opened,
        scope,
        command: None,
        gate: own_gate,
        budgets: Vec::new(),
        feedback: Vec::new(),
        user,
    };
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
    open::build(ctx, desk_context, &spec)?;
    ctx.task(&id)
}

fn require_lane(policy: &Policy, scope: &Scope) -> Result<()> {
    const LISTED: usize = 30;
    if policy.lanes.is_empty() || scope.claims_anything() {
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
    let Some(command) = task.work().command else {
        let slug = &task.slug;
        return Err(Code::Usage.because(format!("{slug} has no command to run")).hint(format!(
            "give it one: lanelog restart {slug} --command \"...\"\nor send a worker: lanelog go --name {slug}"
        )));
    };
    let line = ctx.home().load(command)?;
    let brief = task.brief.map(|brief| ctx.home().load(brief)).transpose()?.unwrap_or_default();
    let submission = Submission {
        other_work: &[],
        reviews: None,
        project: &task.project,
        task: Some(&task),
        worktree: &worktree_of(&task)?,
        name: Text::headline(&line),
        brief: &brief,
        dispatch: &Dispatch::shell(line),
        access: Access::Write,
        model_options: &ModelOptions::default(),
        commit: None,
        sequence: job::Sequence::Alone,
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
    if let Some(line) = command {
        let command = ctx.home().store(line)?;
        ctx.record(|state, me| desks::set_command(state, id, command, me))?;
    }
    start_command(ctx, id)
}

/// Returns the command that opens the task's desk in the project's editor.
pub fn editor(ctx: &Context, task: &Task) -> Result<Command> {
    let project = ProjectRepo::of_project(ctx, &task.project)?;
    let worktree = worktree_of(task)?;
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
    // The editor starts in the main checkout, since a desk's file could pose as a relative program.
    Ok(child::command_in(&project.root, &program, &args))
}
