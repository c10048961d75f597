//! The part of a task's fold that is about plans: the one that it is, or the one that it is in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Task;
use crate::events::{Event, Frozen, HoldId, Members, Pause, Slug, Text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanRun {
    pub frozen: Frozen,
    /// How many times it has been frozen, which is once for each `plan run`.
    pub version: u32,
    pub members: Members,
    pub given_up: BTreeMap<Slug, Text>,
    pub pause: Option<Pause>,
    /// The latest pause's item in the inbox.
    pub asked: Option<HoldId>,
}

impl Task {
    pub(super) fn apply_plan(&mut self, event: &Event) {
        match (event, &mut self.plan) {
            (Event::PlanFrozen { frozen, carried, .. }, None) => {
                self.plan = Some(PlanRun {
                    frozen: frozen.clone(),
                    version: 1,
                    members: carried.clone(),
                    given_up: BTreeMap::new(),
                    pause: None,
                    asked: None,
                });
            }
            (Event::PlanFrozen { frozen, .. }, Some(run)) => {
                (run.frozen, run.version) = (frozen.clone(), run.version.saturating_add(1));
                run.given_up.retain(|_, _| !frozen.retry);
            }
            (Event::PlanEntered { key, member, .. }, Some(run)) => {
                run.members.insert(key.clone(), member.clone());
            }
            (Event::PlanGaveUp { key, detail, .. }, Some(run)) => {
                run.given_up.insert(key.clone(), detail.clone());
            }
            (Event::PlanPaused { pause, hold, .. }, Some(run)) => {
                (run.pause, run.asked) = (Some(pause.clone()), *hold)
            }
            (Event::PlanResumed { .. } | Event::DriverFinished { .. }, Some(run)) => {
                run.pause = None
            }
            (Event::PlanJoined { plan, .. }, _) => self.member_of = Some(plan.clone()),
            (Event::TaskStacked { stack, .. }, _) => self.stack = Some(stack.clone()),
            _ => {}
        }
    }
}
