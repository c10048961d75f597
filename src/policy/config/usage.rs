//! The config's settings for meters, routing and money.

use std::fmt;
use std::num::NonZeroU64;

use serde::Deserialize;

use crate::error::{Code, Result};
use crate::events::Percent;

#[derive(Clone, Debug, Deserialize)]
pub struct Thresholds {
    pub caution_pct: Percent,
    pub handoff_pct: Percent,
    pub stop_pct: Percent,
    pub hard_pct: Percent,
}

#[derive(Clone, Debug, Deserialize)]
pub struct MoneyGuard {
    pub stop_pct: Percent,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Metering {
    pub cache_ttl_s: u64,
    pub stale_ok_max_age_s: u64,
    pub timeout_s: NonZeroU64,
    pub codex_rollout_fallback: bool,
    pub hook_cache_max_age_s: u64,
}

/// What to do with an account that could spill into paid usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub enum ExtraUsage {
    Refused,
    Guarded,
    Allowed,
}

impl TryFrom<serde_json::Value> for ExtraUsage {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> std::result::Result<Self, Self::Error> {
        match (value.as_bool(), value.as_str()) {
            (Some(false), _) => Ok(Self::Refused),
            (Some(true), _) => Ok(Self::Allowed),
            (_, Some("guarded")) => Ok(Self::Guarded),
            _ => Err("expected false, \"guarded\" or true"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BinarySource {
    Auto,
    Path,
    /// The copy inside the Windows desktop app.
    AppCopy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Version([u32; 3]);

impl TryFrom<String> for Version {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        let numbers: Option<Vec<u32>> = text.split('.').map(|part| part.parse().ok()).collect();
        numbers
            .and_then(|numbers| numbers.try_into().ok())
            .map(Self)
            .ok_or("expected a version such as 0.177.3")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0[0], self.0[1], self.0[2])
    }
}

/// One of `codex.exec_config`.
pub(super) fn check_setting(setting: &str) -> Result<()> {
    // The last would make Codex delete a login of the other kind.
    const RESERVED: &[&str] = &[
        "model",
        "model_reasoning_effort",
        "sandbox_mode",
        "approval_policy",
        "profile",
        "forced_login_method",
    ];
    let is_key = |key: &&str| key.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_ours = |key: &str| {
        ["hooks", "features.hooks", "sandbox_workspace_write"].iter().any(|it| key.starts_with(it))
    };
    let refuse = |why: &str, hint: &str| {
        Err(Code::BadConfig.because(format!("`{setting}` {why}")).hint(hint))
    };
    match setting.split_once('=').map(|(key, _)| key.trim()).filter(is_key) {
        None => refuse("is not key=value", "write it as you would after `codex -c`"),
        Some(key) if RESERVED.contains(&key) || is_ours(key) => refuse(
            "is not for this list",
            "lanelog sets the model, effort, sandbox, hooks and approvals for each job",
        ),
        Some(_) => Ok(()),
    }
}
