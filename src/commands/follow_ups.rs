//! Follow-ups: work that a plan's worker proposes. Each is a hold on the plan, which stays open until a person
//! has accepted or declined them all.

use super::tasks::{self, set_baton};
use super::{Decision, ensure, messages, open_task, outdated, questions};
use crate::error::Result;
use crate::events::{
    BatonState, Digest, Event, HoldId, JobId, Need, Outcome, Reply, Slug, TaskId, Text,
};
use crate::limits;
use crate::platform::process::Process;
use crate::projections::{Held, State, Task};

/// Puts what the job's worker proposes in the inbox. What has been proposed before is skipped, and so is all that
/// is over the limit, since the job must end in any case.
pub fn propose(state: &State, job: &JobId, proposed: &[Text]) -> Decision {
    if proposed.is_empty() {
        return Ok(Vec::new());
    }
    let task = messages::task_of(state, job)?;
    let Some(plan) = state.plan_of(task) else { return Ok(Vec::new()) };
    let mut known: Vec<&Text> = plan.baton.holds.iter().filter_map(text_of).collect();
    let room = limits::BATON_ITEMS.saturating_sub(plan.open_follow_ups().count());
    let mut events = Vec::new();
    for text in proposed {
        if events.len() < room && !known.contains(&text) {
            known.push(text);
            let hold = HoldId(plan.baton.holds_made + events.len() as u32 + 1);
            let need =
                Need::FollowUp { text: text.clone(), from: task.id.clone(), job_id: job.clone() };
            events.push(Event::HoldRaised { task: plan.id.clone(), hold, need });
        }
    }
    Ok(events)
}

fn text_of(held: &Held) -> Option<&Text> {
    if let Need::FollowUp { text, .. } = &held.need { Some(text) } else { None }
}

/// A stored plan that has one task more than the stored plan `before`.
#[derive(Clone, Debug)]
pub struct Extension {
    pub before: Digest,
    pub digest: Digest,
    pub key: Slug,
}

/// Adds a follow-up to its plan. If the plan has run to its end, `by` becomes its runner. One that a person or a
/// budget has stopped stays as it is.
pub fn accept(
    state: &State,
    id: &TaskId,
    (hold, words): (HoldId, Text),
    extension: Extension,
    by: &Process,
) -> Decision {
    let Extension { before, digest, key } = extension;
    let plan = plan_with(state, id, hold)?;
    let frozen = &plan.plan().ok_or_else(|| outdated("the task is not a plan"))?.frozen;
    ensure(frozen.digest == before, "the plan has changed")?;
    let task = id.clone();
    let mut events = vec![
        Event::HoldAnswered { task: task.clone(), hold, reply: Reply { yes: Some(true), words } },
        Event::PlanExtended { task: task.clone(), key, digest, tasks: frozen.tasks + 1 },
    ];
    let is_stopped = matches!(outcome_of(plan), Some(Outcome::Stopped | Outcome::Budget))
        || plan.baton.state == BatonState::Parked;
    if plan.driver.is_none() && !is_stopped {
        events.extend(set_baton(plan, BatonState::Active));
        let order = plan.options.clone().unwrap_or_default();
        events.push(Event::DriverStarted { task, process: by.clone(), order });
    }
    Ok(events)
}

/// Declines a follow-up, and closes a plan that was open only for that.
pub fn decline(state: &State, id: &TaskId, hold: HoldId, words: Text) -> Decision {
    let plan = plan_with(state, id, hold)?;
    let reply = Reply { yes: Some(false), words };
    let mut events = vec![Event::HoldAnswered { task: id.clone(), hold, reply }];
    let is_over = plan.driver.is_none()
        && matches!(outcome_of(plan), Some(Outcome::Landed | Outcome::Review));
    if is_over && plan.open_follow_ups().count() == 1 && !plan.baton.is_kept {
        events.extend(tasks::closed(state, plan));
    }
    Ok(events)
}

fn outcome_of(plan: &Task) -> Option<Outcome> {
    plan.finish.as_ref().map(|finish| finish.outcome)
}

fn plan_with<'a>(state: &'a State, id: &TaskId, hold: HoldId) -> Result<&'a Task> {
    let plan = open_task(state, id)?;
    if plan.open_follow_ups().all(|held| held.id != hold) {
        return Err(questions::not_open(plan, hold));
    }
    Ok(plan)
}
