//! UTC time to the millisecond. This is the only file that names `chrono`.

use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct Timestamp(DateTime<Utc>);

impl Timestamp {
    pub fn now() -> Self {
        Self(Utc::now().trunc_subsecs(3))
    }

    /// Returns None outside the years that RFC 3339 can spell, so that every timestamp can be read back.
    pub fn from_unix_seconds(seconds: i64) -> Option<Self> {
        const YEAR_10000: i64 = 253_402_300_800;
        if !(0..YEAR_10000).contains(&seconds) {
            return None;
        }
        DateTime::from_timestamp(seconds, 0).map(Self)
    }

    /// Converts a file's time, to the second. Returns None where [`Self::from_unix_seconds`] would.
    pub fn of_file(written: SystemTime) -> Option<Self> {
        let since_epoch = written.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        Self::from_unix_seconds(since_epoch.as_secs().try_into().ok()?)
    }

    pub fn from_unix_millis(millis: i64) -> Option<Self> {
        let fraction = Duration::from_millis((millis % 1000).try_into().ok()?);
        Some(Self::from_unix_seconds(millis / 1000)?.plus(fraction))
    }

    /// Returns the time `span` later, or this time if the sum would be out of range.
    pub fn plus(self, span: Duration) -> Self {
        TimeDelta::from_std(span)
            .ok()
            .and_then(|span| self.0.checked_add_signed(span))
            .map_or(self, Self)
    }

    /// Returns the time `span` earlier, or None if that is before 1970.
    pub fn minus(self, span: Duration) -> Option<Self> {
        self.0
            .checked_sub_signed(TimeDelta::from_std(span).ok()?)
            .filter(|at| at.timestamp() >= 0)
            .map(Self)
    }

    /// Formats the date, as in `2026-12-25`.
    pub fn day(self) -> String {
        self.0.format("%Y-%m-%d").to_string()
    }

    /// Formats the time, as in `10:15:33`.
    pub fn time_of_day(self) -> String {
        self.0.format("%H:%M:%S").to_string()
    }

    /// Returns the time that has passed, which is zero if the clock was set back in between.
    pub fn since(self, earlier: Self) -> Duration {
        (self.0 - earlier.0).to_std().unwrap_or_default()
    }

    /// Formats the time for a name, as in `20261225-101533`.
    pub fn compact(self) -> String {
        self.0.format("%Y%m%d-%H%M%S").to_string()
    }

    /// Formats the time for a person, as in `2026-12-25 10:15:33Z`.
    pub fn readable(self) -> String {
        self.0.format("%Y-%m-%d %H:%M:%SZ").to_string()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl From<Timestamp> for String {
    fn from(at: Timestamp) -> Self {
        at.to_string()
    }
}

impl TryFrom<String> for Timestamp {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let at = DateTime::parse_from_rfc3339(&text).map_err(|why| format!("{text}: {why}"))?;
        if Self::from_unix_seconds(at.timestamp()).is_none() {
            return Err(format!("{text} is out of range"));
        }
        Ok(Self(at.to_utc().trunc_subsecs(3)))
    }
}

/// A moment on the monotonic clock, or never.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(wait: Duration) -> Self {
        Self(Instant::now().checked_add(wait))
    }

    pub fn left(self) -> Duration {
        self.0.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    pub fn passed(self) -> bool {
        self.left().is_zero()
    }
}
