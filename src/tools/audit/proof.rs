//! What stands behind a landing: who made it, and the gate run that allowed it.

use std::path::PathBuf;

use crate::error::Result;
use crate::events::{Actor, Event, GateFinished, GateRef, GateStarted, Landing};
use crate::platform::clock::Timestamp;
use crate::projections::history::{Filter, History};
use crate::runtime::Home;

#[derive(Clone, Debug)]
pub struct Proven {
    pub seq: u64,
    pub at: Timestamp,
    pub by: Actor,
    pub landing: Landing,
    pub gate: Option<GateEvidence>,
}

#[derive(Clone, Debug)]
pub struct GateEvidence {
    pub started: GateStarted,
    pub finished: GateFinished,
    pub log: PathBuf,
}

/// The landing in that record, if there is one.
pub fn landing_at(home: &Home, history: &History, seq: u64) -> Result<Option<Proven>> {
    let Some(logged) = history.all(&Filter::of_types(&["landing.completed"]).at(seq))?.pop() else {
        return Ok(None);
    };
    let Some(Event::LandingCompleted(landing)) = logged.event.known() else { return Ok(None) };
    let gate = landing.passed.as_ref().map_or(Ok(None), |run| gate(home, history, run))?;
    Ok(Some(Proven { seq, at: logged.at, by: logged.by, landing: landing.clone(), gate }))
}

fn gate(
    home: &Home,
    history: &History,
    GateRef { task, gate }: &GateRef,
) -> Result<Option<GateEvidence>> {
    let (mut started, mut finished) = (None, None);
    for logged in
        history.all(&Filter { task: Some(task.clone()), ..Filter::of_types(&["gate"]) })?
    {
        match logged.event.known() {
            Some(Event::GateStarted(it)) if it.gate == *gate => started = Some(it.clone()),
            Some(Event::GateFinished(it)) if it.gate == *gate => finished = Some(it.clone()),
            _ => {}
        }
    }
    Ok(started.zip(finished).map(|(started, finished)| GateEvidence {
        started,
        finished,
        log: home.gate_log(task, *gate),
    }))
}
