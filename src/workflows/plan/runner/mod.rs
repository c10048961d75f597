//! A plan's runner. What it has tried is in the ledger, so a new runner carries on where one died.
//!
//! The runner works in turns. In each, it reads every task's status, has `schedule` pick at most one task,
//! and has `launch` start that task. `report` tells the user how the plan is going, and how it ended.

mod launch;
mod report;
mod schedule;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::engines::EngineChooser;
use super::repos::{PlanRepo, Repos};
use super::status::{HaltReason, MemberStatus, PlanMembers, run_of};
use crate::commands::plans;
use crate::error::{Code, Result};
use crate::events::{BatonState, EngineName, Outcome, Slug, TaskId, Text};
use crate::limits;
use crate::platform::clock::Deadline;
use crate::platform::{child, signals};
use crate::projections::{Finish, Task};
use crate::recovery;
use crate::runtime::Context;
use crate::workflows::{driver, stop};

/// How soon a death, a limit's reset or a login is noticed. Any other change is in the ledger, and ends
/// the sleep.
const RECHECK: Duration = Duration::from_secs(1);

/// Runs the plan until nothing more can run. Ctrl-C stops the plan's tasks, and keeps their work.
pub fn run(ctx: &mut Context, id: &TaskId) -> Result<()> {
    take_turns(ctx, id).map_err(|error| driver::give_up(ctx, id, error))
}

fn take_turns(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let mut wakeup = ctx.wakeup();
    let mut recheck = Deadline::after(Duration::ZERO);
    let mut runner = Runner::new(ctx, id)?;
    loop {
        ctx.store.refresh()?;
        if recheck.passed() {
            child::reap();
            recovery::all(ctx)?;
            // The user may have raised a budget. Each task's driver tells of a config that cannot be read.
            let _ = ctx.reload_config();
            recheck = Deadline::after(RECHECK);
        }
        let version = run_of(&ctx.task(id)?)?.version;
        if version != runner.version {
            runner = Runner::new(ctx, id)?;
        }
        let plan_task = ctx.task(id)?;
        let members = ctx.state().members(&plan_task).filter(|task| task.driver.is_some());
        let driven: BTreeSet<TaskId> = members.map(|task| task.id.clone()).collect();
        let finish = if signals::interrupted() {
            stop::plan_members(ctx, id)?;
            Some(Outcome::Stopped.into())
        } else {
            runner.turn(ctx)?
        };
        let Some(Finish { outcome, detail }) = finish else {
            wakeup.sleep(recheck.left());
            continue;
        };
        let recorded = ctx.record(|state, me| {
            // An answer has set a task going again since the turn began.
            let plan = state.board.tasks.get(id).filter(|_| outcome != Outcome::Stopped);
            let is_going = |task: &Task| task.driver.is_some() && !driven.contains(&task.id);
            if plan.is_some_and(|plan| state.members(plan).any(is_going)) {
                return Ok(Vec::new());
            }
            plans::finish(state, id, version, (outcome, detail), me)
        });
        if recorded.is_ok() && ctx.task(id)?.driver.is_some_and(|driver| driver.process == ctx.me) {
            continue;
        }
        // The handler refuses if the plan was given a new file meanwhile, and then the work goes on.
        if recorded.is_ok() || run_of(&ctx.task(id)?)?.version == version {
            return recorded;
        }
    }
}

struct Runner {
    id: TaskId,
    /// The version of the plan that this runner goes by. Each `plan run` and each follow-up makes a new one.
    version: u32,
    repos: Repos,
    members: PlanMembers,
    engines: EngineChooser,
    /// The tasks that this runner has seen at work. If one of them stops or fails, it is not started again.
    seen_running: BTreeSet<usize>,
    /// The engine that was chosen for each task, which counts until the task's job names one.
    chosen_engines: BTreeMap<usize, EngineName>,
    /// The statuses that the user was last told of.
    reported: Vec<MemberStatus>,
}

impl Runner {
    fn new(ctx: &Context, id: &TaskId) -> Result<Self> {
        let plan_task = ctx.task(id)?;
        let members = PlanMembers::load(ctx, &plan_task)?;
        Ok(Self {
            id: id.clone(),
            version: run_of(&plan_task)?.version,
            repos: Repos::open(ctx, &plan_task, &members.plan)?,
            members,
            engines: EngineChooser::default(),
            seen_running: BTreeSet::new(),
            chosen_engines: BTreeMap::new(),
            reported: Vec::new(),
        })
    }

    fn key(&self, index: usize) -> &Slug {
        &self.members.plan.tasks[index].key
    }

    fn repo(&self, index: usize) -> &PlanRepo {
        self.repos.of(&self.members.plan.tasks[index])
    }

    /// Starts one task, if one can start. Doing so appends to the ledger, so the next turn follows at once.
    /// Returns a finish if nothing more will happen.
    fn turn(&mut self, ctx: &mut Context) -> Result<Option<Finish>> {
        let plan_task = ctx.task(&self.id)?;
        let statuses = self.statuses(ctx, &plan_task)?;
        self.report_progress(ctx, &statuses);
        if self.tidy(ctx, &plan_task, &statuses)? {
            return Ok(None);
        }
        if let Some(index) = self.pick_next(ctx, &plan_task, &statuses)? {
            self.launch(ctx, &plan_task, index)?;
            return Ok(None);
        }
        let pause = self.current_pause(&statuses);
        self.record_pause(ctx, &plan_task, pause.as_ref())?;
        if self.has_untracked_driver(ctx, &plan_task)
            || pause.is_some()
            || self.will_move(&statuses)
        {
            return Ok(None);
        }
        Ok(Some(self.finish(&statuses)))
    }

    /// Returns each task's status. A halted task that is to be started again counts as not yet begun.
    fn statuses(&mut self, ctx: &Context, plan_task: &Task) -> Result<Vec<MemberStatus>> {
        let run = run_of(plan_task)?;
        let starts: Vec<u32> =
            self.members.plan.tasks.iter().map(|task| run.starts_of(&task.key)).collect();
        let has_run = |index: usize| starts[index] > 0 || self.seen_running.contains(&index);
        let will_restart = |index: usize, halt| match halt {
            HaltReason::CutOff => starts[index] <= limits::PLAN_RESTARTS,
            HaltReason::Unlanded => starts[index] == 0,
            HaltReason::Stopped => !has_run(index),
            HaltReason::Failed => run.frozen.retry && !has_run(index),
        };
        self.members.statuses(ctx, plan_task, &will_restart)
    }

    /// Gives up on a task that has used all of its restarts, or has the desk of a landed task cleared.
    /// Returns whether it did either, which outdates `statuses`.
    fn tidy(
        &mut self,
        ctx: &mut Context,
        plan_task: &Task,
        statuses: &[MemberStatus],
    ) -> Result<bool> {
        for (index, status) in statuses.iter().enumerate() {
            match status {
                MemberStatus::Running(_) => {
                    self.seen_running.insert(index);
                }
                MemberStatus::Halted(HaltReason::CutOff, _, why) => {
                    let why = format!("it kept being cut off: {}", why.clone().unwrap_or_default());
                    self.give_up(ctx, index, &why)?;
                    return Ok(true);
                }
                MemberStatus::Landed if self.clear_left_desk(ctx, plan_task, index)? => {
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// If a landed task's driver died before clearing its desk, hands the task to a new driver.
    /// Returns whether it did.
    fn clear_left_desk(&self, ctx: &mut Context, plan_task: &Task, index: usize) -> Result<bool> {
        let id = match self.members.member(ctx, plan_task, index) {
            Some(task) if driver::has_left_desk(ctx, task) => task.id.clone(),
            _ => return Ok(false),
        };
        match driver::take_over(ctx, &id) {
            Ok(()) => Ok(true),
            // The process that landed the task is clearing the desk already.
            Err(error) if matches!(error.code, Code::TaskBusy | Code::Outdated) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn give_up(&self, ctx: &mut Context, index: usize, why: &str) -> Result<()> {
        let key = self.key(index).clone();
        ctx.record(|state, me| plans::give_up(state, &self.id, key, Text::new(why), me))
    }

    /// Whether a member is at work although no status shows it: it has landed and is clearing its desk,
    /// or it has been taken out of the file.
    fn has_untracked_driver(&self, ctx: &Context, plan_task: &Task) -> bool {
        let is_untracked = |task: &Task| {
            task.baton.state == BatonState::Landed
                || self.members.plan.tasks.iter().all(|planned| planned.key != task.slug)
        };
        ctx.state().members(plan_task).any(|task| task.driver.is_some() && is_untracked(task))
    }

    /// Whether a task is at work, or waits for a lane that another process will free.
    fn will_move(&self, statuses: &[MemberStatus]) -> bool {
        statuses.iter().enumerate().any(|(index, status)| match status {
            MemberStatus::Running(_) => true,
            MemberStatus::Waiting(_) => {
                self.members.graph.after(index).all(|other| statuses[other].is_done())
            }
            _ => false,
        })
    }
}
