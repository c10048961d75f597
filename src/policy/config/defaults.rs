//! The value of each config key that the user has not set.

use serde_json::Value;

pub const DEFAULTS: &str = include_str!("defaults.json");

pub(super) fn defaults() -> Value {
    serde_json::from_str(DEFAULTS).unwrap_or_default()
}
