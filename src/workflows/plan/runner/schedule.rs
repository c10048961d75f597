//! Picks the task of a plan that starts next.

use super::Runner;
use crate::effects::job::Waiting;
use crate::effects::task_status::Stage;
use crate::error::Result;
use crate::policy::plan::{Planned, Room, Slots};
use crate::projections::Task;
use crate::runtime::Context;
use crate::workflows::plan::repos;
use crate::workflows::plan::status::{MemberStatus, run_of};

impl Runner {
    /// Returns the most urgent ready task that has a slot, and an engine if it needs one. A task is more
    /// urgent the longer the chain of tasks that depend on it.
    pub(super) fn pick_next(
        &mut self,
        ctx: &Context,
        plan_task: &Task,
        statuses: &[MemberStatus],
    ) -> Result<Option<usize>> {
        self.engines.forget_choices();
        let slots = self.slots(ctx, plan_task, statuses)?;
        let graph = &self.members.graph;
        let most_urgent_waiting =
            graph.order.iter().find(|index| matches!(statuses[**index], MemberStatus::Waiting(_)));
        let longest_waiting_chain = most_urgent_waiting.map_or(0, |index| graph.chain[*index]);
        let is_any_starting = statuses.contains(&MemberStatus::Running(Stage::Starting));

        for &index in graph.order.iter().filter(|index| statuses[**index] == MemberStatus::Ready) {
            // A task that is queued before a slot is free could take the slot of a task whose desk is
            // still being made, or of a more urgent task that is not ready yet.
            let may_queue = !is_any_starting && graph.chain[index] >= longest_waiting_chain;
            let needed = if may_queue { Room::InLine } else { Room::Free };
            let with_desk =
                self.members.member(ctx, plan_task, index).filter(|task| task.desk().is_some());
            let planned = &self.members.plan.tasks[index];
            let repo = self.repos.of(planned);
            let has_room_for_desk = || count_desks(ctx, plan_task, planned) < repo.max_desks;
            if slots.room() < needed || (with_desk.is_none() && !has_room_for_desk()) {
                continue;
            }
            let needs_no_worker =
                with_desk.is_some_and(|task| !task.work().job_due && task.work().writer.is_some());
            if needs_no_worker && run_of(plan_task)?.starts_of(&planned.key) == 0 {
                return Ok(Some(index));
            }
            if let Some(engine) = self.engines.choose(ctx, repo, plan_task, planned)?
                && slots.room_on(&engine) >= needed
            {
                self.chosen_engines.insert(index, engine);
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Counts the slots that the plan's running tasks take up.
    fn slots(&self, ctx: &Context, plan_task: &Task, statuses: &[MemberStatus]) -> Result<Slots> {
        let max_parallel =
            run_of(plan_task)?.frozen.max_parallel.map_or(u32::MAX, |most| most.get());
        let mut slots = Slots::new(max_parallel.min(ctx.config.wip.max_writers.get()) as usize);
        for (index, status) in statuses.iter().enumerate() {
            let MemberStatus::Running(stage) = status else { continue };
            let waits_for_forge = match stage {
                Stage::WaitingToLand | Stage::Landing => {
                    !self.repo(index).project.settings.land.ci.is_empty()
                }
                _ => matches!(stage, Stage::Following(_)),
            };
            if waits_for_forge
                || matches!(stage, Stage::Waiting(Waiting::Room(_) | Waiting::Lane { .. }))
            {
                continue;
            }
            let member = self.members.member(ctx, plan_task, index);
            let writer = member.and_then(|task| task.work().writer.as_ref());
            if let Some(engine) =
                writer.map(|(_, engine)| engine).or(self.chosen_engines.get(&index))
            {
                slots.take(engine, ctx.config.slots_of(engine) as usize);
            }
        }
        Ok(slots)
    }
}

/// Counts the desks that the task's project has, or is about to have.
fn count_desks(ctx: &Context, plan_task: &Task, planned: &Planned) -> usize {
    let project = repos::project_of(ctx, plan_task, planned);
    let state = ctx.state();
    let is_starting = |task: &Task| task.driver.is_some() && task.work().turn.is_none();
    let tasks = state.board.tasks.values();
    tasks
        .filter(|task| Some(&task.project) == project.as_ref() && task.plan().is_none())
        .filter(|task| task.desk().is_some() || is_starting(task))
        .count()
}
