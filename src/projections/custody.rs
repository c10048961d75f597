//! Who holds what right now: worktrees, slots, lanes, ports, databases, integrator locks and shipments.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::platform::process::Process;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Custody {
    /// A writing job holds its worktree from the moment it is queued.
    pub writers: BTreeMap<PathBuf, JobId>,
    pub slots: BTreeMap<JobId, EngineName>,
    pub claims: BTreeMap<TaskId, Claim>,
    pub ports: BTreeMap<u16, DeskId>,
    /// One outlives its desk if it could not be dropped.
    pub databases: BTreeMap<DeskId, Database>,
    pub integrators: BTreeMap<ProjectId, Integrator>,
    /// The ship command that is running.
    pub shipping: BTreeMap<ProjectId, ShipStarted>,
    /// The latest few.
    pub receipts: Vec<ShipReceipt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    pub project: ProjectId,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub lanes: Vec<LaneName>,
    /// From `--allow`.
    pub patterns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Integrator {
    pub process: Process,
    pub session: Option<SessionId>,
    pub since: Timestamp,
    /// Its batch. Each leaves as it lands or bounces, and the lock goes with the last.
    pub tasks: Vec<TaskId>,
    /// A landing that has started, and whose outcome is not yet recorded.
    pub intent: Option<Landing>,
}

/// A dry run that succeeded, and that no execution has used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShipReceipt {
    pub at: Timestamp,
    pub run: ShipStarted,
}

impl Integrator {
    pub fn is_moving(&self, task: &TaskId) -> bool {
        self.intent.iter().flat_map(|intent| &intent.entries).any(|part| part.task == *task)
    }
}

impl Custody {
    pub fn running_on<'a>(&'a self, engine: &EngineName) -> impl Iterator<Item = &'a JobId> {
        self.slots.iter().filter(move |(_, held)| *held == engine).map(|(job, _)| job)
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        self.apply_landing(at, event);
        self.apply_shipment(at, event);
        match event {
            Event::JobQueued(queued) if queued.access == Access::Write => {
                self.writers.insert(queued.worktree.path.clone(), queued.job.clone());
            }
            Event::AttemptStarted { job, engine, .. } => {
                drop(self.slots.insert(job.clone(), engine.clone()))
            }
            Event::AttemptEnded(ended) => drop(self.slots.remove(&ended.job)),
            Event::JobEnded(ended) => self.writers.retain(|_, writer| *writer != ended.job),
            Event::LaneClaimed { task, lane } => {
                self.claims.entry(task.clone()).or_default().lanes.push(lane.clone())
            }
            Event::PathsClaimed { task, patterns } => {
                self.claims.entry(task.clone()).or_default().patterns.extend(patterns.clone())
            }
            Event::ClaimsReleased { task } => drop(self.claims.remove(task)),
            Event::DeskRequested(new) => {
                self.ports.extend(new.plan.ports.values().map(|port| (*port, new.desk)))
            }
            Event::DeskAbandoned { desk, .. } | Event::DeskRemoved { desk, .. } => {
                self.ports.retain(|_, holder| holder != desk)
            }
            Event::DatabaseRequested { project, desk, name } => {
                self.databases
                    .insert(*desk, Database { project: project.clone(), name: name.clone() });
            }
            Event::DatabaseReleased { desk, .. } => drop(self.databases.remove(desk)),
            _ => {}
        }
    }

    pub fn integrator_of(&self, task: &TaskId) -> Option<&Integrator> {
        self.integrators.values().find(|integrator| integrator.tasks.contains(task))
    }

    fn integrators_of(&mut self, task: &TaskId) -> impl Iterator<Item = &mut Integrator> {
        self.integrators.values_mut().filter(|integrator| integrator.tasks.contains(task))
    }

    fn apply_landing(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::IntegratorAcquired { project, tasks, process, session } => {
                let (process, session, tasks) = (process.clone(), session.clone(), tasks.clone());
                self.integrators.insert(
                    project.clone(),
                    Integrator { process, session, since: at, tasks, intent: None },
                );
            }
            Event::IntegratorReleased { project, .. } => drop(self.integrators.remove(project)),
            Event::LandingStarted(landing) => {
                self.integrators_of(&landing.task).for_each(|it| it.intent = Some(landing.clone()))
            }
            Event::LandingCompleted(Landing { task, .. }) | Event::LandingAborted { task, .. } => {
                self.integrators_of(task).for_each(|it| it.intent = None)
            }
            Event::TaskLanded(Delivery { task, .. })
            | Event::LandingSkipped { task, .. }
            | Event::LandingBounced { setback: Setback { task, .. }, .. } => {
                self.integrators_of(task).for_each(|it| it.tasks.retain(|held| held != task));
            }
            _ => {}
        }
    }

    fn apply_shipment(&mut self, at: Timestamp, event: &Event) {
        const RECEIPTS: usize = 32;
        match event {
            Event::ShipStarted(started) => {
                self.receipts.retain(|receipt| receipt.run.manifest != started.manifest);
                self.shipping.insert(started.project.clone(), started.clone());
            }
            Event::ShipRehearsed(ended) => {
                let run = self
                    .shipping
                    .remove(&ended.project)
                    .filter(|_| ended.outcome == ShipOutcome::Succeeded);
                self.receipts.extend(run.map(|run| ShipReceipt { at, run }));
                self.receipts.drain(..self.receipts.len().saturating_sub(RECEIPTS));
            }
            // The record of its use may be among those that were lost.
            Event::Recovered(recovered) if recovered.lost > 0 => self.receipts.clear(),
            Event::ShipExecuted(ended) => drop(self.shipping.remove(&ended.project)),
            _ => {}
        }
    }
}
