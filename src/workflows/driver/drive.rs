//! A task's driver: work, have it `judge`d, and send it back until it passes.

use super::control::give_up;
use super::story::story;
use super::{boundary, detach};
use crate::commands::{checks, jobs, plans, tasks};
use crate::effects::job::{self, Receipt, Submission};
use crate::effects::land::conflict;
use crate::effects::usage::dispatch;
use crate::effects::{conflicts, desk, forge, gate, logged};
use crate::engines::ModelOptions;
use crate::error::{Code, Result, Tolerate};
use crate::events::{Access, EndState, JobId, Kind, Outcome, Scope, TaskId, TaskOptions, Text};
use crate::limits;
use crate::platform::git::Branch;
use crate::platform::signals;
use crate::policy::usage::RouteRequest;
use crate::projections::{Finish, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::jobs::follow;
use crate::workflows::plan;

/// Drives the task until it is where it was asked to go, or can get no further.
/// Behind a lane that only a person can free, it carries on in the background.
pub fn drive(ctx: &mut Context, id: &TaskId) -> Result<()> {
    match boundary::wait_for_lanes(ctx, id).map_err(|error| give_up(ctx, id, error))? {
        true => detach(ctx, id),
        false => drive_to_the_end(ctx, id),
    }
}

fn drive_to_the_end(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let finish = Driver::new(ctx, id).and_then(|driver| driver.run(ctx));
    leave(ctx, id, finish)
}

/// For `pr`: judges the branch as it is and offers it, with no worker.
pub fn offer(ctx: &mut Context, task: &Task) -> Result<()> {
    let project = ProjectRepo::of_project(ctx, &task.project)?;
    plans::require_footing(ctx.state(), task, |_| false)?;
    forge::connect(ctx, &project)?;
    gate::check_ready(ctx, &project, gate::own_gate(ctx, task)?.as_ref())?;
    jobs::may_write(ctx.state(), &desk::worktree_of(task)?.path, &ctx.me)?;
    checks::require_decided(ctx.state(), task)?;
    super::take_up(
        ctx,
        &task.id,
        TaskOptions { pr: true, land: false, ..task.options.clone().unwrap_or_default() },
    )?;
    let finish = Driver::new(ctx, &task.id).and_then(|driver| driver.judge_and_deliver(ctx));
    leave(ctx, &task.id, finish)
}

fn leave(ctx: &mut Context, id: &TaskId, finish: Result<Finish>) -> Result<()> {
    let finish = finish.tolerate(Code::Interrupted).map_err(|error| give_up(ctx, id, error))?;
    let Finish { outcome, detail } = finish.unwrap_or(Outcome::Stopped.into());
    if outcome == Outcome::Review {
        conflicts::refresh(ctx, &ctx.task(id)?.project);
    }
    if matches!(outcome, Outcome::Review | Outcome::Held | Outcome::Queued | Outcome::Landed) {
        desk::deps::update_or_warn(ctx, &ctx.task(id)?);
    }
    ctx.record(|state, me| tasks::finish_driving(state, id, me, outcome, detail))?;
    // If it cannot be done now, `repair` says why.
    let _ = desk::retire_if_deleted(ctx, id);
    Ok(())
}

/// For the process that `--bg` starts. It leaves at once if the task was not handed to it.
pub fn drive_detached(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let is_mine = |ctx: &Context| {
        ctx.state()
            .board
            .tasks
            .get(id)
            .is_some_and(|task| task.driver.as_ref().is_some_and(|it| it.process == ctx.me))
    };
    if !is_mine(ctx) {
        ctx.record(|_, _| Ok(Vec::new()))?;
    }
    match is_mine(ctx) {
        true if ctx.task(id)?.plan().is_some() => plan::run(ctx, id),
        true => drive_to_the_end(ctx, id),
        false => Ok(()),
    }
}

pub(super) struct Driver {
    pub id: TaskId,
    pub project: ProjectRepo,
    pub order: TaskOptions,
}

impl Driver {
    pub fn new(ctx: &Context, id: &TaskId) -> Result<Self> {
        let task = ctx.task(id)?;
        let order = task.options.ok_or_else(|| Code::Outdated.because("the task has no driver"))?;
        Ok(Self { id: id.clone(), project: ProjectRepo::of_project(ctx, &task.project)?, order })
    }

    /// The quick first steps, which `--bg` takes too so that their errors reach the user.
    pub fn prepare(&self, ctx: &mut Context, base: Option<&desk::Base>) -> Result<()> {
        base.map_or(Ok(()), |base| self.open_desk(ctx, base))?;
        self.job_to_await(ctx, false).tolerate(Code::Interrupted).map(drop)
    }

    /// A stacked task starts from its stack, and any other from `base`.
    fn open_desk(&self, ctx: &mut Context, base: &desk::Base) -> Result<()> {
        let task = ctx.task(&self.id)?;
        let stacked = task
            .work()
            .stack
            .as_ref()
            .map(|it| desk::Base { commit: it.base.clone(), from_target: false });
        desk::open(ctx, &self.project, &task, stacked.as_ref().unwrap_or(base))?;
        gate::check_at_desk(ctx, &self.project, &ctx.task(&self.id)?)
    }

    fn run(&self, ctx: &mut Context) -> Result<Finish> {
        let task = ctx.task(&self.id)?;
        if task.work().member_of.is_some() && task.worktree().is_none() {
            let gone = || Code::NotFound.because(format!("the target {} is gone", task.target));
            let commit = self.project.tip_of_target(&task.target)?.ok_or_else(gone)?;
            self.open_desk(ctx, &desk::Base { commit, from_target: true })?;
        }
        let (mut fixes, mut fixing) = (0, false);
        loop {
            if let Some(finish) = self.work(ctx, fixing)? {
                return Ok(finish);
            }
            let finish = self.judge_and_deliver(ctx)?;
            // In a plan, a lane that is merely in use is a reason to wait, and not to undo the work.
            if task.work().member_of.is_some()
                && boundary::met_only_claims(ctx, &ctx.task(&self.id)?, finish.outcome)
            {
                if !boundary::await_release(ctx, &task)? {
                    return Ok(finish);
                }
                fixing = false;
                continue;
            } else if !finish.outcome.is_fixable() || fixes >= self.order.fix {
                return Ok(finish);
            }
            (fixes, fixing) = (fixes + 1, true);
            if finish.outcome == Outcome::Conflict {
                let Some(paths) = conflict::open(ctx, &self.project, &ctx.task(&self.id)?)? else {
                    return Ok(Finish { outcome: Outcome::NotLanded, ..finish });
                };
                // Commits can conflict one by one, and yet merge as a whole.
                fixing = !paths.is_empty();
            }
        }
    }

    /// Sees the work through. Returns how it fell short, if it did.
    fn work(&self, ctx: &mut Context, fixing: bool) -> Result<Option<Finish>> {
        let Some(job) = self.job_to_await(ctx, fixing)? else { return Ok(None) };
        let mut ended = follow::to_its_end(ctx, &job)?.facts;
        // A job has two attempts, and work can outlast more limits than that.
        for _ in 0..if self.order.wait_for_reset { limits::RESETS } else { 0 } {
            if ended.state != EndState::LimitHit || signals::interrupted() {
                break;
            }
            let Some(job) =
                self.submit(ctx, &ctx.task(&self.id)?, fixing).tolerate(Code::NoRoom)?
            else {
                break;
            };
            ended = follow::to_its_end(ctx, &job)?.facts;
        }
        let receipt = Receipt::of(ctx, &ctx.job(&ended.job)?).ok().flatten();
        if let Some(receipt) = receipt.filter(|receipt| !receipt.left_out.is_empty()) {
            ctx.warn(format!("left out of the commit: {}\nif one belongs to the work: lanelog land run {} --permit PATH --reason \"...\"", receipt.left_out.join(", "), ctx.task(&self.id)?.slug));
        }
        let outcome = match ended.state {
            EndState::Done => return Ok(None),
            EndState::LimitHit => Outcome::LimitHit,
            EndState::Stopped => Outcome::Stopped,
            EndState::Refused => Outcome::Refused,
            EndState::Failed | EndState::Timeout | EndState::Lost => Outcome::EngineFailed,
        };
        Ok(Some(Finish { outcome, detail: ended.detail }))
    }

    /// The job that this driver or an earlier one started, or a new one if work is due.
    fn job_to_await(&self, ctx: &mut Context, fixing: bool) -> Result<Option<JobId>> {
        let task = ctx.task(&self.id)?;
        let unjudged =
            task.driver.as_ref().and_then(|driver| driver.job.clone()).filter(|_| !fixing);
        let running =
            task.worktree().and_then(|path| ctx.state().custody.writers.get(path)).cloned();
        if let Some(job) = unjudged.or(running) {
            return Ok(Some(job));
        }
        if signals::interrupted() {
            return Err(logged::interrupted());
        }
        (fixing || task.work().job_due || self.is_unstarted(&task)?)
            .then(|| self.submit(ctx, &task, fixing))
            .transpose()
    }

    /// Whether `spawn` gave it a brief and a desk, and nobody has done anything there.
    fn is_unstarted(&self, task: &Task) -> Result<bool> {
        let desk = task.desk().filter(|_| task.work().writer.is_none() && task.brief.is_some());
        let Some((base, worktree)) = desk.and_then(|desk| Some((&desk.base, desk.checkout()?)))
        else {
            return Ok(false);
        };
        Ok(worktree.head()?.as_ref() == Some(base) && worktree.uncommitted()?.is_empty())
    }

    fn submit(&self, ctx: &mut Context, task: &Task, fixing: bool) -> Result<JobId> {
        let dispatch = dispatch::dispatch(
            ctx,
            ask(ctx, &self.project, &self.order, (&task.target, &task.scope)),
        )?;
        let story = story(ctx, &self.project, task)?;
        let subject = match story.feedback.last() {
            _ if !story.conflicts.is_empty() => {
                Text::headline(&format!("Resolve conflicts with {}", task.target))
            }
            _ if fixing && story.blocked_by.is_some() => {
                Text::headline(&format!("Answer the review: {}", task.goal))
            }
            _ if fixing && story.failed_validation.is_some() => {
                Text::headline(&format!("Pass validation: {}", task.goal))
            }
            _ if fixing => Text::headline(&format!("Fix the gate: {}", task.goal)),
            Some(feedback) => Text::headline(feedback),
            None => task.goal.clone(),
        };
        let text = |text: &Option<Text>| text.as_ref().map(Text::to_string);
        let TaskOptions { model, effort, timeout_s, .. } = &self.order;
        let submission = Submission {
            reviews: None,
            project: &task.project,
            task: Some(task),
            worktree: &desk::worktree_of(task)?,
            name: subject.clone(),
            brief: &story.tell(),
            dispatch: &dispatch,
            access: Access::Write,
            tuning: &ModelOptions {
                model: text(model),
                effort: text(effort),
                tier: None,
                max_turns: None,
                timeout_s: *timeout_s,
                session: None,
            },
            commit: task.branch().map(|branch| (branch.clone(), subject)),
            continues: None,
            batons: Default::default(),
        };
        job::submit(ctx, &submission)
    }
}

pub fn ask(
    ctx: &Context,
    project: &ProjectRepo,
    order: &TaskOptions,
    (target, scope): (&Branch, &Scope),
) -> RouteRequest {
    let ask = RouteRequest::new(Kind::Code, order.engine.clone());
    RouteRequest {
        preferred: if ask.forced.is_none() {
            dispatch::preferred(ctx, project, target, scope)
        } else {
            Vec::new()
        },
        urgent: order.urgent,
        failover: ask.failover && order.failover,
        wait_for_reset: order.wait_for_reset,
        ..ask
    }
}
