//! Decides when an engine that hit its limit counts as having room again.

use super::Decision;
use crate::events::{EngineName, Event};
use crate::projections::State;

/// Forgets that the engine hit its limit.
pub fn clear(state: &State, engine: &EngineName) -> Decision {
    let is_spent = state.board.spent.iter().any(|spent| spent.engine == *engine);
    if !is_spent {
        return Ok(Vec::new());
    }
    Ok(vec![Event::EngineCleared { engine: engine.clone() }])
}
