//! A task's driver: work, validate, gate, fix, and then review or land.

use super::{boundary, deliver, detach};
use crate::commands::tasks;
use crate::engines::Tuning;
use crate::error::{Code, Error, Exit, Result, Tolerate};
use crate::events::{
    Access, BatonState, EndState, Field, JobId, Kind, Order, Outcome, Scope, TaskId, Text,
};
use crate::flows::desk::Unsaved;
use crate::flows::gate::{self, Subject};
use crate::flows::job::{self, Submission, follow};
use crate::flows::land::Landed;
use crate::flows::lanes::validate;
use crate::flows::project::Site;
use crate::flows::usage::dispatch;
use crate::flows::{Context, Progress, desk};
use crate::limits;
use crate::platform::git::{Branch, Oid};
use crate::platform::{files, signals};
use crate::policy::brief::Story;
use crate::policy::usage::Ask;
use crate::projections::Task;

type Finish = (Outcome, Option<Text>);

/// Drives the task until it is where it was asked to go, or can get no further.
/// Behind a lane that only a person can free, it carries on in the background.
pub fn drive(ctx: &mut Context, id: &TaskId) -> Result<()> {
    match boundary::is_stuck(ctx, id).map_err(|error| give_up(ctx, id, error))? {
        true => detach(ctx, id),
        false => drive_to_the_end(ctx, id),
    }
}

fn drive_to_the_end(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let finish =
        Driver::new(ctx, id).and_then(|driver| driver.run(ctx)).tolerate(Code::Interrupted);
    let (outcome, detail) =
        finish.map_err(|error| give_up(ctx, id, error))?.unwrap_or((Outcome::Stopped, None));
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
            .is_some_and(|task| ctx.state().holder_of(task) == Some(&ctx.me))
    };
    if !is_mine(ctx) {
        ctx.record(|_, _| Ok(Vec::new()))?;
    }
    if is_mine(ctx) { drive_to_the_end(ctx, id) } else { Ok(()) }
}

/// Records why driving ended, and hands the error back.
pub(super) fn give_up(ctx: &mut Context, id: &TaskId, error: Error) -> Error {
    let outcome =
        if error.code.exit() == Exit::Refused { Outcome::Refused } else { Outcome::Error };
    let detail = Some(Text::new(&error.message));
    // If this fails too, the task is settled as lost once this process has gone.
    let _ = ctx.record(|state, me| tasks::finish_driving(state, id, me, outcome, detail));
    error
}

pub(super) struct Driver {
    id: TaskId,
    site: Site,
    order: Order,
}

impl Driver {
    pub fn new(ctx: &Context, id: &TaskId) -> Result<Self> {
        let task = ctx.task(id)?;
        let order = task.order.ok_or_else(|| Code::Outdated.because("the task has no driver"))?;
        Ok(Self { id: id.clone(), site: Site::of_project(ctx, &task.project)?, order })
    }

    /// The quick first steps, which `--bg` takes too so that their errors reach the user.
    pub fn prepare(&self, ctx: &mut Context, base: Option<&desk::Base>) -> Result<()> {
        if let Some(base) = base {
            desk::open(ctx, &self.site, &ctx.task(&self.id)?, base)?;
        }
        self.job_to_await(ctx, false).tolerate(Code::Interrupted).map(drop)
    }

    fn run(&self, ctx: &mut Context) -> Result<Finish> {
        let mut fixes = 0;
        loop {
            if let Some(finish) = self.work(ctx, fixes > 0)? {
                return Ok(finish);
            }
            match self.judge_and_deliver(ctx)? {
                (outcome, _) if outcome.is_fixable() && fixes < self.order.fix => fixes += 1,
                finish => return Ok(finish),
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
        let outcome = match ended.state {
            EndState::Done => return Ok(None),
            EndState::LimitHit => Outcome::LimitHit,
            EndState::Stopped => Outcome::Stopped,
            EndState::Refused => Outcome::Refused,
            EndState::Failed | EndState::Timeout | EndState::Lost => Outcome::EngineFailed,
        };
        Ok(Some((outcome, ended.detail)))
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
            return Err(gate::interrupted());
        }
        (fixing || task.work_due || self.is_unstarted(&task)?)
            .then(|| self.submit(ctx, &task, fixing))
            .transpose()
    }

    /// Whether `spawn` gave it a brief and a desk, and nobody has done anything there.
    fn is_unstarted(&self, task: &Task) -> Result<bool> {
        let desk = task.desk.as_ref().filter(|_| task.writer.is_none() && task.brief.is_some());
        let Some((base, worktree)) = desk.and_then(|desk| Some((&desk.base, desk.checkout()?)))
        else {
            return Ok(false);
        };
        Ok(worktree.head()?.as_ref() == Some(base) && worktree.uncommitted()?.is_empty())
    }

    fn submit(&self, ctx: &mut Context, task: &Task, fixing: bool) -> Result<JobId> {
        let dispatch = dispatch::dispatch(
            ctx,
            ask(ctx, &self.site, &self.order, (&task.target, &task.scope)),
        )?;
        let story = story(ctx, &self.site, task)?;
        let subject = match story.feedback.last() {
            _ if fixing && story.failed_validation.is_some() => {
                Text::headline(&format!("Pass validation: {}", task.goal))
            }
            _ if fixing => Text::headline(&format!("Fix the gate: {}", task.goal)),
            Some(feedback) => Text::headline(feedback),
            None => task.goal.clone(),
        };
        let text = |text: &Option<Text>| text.as_ref().map(Text::to_string);
        let Order { model, effort, timeout_s, .. } = &self.order;
        let submission = Submission {
            project: &task.project,
            task: Some(task),
            worktree: &desk::worktree_of(task)?,
            name: subject.clone(),
            brief: &story.tell(),
            dispatch: &dispatch,
            access: Access::Write,
            tuning: &Tuning {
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

    fn judge_and_deliver(&self, ctx: &mut Context) -> Result<Finish> {
        let task = ctx.task(&self.id)?;
        let Some((base, tip, target)) = self.changes(&task)? else {
            return match task.baton.state {
                BatonState::Landed => self.clear_desk(ctx),
                _ => Ok((Outcome::NoChange, None)),
            };
        };
        let subject = Subject { site: &self.site, task: &task, commit: &tip, base: &base };
        if let Some(findings) =
            validate::commit(ctx, &subject, &target)?.filter(|findings| !findings.ok())
        {
            let outcome =
                if findings.in_bounds() { Outcome::QualityFailed } else { Outcome::OutOfLane };
            return Ok((outcome, findings.headline().as_deref().map(Text::new)));
        }
        let run = gate::judge(ctx, &subject)?;
        if let Some(red) = run.filter(|run| run.is_red()) {
            return Ok((Outcome::GateFailed, red.detail().cloned()));
        }
        if !self.order.land {
            return Ok((Outcome::Review, None));
        }
        match deliver::land(ctx, &self.site, &task)? {
            Landed::Yes => self.clear_desk(ctx),
            Landed::Bounced(cause, detail) => Ok((cause.outcome(), Some(detail))),
            Landed::Blocked(detail) => Ok((Outcome::Queued, Some(detail))),
        }
    }

    /// Where the branch left the target, its tip and the target's, unless it has changed nothing.
    fn changes(&self, task: &Task) -> Result<Option<(Oid, Oid, Oid)>> {
        let repo = &self.site.repo;
        let tip = task.branch().map_or(Ok(None), |branch| repo.tip(branch))?;
        let Some((tip, target)) = tip.zip(repo.tip(&task.target)?) else {
            let error = Code::NotFound.because(format!(
                "the branch of {} or its target {} is gone",
                task.slug, task.target
            ));
            return Err(error.hint("`git reflog` may still name its commit"));
        };
        let base = repo.merge_base(&tip, &target)?.unwrap_or_else(|| target.clone());
        let untouched = task.desk.as_ref().is_some_and(|desk| desk.base == tip);
        Ok((!untouched && repo.tree_of(&base)? != repo.tree_of(&tip)?)
            .then_some((base, tip, target)))
    }

    /// The work has landed, so a desk that cannot be cleared is only a warning.
    fn clear_desk(&self, ctx: &mut Context) -> Result<Finish> {
        let task = ctx.task(&self.id)?;
        if task.desk.is_some() && self.order.land && !self.order.keep {
            match desk::clear(ctx, &self.site, &self.id, Unsaved::SaveEnv) {
                Ok(removed) => removed
                    .notes()
                    .into_iter()
                    .for_each(|what| ctx.tell(Progress::Step { ok: true, what })),
                Err(error) => ctx.warn(format!("the desk is kept: {error}")),
            }
        }
        Ok((Outcome::Landed, None))
    }
}

pub(super) fn ask(
    ctx: &Context,
    site: &Site,
    order: &Order,
    (target, scope): (&Branch, &Scope),
) -> Ask {
    let ask = Ask::new(Kind::Code, order.engine.clone());
    Ask {
        preferred: if ask.forced.is_none() {
            dispatch::preferred(ctx, site, target, scope)
        } else {
            Vec::new()
        },
        urgent: order.urgent,
        failover: ask.failover && order.failover,
        wait_for_reset: order.wait_for_reset,
        ..ask
    }
}

pub fn story(ctx: &Context, site: &Site, task: &Task) -> Result<Story> {
    let (boundary, failed_validation) = boundary::tell(ctx, site, task)?;
    let (home, goal) = (ctx.home(), task.baton.text(Field::Goal));
    let failed_gate = task.gate.as_ref().filter(|run| run.is_red()).map(|run| {
        let output =
            files::tail(&home.gate_log(&task.id, run.started.gate), limits::LOG_TAIL_BYTES);
        (run.detail().map(Text::to_string).unwrap_or_default(), output.replace('\0', ""))
    });
    Ok(Story {
        brief: task
            .brief
            .map_or_else(|| Ok(goal.unwrap_or(&task.goal).to_string()), |brief| home.load(brief))?,
        feedback: task
            .feedback
            .iter()
            .map(|feedback| home.load(*feedback))
            .collect::<Result<_>>()?,
        worked_on_before: task.writer.is_some()
            || task.entry.is_some()
            || (task.brief.is_none() && goal.is_none()),
        boundary,
        failed_validation,
        failed_gate,
    })
}
