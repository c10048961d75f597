//! A plan: a task whose driver starts other tasks, which are its members.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::events::{Event, HoldId, Members, Pause, PlanVersion, Slug, Text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanRun {
    pub frozen: PlanVersion,
    /// This grows with each `plan run`, and with each follow-up that is accepted.
    pub version: u32,
    pub members: Members,
    /// The keys whose tasks could not start, or kept being cut off, each with the reason.
    pub given_up: BTreeMap<Slug, Text>,
    /// How often the plan has started the task of each key, since it was last frozen.
    pub starts: BTreeMap<Slug, u32>,
    pub pause: Option<Pause>,
    /// The latest pause's item in the inbox.
    pub asked: Option<HoldId>,
}

impl PlanRun {
    pub(super) fn new(frozen: &PlanVersion, carried: &Members) -> Self {
        Self {
            frozen: frozen.clone(),
            version: 0,
            members: carried.clone(),
            given_up: BTreeMap::new(),
            starts: BTreeMap::new(),
            pause: None,
            asked: None,
        }
    }

    pub fn starts_of(&self, key: &Slug) -> u32 {
        self.starts.get(key).copied().unwrap_or(0)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::PlanFrozen { frozen, .. } => {
                self.frozen = frozen.clone();
                self.version = self.version.saturating_add(1);
                self.starts.clear();
                if frozen.retry {
                    self.given_up.clear();
                }
            }
            Event::PlanExtended { digest, tasks, .. } => {
                self.frozen.digest = *digest;
                self.frozen.tasks = *tasks;
                self.version = self.version.saturating_add(1);
            }
            Event::PlanEntered { key, member, .. } => {
                self.members.insert(key.clone(), member.clone());
                *self.starts.entry(key.clone()).or_default() += 1;
            }
            Event::PlanRestarted { key, .. } => *self.starts.entry(key.clone()).or_default() += 1,
            Event::PlanGaveUp { key, detail, .. } => {
                self.given_up.insert(key.clone(), detail.clone());
            }
            Event::PlanPaused { pause, hold, .. } => {
                self.pause = Some(pause.clone());
                self.asked = *hold;
            }
            Event::PlanResumed { .. } | Event::DriverFinished { .. } => self.pause = None,
            _ => {}
        }
    }
}
