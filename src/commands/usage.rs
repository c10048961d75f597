//! Engines that are spent.

use super::Decision;
use crate::events::{EngineName, Event};
use crate::projections::State;

pub fn clear(state: &State, engine: &EngineName) -> Decision {
    let is_spent = state.board.spent.iter().any(|spent| spent.engine == *engine);
    Ok(Vec::from_iter(is_spent.then(|| Event::EngineCleared { engine: engine.clone() })))
}
