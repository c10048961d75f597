//! The steps that get work done: opening the desk, and running the worker's jobs.

use super::{dependencies, prompt};
use crate::commands::tasks::next::JobReason;
use crate::effects::job::{self, Receipt, Sequence, Submission};
use crate::effects::usage::dispatch;
use crate::effects::{desk, gate, logged};
use crate::engines::ModelOptions;
use crate::error::{Code, Error, Result};
use crate::events::{Access, JobId, Kind, Money, Outcome, Scope, TaskId, TaskOptions, Text};
use crate::platform::git::Branch;
use crate::platform::signals;
use crate::policy::brief::PromptContext;
use crate::policy::plan::{dependency, follow_up};
use crate::policy::usage::RouteRequest;
use crate::projections::{Finish, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::jobs::follow;

/// Returns where the task's desk would start now.
pub(super) fn base_of(project: &ProjectRepo, task: &Task) -> Result<desk::Base> {
    if let Some(base) = named_base(task) {
        return Ok(base);
    }
    let follows = task.options.as_ref().is_some_and(|options| options.follow);
    let on_forge = if follows { project.repo.fetched_base(&task.target)? } else { None };
    let Some(commit) = on_forge.or(project.tip_of_target(&task.target)?) else {
        return Err(Code::NotFound.because(format!("the target {} is gone", task.target)));
    };
    Ok(desk::Base { commit, from_target: true })
}

/// Returns the `--base` of a task that has had to wait for its desk.
pub(super) fn named_base(task: &Task) -> Option<desk::Base> {
    let commit = task.work().turn.as_ref()?.base.clone()?;
    Some(desk::Base { commit, from_target: false })
}

/// A stacked task starts from its stack, and any other from `base`.
pub(super) fn open_desk_at(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    base: &desk::Base,
) -> Result<()> {
    let stack = task.work().stack.as_ref();
    let stacked = stack.map(|stack| desk::Base { commit: stack.base.clone(), from_target: false });
    desk::open(ctx, project, task, stacked.as_ref().unwrap_or(base))?;
    gate::check_at_desk(ctx, project, &ctx.task(&task.id)?)
}

/// Queues a job. If no engine will have room again after a limit, that limit is how the task finishes.
pub(super) fn run_job(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    reason: JobReason,
) -> Result<Option<Finish>> {
    if signals::interrupted() {
        return Err(logged::interrupted());
    }
    match submit(ctx, project, task) {
        Ok(_) => Ok(None),
        Err(error) if error.code == Code::NoRoom && reason == JobReason::AfterLimit => {
            Ok(task.driver.as_ref().and_then(|driver| driver.result.clone()))
        }
        Err(error) => finish_if_over_budget(error),
    }
}

pub(super) fn finish_if_over_budget(error: Error) -> Result<Option<Finish>> {
    if error.code != Code::Budget {
        return Err(error);
    }
    Ok(Some(Finish::because(Outcome::Budget, &error.to_string())))
}

fn submit(ctx: &mut Context, project: &ProjectRepo, task: &Task) -> Result<JobId> {
    let options = task.options.clone().unwrap_or_default();
    let mut request = route_request(ctx, project, &options, (&task.target, &task.scope));
    request.budgets = ctx.state().budgets_over(task);
    // Work that went to a paid engine for want of room goes back to a subscription once that has some.
    let writer = task.work().writer.as_ref().map(|(job, _)| ctx.job(job)).transpose()?;
    let last_attempt = writer.as_ref().and_then(|job| job.attempts.last());
    if let Some(conversation) = &task.work().dialogue.conversation
        && last_attempt.is_none_or(|attempt| attempt.basis.money != Money::Paid)
    {
        request.preferred.insert(0, conversation.engine.clone());
    }
    let mut dispatch = dispatch::dispatch_task(ctx, project, task, request)?;
    let (dependencies, other_work) = dependencies::gather(ctx, task, &mut dispatch)?;
    let context = PromptContext {
        summary: dependencies::report_of(ctx, task, &mut dispatch)?,
        dependencies: dependency::tell(&dependencies),
        follow_ups: ctx.state().plan_of(task).map(|_| follow_up::invitation()),
        ..prompt::prompt_context(ctx, project, task)?
    };
    let name = job_name(ctx, task, &context)?;
    let model_options = ModelOptions {
        model: options.model.as_ref().map(Text::to_string),
        effort: options.effort.as_ref().map(Text::to_string),
        timeout_s: options.timeout_s,
        ..ModelOptions::default()
    };
    let submission = Submission {
        project: &task.project,
        task: Some(task),
        worktree: &desk::worktree_of(task)?,
        name: name.clone(),
        brief: &context.tell(),
        dispatch: &dispatch,
        access: Access::Write,
        model_options: &model_options,
        commit: task.branch().map(|branch| (branch.clone(), name)),
        sequence: Sequence::FollowUp(&context.follow_up()),
        batons: Default::default(),
        reviews: None,
        other_work: &other_work,
    };
    job::submit(ctx, &submission)
}

/// The job's name is also the subject of its commit, unless its worker proposes a message.
fn job_name(ctx: &Context, task: &Task, context: &PromptContext) -> Result<Text> {
    if !context.conflicts.is_empty() {
        return Ok(Text::headline(&format!("Resolve conflicts with {}", task.target)));
    }
    let purpose = match task.work().fixing.as_ref().map(|failure| failure.outcome) {
        Some(Outcome::ReviewBlocked) => "Answer the review",
        Some(Outcome::OutOfLane | Outcome::QualityFailed) => "Pass validation",
        Some(Outcome::HookRefused) => "Pass the commit hooks",
        Some(_) => "Fix the gate",
        None => {
            // An answer, such as "Yes", would make a poor subject.
            let said = task.work().dialogue.undelivered().filter(|it| it.answers.is_none()).last();
            let said = said
                .filter(|_| !task.work().job_due)
                .map(|it| ctx.home().load(it.text))
                .transpose()?;
            let asked_for = said.as_ref().or(context.feedback.last());
            return Ok(asked_for.map_or(task.goal.clone(), |text| Text::headline(text)));
        }
    };
    Ok(Text::headline(&format!("{purpose}: {}", task.goal)))
}

/// Shows the job until it ends, and says what its commit has left out.
pub(super) fn wait_for_job(ctx: &mut Context, task: &TaskId, job: &JobId) -> Result<()> {
    follow::to_its_end(ctx, job)?;
    if let Ok(Some(receipt)) = Receipt::of(ctx, &ctx.job(job)?)
        && !receipt.left_out.is_empty()
    {
        ctx.warn(format!(
            "left out of the commit: {}\n\
             if one belongs to the work: lanelog land run {} --permit PATH --reason \"...\"",
            receipt.left_out.join(", "),
            ctx.task(task)?.slug
        ));
    }
    Ok(())
}

/// Returns what to ask of routing for a job of a task with these options. The caller adds its budgets.
pub fn route_request(
    ctx: &Context,
    project: &ProjectRepo,
    options: &TaskOptions,
    (target, scope): (&Branch, &Scope),
) -> RouteRequest {
    let mut request =
        RouteRequest::new(Kind::Code, options.engine.clone()).within(&project.settings);
    request.any_account = options.any_account;
    if request.forced.is_none() {
        request.preferred = dispatch::preferred(ctx, project, target, scope);
    }
    request.urgent = options.urgent;
    request.failover &= options.failover;
    request.wait_for_reset = options.wait_for_reset;
    request
}
