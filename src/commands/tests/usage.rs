use super::kit::*;
use crate::commands::usage::{clear, refuse_login};
use crate::events::{Event, Text};

#[test]
fn only_an_engine_that_is_spent_is_cleared() {
    let state = given![Event::EngineSpent(spent_until(later(60)))];
    records(clear(&state, &engine()), Event::EngineCleared { engine: engine() });
    records_nothing(clear(&state, &id("another")));
}

#[test]
fn a_refused_login_is_recorded_with_its_account() {
    let engine = engine();
    let account = Text::new("1a2b3c4d");
    let refused = Event::LoginRefused { engine: engine.clone(), account: account.clone() };
    assert_eq!(refuse_login(&engine, account), Ok(vec![refused]));
}
