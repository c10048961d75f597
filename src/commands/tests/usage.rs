use super::kit::*;
use crate::commands::usage::clear;

#[test]
fn only_an_engine_that_is_spent_is_cleared() {
    let state = given![Event::EngineSpent(spent_until(later(60)))];
    records(clear(&state, &engine()), Event::EngineCleared { engine: engine() });
    records_nothing(clear(&state, &id("another")));
}
