//! What the ledger says about usage: the readings that decisions rested on, and spent engines.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EngineName, Text};
use crate::platform::clock::Timestamp;

/// From 0 to 100, to a hundredth.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
pub struct Percent(u16);

impl Percent {
    pub const FULL: Self = Self(10_000);
}

impl TryFrom<f64> for Percent {
    type Error = String;

    fn try_from(pct: f64) -> Result<Self, String> {
        match (0.0..=100.0).contains(&pct) {
            true => Ok(Self((pct * 100.0).round() as u16)),
            false => Err(format!("{pct} is not a percentage from 0 to 100")),
        }
    }
}

impl From<Percent> for f64 {
    fn from(pct: Percent) -> Self {
        f64::from(pct.0) / 100.0
    }
}

/// Rounded down, so that it never shows a threshold that has not been reached.
impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}%", self.0 / 100))
    }
}

/// One engine's usage at one moment, as its vendor reported it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub at: Timestamp,
    pub source: Source,
    /// Never empty.
    pub windows: Vec<Window>,
    pub spill: Overage,
    pub hold: Option<Hold>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    /// `5h`, `7d`, `7d-opus`; or the vendor's own name, if it is not `recognised`.
    pub name: String,
    pub pct: Percent,
    pub resets_at: Option<Timestamp>,
    pub recognised: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// Claude Code, when asked.
    GetUsage,
    /// Codex, when asked.
    AppServer,
    /// A job, as it ran.
    Job,
    Statusline,
    Rollout,
    /// Given by hand.
    Recorded,
}

/// Whether work past the limit would be paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overage {
    Impossible,
    Possible,
    Happening,
    Unknown,
}

/// The vendor's own word that no more is included, whatever the windows show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    LimitReached,
    SpendCapped,
}

impl Reading {
    /// The fullest window. Of equals, the first.
    pub fn binding(&self) -> Option<&Window> {
        self.windows.iter().rev().max_by_key(|window| window.pct)
    }

    pub fn window(&self, name: &str) -> Option<&Window> {
        self.windows.iter().find(|window| window.name == name)
    }
}

impl Window {
    pub const SESSION: &str = "5h";
    pub const WEEK: &str = "7d";

    /// `5-hour`, `weekly`, `weekly, opus`
    pub fn label(&self) -> String {
        let (span, scope) = self.name.split_once('-').unwrap_or((&self.name, ""));
        let span = match span {
            _ if !self.recognised => return "unrecognised window".to_owned(),
            Self::SESSION => "5-hour",
            _ => "weekly",
        };
        if scope.is_empty() { span.to_owned() } else { format!("{span}, {scope}") }
    }
}

/// What an attempt was allowed to start on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Basis {
    pub money: Money,
    /// None only if it is unmetered.
    pub reading: Option<Reading>,
    /// Whether that was an old reading, taken because no new one could be had.
    pub stale_ok: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Money {
    /// The account cannot spill into paid usage.
    Included,
    /// It could, so the worker is stopped before the limit.
    Guarded,
    /// The config allows it to.
    MaySpend,
    Unmetered,
}

/// An engine that hit a limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub engine: EngineName,
    /// Tells one login's folder from another's.
    pub account: Text,
    pub until: Timestamp,
    /// The engine named no reset, so `until` is only a pause.
    pub guessed: bool,
    /// The money guard stopped it, and not the vendor.
    pub by_guard: bool,
    pub window: Option<String>,
}
