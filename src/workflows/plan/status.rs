//! Works out the status of each task of a plan from the ledger.

use std::collections::BTreeMap;

use super::repos;
use crate::commands::admission;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::error::{Code, Result};
use crate::events::{BatonState, EndState, Outcome, Slug, TaskId, TaskOptions, Text};
use crate::policy::plan::{Graph, Plan};
use crate::projections::{Finish, Held, PlanRun, Task};
use crate::runtime::Context;
use crate::workflows::driver;

/// The status of one task of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberStatus {
    Landed,
    Review,
    Running(Stage),
    /// The task waits only for a slot or an engine.
    Ready,
    /// The task waits for a task that it depends on, or for a lane. The text says which.
    Waiting(String),
    /// The task cannot go on until the user does what the text says.
    WaitsOnYou(String),
    /// The task has begun and is not done, and nothing runs for it.
    Halted(HaltReason, Option<Outcome>, Option<Text>),
    /// The task depends on the named task, which has failed or was stopped.
    Blocked(Slug),
}

impl MemberStatus {
    /// Whether the task has got as far as the plan takes it.
    pub(super) fn is_done(&self) -> bool {
        matches!(self, Self::Landed | Self::Review)
    }
}

/// Returns how a plan ends whose tasks stand like this.
pub(super) fn finish_of(statuses: &[MemberStatus]) -> Finish {
    let has_failed = |status: &&MemberStatus| {
        matches!(status, MemberStatus::Halted(HaltReason::Failed | HaltReason::Stopped, ..))
    };
    let failed = statuses.iter().filter(has_failed).count();
    let left = statuses.iter().filter(|status| !status.is_done()).count();
    let all = statuses.len();
    if failed > 0 {
        Finish::because(Outcome::Error, &format!("{failed} of {all} tasks failed or were stopped"))
    } else if left > 0 {
        Finish::because(Outcome::Queued, &format!("{left} of {all} tasks cannot go on without you"))
    } else if statuses.contains(&MemberStatus::Review) {
        Outcome::Review.into()
    } else {
        Outcome::Landed.into()
    }
}

/// Why nothing runs for a task that has begun, and is not done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HaltReason {
    Failed,
    Stopped,
    /// A process died, a limit or a budget was reached, or a login was refused. The task is not at fault.
    CutOff,
    /// The work is done, but has not landed: it is in review, in the land queue, or kept out by a lane.
    Unlanded,
}

/// Says whether the runner would start the task at an index again, given why it halted.
pub type WillRestart<'a> = &'a dyn Fn(usize, HaltReason) -> bool;

/// A frozen plan, with those of its tasks that have been read from history so far.
pub struct PlanMembers {
    pub plan: Plan,
    pub graph: Graph,
    closed: BTreeMap<TaskId, Task>,
    /// For each member that was cleaned up, the task that `restore` has made of it.
    restored: BTreeMap<TaskId, TaskId>,
}

/// The plan's run, as the ledger has it at one moment.
struct PlanState<'a> {
    ctx: &'a Context,
    plan_task: &'a Task,
    run: &'a PlanRun,
    land: bool,
}

impl PlanMembers {
    /// Loads the frozen plan of `plan_task`, the task that stands for the plan itself.
    pub fn load(ctx: &Context, plan_task: &Task) -> Result<Self> {
        ctx.home().load_json(run_of(plan_task)?.frozen.digest).map(Self::of)
    }

    pub fn of(plan: Plan) -> Self {
        Self { graph: Graph::of(&plan), plan, closed: BTreeMap::new(), restored: BTreeMap::new() }
    }

    /// Returns the task at `index`, if it has begun. A closed task is found only after `standings` has
    /// run.
    pub fn member<'a>(
        &'a self,
        ctx: &'a Context,
        plan_task: &Task,
        index: usize,
    ) -> Option<&'a Task> {
        let id = plan_task.plan()?.members.get(&self.plan.tasks[index].key)?;
        let id = self.restored.get(id).unwrap_or(id);
        ctx.state().board.tasks.get(id).or(self.closed.get(id))
    }

    /// Returns the status of each task, in the file's order.
    pub fn statuses(
        &mut self,
        ctx: &Context,
        plan_task: &Task,
        will_restart: WillRestart,
    ) -> Result<Vec<MemberStatus>> {
        let current = PlanState {
            ctx,
            plan_task,
            run: run_of(plan_task)?,
            land: plan_task.options.as_ref().is_some_and(TaskOptions::goes_to_the_end),
        };
        self.load_closed_members(&current)?;
        // A task that will be started again is treated like one that has not begun.
        let status_if_begun = |index| match self.own_status(&current, index) {
            Some(MemberStatus::Halted(halt, ..)) if will_restart(index, halt) => None,
            status => status,
        };
        let mut statuses: Vec<Option<MemberStatus>> =
            (0..self.plan.tasks.len()).map(status_if_begun).collect();
        let running: Vec<usize> = (0..statuses.len())
            .filter(|index| matches!(statuses[*index], Some(MemberStatus::Running(_))))
            .collect();
        // In this order, each task comes after all that it depends on.
        for &index in &self.graph.order {
            if statuses[index] == Some(MemberStatus::Review) {
                let held = self.held_by_dependencies(&current, index, &statuses);
                if matches!(held, Some(MemberStatus::Blocked(_))) {
                    statuses[index] = held;
                }
            } else if statuses[index].is_none() {
                let held = self
                    .held_by_dependencies(&current, index, &statuses)
                    .or_else(|| self.held_by_lanes(&current, index, &running));
                statuses[index] = Some(held.unwrap_or(MemberStatus::Ready));
            }
        }
        Ok(statuses.into_iter().flatten().collect())
    }

    /// Reads from history the members that have left the live state, and finds those that were
    /// restored.
    fn load_closed_members(&mut self, current: &PlanState) -> Result<()> {
        let PlanState { ctx, run, .. } = current;
        let board = &ctx.state().board;
        let mut history = None;
        for (key, member) in &run.members {
            let id = self.restored.get(member).unwrap_or(member).clone();
            if board.tasks.contains_key(&id) || self.closed.contains_key(&id) {
                continue;
            }
            let history = match &history {
                Some(open) => open,
                None => history.insert(ctx.history()?),
            };
            let Some(task) = history.task(&id)? else { continue };
            let was_discarded = task.work().landing.is_none() && task.work().former_desk.is_some();
            let named = if was_discarded { history.tasks_named(key)? } else { Vec::new() };
            if let Some(latest) = named.iter().find(|other| other.project == task.project)
                && latest.task != id
                && let Some(later) = history.task(&latest.task)?
                && later
                    .desk()
                    .into_iter()
                    .chain(&later.work().former_desk)
                    .any(|desk| desk.restored)
            {
                self.restored.insert(member.clone(), later.id.clone());
                if !board.tasks.contains_key(&later.id) {
                    self.closed.insert(later.id.clone(), later);
                }
            }
            self.closed.insert(id, task);
        }
        Ok(())
    }

    /// Returns the task's status without regard to other tasks, or `None` if it has not begun.
    fn own_status(&self, current: &PlanState, index: usize) -> Option<MemberStatus> {
        let member = self.member(current.ctx, current.plan_task, index);
        let status = member.map(|task| self.status_of_task(current, task));
        if let Some(why) = current.run.given_up.get(&self.plan.tasks[index].key)
            && matches!(status, None | Some(MemberStatus::Halted(..)))
        {
            return Some(MemberStatus::Halted(HaltReason::Failed, None, Some(why.clone())));
        }
        status
    }

    fn status_of_task(&self, current: &PlanState, task: &Task) -> MemberStatus {
        let PlanState { ctx, land, .. } = current;
        let is_open = ctx.state().board.tasks.contains_key(&task.id);
        if task.baton.state == BatonState::Landed || (!is_open && task.work().landing.is_some()) {
            return MemberStatus::Landed;
        }
        if !is_open && task.work().former_desk.is_some() {
            let why = Text::new("it was cleaned up, and had not landed");
            return MemberStatus::Halted(HaltReason::Failed, None, Some(why));
        }
        if task.baton.state == BatonState::Parked {
            return MemberStatus::WaitsOnYou("it is parked".to_owned());
        }
        let (outcome, detail) = match TaskStatus::of(ctx, task.clone()).stage {
            Stage::Waiting(waiting) if driver::waits_for_person(ctx, task, &waiting) => {
                return MemberStatus::WaitsOnYou(waiting.to_string());
            }
            // A driver that looks dead may only just have finished. Recovery will record which it is.
            Stage::Over(..) if task.driver.is_some() => {
                return MemberStatus::Running(Stage::Starting);
            }
            Stage::Over(..) | Stage::Idle(_) if task.open_questions().next().is_some() => {
                let question =
                    task.open_questions().find_map(Held::question).cloned().unwrap_or_default();
                return MemberStatus::WaitsOnYou(format!("its worker asks: {question}"));
            }
            Stage::Over(outcome, detail) => (outcome, detail),
            Stage::Idle(_) => (Outcome::Stopped, None),
            stage => return MemberStatus::Running(stage),
        };
        let was_cut_off = matches!(task.work().writer_ending, Some((EndState::Lost, _)))
            || task.work().login_refused;
        let halt = match outcome {
            Outcome::Landed => return MemberStatus::Landed,
            Outcome::Commented => {
                return MemberStatus::WaitsOnYou("it has open comments".to_owned());
            }
            Outcome::Budget if has_reached_own_budget(ctx, task) => {
                return MemberStatus::WaitsOnYou("it has reached its own budget".to_owned());
            }
            Outcome::Review | Outcome::Queued if !land => return MemberStatus::Review,
            Outcome::Review | Outcome::Queued => HaltReason::Unlanded,
            _ if driver::failed_only_on_held_lanes(ctx, task, outcome) => HaltReason::Unlanded,
            Outcome::Stopped => HaltReason::Stopped,
            Outcome::Lost | Outcome::LimitHit | Outcome::Budget | Outcome::Refused => {
                HaltReason::CutOff
            }
            Outcome::EngineFailed if was_cut_off => HaltReason::CutOff,
            _ => HaltReason::Failed,
        };
        MemberStatus::Halted(halt, Some(outcome), detail)
    }

    /// Returns the task's status if a task that it depends on holds it up.
    fn held_by_dependencies(
        &self,
        current: &PlanState,
        index: usize,
        statuses: &[Option<MemberStatus>],
    ) -> Option<MemberStatus> {
        let key = |index: usize| &self.plan.tasks[index].key;
        let mut awaited = Vec::new();
        for other in self.graph.after(index) {
            let Some(status) = &statuses[other] else { continue };
            match status {
                MemberStatus::Landed | MemberStatus::Review => {}
                MemberStatus::Halted(HaltReason::Failed | HaltReason::Stopped, ..) => {
                    return Some(MemberStatus::Blocked(key(other).clone()));
                }
                MemberStatus::Blocked(_) => return Some(status.clone()),
                _ => awaited.push(key(other).as_str()),
            }
        }
        if awaited.is_empty() {
            return None;
        }
        let verb = if current.land { "land" } else { "finish" };
        Some(MemberStatus::Waiting(format!("for {} to {verb}", awaited.join(", "))))
    }

    /// Returns the task's status if it needs a lane that is held, or that a `running` task is about to claim.
    fn held_by_lanes(
        &self,
        current: &PlanState,
        index: usize,
        running: &[usize],
    ) -> Option<MemberStatus> {
        let PlanState { ctx, plan_task, .. } = current;
        let planned = &self.plan.tasks[index];
        let waiting_for = |what, holder: &Slug| {
            MemberStatus::Waiting(format!("for {what}, which {holder} holds"))
        };
        for other in running.iter().map(|other| &self.plan.tasks[*other]) {
            if let Some(what) = planned.clash(other) {
                return Some(waiting_for(what, &other.key));
            }
        }
        let project = repos::project_of(ctx, plan_task, planned)?;
        let (holder, what) = admission::holders_in_the_way(ctx.state(), &project, &planned.scope)
            .find(|(holder, _)| !self.shares_stack(current, index, holder))?;
        if holder.driver.is_none() && driver::moves_only_by_hand(ctx, holder) {
            let action = format!("to land or park {}, which holds {what}", holder.slug);
            return Some(MemberStatus::WaitsOnYou(action));
        }
        Some(waiting_for(what, &holder.slug))
    }

    /// Whether the task at `index` is in one stack with `other`, or will be. Such tasks share their lanes.
    fn shares_stack(&self, current: &PlanState, index: usize, other: &Task) -> bool {
        let member = |index| self.member(current.ctx, current.plan_task, index);
        match member(index) {
            Some(task) => {
                task.id == other.id || current.ctx.state().board.share_a_stack(task, other)
            }
            None => self
                .graph
                .beneath(index)
                .into_iter()
                .filter_map(member)
                .any(|task| task.id == other.id),
        }
    }
}

fn has_reached_own_budget(ctx: &Context, task: &Task) -> bool {
    let state = ctx.state();
    let own = state.budgets.tabs.get(&task.id).map(|tab| tab.budgets(&state.board));
    own.iter().flatten().any(|budget| !budget.has_room())
}

pub(super) fn run_of(plan_task: &Task) -> Result<&PlanRun> {
    plan_task.plan().ok_or_else(|| Code::Usage.because(format!("{} is not a plan", plan_task.slug)))
}
