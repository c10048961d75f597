//! The test kit. `given!` makes a state, and `records` and `refuses` judge what a handler decided.
//!
//! `values` makes ids and the values that events carry, and `history` makes events. A task's id is its
//! name, its desk is at `/desks/NAME`, and the process that holds anything is `me()`.

mod history;
mod values;

pub use history::*;
pub use values::*;

use crate::commands::Decision;
pub use crate::error::Code;
pub use crate::events::*;
pub use crate::platform::process::Liveness;
pub use crate::projections::State;

/// One event, or several in order.
pub trait Events {
    fn into_events(self) -> Vec<Event>;
}

impl Events for Event {
    fn into_events(self) -> Vec<Event> {
        vec![self]
    }
}

impl Events for Vec<Event> {
    fn into_events(self) -> Vec<Event> {
        self
    }
}

/// Joins events and lists of events into one list.
macro_rules! events {
    ($($part:expr),* $(,)?) => {
        <[Vec<Event>]>::concat(&[$(Events::into_events($part)),*])
    };
}

/// Returns the state of a home that has one project, after these events.
macro_rules! given {
    ($($part:expr),* $(,)?) => {
        after(&State::default(), events![project_registered(), $($part),*])
    };
}

pub(super) use {events, given};

/// Returns the state that follows from more events.
pub fn after(state: &State, events: impl Events) -> State {
    let mut state = state.clone();
    for event in events.into_events() {
        state.apply(now(), &event);
    }
    state
}

#[track_caller]
pub fn records(decision: Decision, expected: impl Events) {
    assert_eq!(decision, Ok(expected.into_events()));
}

#[track_caller]
pub fn records_nothing(decision: Decision) {
    assert_eq!(decision, Ok(Vec::new()));
}

/// Expects a refusal with this code, whose message includes `words`.
#[track_caller]
pub fn refuses(decision: Decision, code: Code, words: &str) {
    let error = decision.unwrap_err();
    assert_eq!(error.code, code, "{error}");
    assert!(error.to_string().contains(words), "`{error}` lacks `{words}`");
}
