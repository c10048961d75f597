//! The config's settings for batons, the inbox and sessions.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::Deserialize;

use crate::events::{EngineName, Percent, SessionId};

/// The section is named `lanes`, as in twinlane.
#[derive(Clone, Debug, Deserialize)]
pub struct Batons {
    pub stale_after_s: u64,
    pub park_timeout_s: u64,
    pub claude_agents: bool,
    pub claude_agents_timeout_s: NonZeroU64,
    pub state_file_ttl_s: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Inbox {
    pub show: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Sessions {
    lead_session_id: Option<SessionId>,
    lead_family: Vec<SessionId>,
}

impl Sessions {
    pub fn is_leads(&self, id: &SessionId) -> bool {
        self.lead_session_id.iter().chain(&self.lead_family).any(|lead| lead == id)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct ContextUse {
    pub checkpoint_pct: Percent,
    pub rotate_pct: Percent,
    window_tokens: Windows,
}

#[derive(Clone, Debug, Deserialize)]
struct Windows {
    claude: Option<NonZeroU64>,
    codex: Option<NonZeroU64>,
    models: BTreeMap<String, NonZeroU64>,
}

impl ContextUse {
    /// The size of a context window, where the user has given one.
    pub fn window(&self, engine: &EngineName, model: Option<&str>) -> Option<NonZeroU64> {
        let Windows { claude, codex, models } = &self.window_tokens;
        let usual = if *engine == EngineName::claude() { *claude } else { *codex };
        model.and_then(|model| models.get(model).copied()).or(usual)
    }
}
