//! What a job asks of the router.

use crate::events::EngineName;
use crate::events::Kind;
use crate::policy::config::Config;
use serde::Deserialize;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteRequest {
    pub kind: Kind,
    /// Never swapped for another.
    pub forced: Option<EngineName>,
    /// Tried before those of `routing`.
    pub preferred: Vec<EngineName>,
    pub urgent: bool,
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

    /// Best first.
    pub fn candidates(&self, config: &Config) -> Vec<EngineName> {
        if let Some(forced) = &self.forced {
            return vec![forced.clone()];
        }
        let routed = config
            .routing
            .get(&self.kind)
            .into_iter()
            .flat_map(|it| [&it.primary].into_iter().chain(&it.fallback));
        let mut seen = std::collections::BTreeSet::new();
        self.preferred.iter().chain(routed).filter(|name| seen.insert(*name)).cloned().collect()
    }
}
