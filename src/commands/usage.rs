//! Records what keeps an engine from working: its limit, or a login that was refused.

use super::Decision;
use crate::events::{EngineName, Event, Text};
use crate::projections::State;

/// Forgets that the engine hit its limit.
pub fn clear(state: &State, engine: &EngineName) -> Decision {
    let is_spent = state.board.spent.iter().any(|spent| spent.engine == *engine);
    if !is_spent {
        return Ok(Vec::new());
    }
    Ok(vec![Event::EngineCleared { engine: engine.clone() }])
}

pub fn refuse_login(engine: &EngineName, account: Text) -> Decision {
    Ok(vec![Event::LoginRefused { engine: engine.clone(), account }])
}
