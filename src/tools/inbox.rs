//! All that needs a person, across projects. `inbox`, `board`, `top`, `patrol` and the notifier read this one list.
//!
//! No item is stored. Each follows from the state of its task, and so goes when its cause does.

use serde::Serialize;

use crate::effects::job::Waiting;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::events::{BatonState, Blocked, BlockedKind, Deferral, EndState, Need, Outcome, Wait};
use crate::platform::clock::Timestamp;
use crate::platform::network::Endpoint;
use crate::projections::{Held, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::tools::lead::baton;
use crate::workflows::plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Question,
    Approval,
    Collect,
    Review,
    Failed,
    Held,
    Blocked,
    #[serde(rename = "follow-up")]
    FollowUp,
}

/// The order of the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rank {
    /// A worker's question, or one on a task that is being worked on or that another waits for.
    Blocking,
    Waiting,
    Approval,
    /// Work that has failed, is held or is blocked.
    Stopped,
    Review,
}

crate::events::display_as_stored!(Kind, Rank);

pub enum Cause<'a> {
    Hold(&'a Held),
    /// The task or the plan stands at this stage, and only a person can move it on.
    Stands(Stage),
    /// The sandbox has kept the work from this host.
    Denied(&'a Blocked),
}

pub struct Item<'a> {
    pub kind: Kind,
    pub rank: Rank,
    pub since: Timestamp,
    pub status: &'a TaskStatus,
    pub cause: Cause<'a>,
}

/// Returns the status of each open task, oldest first.
pub fn statuses(ctx: &Context) -> Vec<TaskStatus> {
    let mut tasks: Vec<&Task> = ctx.state().board.tasks.values().collect();
    tasks.sort_by_key(|task| task.opened_at);
    tasks.into_iter().map(|task| TaskStatus::of(ctx, task.clone())).collect()
}

pub fn count(ctx: &Context) -> usize {
    items(ctx, &statuses(ctx)).len()
}

/// Returns the items of these tasks by rank, and within a rank oldest first.
pub fn items<'a>(ctx: &Context, statuses: &'a [TaskStatus]) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    for status in statuses {
        let holds = status.task.baton.holds.iter().filter(|held| held.is_in_inbox());
        let is_parked = status.task.baton.state == BatonState::Parked;
        let holds =
            holds.filter(|held| !(is_parked && matches!(held.need, Need::WorkerQuestion { .. })));
        items.extend(holds.map(|held| of_hold(ctx, status, held)));
        if status.task.plan().is_none() && !is_paused_with_its_plan(ctx, status) {
            items.extend(of_task(status));
            items.extend(denied_hosts(ctx, status));
        }
    }
    for status in statuses.iter().filter(|status| status.task.plan().is_some()) {
        items.extend(of_plan(ctx, status, &items));
    }
    items.sort_by_key(|item| (item.rank, item.since));
    items
}

/// Returns whether the task only waits for its plan to go on. The plan has one item for all such tasks.
fn is_paused_with_its_plan(ctx: &Context, status: &TaskStatus) -> bool {
    let plan = status.task.work().member_of.as_ref().and_then(|id| ctx.state().board.tasks.get(id));
    let is_paused = |plan: &Task| {
        plan.driver.is_some() && plan.plan().is_some_and(|progress| progress.pause.is_some())
    };
    if status.stage.outcome() == Some(Outcome::Budget) {
        let is_at_budget =
            |plan: &Task| plan.finish.as_ref().is_some_and(|it| it.outcome == Outcome::Budget);
        return plan.is_some_and(|plan| plan.driver.is_some() || is_at_budget(plan));
    }
    let lacks_engine = matches!(
        status.stage,
        Stage::Waiting(Waiting::Room(_))
            | Stage::Over(Outcome::EngineFailed | Outcome::LimitHit | Outcome::Refused, _)
    );
    lacks_engine && plan.is_some_and(is_paused)
}

fn of_hold<'a>(ctx: &Context, status: &'a TaskStatus, held: &'a Held) -> Item<'a> {
    let awaited = Wait::Task(status.task.id.clone());
    let is_awaited =
        || ctx.state().board.tasks.values().any(|it| it.baton.waits_on() == Some(&awaited));
    let (kind, rank) = match held.need {
        Need::WorkerQuestion { .. } => (Kind::Question, Rank::Blocking),
        Need::Question { .. } if baton::is_worked_on(ctx, &status.task) || is_awaited() => {
            (Kind::Question, Rank::Blocking)
        }
        Need::Question { .. } => (Kind::Question, Rank::Waiting),
        Need::Collect { .. } => (Kind::Collect, Rank::Waiting),
        Need::FollowUp { .. } => (Kind::FollowUp, Rank::Review),
        Need::Approval { .. } => (Kind::Approval, Rank::Approval),
    };
    Item { kind, rank, since: held.at, status, cause: Cause::Hold(held) }
}

fn of_task(status: &TaskStatus) -> Option<Item<'_>> {
    let TaskStatus { task, stage, .. } = status;
    // A best-of run stands for its contestants, and a question for the task that it has stopped.
    let is_covered = *task.claims_as() != task.id || task.open_questions().next().is_some();
    let is_set_aside = !task.baton.state.takes_writer_slot()
        || matches!(task.baton.waits_on(), Some(Wait::Job(_) | Wait::Task(_)));
    if task.is_only_notes() || is_covered || is_set_aside {
        return None;
    }
    let has_passed = task.work().validation.as_ref().is_some_and(|verdict| verdict.ok);
    let kind = match stage {
        Stage::Over(Outcome::Landed, _) => return None,
        // A desk that someone works at by hand asks for nothing.
        Stage::Idle(Some(EndState::Stopped)) => return None,
        Stage::Idle(None) if !has_passed => return None,
        Stage::Following(Some(standing)) if standing.needs_person => Kind::Blocked,
        // Nobody watches a followed pull request, so its wait for an engine is told.
        Stage::Waiting(Waiting::Room(_)) if task.is_followed() => Kind::Blocked,
        Stage::Over(Outcome::Review | Outcome::Commented, _)
        | Stage::Idle(None | Some(EndState::Done)) => Kind::Review,
        Stage::Over(Outcome::Held, _) => Kind::Held,
        Stage::Over(Outcome::Queued | Outcome::Budget, _)
        | Stage::Waiting(Waiting::Room(Deferral { until: None, .. })) => Kind::Blocked,
        Stage::Over(..) | Stage::Idle(_) | Stage::Orphaned => Kind::Failed,
        _ => return None,
    };
    Some(standing(kind, status, stage.clone()))
}

fn of_plan<'a>(ctx: &Context, status: &'a TaskStatus, others: &[Item]) -> Option<Item<'a>> {
    let stage = plan::current_stage(ctx, status);
    let is_covered = |member: &Task| {
        member.driver.is_some() || others.iter().any(|item| item.status.task.id == member.id)
    };
    let kind = match stage.outcome()? {
        _ if status.task.baton.state == BatonState::Parked => return None,
        Outcome::Landed | Outcome::Review | Outcome::Stopped => return None,
        Outcome::Queued if ctx.state().members(&status.task).any(is_covered) => return None,
        Outcome::Queued | Outcome::Budget => Kind::Blocked,
        _ => Kind::Failed,
    };
    Some(standing(kind, status, stage))
}

fn standing(kind: Kind, status: &TaskStatus, stage: Stage) -> Item<'_> {
    let rank = if kind == Kind::Review { Rank::Review } else { Rank::Stopped };
    Item { kind, rank, since: status.task.changed_at, status, cause: Cause::Stands(stage) }
}

/// Returns an item for each host that the unlanded work was kept from, and that has not been allowed since.
fn denied_hosts<'a>(ctx: &Context, status: &'a TaskStatus) -> Vec<Item<'a>> {
    let task = &status.task;
    let is_allowed = |blocked: &Blocked| {
        let wanted = Endpoint::try_from(blocked.what.to_string()).ok();
        let project = ProjectRepo::as_recorded(ctx, &task.project).ok();
        let mut hosts = project.iter().flat_map(|project| &project.settings.allow.hosts);
        hosts.any(|host| wanted.as_ref().is_some_and(|wanted| host.covers(wanted)))
    };
    let hosts = task.work().blocked.iter().filter(|blocked| blocked.kind == BlockedKind::Host);
    let open = hosts.filter(|blocked| task.baton.state.takes_writer_slot() && !is_allowed(blocked));
    let item = |blocked| Item {
        kind: Kind::Blocked,
        rank: Rank::Stopped,
        since: task.changed_at,
        status,
        cause: Cause::Denied(blocked),
    };
    open.map(item).collect()
}
