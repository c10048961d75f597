//! What the engines' usage readings have in common. A field that is not as expected is an error, and
//! never a zero.

use serde_json::Value;

use super::api::EngineEvent;
use crate::events::{Percent, Reading, Window};
use crate::platform::clock::Timestamp;

/// The error says what is wrong with a reading, in words that follow the engine's name.
pub type Parsed<T> = Result<T, String>;

/// A reading goes into the ledger, so its size is bounded.
const MOST_WINDOWS: usize = 64;
const NAME_CHARS: usize = 60;

/// Checks the parts of one window. `used` is a percentage.
pub fn window(
    name: &str,
    recognised: bool,
    used: Option<f64>,
    resets_at: Option<&Value>,
) -> Parsed<Window> {
    let name: String =
        name.chars().map(|c| if c.is_control() { '_' } else { c }).take(NAME_CHARS).collect();
    let used = used.ok_or_else(|| format!("its {name} window has no percentage"))?;
    let pct = Percent::try_from(used).map_err(|why| format!("in its {name} window, {why}"))?;
    let resets_at = match resets_at.map(time) {
        Some(None) => return Err(format!("the reset time of its {name} window is not a time")),
        Some(at) => at,
        None => None,
    };
    Ok(Window { name, pct, resets_at, recognised })
}

/// Reads a time that is given in RFC 3339 or in Unix seconds.
pub fn time(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.clone().try_into().ok(),
        number => Timestamp::from_unix_seconds(number.as_f64()? as i64),
    }
}

/// Refuses a reading with no window, or with too many.
pub fn check_count(windows: Vec<Window>) -> Parsed<Vec<Window>> {
    match windows.len() {
        0 => Err("it reports no usage window".to_owned()),
        1..=MOST_WINDOWS => Ok(windows),
        _ => Err(format!("it reports over {MOST_WINDOWS} windows")),
    }
}

pub fn to_event(reading: Parsed<Reading>) -> EngineEvent {
    match reading {
        Ok(reading) => EngineEvent::Usage(reading),
        Err(why) => EngineEvent::UnreadableUsage(why),
    }
}
