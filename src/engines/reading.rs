//! What the two vendors' readings have in common. A field that is not as expected is an error,
//! never a zero.

use serde_json::Value;

use crate::events::{Percent, Window};
use crate::platform::clock::Timestamp;
use crate::policy::usage::{Failure, Fault};

pub type Parsed<T> = Result<T, String>;

/// A reading goes into the ledger, so it has a bound.
pub const MOST_WINDOWS: usize = 64;

/// The first of `names` that is there and not null.
pub fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().filter_map(|name| object.get(name)).find(|value| !value.is_null())
}

pub fn window(
    name: &str,
    recognised: bool,
    used: Option<f64>,
    resets_at: Option<&Value>,
) -> Parsed<Window> {
    let name: String =
        name.chars().map(|c| if c.is_control() { '_' } else { c }).take(60).collect();
    let used = used.ok_or_else(|| format!("its {name} window has no percentage"))?;
    let pct = Percent::try_from(used).map_err(|why| format!("in its {name} window, {why}"))?;
    let unreadable = || format!("the reset time of its {name} window is not a time");
    let resets_at = resets_at.map(|value| time(value).ok_or_else(unreadable)).transpose()?;
    Ok(Window { name, pct, resets_at, recognised })
}

/// RFC 3339, or Unix seconds.
pub fn time(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.clone().try_into().ok(),
        number => Timestamp::from_unix_seconds(number.as_f64()? as i64),
    }
}

pub fn require_some(windows: Vec<Window>) -> Parsed<Vec<Window>> {
    match windows.len() {
        0 => Err("it reports no usage window".to_owned()),
        1..=MOST_WINDOWS => Ok(windows),
        _ => Err(format!("it reports over {MOST_WINDOWS} windows")),
    }
}

pub fn failure(fault: Fault, why: impl Into<String>, fix: impl Into<String>) -> Failure {
    let why = crate::events::Text::new(&why.into()).to_string();
    Failure { fault, why, fix: fix.into(), at: Timestamp::now(), count: 1 }
}

pub fn unreadable(engine: &str, why: String) -> Failure {
    let fix = format!(
        "try `lanelog meter --fresh`, and update {engine} and lanelog\n\
         for a login that gives no reading, such as a setup token: lanelog config set {engine}.unmetered true"
    );
    failure(Fault::Unreadable, why, fix)
}

pub fn no_answer(engine: &str, why: impl std::fmt::Display) -> Failure {
    let fix = format!("check that `{engine}` works by itself, then: lanelog meter --fresh");
    failure(Fault::NoAnswer, format!("it gave no reading: {why}"), fix)
}
