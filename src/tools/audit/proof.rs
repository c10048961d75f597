//! What stands behind a landing: who made it, and the gate run that allowed it.

use std::path::PathBuf;

use crate::error::Result;
use crate::events::{Actor, Event, GateFinished, GateStarted, Landing, Purpose, TaskId, Verdict};
use crate::platform::clock::Timestamp;
use crate::platform::git::Oid;
use crate::projections::history::{Filter, History};
use crate::runtime::Home;

/// A landing, with its record and the gate run that passed on its tip.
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

/// Returns the landing in the record `seq`, if there is one.
pub fn landing_at(home: &Home, history: &History, seq: u64) -> Result<Option<Proven>> {
    let Some(logged) = history.all(&Filter::of_types(&["landing.completed"]).at(seq))?.pop() else {
        return Ok(None);
    };
    let Some(Event::LandingCompleted(landing)) = logged.event.known() else { return Ok(None) };
    let gate = match &landing.passed {
        Some(passed) => gate_runs(home, history, &passed.task)?
            .into_iter()
            .find(|run| run.started.gate == passed.gate),
        None => None,
    };
    Ok(Some(Proven { seq, at: logged.at, by: logged.by, landing: landing.clone(), gate }))
}

/// Returns whether the task's latest gate run on exactly `commit` passed.
pub fn has_passed_on(home: &Home, history: &History, task: &TaskId, commit: &Oid) -> Result<bool> {
    let latest = gate_runs(home, history, task)?.into_iter().rfind(|run| {
        run.started.purpose == Purpose::Gate
            && run.started.commit == *commit
            && run.finished.verdict != Verdict::Interrupted
    });
    Ok(latest.is_some_and(|run| run.finished.verdict == Verdict::Passed))
}

/// Returns the task's finished gate runs, oldest first.
fn gate_runs(home: &Home, history: &History, task: &TaskId) -> Result<Vec<GateEvidence>> {
    let mut runs = Vec::new();
    let mut running = None;
    let filter = Filter { task: Some(task.clone()), ..Filter::of_types(&["gate"]) };
    for logged in history.all(&filter)? {
        match logged.event.known() {
            Some(Event::GateStarted(started)) => running = Some(started.clone()),
            Some(Event::GateFinished(finished)) => {
                if let Some(started) = running.take_if(|started| started.gate == finished.gate) {
                    let log = home.gate_log(task, finished.gate);
                    runs.push(GateEvidence { started, finished: finished.clone(), log });
                }
            }
            _ => {}
        }
    }
    Ok(runs)
}
