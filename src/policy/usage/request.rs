//! What a job asks of the router.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::events::{EngineName, Kind};
use crate::policy::config::Config;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteRequest {
    pub kind: Kind,
    /// The engine that the user named, which is never swapped for another.
    pub forced: Option<EngineName>,
    /// These engines are tried before those of the config's `routing`.
    pub preferred: Vec<EngineName>,
    /// Whether the job may start past `thresholds.stop_pct`.
    pub urgent: bool,
    /// Whether the job may move to another engine after a usage limit.
    pub failover: bool,
    pub wait_for_reset: bool,
}

impl RouteRequest {
    pub fn new(kind: Kind, engine: Option<EngineName>) -> Self {
        let forced = engine.filter(|name| name.as_str() != EngineName::AUTO);
        Self {
            kind,
            failover: forced.is_none(),
            forced,
            preferred: Vec::new(),
            urgent: false,
            wait_for_reset: false,
        }
    }

    /// Returns the engines that may take the job, best first.
    pub fn candidates(&self, config: &Config) -> Vec<EngineName> {
        if let Some(forced) = &self.forced {
            return vec![forced.clone()];
        }
        let mut candidates = self.preferred.clone();
        if let Some(route) = config.routing.get(&self.kind) {
            candidates.push(route.primary.clone());
            candidates.extend(route.fallback.clone());
        }
        let mut seen = BTreeSet::new();
        candidates.retain(|name| seen.insert(name.clone()));
        candidates
    }
}
