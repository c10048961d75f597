//! The questions, approvals and results that wait for a person, across projects.

use serde::Serialize;

use super::baton;
use crate::commands::batons::Edit;
use crate::error::{Code, Result};
use crate::events::{HoldId, Need, Reply, Wait};
use crate::projections::{Held, Task};
use crate::runtime::{Context, resolve};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rank {
    /// A question on a task that is being worked on, or that another waits for.
    Blocking,
    Waiting,
    Approval,
}

crate::events::display_as_stored!(Rank);

pub struct Item<'a> {
    pub rank: Rank,
    pub task: &'a Task,
    pub held: &'a Held,
}

/// Returns the inbox by rank, and within a rank oldest first.
pub fn items(ctx: &Context) -> Vec<Item<'_>> {
    let tasks = &ctx.state().board.tasks;
    let mut items = Vec::new();
    let is_awaited = |task: &Task| {
        tasks.values().any(|it| it.baton.waits_on() == Some(&Wait::Task(task.id.clone())))
    };
    for task in tasks.values() {
        for held in task.baton.holds.iter().filter(|it| it.is_in_inbox()) {
            let rank = match held.need {
                Need::Question { .. } if baton::is_worked_on(ctx, task) || is_awaited(task) => {
                    Rank::Blocking
                }
                Need::Question { .. } | Need::Collect { .. } => Rank::Waiting,
                Need::Approval { .. } => Rank::Approval,
            };
            items.push(Item { rank, task, held });
        }
    }
    items.sort_by_key(|item| (item.rank, item.held.at, item.held.id));
    items
}

/// Answers `item`, which is written as `SLUG:H1`. Returns the task, and the hold as it was before.
pub fn answer(ctx: &mut Context, item: &str, reply: Reply) -> Result<(Task, Held)> {
    let parts = item
        .rsplit_once(':')
        .and_then(|(name, id)| Some((name, HoldId::try_from(id.to_owned()).ok()?)));
    let unclear = || {
        Code::Usage
            .because(format!("`{item}` is not an item, such as coupon:H1"))
            .hint("lanelog inbox")
    };
    let (name, id) = parts.ok_or_else(unclear)?;
    let held = resolve::open_task(ctx, name)?.baton.holds.into_iter().find(|it| it.id == id);
    let task = baton::set(ctx, name, vec![Edit::Answer(id, reply)])?;
    Ok((ctx.task(&task)?, held.ok_or_else(unclear)?))
}
